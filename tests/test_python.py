import asyncio
import dataclasses
import datetime
import inspect
import ipaddress
import json
import logging
import pickle
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pydantic
import pytest

from assay_guard import MCPSession, Policy, Refused
from harness import ROOT, SUPPORT, free_port, report

LIMITS = """
tools:
  pay:
    arguments:
      n: {type: number, max: 30, on_violation: suggest_clamp}
      item: {type: object, properties: {qty: {max: 9, on_violation: suggest_clamp}}}
  ship: {requires_before: [{tool: pay, returned: result.ok}]}
  refund: {approval: {message: "Refund {{ args.n }}?"}}
rules:
  - {type: max_calls, tool: send, max: 10, release_on_failure: true}
  - {type: max_calls, tool: rare, max: 1, scope: global}
"""
POLICY = Policy.from_yaml(LIMITS)


def echo(**args):
    return args


def runs(guard, name, args=None, fn=echo):
    try:
        guard.call(name, args or {}, fn)
    except Refused:
        return False
    return True


def test_fix_modes_and_logging(caplog):
    caplog.set_level(logging.INFO, "assay_guard")
    assert POLICY.guard().call("pay", {"n": "5"}, echo) == {"n": 5} and "`n` was changed" in caplog.text
    assert POLICY.guard(fix="all").call("pay", '{"n": 50}', echo) == {"n": 30}
    assert not runs(POLICY.guard(fix="none"), "pay", {"n": "5"})
    with pytest.raises(Refused, match='{"n":30}') as refused:
        POLICY.guard().call("pay", {"n": 50}, echo)
    assert pickle.loads(pickle.dumps(refused.value)).decision["fixed_args"] == {"n": 30}


def test_values_keep_their_kind_and_digits():
    class Model(pydantic.BaseModel):
        qty: int
        day: datetime.date

    @dataclasses.dataclass(frozen=True)
    class Record:
        qty: int

    guard, day, price = POLICY.guard(fix="all"), datetime.date(2026, 1, 1), Decimal("1.10")
    assert [
        runs(POLICY.guard(), "pay", {"n": n}) for n in (True, Decimal("30.000000000000000000001"), Decimal(30))
    ] == [False, False, True]
    got = guard.call("pay", {"n": Decimal(50), "id": 10**40 + 1, "price": price, "item": Model(qty=20, day=day)}, echo)
    assert got == {"n": 30, "id": 10**40 + 1, "price": price, "item": Model(qty=9, day=day)}
    assert got["price"] is price and isinstance(got["n"], Decimal)
    assert guard.call("pay", {"item": Record(20)}, echo) == {"item": Record(9)}
    exact = {"id": 10**40 + 1, "rate": Decimal("0.12345678901234567890123")}
    assert POLICY.check_args("pay", {"n": 50, **exact})["fixed_args"] == {"n": 30, **exact}


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    "value", [float("nan"), Decimal("Infinity"), b"x", {1}, object(), {1: 2}, "\ud800", LOOP], ids=type
)
def test_a_value_that_json_cannot_hold_refuses_the_call(value):
    with pytest.raises(Refused, match=r"`note\.text"):
        POLICY.guard().call("pay", {"note": {"text": value}}, pytest.fail)
    assert POLICY.check_args("pay", {"note": value})["error"]["code"] == "E_INTERNAL"


def test_decorator_keeps_the_signature_and_judges_defaults():
    guard = POLICY.guard()

    def pay(to, /, n=50, *rest, item=None, **more):
        return to, n, rest, item, more

    guarded = guard.tool(pay)
    assert inspect.signature(guarded) == inspect.signature(pay)
    assert guarded("a", "5", 1, k=2) == ("a", 5, (1,), None, {"k": 2})
    for arguments in (["a"], ["a", None]):
        with pytest.raises(Refused, match="maximum"):
            guarded(*arguments)


def test_neither_a_default_nor_a_generator_gets_past():
    guard = Policy.from_yaml("tools: {a: {arguments: {n: {type: integer, max: 9}}}, b: {requires_before: [a]}}").guard()
    assert not runs(guard, "a", {"n": None}, lambda n=1000: n)
    assert runs(guard, "a", fn=lambda: (item for item in [])) and not runs(guard, "b")


def test_outcomes_and_recording(lab):
    guard, error = POLICY.guard(record=lab.folder / "run.jsonl"), KeyError("mine")

    def broken():
        raise error

    assert runs(guard, "pay", fn=lambda: {"ok": True}) and runs(guard, "ship")
    with pytest.raises(KeyError) as raised:
        guard.call("pay", {}, broken)
    assert raised.value is error and not runs(guard, "ship")
    (test,) = report(*lab.policy(LIMITS), lab.folder / "run.jsonl")["tests"]
    assert (test["status"], [stop["call"] for stop in test["stopped"]]) == ("pass", [3])


def test_approval():
    asked = []

    async def later(*question):
        asked.append(question)
        return True

    approvers = [None, lambda *_: "no", lambda *_: 1 / 0, later, lambda *_: True]
    assert [runs(POLICY.guard(approve=approve), "refund", {"n": 1}) for approve in approvers] == [
        False,
        False,
        False,
        False,
        True,
    ]
    assert asyncio.run(POLICY.guard(approve=later).acall("refund", {"n": 2}, echo)) == {"n": 2}
    assert asked == [("refund", {"n": 2}, "Refund 2?")]


def test_limits_hold_under_threads_and_tasks():
    guard = POLICY.guard()
    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(lambda _: runs(guard, "send"), range(500))) == 10

    @POLICY.guard().tool
    async def send():
        await asyncio.sleep(0.01)

    async def many():
        return await asyncio.gather(*(send() for _ in range(100)), return_exceptions=True)

    assert inspect.iscoroutinefunction(send) and asyncio.run(many()).count(None) == 10
    shared = Policy.from_yaml(LIMITS)
    assert [runs(shared.guard(), "rare") for _ in range(2)] == [True, False]


def test_session_fails_closed(lab):
    def ask(port, **options):
        session = MCPSession(f"127.0.0.1:{port}", **options)
        return asyncio.run(session.call_tool("assay_check_args", {"target_tool": "t", "args": {}}))

    port = lab.http_server(SUPPORT, env={"ASSAY_TOKEN": "k"}).port
    assert ask(port, token="k") == {"allowed": True, "violations": []}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        answers = [ask(port), ask(free_port()), ask(silent.getsockname()[1], timeout=0.2)]
    assert [(answer["allowed"], answer["error"]["code"]) for answer in answers] == [(False, "E_INTERNAL")] * 2 + [
        (False, "E_TIMEOUT")
    ]


@pytest.mark.parametrize(
    ("example", "said"),
    [
        ("retry_loop", "allowed: {'percent': 30"),
        ("anthropic_loop", "Applied 30% off."),
        ("langchain_agent", "c_42 is deleted"),
    ],
)
def test_example(lab, example, said):
    address = f"127.0.0.1:{lab.http_server(SUPPORT).port}"
    done = subprocess.run(
        [sys.executable, ROOT / f"examples/python/{example}.py", address], capture_output=True, text=True, env={}
    )
    assert done.returncode == 0 and said in done.stdout, done.stderr


@pytest.mark.parametrize("odd", [float("nan"), "\ud83d", b"x", object()], ids=type)
def test_an_odd_value_in_a_result_hides_no_error(lab, odd):
    policy = "failed_when: has(result.error)\ntools: {refund: {requires_before: [verify]}}"
    guard = Policy.load(lab.write("policy.yaml", policy)).guard()

    @guard.tool
    def verify(key):
        return {key: "text", "score": odd}

    @guard.tool
    def refund():
        return "paid"

    verify("error")
    with pytest.raises(Refused):
        refund()
    verify("name")
    assert refund() == "paid"


@pytest.mark.parametrize("odd", [float("nan"), b"x", object()], ids=type)
def test_an_odd_value_in_a_result_hides_no_field_beside_it_and_is_logged(caplog, odd):
    guard = POLICY.guard()
    guard.call("pay", {}, lambda: {"score": odd, "ok": True})
    assert runs(guard, "ship") and "`score` is" in caplog.text


def test_rules_for_results_pass_nan_and_say_why_they_withhold_bytes(caplog):
    guard = Policy.from_yaml("tools: {read: {results: [{remove: [pin]}]}}").guard()
    assert guard.call("read", {}, lambda: {"score": float("inf"), "pin": 1}) == {"score": float("inf")}
    assert not runs(guard, "read", fn=lambda: {"scan": b"x"}) and "is withheld: `scan` is of type bytes" in caplog.text


def test_values_with_a_text_form_are_judged_as_that_text_and_keep_their_kind():
    policy = Policy.from_yaml("""
tools:
  t:
    arguments:
      path: {under: /ws, relative_to: /ws}
      rows: {items: {properties: {day: {pattern: ^2026-}, id: {format: uuid}, host: {const: 10.0.0.1}}}}
""")
    row = {"day": datetime.date(2026, 1, 1), "id": uuid.uuid4(), "host": ipaddress.ip_address("10.0.0.1")}
    assert policy.guard().call("t", {"path": Path("a"), "rows": [row]}, echo) == {"path": Path("/ws/a"), "rows": [row]}
    assert not runs(policy.guard(), "t", {"rows": [{"day": datetime.date(2025, 1, 1)}]})
    assert not policy.check_args("t", {"path": Path("/etc")})["allowed"]


def test_the_decorator_names_a_tool_and_passes_parameters_unjudged():
    guard, connection = POLICY.guard(), object()

    @guard.tool(name="pay", ignore=["db"])
    def charge(db, n):
        return db, n

    assert charge(connection, "5") == (connection, 5)
    with pytest.raises(Refused, match="The call to pay"):
        charge(connection, 50)
    with pytest.raises(TypeError, match="no parameter 'bd'"):
        guard.tool(charge, ignore=["bd"])


def test_the_decorator_tells_of_a_fix_that_changes_the_meaning():
    note = "Assay corrected the arguments before the call ran: `n` was changed from 50 to 30."
    pay = POLICY.guard(fix="all").tool(lambda n, result: result, name="pay")
    assert [pay(50, result) for result in ("paid", {"id": 1}, 7)] == [
        f"paid\n\n{note}",
        {"id": 1, "assay_note": note},
        7,
    ]
    assert pay("5", "paid") == "paid"


def test_audit_lines_go_to_logging_without_values(caplog):
    caplog.set_level(logging.INFO, "assay_guard.audit")
    guard = POLICY.guard(conversation="chat")
    assert [runs(guard, "pay", {"n": n}) for n in ("5", 4242.5, b"x")] == [True, False, False]
    lines = [json.loads(record.getMessage()) for record in caplog.records if record.name == "assay_guard.audit"]
    assert [(line["outcome"], line["fields"]) for line in lines] == [("allow", ["n"]), ("deny", ["n"]), ("error", [])]
    assert lines[1]["conversation"] == "chat" and lines[1]["rules"] == ["pay.arguments"] and "4242.5" not in caplog.text


def test_check_trace_gives_the_violations_of_assay_run(lab):
    call = {"type": "tool_use", "id": "x", "name": "pay", "input": {"n": 50}}
    messages = [{"role": "user", "content": "Pay"}, {"role": "assistant", "content": [call]}]
    trace = lab.write("chat.json", json.dumps(messages))
    (test,) = report(*lab.policy(LIMITS), trace)["tests"]
    assert POLICY.check_trace(trace) == POLICY.check_trace(str(lab.folder / "*.json")) == test["violations"] != []
    assert POLICY.check_trace(messages) == [test["violations"][0] | {"file": "messages", "trace": "messages:1"}]
    assert POLICY.check_trace(messages[:1]) == []
    for unread in (
        [{"role": "assistant", "actions": [call]}],
        lab.folder / "none.json",
        lab.write("empty.json", ""),
        7,
    ):
        with pytest.raises(ValueError):
            POLICY.check_trace(unread)


def test_a_rule_that_reads_only_messages_has_them_in_a_new_conversation():
    guard = Policy.from_yaml("""tools: {t: {checks: [{assert: 'messages("user").last() == "yes"'}]}}""").guard()
    guard.note("user", "yes")
    assert runs(guard, "t")
