"""Runs every benchmark and prints the table. Started by `bench/run`."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jsonschema  # type: ignore[import-untyped]

from assay_guard import Guard, Policy
from growth import growth
from hook import hook_events
from over_http import over_http
from processes import ASSAY, PEERS, ROOT, SUPPORT, Command, resident_mb, start
from timing import medians, race, row


def in_rust(commands: Path) -> None:
    jobs: list[Command] = [["single-call"], ["history"], ["origins"], ["commands", commands], ["pipes", ASSAY, SUPPORT]]
    lines = (line for job in jobs for line in subprocess.check_output([PEERS, *job], text=True).splitlines())
    us = {name: float(value) for name, value in (line.split("\t") for line in lines)}
    race("allow one call from JSON text, 1 tool", us["assay allow 1"], "Cedar", us["cedar 1"])
    race("the same, 100 tools", us["assay allow 100"], "Cedar", us["cedar 100"])
    race("refuse that call, with a checked fix", us["assay fix 1"], "Cedar's allow", us["cedar 1"])
    race('"verified the same id", 200 earlier calls', us["assay history 200 true"], "Dogwood", us["dogwood 200 true"])
    race("the same, refused; ours with a plan", us["assay history 200 false"], "Dogwood", us["dogwood 200 false"])
    million, few = us["assay history 1000000 true"], us["assay history 200 true"]
    row(
        "the same, 1,000,000 earlier calls",
        f"{million:.3g} µs",
        f"Dogwood at 10,000: {us['dogwood 10000 true']:.0f} µs",
        f"{million / few:.1f}× our time at 200",
    )
    found, missing = us["assay origin true"], us["assay origin false"]
    row("an origin against 100 kB of trusted text: found, and refused", f"{found:.3g} µs, {missing:.3g} µs")
    usual, slow = us["assay line p50"], us["assay line p99"]
    row("a shell line against thirty command rules: the median, and p99", f"{usual:.3g} µs, {slow:.3g} µs")
    cat, added = us["cat"], us["proxied"] - us["direct"]
    row(
        "stdio round trip, audit on, half repaired",
        f"{us['server']:.3g} µs",
        f"`cat` {cat:.3g} µs",
        f"{us['server'] / cat:.1f}× `cat`",
    )
    row("time that the stdio proxy adds", f"{added:.3g} µs", f"`cat` {cat:.3g} µs", f"{added / cat:.1f}× `cat`")


def batch(airline: Path, scratch: Path) -> None:
    def check(trace: Path) -> tuple[bytes, float]:
        command: Command = [ASSAY, "run", "--policy", ROOT / "examples/airline/policies", trace, "--format", "json"]
        with (scratch / "report.json").open("w+b") as report:
            done = subprocess.run(["time", "-f", "%M", *command], stdout=report, stderr=subprocess.PIPE)
            report.seek(0)
            assert done.returncode == 1
            return report.readline(), int(done.stderr.split()[-1]) / 1000

    corpus, trace = airline.read_bytes(), scratch / "trace.jsonl"
    trace.write_bytes(corpus * 20)
    ours, theirs = medians(7, lambda: check(trace), lambda: subprocess.run(["jq", "empty", trace], check=True))
    race(
        f"`assay run`, airline example, {20 * len(corpus) / 1e6:.0f} MB", ours * 1000, "`jq empty`", theirs * 1000, "ms"
    )
    peaks = []
    for copies in (20, 200):
        trace.write_bytes(corpus * copies)
        summary, peak = check(trace)
        assert f'"traces":{copies * len(corpus.splitlines())},'.encode() in summary
        peaks.append(f"{peak:.0f} MB")
    row("its peak memory, and at ten times the size", ", ".join(peaks))


def spans(scratch: Path) -> None:
    export = (ROOT / "tests/frameworks/fixtures/openinference.langchain.json").read_text()
    trace_id = json.loads(export)["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]
    copies = [export.replace(trace_id, f"trace-{n}").replace("chat-1", f"chat-{n}") for n in range(750)]
    trace, policy = scratch / "spans.jsonl", scratch / "spans.yaml"
    trace.write_text("".join(copies))
    policy.write_text("tools: {charge: {arguments: {amount: {max: 50}}, requires_before: [find_booking]}}")

    def check() -> None:
        done = subprocess.run([ASSAY, "run", "--policy", policy, trace, "--format", "json"], capture_output=True)
        assert len(json.loads(done.stdout)["tests"][0]["violations"]) == len(copies)

    ours, theirs = medians(7, check, lambda: subprocess.run(["jq", "empty", trace], check=True))
    size = trace.stat().st_size / 1e6
    race(f"`assay run`, {size:.0f} MB of OpenInference spans", ours * 1000, "`jq empty`", theirs * 1000, "ms")


def in_python() -> None:
    fields = {
        "percent": {"type": "integer", "minimum": 0, "maximum": 30},
        "order_id": {"type": "string", "pattern": "^ord_"},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    policy, validator = (
        Policy.from_yaml(json.dumps({"tools": {"t": {"schema": schema}}})),
        jsonschema.Draft202012Validator(schema),
    )
    inputs: list[dict[str, Any]] = [{"percent": n % 31, "order_id": f"ord_{n}"} for n in range(2000)]

    def ours() -> None:
        assert all(policy.check_args("t", args)["allowed"] for args in inputs)

    def theirs() -> None:
        assert all(validator.is_valid(args) for args in inputs)

    a, b = (seconds * 1e6 / len(inputs) for seconds in medians(15, ours, theirs))
    race("Python `check_args`", a, "`jsonschema`", b)

    def tool(percent: int, order_id: str = "ord_0") -> bool:
        return True

    def through(guard: Guard) -> Callable[[], bool]:
        return lambda: all(guard.call("t", args, tool) for args in inputs)

    def directly() -> bool:
        return all(tool(**args) for args in inputs)

    sides = through(policy.guard()), through(policy.guard(conversation="chat")), directly
    unnamed, named, plain = (seconds * 1e6 / len(inputs) for seconds in medians(15, *sides))
    row(
        "what `guard.call` adds to a call that no history rule reads, and in a named conversation",
        f"{unnamed - plain:.3g} µs, {named - plain:.3g} µs",
    )


def start_up(github: Path, scratch: Path) -> None:
    tools = json.loads(github.read_text())["tools"]
    (policy := scratch / "github.json").write_text(
        json.dumps({"tools": {tool["name"]: {"schema": tool["inputSchema"]} for tool in tools}})
    )
    params = {"name": "assay_check_args", "arguments": {"target_tool": "get_me", "args": {}}}
    request, sizes = (
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode() + b"\n",
        [],
    )
    with ExitStack() as stack:

        def first_answer() -> None:
            server = start(stack, [ASSAY, "mcp-server", "--policy", policy])
            assert server.stdin and server.stdout
            server.stdin.write(request)
            server.stdin.flush()
            assert b'"allowed":true' in server.stdout.readline()
            sizes.append(resident_mb(server))

        (seconds,) = medians(15, first_answer)
    row(f"start to first answer, and memory, with {len(tools)} tools", f"{seconds * 1000:.0f} ms, {max(sizes):.0f} MB")
    row("the binary", f"{ASSAY.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    airline_corpus, github_tools, shell_lines = map(Path, sys.argv[1:])
    print("| work | Assay | peer | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        in_rust(shell_lines)
        batch(airline_corpus, Path(folder))
        spans(Path(folder))
        growth(airline_corpus, Path(folder))
        in_python()
        start_up(github_tools, Path(folder))
        # The command that `pip` has installed.
        hook_events(Path(sys.executable).with_name("assay"), Path(folder))
        over_http(Path(folder))
