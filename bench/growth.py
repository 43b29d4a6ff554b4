"""How time and memory grow with the length and the number of traces. usage: growth.py AIRLINE.jsonl"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from processes import ASSAY, ROOT, Command, listen, start
from timing import row

LENGTHS = (2500, 10_000)
SEARCHED = """tools: {book: {checks: [{assert: 'calls("search").exists(c, c.args.id == args.id)'}]}}"""
WINDOWED = "rules: [{type: max_calls, tool: pay, max: 100, window: 1h}]"


def cost(scratch: Path, *arguments: str | Path) -> tuple[str, float, float]:
    """What a command prints, its seconds of CPU, and its peak memory in MB. It gets the median of three runs."""
    runs = []
    for _ in range(3):
        with (scratch / "out").open("w+") as out:
            command: Command = ["time", "-f", "%U %S %M", ASSAY, *arguments]
            done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True)
            user, system, kilobytes = map(float, done.stderr.split()[-3:])
            out.seek(0)
            runs.append((out.read(), user + system, kilobytes / 1000))
    return sorted(runs, key=lambda run: run[1])[1]


def replay(scratch: Path, policy: str, calls: Iterable[object]) -> tuple[int, float]:
    """The number of violations in one conversation, and the seconds of CPU."""
    (scratch / "p.yaml").write_text(policy)
    (scratch / "t.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
    said, seconds, _ = cost(scratch, "run", "--policy", scratch / "p.yaml", scratch / "t.jsonl", "--format", "json")
    (test,) = json.loads(said)["tests"]
    assert not test["errors"]
    return len(test["violations"]), seconds


def replayed_searches(scratch: Path) -> None:
    times = []
    for length in LENGTHS:
        calls = ({"tool": "book" if n % 2 else "search", "args": {"id": n // 2}} for n in range(length))
        violations, seconds = replay(scratch, SEARCHED, calls)
        assert violations == 0
        times.append(f"{seconds / length * 1e6:.0f} µs")
    row(f"`calls(…).exists(…)` in `assay run`, for each call of {LENGTHS}", ", ".join(times))


def live_searches(scratch: Path, store: str, flags: Command) -> None:
    """The worst case: the call that matches is the last of the list."""
    (scratch / "p.yaml").write_text(SEARCHED)
    with ExitStack() as stack:
        behind: Command = [sys.executable, ROOT / "examples/tutorial/shop.py"]
        proxy = start(stack, [ASSAY, "proxy", "--policy", scratch / "p.yaml", *flags, "--", *behind])

        def call(tool: str, id: int) -> float:
            assert proxy.stdin and proxy.stdout
            params = {"name": tool, "arguments": {"order_id": "A1", "id": id}}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            started = time.perf_counter()
            proxy.stdin.write(json.dumps(request).encode() + b"\n")
            proxy.stdin.flush()
            assert b"total" in proxy.stdout.readline()
            return time.perf_counter() - started

        times = []
        for id in range(1, max(LENGTHS) + 1):
            call("search", id)
            if id in LENGTHS:
                times.append(f"{sorted(call('book', id) for _ in range(9))[4] * 1000:.1f} ms")
    row(f"the same in the proxy, in {store}: one call after {LENGTHS} searches", ", ".join(times))


def windowed_limit(scratch: Path) -> None:
    first = datetime(2026, 1, 1, tzinfo=UTC)
    for order in ("newest first", "shuffled"):
        times = []
        for length in (10_000, 40_000):
            seconds_in = list(range(length, 0, -1))
            if order == "shuffled":
                random.Random(1).shuffle(seconds_in)
            calls = ({"tool": "pay", "time": (first + timedelta(seconds=n)).isoformat()} for n in seconds_in)
            violations, seconds = replay(scratch, WINDOWED, calls)
            assert violations == length - 100 if order == "newest first" else violations > length * 0.9
            times.append(f"{seconds:.2f} s")
        row(f"a windowed limit over 10,000 and 40,000 calls, {order}: CPU", ", ".join(times))


def drafts(airline: Path, scratch: Path) -> None:
    costs = []
    for copies in (2, 20):
        (scratch / "t.jsonl").write_bytes(airline.read_bytes() * copies)
        said, seconds, megabytes = cost(scratch, "init", "--traces", scratch / "t.jsonl")
        assert f"learnt from {copies * len(airline.read_bytes().splitlines())} " in said
        costs.append(f"{seconds:.2f} s, {megabytes:.0f} MB")
    row("`assay init --traces`, the airline runs 2 and 20 times over: CPU and memory", "; ".join(costs))


def growth(airline: Path, scratch: Path) -> None:
    replayed_searches(scratch)
    live_searches(scratch, "memory", [])
    live_searches(scratch, "SQLite", ["--state", scratch / "searches.db"])
    with ExitStack() as stack:
        _, port = listen(stack, ["redis-server", "--bind", "127.0.0.1", "--save", ""])
        live_searches(scratch, "Redis", ["--state", f"redis://127.0.0.1:{port}"])
    windowed_limit(scratch)
    drafts(airline, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        growth(Path(sys.argv[1]), Path(folder))
