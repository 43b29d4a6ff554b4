"""Starting the release binary and its neighbours on loopback."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ASSAY = Path(os.environ.get("ASSAY", ROOT / "target/dist/assay"))
PEERS = ROOT / "bench/target/release/assay-bench"
SUPPORT = ROOT / "examples/support/policies"

Command = list[str | Path]


def start(stack: ExitStack, command: Command, stderr: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def listen(stack: ExitStack, command: Command, stderr: int = subprocess.DEVNULL) -> tuple[subprocess.Popen[bytes], int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = start(stack, [*command, "--port", str(port)], stderr)
    for _ in range(500):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process, port
        time.sleep(0.01)
    raise RuntimeError(f"{command} did not start")


def resident_mb(process: subprocess.Popen[bytes]) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1000
