"""A conversation outlives the process that was killed in it.

A lease lasts half a minute, so these tests take that long. Each runs all of its cases at once.
"""

import http.client
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import Lab, free_port, read_lines, refusal, report, tool_call, until

POLICY = """
facts: {order: {from: get, key: id, updated_by: [edit]}}
tools:
  push: {requires_before: [{id: tested, tool: test, same: [id], reset_by: edit}]}
  ship: {checks: [{id: paid, assert: args.n <= order(args.id).n}]}
  book: {checks: [{id: shown, assert: 'calls("search").exists(c, c.result.n == args.n)'}]}
rules:
  - {id: own, type: budget, tool: pay, sum: args.n, max: 3, release_on_failure: true}
  - {id: shared, type: budget, tool: pay, sum: args.n, max: 40, scope: global}
"""
LEASE_SECONDS = 30
CONVERSATIONS, KILLS = 24, 8
GOALS = ["edit", "push", "edit", "ship", "book", *["pay"] * 4]


class Agent:
    """Works through its goals, and does what each refusal tells it to."""

    def __init__(self, proxy, name, rng):
        self.proxy, self.name, self.rng = proxy, name, rng
        self.times_told_to_wait = 0

    def call(self, tool):
        """The refusal, if there is one. A call that gets no answer is made again."""
        while True:
            args = {"id": "A", "n": 1, "chat": self.name, "sleep": self.rng.random() / 5}
            try:
                return refusal(self.proxy.call(tool, args, {"X-Chat": self.name}))
            except (OSError, ValueError, http.client.HTTPException):
                time.sleep(0.1)

    def reach(self, goal):
        deadline = time.monotonic() + 3 * LEASE_SECONDS
        plans = 0
        while refused := self.call(goal):
            assert time.monotonic() < deadline, f"{self.name} is stuck at {goal}: {refused}"
            if "error" in refused:
                continue
            if goal == "pay":
                return
            if "still running" in str(refused["violations"]) and "next_calls" not in refused:
                self.times_told_to_wait += 1
                time.sleep(1)
                continue
            # Only a kill may keep advice from working.
            plans += 1
            assert plans <= 1 + KILLS, f"the advice for {goal} loops: {refused}"
            # A check on `calls` has no plan. Its reason names the tool.
            steps = [{"tool": "search"}] if goal == "book" and "search" in refused["reason"] else refused["next_calls"]
            for step in steps:
                self.call(step["tool"])

    def work(self):
        time.sleep(self.rng.random() * KILLS / 2)
        for goal in self.rng.sample(GOALS, len(GOALS)):
            self.reach(goal)


def run_with_kills(lab, store, seed):
    rng, upstream, port = random.Random(seed), lab.upstream(), free_port()
    flags = ["--state", lab.state(store), "--conversation", "header:X-Chat", "--wait", "1s"]
    proxy = lab.http_proxy(POLICY, upstream, *flags, port=port)
    agents = [Agent(proxy, f"chat{number}", random.Random(rng.random())) for number in range(CONVERSATIONS)]
    with ThreadPoolExecutor(CONVERSATIONS) as pool:
        runs = [pool.submit(agent.work) for agent in agents]
        for _ in range(KILLS):
            time.sleep(rng.random())
            proxy.stop()
            proxy = lab.http_proxy(POLICY, upstream, *flags, port=port)
    for run in runs:
        run.result()

    arrived = Counter((call["name"], call["arguments"]["chat"]) for call in lab.arrived())
    payments = [arrived["pay", agent.name] for agent in agents]
    assert max(payments) <= 3 and 20 <= sum(payments) <= 40
    assert all(arrived[goal, agent.name] for agent in agents for goal in ("push", "ship", "book"))
    assert any(agent.times_told_to_wait for agent in agents), "no kill hit a call that holds others back"


def in_labs_of_their_own(folder, *cases):
    def run(number, case):
        (folder / str(number)).mkdir()
        with Lab(folder / str(number)) as lab:
            case(lab)

    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(run, range(len(cases)), cases))


def test_kills_at_random_points_overspend_nothing_and_leave_nothing_stuck(tmp_path):
    in_labs_of_their_own(
        tmp_path, lambda lab: run_with_kills(lab, "sqlite", seed=1), lambda lab: run_with_kills(lab, "redis", seed=2)
    )


def start_edit(lab, proxy, **script):
    proxy.send(tool_call(1, "edit", {"id": "A"} | script))
    until(lab.arrived)


def can_push(proxy):
    proxy.call("test", {"id": "A"})
    return proxy.runs("push", {"id": "A"})


def a_living_process_keeps_its_lease(lab):
    flags = ["--state", lab.state("sqlite"), "--conversation", "env:CHAT"]
    editor, pusher = (lab.proxy(POLICY, *flags, env={"CHAT": "a"}) for _ in range(2))
    gate = lab.folder / "gate"
    start_edit(lab, editor, wait_for=str(gate))
    time.sleep(LEASE_SECONDS + 2)
    assert not can_push(pusher)
    gate.touch()
    assert editor.receive()["id"] == 1 and can_push(pusher)


def the_recording_gets_the_end_of_a_lapsed_call(lab):
    record = lab.folder / "run.jsonl"
    flags = ["--state", lab.state("redis"), "--conversation", "env:CHAT", "--record", record]
    killed = lab.proxy(POLICY, *flags, env={"CHAT": "a"})
    start_edit(lab, killed, sleep=60)
    killed.stop()
    proxy = lab.proxy(POLICY, *flags, env={"CHAT": "a"})
    assert not can_push(proxy)
    time.sleep(LEASE_SECONDS)
    assert can_push(proxy)
    assert sum(line.get("unknown", False) for line in read_lines(record)) == 1
    (test,) = report(*lab.policy(POLICY), record)["tests"]
    assert test["violations"] == test["errors"] == []


def a_cut_stream_that_nobody_resumes_ends_its_call(lab):
    proxy = lab.http_proxy(POLICY, lab.upstream())
    session = {"Mcp-Session-Id": "s"}

    def runs(id, tool):
        return refusal(proxy.post("/mcp", tool_call(id, tool, {"id": "A"}), session)[1]["result"]) is None

    assert proxy.open("/mcp", tool_call(1, "edit", {"id": "A", "cut": True}), session).read() == b"id: 1\ndata:\n\n"
    assert runs(2, "test") and not runs(3, "push")
    time.sleep(LEASE_SECONDS)
    until(lambda: runs(4, "test") and runs(5, "push"))


def test_a_call_is_open_for_as_long_as_someone_answers_for_it(tmp_path):
    in_labs_of_their_own(
        tmp_path,
        a_living_process_keeps_its_lease,
        the_recording_gets_the_end_of_a_lapsed_call,
        a_cut_stream_that_nobody_resumes_ends_its_call,
    )
