"""What a release stored still opens, and a program written against it gets the same answers.

`released/freeze.py` wrote the fixtures from a build of that release. They are never regenerated.
"""

import json
import sqlite3
import subprocess
import sys

import pytest

from harness import ROOT, assert_holds, read_lines, redis_command, report

RELEASED = ROOT / "tests/released"
FROZEN = RELEASED / "4fe0709"
POLICY = RELEASED / "policy.yaml"


@pytest.fixture(params=["sqlite", "redis"])
def state(lab, request):
    location = lab.state(request.param)
    if request.param == "sqlite":
        with sqlite3.connect(location) as database:
            database.executescript((FROZEN / "sqlite.sql").read_text())
    else:
        for command in read_lines(FROZEN / "redis.jsonl"):
            redis_command(location, *command)
    return location


def test_state_gives_the_same_answers(lab, state):
    proxy = lab.proxy(POLICY, "--state", state, "--conversation", "meta:chat")
    for answer in read_lines(FROZEN / "answers.jsonl"):
        result = proxy.call(answer["tool"], answer["args"], _meta={"chat": "finished"})
        assert_holds(answer["refusal"], result.get("_meta", {}).get("assay/decision"))


def test_recording_gives_the_same_report():
    released = json.loads((FROZEN / "report.json").read_text())
    assert_holds(released, report("--policy", POLICY, "recording.jsonl", cwd=FROZEN))


def test_program_gets_the_same_answers(lab):
    command = [sys.executable, RELEASED / "program.py", f"127.0.0.1:{lab.http_server(POLICY).port}"]
    printed = subprocess.check_output(command, text=True).splitlines()
    assert_holds(read_lines(FROZEN / "program.jsonl"), [json.loads(line) for line in printed])


def test_calls_that_were_left_running_have_ended_as_unknown(lab, state):
    proxy = lab.proxy(POLICY, "--state", state, "--conversation", "meta:chat", "--wait", "0")
    for tool, args, runs in [
        # What they reset or updated is void, and a new look-up or prerequisite counts again.
        ("push", {"repo": "fresh"}, False),
        ("test", {"repo": "fresh"}, True),
        ("push", {"repo": "fresh"}, True),
        ("ship", {"id": "A", "n": 1}, False),
        ("get_order", {"id": "A", "n": 5}, True),
        ("ship", {"id": "A", "n": 1}, True),
        ("checkout", {}, False),
        ("get_cart", {"n": 1}, True),
        ("checkout", {}, True),
        # Format 1 did not keep which id was being verified, so it may be the latest answer for any.
        ("close", {"id": 3}, False),
        ("close", {"id": 1}, False),
        ("verify", {"id": 1, "ok": True}, True),
        ("close", {"id": 1}, True),
        # They add nothing to a list of calls, and take nothing from it.
        ("book", {"n": 13}, False),
        ("book", {"n": 12}, True),
        # They may have spent.
        ("tip", {"n": 1}, False),
        ("pay", {"n": 0.51}, False),
        ("pay", {"n": 0.5}, True),
    ]:
        assert proxy.runs(tool, args, _meta={"chat": "killed"}) is runs, (tool, args)


def test_paths_that_were_stored_as_written_count_under_every_spelling(lab, state):
    proxy = lab.proxy(POLICY, "--state", state, "--conversation", "meta:chat")
    for tool, args in [("post", {"path": "/r"}), ("remove", {"path": "/r/."}), ("grant", {"to": "/srv", "n": 5})]:
        assert not proxy.runs(tool, args, _meta={"chat": "finished"}), (tool, args)
