"""The server and the proxy under load on loopback. usage: over_http.py"""

import re
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from processes import ASSAY, PEERS, SUPPORT, Command, listen
from timing import row

LOAD = """
n, wrong = 0, 0
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
function request()
  n = n + 1
  wrk.headers["X-Chat"] = wrk.port .. "-" .. n % 500
  return wrk.format(nil, nil, nil, '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"assay_check_args",'
    .. '"arguments":{"target_tool":"apply_discount","args":{"percent":' .. n % 30 .. '}}}}')
end
function response(status, headers, body)
  if not body:find('"allowed":true', 1, true) then io.write("WRONG ", body) end
end
"""


CLIENTS = 16
ROUNDS = 3
LIMIT = "rules: [{type: max_calls, tool: assay_check_args, max: 1000000, scope: %s}]"


def load(scratch: Path, ports: list[int]) -> tuple[float, float]:
    """The calls a second of all ports together, and the worst p99 in milliseconds."""
    (script := scratch / "load.lua").write_text(LOAD)
    command: Command = [
        "wrk",
        "-t1",
        f"-c{CLIENTS // len(ports)}",
        "-d3s",
        "--timeout",
        "5s",
        "--latency",
        "-s",
        script,
    ]
    runs = [
        subprocess.Popen([*command, f"http://127.0.0.1:{port}/mcp"], stdout=subprocess.PIPE, text=True)
        for port in ports
    ]
    total, worst = 0.0, 0.0
    for run in runs:
        said = run.communicate()[0]
        assert "WRONG" not in said and "errors" not in said, said[:2000]
        ((p99, unit, rate),) = re.findall(r"99%\s+([\d.]+)(\w+).*Requests/sec:\s+([\d.]+)", said, re.DOTALL)
        total += float(rate)
        worst = max(worst, float(p99) * {"us": 0.001, "ms": 1, "s": 1000}[unit])
    return total, worst


def compare(scratch: Path, sides: dict[str, list[int]]) -> None:
    """The sides take turns, and each gets its median round."""
    rounds = [{name: load(scratch, ports) for name, ports in sides.items()} for _ in range(ROUNDS)]
    for name in sides:
        rate, p99 = (statistics.median(each[name][part] for each in rounds) for part in (0, 1))
        row(f"HTTP: {name}", f"{rate:,.0f} calls/s, p99 {p99:.1f} ms")


def over_http(scratch: Path) -> None:
    with ExitStack() as stack:
        _, server = listen(stack, [ASSAY, "mcp-server", "--policy", SUPPORT])
        _, redis = listen(stack, ["redis-server", "--bind", "127.0.0.1", "--save", ""])
        upstream, pins = f"http://127.0.0.1:{server}/mcp", scratch / "pins.json"
        subprocess.run([ASSAY, "tools", "--out", pins, "--upstream", upstream], check=True, capture_output=True)

        def proxy(*flags: str | Path, scope: str = "conversation") -> int:
            limit = scratch / f"{scope}.yaml"
            if not limit.exists():
                limit.write_text(LIMIT % scope)
            command: Command = [ASSAY, "proxy", "--policy", limit, "--conversation", "header:X-Chat", *flags]
            return listen(stack, [*command, "--upstream", upstream])[1]

        stores = {
            "the server": [server],
            "the proxy before it, a limit in memory": [proxy()],
            "the same, with pinned tools": [proxy("--pin", pins)],
            "the same, the limit in SQLite": [proxy("--state", scratch / "state.db")],
            "the same, the limit in Redis": [proxy("--state", f"redis://127.0.0.1:{redis}")],
        }
        compare(scratch, stores)

        _, distant = listen(stack, [PEERS, "delay", str(redis)])
        for scope in ("conversation", "global"):
            replicas = [proxy("--state", f"redis://127.0.0.1:{distant}", scope=scope) for _ in range(4)]
            compare(scratch, {f"Redis 1 ms away, a {scope} limit, replicas: {n}": replicas[:n] for n in (1, 2, 4)})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        over_http(Path(folder))
