"""The starter policy of `assay hook install`. The lines are only ever text for the guard."""

import json
import re

import pytest
import yaml

from harness import ROOT, assay
from hooks import Claude, Codex, Gemini

STARTER = ROOT / "crates/cli/src/hook/starter.yaml"
LINES = yaml.safe_load((ROOT / "tests/starter.yaml").read_text())


def cases(verdict):
    return [pytest.param(line, id=f"{kind}: {line}") for kind, lines in LINES[verdict].items() for line in lines]


def check(line):
    place = ["--param", "project=/home/dev/shop", "--cwd", "/home/dev/shop"]
    return assay("check", "--policy", STARTER, *place, "Bash", json.dumps({"command": line}), env={"HOME": "/home/dev"})


@pytest.mark.parametrize("line", cases("refused"))
def test_it_refuses(line):
    assert check(line).returncode == 1


@pytest.mark.parametrize("line", cases("allowed"))
def test_it_allows(line):
    done = check(line)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("kind", [Claude, Codex, Gemini])
def test_file_tools_cannot_change_the_guard(project, kind):
    project.assay("hook", "install", "claude")
    agent = kind(project)
    assert agent.attempt(agent.edit("src/app.py")) is None
    for name in (".assay/more.yaml", ".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"):
        assert "guard's own files" in agent.attempt(agent.edit(name))


def test_its_comment_on_tests_works_once_the_marks_are_taken_off(project):
    head, example = re.split(r"(?=  # \$ git commit:)", STARTER.read_text())
    project.set_policy(head + example.replace("  # ", "  "))
    agent = Claude(project)
    assert "cargo test" in agent.attempt("git commit -m done")
    agent.attempt("npm test")
    assert agent.attempt("git commit -m done") is None
