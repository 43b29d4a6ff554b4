"""A call that only a running call holds back waits for it: in the proxy, in Python and in a replay."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from assay_guard import Policy, Refused
from harness import PATIENCE, assay, read_lines, refusal, report, tool_call, until

STORES = ["memory", "sqlite", "redis"]
POLICY = """
facts: {order: {from: get, key: id, updated_by: [edit]}}
tools:
  pay: {checks: [{id: purse, assert: 'sum(calls("pay").map(c, c.args.n)) + args.n <= 10'}]}
  ship: {checks: [{id: paid, assert: args.n <= order(args.id).n, fix: {n: order(args.id).n}}]}
  push: {requires_before: [{id: tested, tool: test}]}
"""
BY_HEADER = ["--conversation", "header:X-Chat"]
CHAT = {"X-Chat": "a"}


class Gate:
    """Holds calls in the scripted server until it is opened."""

    def __init__(self, lab):
        self.path = lab.folder / "gate"

    def hold(self, **args):
        return args | {"wait_for": str(self.path)}

    def open(self):
        self.path.touch()


@pytest.fixture
def gate(lab):
    return Gate(lab)


def results(proxy, count):
    answers = [proxy.receive() for _ in range(count)]
    return {answer["id"]: answer["result"] for answer in answers}


def paid(lab):
    return [call["arguments"]["n"] for call in lab.arrived() if call["name"] == "pay"]


def rules_of(result):
    return [violation["rule"] for violation in (refusal(result) or {}).get("violations", [])]


@pytest.mark.parametrize("store", STORES)
def test_parallel_payments_on_stdio(lab, gate, store):
    record = lab.folder / "run.jsonl"
    proxy = lab.proxy(POLICY, *lab.keeping_state(store), "--record", record)
    for id in 1, 2, 3:
        proxy.send(tool_call(id, "pay", gate.hold(n=4)))
    assert proxy.runs("unrelated") and paid(lab) == [4]
    gate.open()
    answers = results(proxy, 3)
    assert [rules_of(answers[id]) for id in (1, 2, 3)] == [[], [], ["purse"]]
    assert "wait" not in answers[3]["content"][0]["text"] and paid(lab) == [4, 4]

    assert [line["outcome"] for line in proxy.audit(4)] == ["allow", "allow", "allow", "deny"]
    assert [line["tool"] for line in read_lines(record) if "tool" in line] == ["pay", "unrelated", "pay", "pay"]
    (test,) = report(*lab.policy(POLICY), record)["tests"]
    assert (test["violations"], [stopped["rule"] for stopped in test["stopped"]]) == ([], ["purse"])


@pytest.mark.parametrize(
    ("store", "replicas"), [("memory", 1), ("sqlite", 1), ("redis", 1), ("sqlite", 3), ("redis", 3)]
)
def test_parallel_payments_over_http(lab, gate, store, replicas):
    upstream, flags = lab.upstream(), [*lab.keeping_state(store), *BY_HEADER]
    proxies = [lab.http_proxy(POLICY, upstream, *flags) for _ in range(replicas)]
    payments = [proxies[number % replicas].send_call("pay", gate.hold(n=4), CHAT) for number in range(3)]
    until(lab.arrived)
    assert proxies[0].runs("unrelated", {}, headers=CHAT) and paid(lab) == [4]
    gate.open()
    assert sorted(rules_of(proxies[0].result(payment)) for payment in payments) == [[], [], ["purse"]]
    assert paid(lab) == [4, 4]


def test_calls_wait_in_order_of_arrival_and_pass_untouched(lab, gate):
    proxy = lab.proxy(POLICY)
    proxy.send(tool_call(0, "pay", gate.hold(n=1)))
    lines = [json.dumps(tool_call(n, "pay", {"n": n}), indent=0).replace("\n", "  ") for n in (5, 3, 2, 1)]
    for line in lines:
        proxy.send(line.encode())
    assert proxy.runs("unrelated")
    gate.open()
    results(proxy, 5)
    assert paid(lab) == [1, 5, 3, 1]
    assert read_lines(lab.arrivals)[2]["text"] == lines[0] + "\n"


def test_a_call_that_waited_is_judged_by_the_new_fact(lab, gate):
    proxy = lab.proxy(POLICY)
    assert proxy.runs("get", {"id": "A", "n": 9}) and proxy.runs("get", {"id": "B", "n": 9})
    proxy.send(tool_call(1, "edit", gate.hold(id="A", n=2)))
    proxy.send(tool_call(2, "ship", {"id": "A", "n": 5}))
    assert proxy.runs("ship", {"id": "B", "n": 5}), "another order is not held up"
    gate.open()
    assert refusal(results(proxy, 2)[2])["suggested_fix"] == {"n": 2}


@pytest.mark.parametrize("wait", ["0", "200ms"])
def test_the_wait_has_an_end_and_is_outside_the_deadline(lab, gate, wait):
    proxy = lab.proxy(POLICY, "--wait", wait, "--timeout-ms", "150")
    proxy.send(tool_call(1, "pay", gate.hold(n=4)))
    result = proxy.call("pay", {"n": 4})
    assert "still running" in result["content"][0]["text"]
    assert rules_of(result) == ["purse"] and "next_calls" not in refusal(result)


def test_a_running_prerequisite_is_not_waited_for(lab, gate):
    proxy = lab.proxy(POLICY)
    proxy.send(tool_call(1, "test", gate.hold()))
    assert rules_of(proxy.call("push")) == ["tested"]


def test_a_waiting_call_that_is_cancelled_never_runs(lab, gate):
    proxy = lab.proxy(POLICY)
    for id, args in [(1, gate.hold(n=1)), (2, {"n": 2}), (3, {"n": 3})]:
        proxy.send(tool_call(id, "pay", args))
    proxy.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}})
    assert proxy.runs("unrelated")
    gate.open()
    assert list(results(proxy, 2)) == [1, 3] and paid(lab) == [1, 3]


def test_a_waiting_call_whose_client_has_gone_never_runs(lab, gate):
    proxy = lab.http_proxy(POLICY, lab.upstream(), *BY_HEADER)
    first = proxy.send_call("pay", gate.hold(n=1), CHAT)
    until(lab.arrived)
    second = proxy.send_call("pay", {"n": 2}, CHAT)
    assert proxy.runs("unrelated", {}, headers=CHAT)
    second.close()
    assert proxy.runs("unrelated", {}, headers=CHAT)
    gate.open()
    proxy.result(first)
    assert proxy.runs("pay", {"n": 3}, headers=CHAT) and paid(lab) == [1, 3]


def test_waiting_calls_are_answered_after_the_client_has_closed(lab):
    proxy = lab.proxy(POLICY)
    for id in 1, 2, 3:
        proxy.send(tool_call(id, "pay", {"n": 4, "sleep": 0.1}))
    proxy.process.stdin.close()
    assert sorted(results(proxy, 3)) == [1, 2, 3] and paid(lab) == [4, 4]
    assert proxy.process.wait(PATIENCE) == 0


def outcome_of(error):
    return "ran" if error is None else error.decision["violations"][0]["message"]


def test_parallel_payments_in_threads():
    guard = Policy.from_yaml(POLICY).guard()
    has_begun, may_end = threading.Event(), threading.Event()

    @guard.tool
    def pay(n):
        has_begun.set()
        assert may_end.wait(PATIENCE)

    with ThreadPoolExecutor() as pool:
        payments = [pool.submit(pay, 4) for _ in range(3)]
        assert has_begun.wait(PATIENCE)
        assert guard.call("unrelated", {}, lambda: "ran") == "ran"
        until(lambda: all(payment.running() for payment in payments))
        may_end.set()
        outcomes = [outcome_of(payment.exception()) for payment in payments]
    assert outcomes.count("ran") == 2 and not any("running" in outcome for outcome in outcomes)


def test_parallel_payments_in_tasks():
    guard = Policy.from_yaml(POLICY).guard()

    async def work():
        may_end = asyncio.Event()

        @guard.tool
        async def pay(n):
            await may_end.wait()

        payments = [asyncio.create_task(pay(n)) for n in (4, 1, 4, 4)]
        await asyncio.sleep(0)
        assert await guard.acall("unrelated", {}, lambda: "ran") == "ran"
        # Plain code on the loop's thread would stop the very task that it waits for.
        with pytest.raises(Refused, match="still running"):
            guard.call("pay", {"n": 1}, lambda n: None)
        payments.pop(1).cancel()
        may_end.set()
        return await asyncio.gather(*payments, return_exceptions=True)

    first, second, third = map(outcome_of, asyncio.run(asyncio.wait_for(work(), PATIENCE)))
    assert first == second == "ran" and third != "ran" and "running" not in third


def test_a_call_inside_the_running_call_does_not_wait():
    guard = Policy.from_yaml(POLICY).guard()

    def pay(n):
        return guard.call("pay", {"n": 1}, lambda n: None)

    async def pay_from_a_thread(n):
        return await asyncio.to_thread(pay, n)

    async def pay_from_a_task(n):
        return await asyncio.create_task(guard.acall("pay", {"n": 1}, lambda n: None))

    with ThreadPoolExecutor() as pool:
        assert "still running" in str(pool.submit(guard.call, "pay", {"n": 1}, pay).exception(PATIENCE))
    for tool in pay_from_a_thread, pay_from_a_task:
        with pytest.raises(Refused, match="still running"):
            asyncio.run(asyncio.wait_for(guard.acall("pay", {"n": 1}, tool), PATIENCE))


def chat_turn(amounts):
    calls = [
        {"id": str(id), "type": "function", "function": {"name": "pay", "arguments": json.dumps({"n": n})}}
        for id, n in enumerate(amounts)
    ]
    return {"role": "assistant", "tool_calls": calls}


def chat_result(id, **more):
    return {"role": "tool", "tool_call_id": str(id), "content": "done", **more}


def violations(lab, trace):
    (test,) = report(*lab.policy(POLICY), lab.write("trace.jsonl", trace))["tests"]
    assert test["errors"] == []
    return [(violation["call"], "running" in violation["message"]) for violation in test["violations"]]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2)])
def test_replay_judges_one_turn_as_if_it_had_waited(lab, order):
    assert violations(lab, [chat_turn([4, 4, 4, 1]), *map(chat_result, order)]) == [(2, False), (3, False)]


def test_replay_of_a_turn_with_a_failure_no_results_or_a_missing_one(lab):
    assert violations(lab, [chat_turn([4, 4, 4]), chat_result(0, is_error=True), chat_result(1), chat_result(2)]) == []
    assert violations(lab, [chat_turn([4, 4, 4])]) == [(2, False)]
    assert violations(lab, [chat_turn([4, 4]), chat_result(1)]) == [(1, True)]


def test_replay_judges_a_native_trace_as_it_ran(lab):
    began = [{"id": id, "tool": "pay", "args": {"n": 4}} for id in (1, 2)]
    assert violations(lab, [*began, {"id": 1, "result": 1}, {"id": 2, "result": 1}]) == [(1, True)]


def test_a_history_counts_the_calls_that_waited(lab):
    history = lab.write("history.jsonl", [chat_turn([4, 4]), chat_result(1), chat_result(0)])
    statuses = [assay("check", *lab.policy(POLICY), "pay", f'{{"n": {n}}}', "--history", history) for n in (2, 3)]
    assert [status.returncode for status in statuses] == [0, 1]
