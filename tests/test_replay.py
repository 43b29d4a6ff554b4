"""Replaying what Assay guarded or observed, and the options of `assay run` that join traces up."""

import gzip
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, messages_to_dict
from langchain_core.tools import tool

from adapters.with_langchain import Scripted
from assay_guard import Policy
from assay_guard.langchain import AssayMiddleware
from harness import assay, read_lines, refusal, report
from test_conversations import answers, calls, span, user

POLICY = """
blocklist: [wipe]
tools:
  pay:
    arguments: {amount: {type: number, max: 60, on_violation: suggest_clamp}}
    requires_before: [{tool: verify, returned: result.ok}]
  verify: {arguments: {tries: {type: integer, max: 3, on_violation: suggest_clamp}}}
  close: {approval: true}
rules: [{id: budget, type: budget, tool: pay, sum: args.amount, max: 100}]
"""
REFUSED = "The call to wipe was refused by policy and did not run.\n- Tool 'wipe' is blocked"


def judge(lab, lines, policy=POLICY, *flags):
    found = report(*lab.policy(policy), lab.write("trace.jsonl", lines), *flags)
    (test,) = found["tests"]
    assert test["errors"] == []
    return {key: [entry["call"] for entry in test[key]] for key in ("violations", "stopped", "asked") if test.get(key)}


@pytest.mark.parametrize("fix", ["lossless", "all"])
def test_the_messages_of_a_guarded_agent_replay_as_they_went(lab, fix):
    turns = [
        [("wipe", {}), ("pay", {"amount": 10})],
        [("verify", {"tries": 9})],
        [("verify", {"tries": "1"})] if fix == "lossless" else [("look", {})],
        [("pay", {"amount": "55"})],
        [("pay", {"amount": 40}), ("pay", {"amount": 41})] if fix == "lossless" else [("pay", {"amount": 90})],
        [("close", {})],
    ]
    replies = [
        AIMessage(
            "", tool_calls=[{"id": f"{n}.{m}", "name": name, "args": args} for m, (name, args) in enumerate(turn)]
        )
        for n, turn in enumerate(turns)
    ]
    schema = {"type": "object", "properties": {}}
    names = ("wipe", "pay", "verify", "close", "look")
    tools = [tool(name, description=name, args_schema=schema)(lambda **_: '{"ok": true}') for name in names]
    recording = lab.folder / "live.jsonl"
    guard = AssayMiddleware(Policy.load(lab.policy(POLICY)[1]), fix=fix, record=recording)
    agent = create_agent(Scripted(responses=[*replies, AIMessage("bye")]), tools, middleware=[guard])
    messages = agent.invoke({"messages": [("user", "hi")]})["messages"]

    results = [message for message in messages if message.type == "tool"]
    stopped = [position for position, result in enumerate(results) if result.status == "error"]
    assert len(stopped) >= 3
    assert judge(lab, [messages_to_dict(messages)]) == {"stopped": stopped}
    native = assay("convert", lab.folder / "trace.jsonl").stdout.splitlines()
    assert judge(lab, native) == {"stopped": stopped}

    def ran(lines):
        return [line["args"] for line in lines if "tool" in line and not {"refused", "seems_refused"} & line.keys()]

    assert ran(map(json.loads, native)) == ran(read_lines(recording))


def pay(id, amount):
    return {"id": id, "function": {"name": "pay", "arguments": json.dumps({"amount": amount})}}


def test_a_call_that_was_overtaken_in_its_turn_is_stopped(lab):
    turn = {"role": "assistant", "tool_calls": [pay("a", 60), pay("b", 60)]}
    lines = [turn, answers("a", REFUSED.replace("wipe", "pay")), answers("b")]
    assert judge(lab, lines, "rules: [{type: budget, tool: pay, sum: args.amount, max: 100}]") == {"stopped": [0]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (REFUSED, "stopped"),
        (f"Error: Refused - {REFUSED}", "stopped"),
        (json.dumps({"type": "text", "text": REFUSED}), "stopped"),
        (f"Sent: {REFUSED}", "violations"),
        (REFUSED.replace("to wipe", "to other"), "violations"),
        ("The result of wipe was withheld by policy. The tool did run.", "violations"),
    ],
)
def test_a_refusal_is_known_by_its_first_sentence(lab, text, expected):
    assert judge(lab, [calls("wipe"), answers(content=text)]) == {expected: [0]}


def test_a_refusal_that_this_policy_would_not_make_is_a_call_that_failed(lab):
    lines = [calls("wipe"), answers(content=REFUSED), calls("send"), answers()]
    assert judge(lab, lines, "rules: [{type: never_after, trigger: wipe, forbidden: send}]") == {"violations": [1]}
    assert judge(lab, lines, "tools: {send: {requires_before: [wipe]}}") == {"violations": [1]}


def test_a_refusal_in_a_span_and_in_an_mcp_log(lab):
    attributes = {"gen_ai.tool.name": "wipe", "gen_ai.tool.call.result": REFUSED, "error.type": "tool_error"}
    assert judge(lab, [span("1", 1, 2, attributes)]) == {"stopped": [0]}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wipe"}}
    assert judge(lab, [request, lab.proxy(POLICY).exchange(request)]) == {"stopped": [0]}


def test_an_observed_run_with_the_tools_gives_the_decisions_of_enforcing(lab):
    policy = """
    tools: {pay: {arguments: {note: {type: string}}, checks: [{id: small, assert: args.amount <= 95}]}}
    rules: [{id: budget, type: budget, tool: pay, sum: args.amount, max: 100}]
    """
    listed = {"name": "pay", "inputSchema": {"properties": {"amount": {"type": "number"}}}}
    lab.list_tools(listed)
    sent = [
        {"amount": "60"},
        {"amount": "96"},
        {"amount": 60},
        {"amount": 30, "note": 5},
        {"amount": "10"},
        {"amount": 1},
    ]
    recording = lab.folder / "observed.jsonl"

    def refused_by(*flags):
        proxy = lab.proxy(policy, *flags)
        proxy.request("tools/list")
        return [position for position, args in enumerate(sent) if refusal(proxy.call("pay", args))]

    assert refused_by("--observe", "--record", recording) == []
    tools = lab.write("tools.json", json.dumps({"tools": [listed]}))
    assert judge(lab, read_lines(recording), policy, "--tools", tools) == {"violations": [1, 1, 2, 5]}
    assert refused_by() == [1, 2, 5]
    assert 0 in judge(lab, read_lines(recording), policy)["violations"]


def test_global_limits_over_all_traces_in_order_of_time(lab):
    policy = lab.policy("rules: [{type: max_calls, tool: pay, max: 2, window: 1h, scope: global}]")
    for name, times in {"a": ["09:10", "09:40"], "b": ["09:00", "09:20", "11:00"]}.items():
        lab.write(f"traces/{name}.jsonl", [{"tool": "pay", "time": f"2026-01-01T{time}:00Z"} for time in times])
    (apart,) = report(*policy, lab.folder / "traces")["tests"]
    assert apart["status"] == "pass" and "one trace at a time" in apart["notes"][0]
    assert "one trace at a time" in assay("run", *policy, lab.folder / "traces").stdout
    (together,) = report(*policy, lab.folder / "traces", "--global")["tests"]
    places = [(violation["file"][-7:], violation["line"]) for violation in together["violations"]]
    assert places == [("a.jsonl", 2), ("b.jsonl", 2)] and "notes" not in together


def test_asked_calls_and_stopped_ones_that_would_now_run(lab):
    trace = lab.write(
        "t.jsonl", [{"tool": "close"}, {"tool": "look", "refused": True}, {"tool": "wipe", "refused": True}]
    )
    found = report(*lab.policy(POLICY), trace)
    (test,) = found["tests"]
    assert (test["status"], found["summary"]["asked"]) == ("pass", 1)
    assert [(entry["call"], entry["rule"]) for entry in test["asked"]] == [(0, "close.approval")]
    assert [entry.get("would_allow") for entry in test["stopped"]] == [True, None]
    text = assay("run", *lab.policy(POLICY), trace).stdout
    assert "t.jsonl:2  look   this policy would allow it" in text and "1 to approve" in text


def test_packed_files_are_read_and_others_are_counted(lab):
    folder = lab.write("traces/notes.txt", "").parent
    packed = gzip.compress(b'{"tool": "look"}\n') + gzip.compress(b'{"tool": "wipe"}\n')
    (folder / "a.jsonl.gz").write_bytes(packed)
    found = report(*lab.policy(POLICY), folder)
    assert (found["summary"]["calls"], found["summary"]["fail"], found["summary"]["passed_over"]) == (2, 1, 1)
    assert "1 file passed over" in assay("run", *lab.policy(POLICY), folder).stdout
    (folder / "a.jsonl.gz").write_bytes(packed[:-12])
    assert "cannot be read" in report(*lab.policy(POLICY), folder)["tests"][0]["errors"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("{amount: {max: 50}}", "error"),
        ("{amount: {max: 50}, order: {type: object}}", "pass"),
        ("{amount: {max: 99}}", "pass"),
    ],
)
def test_arguments_in_an_unknown_wrapper(lab, arguments, status):
    policy = lab.policy(f"tools: {{pay: {{arguments: {arguments}}}}}")
    trace = lab.write("t.jsonl", [user("hi"), calls("pay", order={"amount": 90})])
    assert report(*policy, trace)["tests"][0]["status"] == status
    assert report(*policy, "-", input=assay("convert", trace).stdout)["tests"][0]["status"] == status


def test_convert_keeps_conversations_apart_and_keeps_empty_ones(lab):
    files = [
        lab.write(f"{n}.jsonl", [{"conversation": "c", "tool": tool}]) for n, tool in enumerate(["verify", "look"])
    ]
    idle = lab.write("idle.jsonl", [span("1", 1, 2, {"gen_ai.operation.name": "invoke_agent"})])
    policy = lab.policy("rules: [{type: require, tool: verify}]")
    found = report(*policy, "-", input=assay("convert", *files, idle).stdout)
    assert (found["summary"]["traces"], len(found["tests"][0]["violations"])) == (3, 2)


def test_sarif_stays_within_what_github_takes(lab):
    trace, out = lab.write("t.jsonl", [{"tool": "wipe"}] * 25_001), lab.folder / "out.sarif"
    assay("run", *lab.policy("blocklist: [wipe]"), trace, "--sarif", out)
    (run,) = json.loads(out.read_text())["runs"]
    assert len(run["results"]) == 25_000 and "25001" in json.dumps(run["invocations"])
    assert run["tool"]["driver"]["rules"][0].keys() == {"id", "shortDescription", "fullDescription", "help"}


@pytest.mark.parametrize("seed", range(4))
def test_a_windowed_budget_over_calls_in_any_order(lab, seed):
    """Against a plain count. An earlier call with a later date counts, and a call that failed is given back."""
    dice, start = random.Random(seed), datetime(2026, 1, 1, tzinfo=UTC)
    seconds = sorted(dice.choices(range(600), k=200), reverse=True)
    if seed:
        dice.shuffle(seconds)
    lines, charges, expected = [], [], []
    for now in seconds:
        amount, fails = dice.randint(1, 30), dice.random() < 0.2
        time = (start + timedelta(seconds=now)).isoformat()
        lines.append({"tool": "pay", "args": {"amount": amount}, "time": time, "error": fails})
        counting = sorted(charge for charge in charges if charge[0] + 60 > now)
        while sum(amount for _, amount in counting) + amount > 300:
            room_at, _ = counting.pop(0)
            if sum(amount for _, amount in counting) + amount <= 300:
                expected.append((len(lines) - 1, room_at + 60 - now))
        if not fails:
            charges.append((now, amount))
    policy = "rules: [{type: budget, tool: pay, sum: args.amount, max: 300, window: 60s, release_on_failure: true}]"
    found = report(*lab.policy(policy), lab.write("t.jsonl", lines))["tests"][0]["violations"]
    assert 0 < len(expected) < 200
    assert [(violation["call"], violation["retry_after"]) for violation in found] == expected


@pytest.mark.parametrize(
    ("charges", "refused"),
    [([(2019, 0.6), (2026, 9.4), (2020, 10**28)], True), ([(2020, 10**28), (2021, 0.01)], False)],
)
def test_a_huge_charge_that_has_passed_rounds_nothing(lab, charges, refused):
    lines = [
        {"tool": "pay", "args": {"amount": amount}, "time": f"{year}-01-01T00:00:00Z"}
        for year, amount in [*charges, (2026, 1 if refused else 10)]
    ]
    policy = "rules: [{type: budget, tool: pay, sum: args.amount, max: 10, window: 1h}]"
    assert (len(charges) in judge(lab, lines, policy)["violations"]) is refused
