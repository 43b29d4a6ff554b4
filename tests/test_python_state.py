"""Named conversations of the Python guard, in memory, SQLite and Redis."""

import asyncio
import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from assay_guard import Policy, Refused
from harness import PATIENCE

POLICY = """
tools: {refund: {requires_before: [verify]}}
rules:
  - {type: max_calls, tool: refund, max: 1}
  - {type: budget, tool: gift, sum: args.amount, max: 100, scope: global, window: 1d}
"""
# It uses the store before it forks, as a server does that loads its application first.
FORKING_SERVER = """
import os, sys
from assay_guard import Policy, Refused

policy = Policy.load(sys.argv[1])
early = policy.guard(conversation="shared", state=sys.argv[2])
early.call("verify", {}, lambda: None)
for worker in range(2):
    if os.fork() == 0:
        sys.stdin.buffer.raw.read(1)
        for number in range(60):
            guard = early if number % 2 else policy.guard(conversation=f"{worker} {number}", state=sys.argv[2])
            for tool, args in [("gift", {"amount": 1}), ("refund", {})]:
                try:
                    guard.call(tool, args, lambda **args: os.write(1, f"{tool} ".encode()))
                except Refused as refused:
                    assert "error" not in refused.decision, refused
        break
"""
shared_stores = pytest.mark.parametrize("store", ["sqlite", "redis"])


def runs(guard, tool, **args):
    try:
        return guard.call(tool, args, lambda **args: True)
    except Refused:
        return False


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis"])
@pytest.mark.parametrize("name", ["chat", 7, uuid.uuid4(), "a\n\ud800" * 999], ids=type)
def test_a_named_conversation_outlives_its_guard(lab, store, name):
    policy, state = Policy.from_yaml(POLICY), None if store == "memory" else lab.state(store)
    assert runs(policy.guard(conversation=name, state=state), "verify")
    assert not runs(policy.guard(conversation="other", state=state), "refund")
    assert [runs(policy.guard(conversation=name, state=state), "refund") for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"conversation": ""}, ValueError),
        ({"conversation": object()}, ValueError),
        ({"state": ""}, OSError),
        ({"state": ":memory:"}, OSError),
        ({"state": "postgres://localhost"}, OSError),
    ],
)
def test_options_that_would_lose_history_are_errors(options, error):
    with pytest.raises(error):
        Policy.from_yaml(POLICY).guard(**options)


def test_a_guard_for_each_request_opens_nothing_more(lab):
    policy, state = Policy.from_yaml(POLICY), lab.state("sqlite")

    def open_files():
        return [
            path
            for fd in os.listdir("/proc/self/fd")
            if str(state) in (path := os.path.realpath(f"/proc/self/fd/{fd}"))
        ]

    policy.guard(state=state)
    files, threads = open_files(), len(os.listdir("/proc/self/task"))
    guards = [policy.guard(conversation=number, state=state) for number in range(200)]
    assert all(runs(guard, "verify") for guard in guards)
    assert len(open_files()) <= len(files) + 2 and len(os.listdir("/proc/self/task")) <= threads


@shared_stores
def test_a_proxy_shares_the_conversation(lab, store):
    state = lab.state(store)
    proxy = lab.proxy(POLICY, "--state", state, "--conversation", "env:CHAT", env={"CHAT": "é 1"})
    guard = Policy.from_yaml(POLICY).guard(conversation="é 1", state=state)
    assert [runs(guard, "refund"), proxy.runs("verify"), runs(guard, "refund")] == [False, True, True]
    assert not proxy.runs("refund")


@shared_stores
def test_forked_workers_and_a_proxy_spend_one_budget_exactly(lab, store):
    state = lab.state(store)
    proxy = lab.proxy(POLICY, "--state", state)
    command = [sys.executable, "-c", FORKING_SERVER, lab.folder / "policy.yaml", state]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as server, ThreadPoolExecutor(1) as pool:
        # The parent is gone, and has closed all that it had open, before its workers start.
        assert server.wait(PATIENCE) == 0
        by_proxy = pool.submit(lambda: sum(proxy.runs("gift", {"amount": 1}) for _ in range(60)))
        ran, errors = server.communicate("go", timeout=60)
    assert errors == "" and ran.split().count("refund") == 1
    assert ran.split().count("gift") + by_proxy.result() == 100


def test_the_loop_runs_on_while_the_store_is_busy(lab):
    state = lab.state("sqlite")
    guard = Policy.from_yaml(POLICY).guard(conversation="chat", state=state)
    # Another process must hold the lock, since two copies of SQLite in one do not see each other's.
    hold = f"import sqlite3; db = sqlite3.connect({str(state)!r}); db.execute('BEGIN IMMEDIATE'); print(); input()"

    async def session(holder):
        call = asyncio.create_task(guard.acall("verify", {}, lambda: "verified"))
        await asyncio.sleep(0.05)
        assert not call.done()
        holder.stdin.write(b"\n")
        holder.stdin.flush()
        return await call

    with subprocess.Popen([sys.executable, "-uc", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert asyncio.run(session(holder)) == "verified"


def test_a_child_can_use_memory_that_other_threads_were_using_when_it_was_forked():
    program = """
import os, threading
from assay_guard import Policy
policy = Policy.from_yaml("rules: [{type: max_calls, tool: t, max: 100000000, scope: global}]")
def work():
    while is_forking:
        policy.guard().call("t", {}, list)
is_forking = True
threading.Thread(target=work).start()
for _ in range(40):
    if os.fork() == 0:
        policy.guard().call("t", {}, list)
        os._exit(0)
    os.wait()
is_forking = False
"""
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
