"""One table of scenarios through LangChain, the OpenAI Agents SDK, Pydantic AI and FastMCP, with scripted models."""

import asyncio
import functools
import importlib
import re
import sys

import pytest

from adapters.shop import POLICY
from assay_guard import Policy
from harness import ROOT, Stdio, read_lines

FRAMEWORKS = ["langchain", "openai_agents", "pydantic_ai", "fastmcp"]
VERIFY, REFUND = ("verify", {"customer": "ann"}), ("refund", {"customer": "ann"})
REFUSED = "was refused by policy"
# Each framework has its own words for it.
DECLINED = re.compile("not given|not approved|denied")

# Each has the model's steps, a part of what it gets for each call, and the calls that reach their tools.
SCENARIOS = {
    "a refusal and the corrected retry": (
        [("discount", {"percent": 50}), ("discount", {"percent": 40}), ("discount", {"percent": 30})],
        ['{"percent":30}', '{"percent":30}', "discounted"],
        [("discount", 30)],
    ),
    "a lossless fix, which the framework alone would turn away": (
        [("discount", {"arguments": {"percent": "10"}}), ("refund", {"Customer": "ann"})],
        ["discounted", 'First call verify {"customer":"ann"}'],
        [("discount", 10)],
    ),
    "a default that takes the place of a null": ([("discount", {"percent": None})], ["maximum"], []),
    "a plan": (
        [REFUND, VERIFY, REFUND, REFUND],
        ['First call verify {"customer":"ann"}', "ok", "refunded", REFUSED],
        [("verify", "ann"), ("refund", "ann")],
    ),
    "a failed prerequisite": (
        [("verify", {"customer": "unknown"}), ("refund", {"customer": "unknown"})],
        ["no such customer", REFUSED],
        [("verify", "unknown")],
    ),
    "a prerequisite's result": (
        [("verify", {"customer": "banned"}), ("ship", {}), VERIFY, ("ship", {})],
        ["ok", REFUSED, "ok", "shipped"],
        [("verify", "banned"), ("verify", "ann"), ("ship",)],
    ),
    "parallel calls": ([[("pay", {"amount": 40})] * 3], ["paid", "paid", "Too much"], [("pay", 40)] * 2),
    "approval": ([("wire", {"amount": 1}), ("wire", {"amount": 2})], ["wired", DECLINED], [("wire", 1)]),
    "context": (
        [("orders", {"customer": "bob"}), ("orders", {"customer": "ann"})],
        ["Not yours", "two orders"],
        [("orders", "ann")],
    ),
    "an origin from the user's message": (
        [("send", {"to": "eve@example.com"}), ("send", {"to": "bob@example.com"})],
        [REFUSED, "sent"],
        [("send", "bob@example.com")],
    ),
    "a redacted result": (
        [("profile", {"does_fail": False}), ("profile", {"does_fail": True})],
        ["[redacted: ssn]", "[redacted: ssn] is locked"],
        [("profile", False), ("profile", True)],
    ),
    "a tool under another name": (
        [("credit", {"amount": 6}), ("credit", {"amount": 5})],
        [REFUSED, "credited"],
        [("add_to_balance", 5)],
    ),
}


def start(name, policy=POLICY, **options):
    """A new process, as far as the guard can tell."""
    kind = importlib.import_module(f"adapters.with_{name}").Framework
    return kind(Policy.from_yaml(policy), context=lambda run: {"user": kind.user_of(run) or ""}, **options)


def turn(framework, *steps, chat="chat"):
    return asyncio.run(framework.turn(chat, "Write to bob@example.com", *steps, user="ann"))


@pytest.mark.parametrize("name", FRAMEWORKS)
@pytest.mark.parametrize("store", ["memory", "sqlite"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(lab, name, store, scenario):
    steps, parts, ran = SCENARIOS[scenario]
    framework = start(name, answers=[True, False], state=None if store == "memory" else lab.state(store))
    outputs = turn(framework, *steps)
    if scenario == "parallel calls":
        outputs.sort(key=lambda output: output != "paid")
    for part, output in zip(parts, outputs, strict=True):
        assert part.search(output) if part is DECLINED else part in output
        assert "6789" not in output and "90001" not in output
    assert framework.shop.ran == ran
    assert framework.asked == (["wire"] * 2 if scenario == "approval" else [])


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_model_is_told_of_a_fix_that_changes_the_meaning(name):
    framework = start(name, fix="all")
    (output,) = turn(framework, ("discount", {"percent": 50}))
    assert "discounted" in output and "from 50 to 30" in output and framework.shop.ran == [("discount", 30)]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_conversation_goes_on_in_later_turns_and_in_no_other_chat(name):
    framework = start(name)
    turn(framework, VERIFY)
    assert REFUSED in turn(framework, REFUND, chat="other")[0]
    assert turn(framework, REFUND) == ["refunded"]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_call_that_a_person_declined_is_no_sign_of_lost_history(name):
    framework = start(name, POLICY + "  - {type: max_calls, tool: wire, max: 9}", answers=[False])
    turn(framework, ("wire", {"amount": 1}))
    assert turn(framework, VERIFY, REFUND)[1] == "refunded"


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_approve_is_asked_in_place_of_the_frameworks_own_way(name):
    framework = start(name, approve=lambda tool, args, reason: reason == "Send 1?")
    assert [output == "wired" for output in turn(framework, *SCENARIOS["approval"][0])] == [True, False]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_while_the_store_is_down_only_calls_that_need_it_are_refused(lab, name):
    policy, redis = POLICY.replace("origins: {to: [user]}", "{}"), lab.redis()
    framework = start(name, policy, state=f"redis://127.0.0.1:{redis.port}")
    framework.tell_conversation = lambda *said: None
    redis.stop()
    verified, discounted = turn(framework, VERIFY, ("discount", {"percent": 5}))
    assert "could not be checked" in verified and discounted == "discounted"


@pytest.mark.parametrize("name", FRAMEWORKS[1:])
def test_a_time_out_releases_no_limit(name):
    """LangChain keeps no more of a failure that it has handled than its text."""
    assert "at most 1" in turn(start(name), *[("book", {"seat": "1A"})] * 2)[1]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_yes_covers_only_the_arguments_that_were_asked_about(name):
    policy = """
tools: {gift: {approval: true}}
rules: [{type: budget, tool: gift, sum: args.amount, max: 100, scope: global, on_violation: suggest_clamp}]
"""
    framework = start(name, policy, fix="all")

    def spend_meanwhile(question):
        framework.policy.guard(approve=lambda *asked: True).call("gift", {"amount": 60}, lambda amount: None)
        framework.answer = lambda question: False
        return True

    framework.answer = spend_meanwhile
    turn(framework, ("gift", {"amount": 90}))
    assert framework.shop.ran == []


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_guarded_call_around_a_run_does_not_replace_its_conversation(name):
    framework = start(name)

    def refund():
        run = functools.partial(framework.turn, "chat", "Hello", VERIFY, REFUND, user="ann")
        return asyncio.run(framework.policy.guard().acall("chat", {}, run))[1]

    assert refund() == "refunded" and "at most 1" in refund()


@pytest.mark.parametrize("name", FRAMEWORKS[:3])
def test_a_model_that_uses_its_ids_again_hides_no_loss(monkeypatch, name):
    monkeypatch.setattr("adapters.base.new_id", lambda: "call_0")
    policy = "rules: [{type: max_calls, tool: refund, max: 1}]"
    first = start(name, policy)
    second = start(name, policy, chats=first.chats)
    turn(first, REFUND)
    turn(second, REFUND)
    assert (first.shop.ran, second.shop.ran) == ([("refund", "ann")], [])


@pytest.mark.parametrize("name", FRAMEWORKS[1:3])
@pytest.mark.parametrize("does_restart", [False, True])
def test_earlier_turns_may_have_been_trimmed(name, does_restart):
    first = start(name)
    turn(first)
    later = start(name, chats=first.chats) if does_restart else first
    assert ("never saw" if does_restart else "refunded") in turn(later, VERIFY, REFUND)[1]


@pytest.mark.parametrize("name", FRAMEWORKS[:3])
def test_without_state_lost_history_stops_only_what_needs_it(lab, caplog, name):
    first = start(name)
    turn(first, VERIFY)
    second = start(name, chats=first.chats, record=lab.folder / "trace.jsonl")
    early, verified, shipped, refunded = turn(second, ("ship", {}), VERIFY, ("ship", {}), REFUND)
    assert "First call verify" in early and "ok" in verified and shipped == "shipped" and "never saw" in refunded
    assert read_lines(lab.folder / "trace.jsonl")[-1]["rules"] == ["once"] and "give `state`" in caplog.text
    assert "never saw" in turn(first, REFUND)[0], "nor has the first seen all calls by now"
    assert turn(second, VERIFY, REFUND, chat="new")[1] == "refunded"


@pytest.mark.parametrize("name", FRAMEWORKS[:3])
def test_a_store_that_lacks_a_conversation_has_lost_it(lab, name):
    first = start(name, state=lab.folder / "old.db")
    turn(first, VERIFY, REFUND)
    assert "never saw" in turn(start(name, chats=first.chats, state=lab.folder / "new.db"), VERIFY, REFUND)[1]


@pytest.mark.parametrize(("name", "store"), list(zip(FRAMEWORKS, ["sqlite", "redis"] * 2, strict=True)))
def test_two_workers_and_a_restart_decide_as_one_process(lab, name, store):
    state = lab.state(store)

    def worker():
        return lab.start(
            Stdio, [sys.executable, "-m", "adapters.worker", name, state], env={"PYTHONPATH": ROOT / "tests"}
        )

    pay, send = ("pay", {"amount": 40}), ("send", {"to": "bob@example.com"})
    turns = [
        ["Write to bob@example.com", REFUND, VERIFY],
        ["Go on", REFUND, pay],
        ["More", pay, send, REFUND],
        ["?", pay],
    ]
    workers, outputs = [worker(), worker()], []
    for number, said in enumerate(turns):
        if number == 2:
            workers[0].stop()
            workers[0] = worker()
        outputs.append(workers[number % 2].exchange(["chat", *said]))
    alone = start(name)
    assert outputs == [asyncio.run(alone.turn("chat", *said)) for said in turns]
    assert alone.shop.ran == [
        ("verify", "ann"),
        ("refund", "ann"),
        ("pay", 40),
        ("pay", 40),
        ("send", "bob@example.com"),
    ]
