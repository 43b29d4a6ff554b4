"""One event of a coding agent, from starting the hook to its exit. usage: hook.py ASSAY"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from processes import ROOT
from timing import medians, race, row

PEER = ROOT / ".tools/bench-node/node_modules/cc-safety-net/dist/bin/cc-safety-net.js"
LINES = ["git status", "cargo test 2>&1 | tail -20", "rm -rf build && mkdir build", "grep -rn TODO src | head"]
ROUNDS = 400


class Session:
    """Claude Code's events, in a fresh home and project that have the starter policy."""

    def __init__(self, assay: Path, home: Path) -> None:
        self.project = home / "shop"
        self.project.mkdir()
        self.env = {"HOME": str(home), "CLAUDE_PROJECT_DIR": str(self.project), "DO_NOT_TRACK": "1"}
        install: list[str | Path] = [assay, "hook", "install", "claude"]
        subprocess.run(install, cwd=self.project, env=self.env, check=True, capture_output=True)

    def event(self, name: str, number: int, line: str) -> bytes:
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(self.project), "tool_use_id": f"t{number}"}
        call = {"tool_name": "Bash", "tool_input": {"command": line}}
        result = {"tool_response": {"stdout": "ok"}} if name == "PostToolUse" else {}
        return json.dumps(event | call | result).encode()

    def answer(self, command: list[str], event: bytes) -> bytes:
        """`subprocess` would add as much time as `true` takes, and so flatter the ratio."""
        (event_out, event_in), (answer_out, answer_in) = os.pipe(), os.pipe()
        os.write(event_in, event)
        os.close(event_in)
        pipes = [(os.POSIX_SPAWN_DUP2, event_out, 0), (os.POSIX_SPAWN_DUP2, answer_in, 1)]
        child = os.posix_spawn(command[0], command, self.env, file_actions=pipes)
        os.close(event_out)
        os.close(answer_in)
        assert os.waitpid(child, 0)[1] == 0
        answer = os.read(answer_out, 1 << 16)
        os.close(answer_out)
        return answer

    def allowed(self, command: list[str], name: str = "PreToolUse") -> Callable[[], None]:
        events = [self.event(name, number, line) for number, line in zip(range(ROUNDS), itertools.cycle(LINES))]

        def send() -> None:
            assert self.answer(command, events.pop()) == b""

        return send


def hook_events(assay: Path, home: Path) -> None:
    session, hook = Session(assay, home), [str(assay), "hook"]
    peer = [str(shutil.which("node")), str(PEER), "hook", "--coding-cli"]
    for guard in (hook, peer):
        assert b"--force-with-lease" in session.answer(guard, session.event("PreToolUse", -1, "git push --force"))
    sides = session.allowed([str(shutil.which("true"))]), session.allowed(hook), session.allowed(hook, "PostToolUse")
    idle, before, after = (seconds * 1000 for seconds in medians(ROUNDS, *sides))
    for work, ours in [
        ("`assay hook` allows a command, with the starter", before),
        ("it notes the command's end", after),
    ]:
        row(work, f"{ours:.3g} ms", f"`true` {idle:.3g} ms", f"{ours / idle:.1f}× `true`")
    ours, theirs = medians(40, session.allowed(hook), session.allowed(peer))
    race("it allows a command", ours * 1000, "cc-safety-net", theirs * 1000, "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        hook_events(Path(sys.argv[1]).resolve(), Path(folder))
