"""Rules for results: what they hide reaches neither the caller, the recording, the state nor the log."""

import asyncio
import collections
import dataclasses
import functools
import json
import sys
import traceback
from decimal import Decimal

import pydantic
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, messages_to_dict
from langchain_core.tools import tool
from mcp import Client, MCPError, StdioServerParameters

from adapters.with_langchain import Scripted
from assay_guard import Policy, Withheld
from assay_guard.langchain import AssayMiddleware
from harness import ASSAY, ROOT, report, rpc, text_of, tool_call, until
from test_conversations import answers, calls

STAFF = [sys.executable, str(ROOT / "tests/servers/staff.py")]
SSN, SALARY, MARK = "123-45-6789", 987654, "[redacted: ssn]"
RECORD = {"team": "red", "salary": SALARY, "note": SSN}
HIDDEN = {"team": "red", "note": MARK}
POLICY = r"""
tools:
  "*":
    results:
      - {id: ssn, redact: '\b\d{3}-\d{2}-\d{4}\b'}
      - {id: pay, remove: [salary, reports.salary]}
  mine: {results: [{id: own, assert: result.team == args.team, message: "Not yours: {{ result.note }}"}]}
  count: {checks: [{assert: size(calls("*")) == args.n}]}
"""


def assert_no_secret(*texts):
    for text in map(str, texts):
        assert SSN not in text and str(SALARY) not in text


def violations(lab, trace, policy=POLICY):
    (test,) = report(*lab.policy(policy), trace)["tests"]
    assert test["errors"] == []
    assert_no_secret(test)
    return [(violation["call"], violation["rule"]) for violation in test["violations"]]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize(("transport", "store"), [("stdio", "sqlite"), ("http", "redis")])
def test_through_the_proxy_with_the_official_client(lab, transport, store, mode):
    flags = [*lab.keeping_state(store), "--record", lab.folder / "run.jsonl", "--conversation", "env:CHAT"]
    flags += ["--log-level", "debug"]
    if transport == "http":
        server = lab.http_proxy(POLICY, lab.listen(STAFF), *flags, env={"CHAT": "c"}).url
    else:
        command = [ASSAY, "proxy", *map(str, lab.policy(POLICY) + flags), "--", *STAFF]
        logged = f'exec "$@" 2>{lab.folder}/proxy.log'
        server = StdioServerParameters(command="sh", args=["-c", logged, "sh", *command], env={"CHAT": "c"})

    async def work():
        async with Client(server, mode=mode) as client:
            assert not any(tool.output_schema for tool in (await client.list_tools()).tools)
            for name in ("text", "json_text", "structured", "listed", "embedded", "tool_error"):
                result = await client.call_tool(name, {})
                assert MARK in result.model_dump_json() and result.is_error == (name == "tool_error"), name
                assert_no_secret(result)
            with pytest.raises(MCPError) as raised:
                await client.call_tool("protocol_error", {})
            assert raised.value.message == f"{MARK} is locked"
            assert_no_secret(raised.value.data)

    asyncio.run(work())
    written = [path for path in lab.folder.rglob("*") if path.is_file()]
    assert sum(MARK.encode() in path.read_bytes() for path in written) >= 2, "the recording and the state"
    assert_no_secret(*(path.read_bytes() for path in written))
    assert violations(lab, lab.folder / "run.jsonl") == []


def answering(**script):
    """A script in `_meta`, which no rule reads and no recording holds."""
    return {"_meta": {"script": script}}


def text(content):
    return {"content": [{"type": "text", "text": content}]}


def structured(value):
    return {"content": [], "structuredContent": value}


def texts_in_texts(depth):
    """JSON text around a salary, `depth` texts deep. With these escapes it stays short."""
    written = json.dumps({"salary": SALARY, "a": 1})
    for _ in range(depth - 1):
        escaped = written.replace("\\", r"\u005c").replace('"', r"\u0022")
        written = f'["{escaped}"]'
    return written


WITHHELD = None
FORMS = {
    "nested": (structured({"reports": [[RECORD]], "x": {"salary": 1}}), {"reports": [[HIDDEN]], "x": {"salary": 1}}),
    "in a key": (structured({SSN: 1, "000-00-0000": 2}), {MARK: 1, f"{MARK} 2": 2}),
    "escaped": (text('{"a": "\\u003123-45-6789"}'), json.dumps({"a": MARK}, separators=(",", ":"))),
    "lines": (text('{"salary": 1}\n{"a": 2}'), '{}\n{"a":2}'),
    "text in text": (structured({"body": json.dumps({"salary": 1})}), {"body": "{}"}),
    "as many texts as can be written again": (
        text(texts_in_texts(8)),
        functools.reduce(lambda inner, _: json.dumps([inner]), range(7), '{"a":1}'),
    ),
    "one text more": (text(texts_in_texts(9)), WITHHELD),
    "texts that would grow to terabytes": (text(texts_in_texts(40)), WITHHELD),
    "untouched": (text('{ "a":  1.0 }'), '{ "a":  1.0 }'),
    "cut short": (text(f'{{"salary": {SALARY}, "no'), WITHHELD),
    "printed by Python": (text(str({"salary": SALARY})), WITHHELD),
    "cut short and escaped": (text(f'["a\\n{SSN}'), WITHHELD),
    "a key twice": (text(f'{{"a": "{SSN}", "a": 1}}'), f'{{"a": "{MARK}", "a": 1}}'),
    "a file's layout": (text(f'{{\n  "a": "{SSN}",\n  "b": NaN\n}}'), f'{{\n  "a": "{MARK}",\n  "b": NaN\n}}'),
    "an object's repr": (text(f"Employee(salary={SALARY})"), WITHHELD),
    "Base64": ({"content": [{"type": "resource", "resource": {"mimeType": "text/plain", "blob": "MQ=="}}]}, WITHHELD),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_a_result(lab, form):
    answer, expected = FORMS[form]
    result = lab.proxy(POLICY).call("t", **answering(answer=answer))
    if expected is WITHHELD:
        assert result["isError"] and "did run" in text_of(result)
        assert_no_secret(result)
    else:
        assert result.get("structuredContent", text_of(result)) == expected


def test_only_the_protocols_own_keys_are_spared(lab):
    block = {"type": "text", "text": "a", "id": SSN, "salary": SALARY}
    result = lab.proxy(POLICY).call("t", **answering(answer={"content": [block], "status": SSN, "salary": SALARY}))
    assert result == {"content": [{"type": "text", "text": "a", "id": MARK}], "status": MARK}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (f'{{"token": "abc", "n": "{SSN}"}}', f'{{[redacted: key], "n": "{MARK}"}}'),
        ('{"a": "pw=x", "b": 1}', '{"a":"[redacted: pw]","b":1}'),
        ('{"a": "\\u2014"}', '{"a": "\\u2014"}'),
    ],
)
def test_a_pattern_about_json_as_it_is_written(written, shown):
    patterns = {"key": '"token": "\\w+"', "pw": "pw=\\S+", "ssn": SSN, "year": "2014"}
    rules = [{"id": id, "redact": pattern} for id, pattern in patterns.items()]
    guard = Policy.from_yaml(json.dumps({"tools": {"t": {"results": rules}}})).guard()
    assert guard.call("t", {}, lambda: written) == shown


def test_a_new_rule_looks_at_a_screened_recording(lab):
    record = lab.folder / "run.jsonl"
    Policy.from_yaml(f"tools: {{t: {{results: {{redact: {SSN}}}}}}}").guard(record=record).call("t", {}, lambda: RECORD)
    assert violations(lab, record) == [(0, "pay")]


def test_a_withheld_call_has_succeeded(lab):
    proxy = lab.proxy(POLICY, "--record", lab.folder / "run.jsonl")
    mine, other = (proxy.call("mine", {"team": team}, **answering(answer=structured(RECORD))) for team in ("red", "b"))
    assert mine["structuredContent"] == HIDDEN and "structuredContent" not in other
    assert other["isError"] and f"Not yours: {MARK}" in text_of(other)
    assert other["_meta"]["assay/withheld"]["violations"][0]["rule"] == "own"
    failed = proxy.call("mine", {"team": "b"}, **answering(answer=text("busy") | {"isError": True}))
    assert text_of(failed) == "busy" and proxy.runs("count", {"n": 2})
    assert violations(lab, lab.folder / "run.jsonl") == []


def test_failed_when_sees_the_original(lab):
    rules = "failed_when: result.salary < 0\ntools: {get: {results: {remove: salary}}, t: {requires_before: get}}"
    proxy = lab.proxy(rules, "--record", lab.folder / "run.jsonl")
    for salary in (-1, 1):
        proxy.call("get", **answering(answer=structured({"salary": salary})))
        assert proxy.runs("t") == (salary > 0)
    assert violations(lab, lab.folder / "run.jsonl", rules) == []


@pytest.mark.parametrize("team", ["red", "blue"])
def test_a_tasks_result_however_often_it_comes(lab, team):
    upstream, flags = lab.upstream(), ["--state", lab.state("sqlite"), "--conversation", "header:X-Chat"]
    first, second = (lab.http_proxy(POLICY, upstream, *flags) for _ in range(2))
    first.call("mine", {"team": team, "answer": {"resultType": "task", "taskId": "t"}}, {"X-Chat": "c"})
    done = {"taskId": "t", "status": "completed", "statusMessage": SSN, "result": structured(RECORD)}
    for replica in (second, first, second):
        polled = replica.post("/mcp", rpc(1, "tasks/get", taskId="t", answer=done))[1]["result"]
        fetched = replica.post("/mcp", rpc(2, "tasks/result", taskId="t", answer=structured(RECORD)))[1]["result"]
        assert_no_secret(polled)
        for result in (polled["result"], fetched):
            assert result.get("structuredContent") == (HIDDEN if team == "red" else None)
    assert first.runs("count", {"n": 1}, headers={"X-Chat": "c"})
    assert_no_secret(*(path.read_bytes() for path in lab.folder.glob("state.db*")))


def test_what_no_call_is_known_for(lab):
    proxy = lab.proxy(POLICY)
    said = [
        {"id": 99, "result": structured(RECORD)},
        {"id": 99, "error": {"code": 1, "message": SSN}},
        {"method": "notifications/message", "params": {"level": "info", "data": RECORD}},
        {"method": "notifications/tasks", "params": {"taskId": "x", "status": "completed", "result": text(SSN)}},
    ]
    for message in said:
        proxy.send({"jsonrpc": "2.0", "method": "say", "params": message})
        assert_no_secret(proxy.receive())
    assert (
        "withheld" in proxy.exchange(tool_call(1, "t", {}, **answering(raw_result=f'["{SSN}",]')))["error"]["message"]
    )
    assert proxy.request("resources/read", {"answer": {"contents": [SSN]}}) == {"contents": [SSN]}, "it is no result"


def test_the_late_answer_to_a_cancelled_call(lab):
    proxy, go = lab.proxy(POLICY, "--record", lab.folder / "run.jsonl"), lab.folder / "go"
    proxy.send(tool_call(1, "t", {}, **answering(wait_for=str(go), answer=structured(RECORD))))
    proxy.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    until(lambda: "cancelled" in (lab.arrivals.read_text() if lab.arrivals.exists() else ""))
    go.touch()
    assert proxy.receive()["result"]["structuredContent"] == HIDDEN
    assert MARK in (lab.folder / "run.jsonl").read_text()


def test_an_observed_leak_is_a_violation(lab):
    proxy = lab.proxy(POLICY, "--observe", "--record", lab.folder / "run.jsonl")
    assert proxy.call("t", **answering(answer=structured(RECORD)))["structuredContent"] == RECORD
    assert violations(lab, lab.folder / "run.jsonl") == [(0, "pay"), (0, "ssn")]


def test_a_leak_in_a_recorded_error(lab):
    entries = [{"tool": "t", "error": f"no {SSN}"}, {"tool": "t", "result": MARK}]
    chat = [calls("t"), answers(content=SSN) | {"is_error": True}]
    for trace in (entries, [chat]):
        assert violations(lab, lab.write("t.jsonl", trace)) == [(0, "ssn")]
    server = lab.server(POLICY)
    explained = server.call("assay_explain_trace", {"trace": entries})["structuredContent"]
    assert not explained["allowed"] and ["result_violations" in step for step in explained["steps"]] == [True, False]
    coverage = server.call("assay_check_coverage", {"traces": [entries]})["structuredContent"]
    assert coverage["rules"][0] == {"id": "ssn", "applied": 1, "violated": 1} and "own" in coverage["not_exercised"]


def test_overlapping_matches_and_marks():
    rules = r"tools: {t: {results: [{id: a1, redact: '1-2'}, {id: b2, redact: '2-3|\d'}]}}"
    guard = Policy.from_yaml(rules).guard()
    once = guard.call("t", {}, lambda: ["1-2-3", 7])
    assert once == ["[redacted: a1][redacted: b2]", "[redacted: b2]"] == guard.call("t", {}, lambda: once)


@dataclasses.dataclass
class Employee:
    team: str
    salary: int
    note: str


@dataclasses.dataclass
class Office:
    city: str


def test_the_guard_hides_and_withholds(lab):
    guard, office = Policy.from_yaml(POLICY).guard(record=lab.folder / "run.jsonl"), Office("Oslo")
    assert guard.call("t", {}, lambda: (Employee(**RECORD), office)) == (HIDDEN, office)
    assert guard.call("t", {}, lambda: office) is office
    assert json.loads(asyncio.run(guard.acall("t", {}, lambda: json.dumps(RECORD)))) == HIDDEN
    for name, result in [("mine", RECORD), ("t", SSN.encode()), ("t", (part for part in [SSN]))]:
        with pytest.raises(Withheld, match="did run") as raised:
            guard.call(name, {"team": "b"}, lambda team, result=result: result)
        assert_no_secret(raised.value, raised.value.decision)
    assert_no_secret((lab.folder / "run.jsonl").read_text())
    assert violations(lab, lab.folder / "run.jsonl") == []


class Computed(pydantic.BaseModel):
    rate: Decimal

    @pydantic.computed_field
    def salary(self) -> int:
        return SALARY


def test_the_guard_sees_every_name_of_a_result():
    guard, row = Policy.from_yaml(POLICY).guard(), collections.namedtuple("Row", RECORD)(**RECORD)
    computed, hidden_row = guard.call("t", {}, lambda: [Computed(rate=Decimal("1.10")), row])
    assert (repr(computed), hidden_row) == ("{'rate': Decimal('1.10')}", HIDDEN)


def test_the_guard_hides_what_an_exception_holds():
    guard, clean = Policy.from_yaml(POLICY).guard(), ValueError("busy")

    def raising(error, cause=None):
        raise error from cause

    with pytest.raises(ValueError) as raised:
        guard.call("t", {}, lambda: raising(clean))
    assert raised.value is clean
    with_field = KeyError("no")
    with_field.salary = SALARY
    for error, cause in [(with_field, None), (KeyError(SSN), None), (KeyError("no"), OSError(SSN))]:
        with pytest.raises(KeyError) as raised:
            guard.call("t", {}, lambda error=error, cause=cause: raising(error, cause))
        assert_no_secret(traceback.format_exception(raised.value), raised.value.__context__, vars(raised.value))


def test_the_middleware_hides_and_its_messages_replay(lab):
    options = {"description": "d", "args_schema": {"type": "object", "properties": {}}}
    record = tool("mine", response_format="content_and_artifact", **options)(lambda **_: (json.dumps(RECORD), RECORD))
    count = tool("count", **options)(lambda **_: "ok")
    steps = [("mine", {"team": "red"}), ("mine", {"team": "b"}), ("count", {"n": 2})]
    replies = [
        AIMessage("", tool_calls=[{"id": str(n), "name": name, "args": args}]) for n, (name, args) in enumerate(steps)
    ]
    middleware = AssayMiddleware(Policy.from_yaml(POLICY))
    agent = create_agent(Scripted(responses=[*replies, AIMessage("bye")]), [record, count], middleware=[middleware])
    messages = agent.invoke({"messages": [("user", "hi")]})["messages"]
    shown, withheld, counted = messages[2::2]
    assert (json.loads(shown.content), shown.artifact) == (HIDDEN, HIDDEN)
    assert (withheld.status, counted.status) == ("error", "success")
    assert_no_secret(messages)
    assert violations(lab, lab.write("t.jsonl", [messages_to_dict(messages)])) == []
