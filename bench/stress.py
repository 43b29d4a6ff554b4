"""Tries to break the release binary: hostile inputs under a memory cap, then a million mixed requests.

usage: python3 bench/stress.py [inputs|soak]     Build with bench/run first.
"""

import itertools
import json
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from processes import ASSAY, Command, listen, resident_mb, start

DATA_CAP_KB = 2_000_000


def call(id: int, name: str, arguments: str) -> bytes:
    params = f'{{"name":"{name}","arguments":{arguments}}}'
    return f'{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}\n'.encode()


def field(schema: object, definitions: object = None) -> str:
    return json.dumps({"tools": {"t": {"schema": {"properties": {"v": schema}, "$defs": definitions or {}}}}})


def chain(length: int, link: Callable[[dict[str, str], int], object]) -> str:
    links = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}, n) for n in range(length)}
    return field({"$ref": "#/$defs/d0"}, links | {f"d{length}": {"type": "integer"}})


def many(item: str, count: int) -> str:
    return f"[{','.join([item] * count)}]"


def hostile(n: int) -> dict[str, tuple[str, str, str]]:
    """Each input's policy, value and history, at `n` tenths of its full size."""
    bomb = "let:\n  a0: &a0 [x, x]\n" + "".join(f"  a{i + 1}: &a{i + 1} {many(f'*a{i}', 9)}\n" for i in range(3 * n))
    tree = {
        "anyOf": [{"type": "array", "items": {"$ref": "#/$defs/t"}, "maxItems": i} for i in (1, 2)]
        + [{"type": "integer"}]
    }
    sums = """tools: {t: {checks: [{assert: args.v * 2 < 99}],
        arguments: {v: {multipleOf: 0.01, max: 9, on_violation: suggest_clamp}}}}"""
    return {
        "alias bomb": (bomb, "1", "[]"),
        "deep policy": ("blocklist: " + "[" * 100_000 * n, "1", "[]"),
        "deep expression": (json.dumps({"tools": {"t": {"approval": "1" + "+1" * 800 * n}}}), "1", "[]"),
        "deep value": (field({}), "[" * 100_000 * n + "]" * 100_000 * n, "[]"),
        "schema that is itself": (
            field({"$ref": "#/$defs/a"}, {"a": {"allOf": [{"$ref": "#/$defs/a"}] * n, "type": "integer"}}),
            '"1"',
            "[]",
        ),
        "chain of references": (chain(2000 * n, lambda next, _: next), '"1"', "[]"),
        "doubling allOf": (chain(6 * n, lambda next, _: {"allOf": [next, next]}), '"1"', "[]"),
        "doubling anyOf": (chain(6 * n, lambda next, i: {"anyOf": [next, {**next, "minimum": i}]}), '"1"', "[]"),
        "branching repair": (field({"$ref": "#/$defs/t"}, {"t": tree}), "[" * 6 * n + '"1"' + "]" * 6 * n, "[]"),
        "15 MB of text": (
            field({"pattern": "^a+$", "maxLength": 9, "on_violation": "suggest_truncate"}),
            f'"{"a" * 1_500_000 * n}"',
            "[]",
        ),
        "15 MB of numbers": (field({"items": {"max": 9}}), many("1", 750_000 * n), "[]"),
        "300,000 violations": (field({"items": {"type": "integer"}}), many('"1"', 30_000 * n), "[]"),
        "300,000 keys": (
            field({"properties": {"a": {}}, "additionalProperties": False}),
            json.dumps({str(i): 1 for i in range(30_000 * n)}),
            "[]",
        ),
        "huge exponent": (sums, "1e" + "9" * 100 * n, "[]"),
        "tiny exponent": (sums, "1e-" + "9" * 100 * n, "[]"),
        "a million entries": (
            "rules: [{type: max_calls, tool: t, max: 5}, {type: before, first: a, then: t}]",
            "1",
            many('"a","t"', 50_000 * n),
        ),
    }


def inputs(scratch: Path) -> None:
    print("| input | at a tenth | at full size | answer |\n|---|---|---|---|")
    for (name, small), large in zip(hostile(1).items(), hostile(10).values(), strict=True):
        costs = []
        for policy, value, history in (small, large):
            (scratch / "p.yaml").write_text(policy)
            request = call(
                1, "assay_policy_decide", f'{{"target_tool":"t","args":{{"v":{value}}},"previous_calls":{history}}}'
            )
            command: Command = ["time", "-f", "%e s, %M kB", ASSAY, "mcp-server", "--policy", scratch / "p.yaml"]
            done = subprocess.run(
                ["bash", "-c", f'ulimit -d {DATA_CAP_KB}; exec "$@"', "bash", *command],
                input=request,
                capture_output=True,
                timeout=20,
            )
            assert done.returncode in (0, 2), (name, done.stderr[-300:])
            costs.append(done.stderr.decode().splitlines()[-1])
        got = (
            json.loads(done.stdout)["result"]["structuredContent"]
            if done.stdout
            else {"decision": done.stderr.decode().splitlines()[0]}
        )
        answer = f"{got.get('decision') or got['error']}{', with a fix' * ('fixed_args' in got)}"
        print(f"| {name} | {' | '.join(costs)} | {answer} |", flush=True)


POLICY = """
blocklist: [forbidden]
tools: {pay: {arguments: {n: {type: integer, max: 30}}, requires_before: [{tool: look, same: [id]}]}}
rules: [{type: max_calls, tool: "*", max: 1000000000, window: %ds}]
"""
# It ends, and so fails the run, if a call arrives that should have been refused.
BEHIND = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    assert request["params"]["name"] != "forbidden" and request["params"]["arguments"].get("n", 0) <= 30
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"content": []}}), flush=True)
"""


def traffic(id: int, rng: random.Random, asks: bool) -> bytes:
    tool, args = (
        rng.choice(["pay", "pay", "look", "forbidden"]),
        json.dumps({"id": rng.randrange(100), "n": rng.choice([1, "2", 99])}),
    )
    args = args if tool == "pay" else f'{{"id":{rng.randrange(90)}}}'
    line = (
        call(id, "assay_policy_decide", f'{{"target_tool":"{tool}","args":{args},"previous_calls":["look"]}}')
        if asks
        else call(id, tool, args)
    )
    return rng.choices([line, line[:40] + b"\n", line.replace(b'"name"', b'"name":"forbidden","name"')], [98, 1, 1])[0]


def soak_stdio(name: str, process: subprocess.Popen[bytes], count: int) -> None:
    assert process.stdin and process.stdout
    rng, sizes = random.Random(1), []
    for first in range(0, count, 100):
        process.stdin.write(b"".join(traffic(id, rng, name == "server") for id in range(first, first + 100)))
        process.stdin.flush()
        if first % 100_000 == 0:
            time.sleep(0.3)
        assert all(b'"jsonrpc"' in process.stdout.readline() for _ in range(100))
        if (first + 100) % (count // 5) == 0:
            sizes.append(f"{resident_mb(process):.0f}")
    print(f"{name} on stdio: {count:,} requests; MB after each fifth: {', '.join(sizes)}", flush=True)


def soak_http(name: str, process: subprocess.Popen[bytes], port: int, count: int) -> None:
    rng, sizes = random.Random(2), []

    def request(id: int) -> bytes:
        body = traffic(id, rng, True) if id % 10 else call(id, "forbidden", "{}")
        return (
            f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nChat: {id % 50}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            + body
        )

    with (
        socket.create_connection(("127.0.0.1", port), 10) as steady,
        socket.create_connection(("127.0.0.1", port)) as slow,
    ):
        answers = steady.makefile("rb")
        slow.sendall(request(0)[:70])
        for first in range(0, count, 50):
            with socket.create_connection(("127.0.0.1", port)) as vanishing:
                vanishing.sendall(request(first)[: rng.randrange(400)])
            steady.sendall(b"".join(map(request, range(first, first + 50))))
            got = list(itertools.islice((line for line in answers if b'"jsonrpc"' in line), 50))
            # The server has no tool of the blocked name, and says so of each such call that reaches it.
            assert len(got) == 50 and sum(b"unknown_tool" in line for line in got) == (5 if name == "server" else 0)
            if (first + 50) % (count // 5) == 0:
                sizes.append(f"{resident_mb(process):.0f}")
    print(f"{name} over HTTP: {count:,} requests; MB after each fifth: {', '.join(sizes)}", flush=True)


def soak(scratch: Path) -> None:
    (policy := scratch / "policy.yaml").write_text(POLICY % 1)
    over = threading.Event()

    def reload() -> None:
        while not over.wait(0.7):
            (scratch / "next").write_text(
                random.choice([POLICY % 1, POLICY % 1 + "unlisted_tools: allow", "broken: ["])
            )
            (scratch / "next").replace(policy)

    with ExitStack() as stack:
        unread = subprocess.PIPE  # Nobody ever reads this stderr.
        server: Command = [ASSAY, "mcp-server", "--policy", policy]
        proxy: Command = [ASSAY, "proxy", "--policy", policy]
        http_server, port = listen(stack, server, unread)
        http_proxy = listen(
            stack, [*proxy, "--conversation", "header:Chat", "--upstream", f"http://127.0.0.1:{port}/mcp"], unread
        )
        on_stdio = start(stack, server, unread), start(stack, [*proxy, "--", sys.executable, "-c", BEHIND], unread)
        threading.Thread(target=reload).start()
        stack.callback(over.set)
        soak_stdio("server", on_stdio[0], 400_000)
        soak_stdio("proxy", on_stdio[1], 400_000)
        assert on_stdio[1].poll() is None
        soak_http("server", http_server, port, 100_000)
        soak_http("proxy", *http_proxy, 100_000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for job in sys.argv[1:] or ["inputs", "soak"]:
            {"inputs": inputs, "soak": soak}[job](Path(folder))
