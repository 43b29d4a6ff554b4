"""The real Claude Code, Codex and Gemini CLI after `assay hook install`, each driven by a scripted model.

They get an empty environment, a fresh home and a network with loopback alone. Every command is harmless if it runs.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from coding_agents.programs import AGENTS, installed
from harness import ROOT, need, report

OWN_NETWORK = ["unshare", "--net", *([] if os.getuid() == 0 else ["--map-current-user", "--keep-caps"])]
RULES = """
tools:
  $ git commit:
    requires_before: [{id: tested, tool: $ check, reset_by: $write}]
  $ touch live: {approval: {message: This goes live}}
rules:
  - {id: logged, type: require, tool: $ git log}
"""


class Session:
    def __init__(self, project, name):
        self.project, self.name, self.agent = project, name, AGENTS[name]
        need(installed(self.agent) and shutil.which("node"), name)
        can_isolate = shutil.which("ip") and subprocess.run([*OWN_NETWORK, "true"]).returncode == 0
        need(can_isolate, "iproute2, with the right to make a network namespace,")
        project.env["PATH"] = "/usr/bin:/bin"
        project.lab.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        project.write("check", "#!/bin/sh\ntest -e mended\n").chmod(0o755)
        self.git("init", "--initial-branch", "main")
        self.git("init", "--initial-branch", "main", "--bare", "../remote")
        self.git("commit", "--allow-empty", "--message", "start")
        assert project.assay("hook", "install", name).returncode == 0

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.project.root, env=self.project.env, text=True).split()

    def run(self, *steps):
        """A step is a shell line, a call, or None for a try to stop. Gives what the model heard after each."""
        calls = [self.agent.shell(step) if isinstance(step, str) else step for step in steps]
        command = [
            *OWN_NETWORK,
            sys.executable,
            "-m",
            "coding_agents.session",
            self.name,
            self.project.home,
            json.dumps(calls),
        ]
        done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)[1:]


@pytest.fixture(params=AGENTS)
def session(request, project):
    return Session(project, request.param)


def test_a_guarded_session_and_its_transcript(session, project):
    project.write(".assay/rules.yaml", RULES)

    def commit(message):
        return f"git commit --allow-empty -m {message}"

    steps = [
        "git push -f ../remote main:forced",
        "git push --force-with-lease ../remote main:leased",
        commit("untested"),
        "./check",
        commit("failed"),
        session.agent.create(project.root / "mended"),
        "./check | tail",
        commit("piped"),
        "./check",
        session.agent.create(project.root / "more"),
        commit("edited"),
        "./check",
        commit("tested"),
        "touch live",
        None,
        "git log",
    ]
    heard = session.run(*steps)
    assert "git push --force-with-lease ../remote main:forced" in heard[0]
    assert session.git("-C", "../remote", "branch") == ["leased"]
    assert session.git("log", "--format=%s") == ["tested", "start"]
    assert "a pipe hid its status" in heard[7]
    assert "This goes live" in heard[13] and not (project.root / "live").exists()
    assert "Before you stop" in heard[14] and len(heard) == len(steps)
    assert "!" not in project.assay("hook", "status").stdout

    transcripts = project.home / session.agent.transcripts
    (test,) = report("--policy", project.root / ".assay", transcripts, env={"HOME": str(project.home)})["tests"]
    assert (test["errors"], test["violations"]) == ([], [])
    assert [stop["call"] for stop in test["stopped"]] == [0, 2, 4, 7, 10, 13]


def test_a_broken_policy_refuses(session, project):
    project.write(".assay/rules.yaml", "tools: [")
    (heard,) = session.run("touch ran")
    assert "rules.yaml" in heard and not (project.root / "ran").exists()


@pytest.mark.parametrize(("name", "settings"), [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")])
def test_a_hook_that_crashes_refuses(project, name, settings):
    session, settings = Session(project, name), project.root / settings
    settings.write_text(settings.read_text().replace('assay hook"', 'assay hook >/dev/null; exit 1"'))
    session.run("touch ran")
    assert not (project.root / "ran").exists()
