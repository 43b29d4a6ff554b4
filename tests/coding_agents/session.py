"""Runs one session of a real coding agent in HOME/shop, and prints what its model heard before each turn.

usage: python -m coding_agents.session AGENT HOME CALLS, in a new network namespace.
"""

import json
import subprocess
import sys
from pathlib import Path

from coding_agents.model import Model
from coding_agents.programs import AGENTS, installed
from harness import Mock


def main(name, home, calls):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    assert not subprocess.check_output(["ip", "route"]), "the agent must reach nothing but the scripted model"
    agent, home, model = AGENTS[name], Path(home), Model(json.loads(calls))
    (scratch := home / "tmp").mkdir(exist_ok=True)
    env = {
        "HOME": str(home),
        "TMPDIR": str(scratch),
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "DO_NOT_TRACK": "1",
    }
    command = agent.prepare(installed(agent), Mock(model.answer).origin, home, env)
    subprocess.run(
        command, cwd=home / "shop", env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=120, check=True
    )
    print(json.dumps(model.heard))


if __name__ == "__main__":
    main(*sys.argv[1:])
