"""What is particular to LangChain. `test_adapters.py` has what all frameworks share."""

import asyncio
import datetime
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, before_model
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command

from adapters.shop import POLICY
from adapters.with_langchain import Framework, Scripted, script
from assay_guard import Policy
from assay_guard.langchain import AssayMiddleware
from harness import SUPPORT

VERIFY, REFUND = ("verify", {"customer": "ann"}), ("refund", {"customer": "ann"})


@pytest.mark.parametrize("is_async", [False, True])
def test_langchain_agent(is_async):
    middleware, ran = AssayMiddleware(Policy.load(SUPPORT)), []

    def make(name):
        return tool(name, description=name, args_schema={"type": "object", "properties": {}})(
            lambda **args: ran.append((name, args)) or "done"
        )

    def run(thread, *calls, earlier=()):
        replies = [
            AIMessage("", tool_calls=[{"id": str(n), "name": name, "args": args}])
            for n, (name, args) in enumerate(calls)
        ]
        tools = [make(name) for name in ("apply_discount", "verify_identity", "delete_customer", "drop_table")]
        agent = create_agent(Scripted(responses=[*replies, AIMessage("bye")]), tools, middleware=[middleware])
        arguments = {"messages": [*earlier, ("user", "hi")]}, {"configurable": {"thread_id": thread} if thread else {}}
        state = asyncio.run(agent.ainvoke(*arguments)) if is_async else agent.invoke(*arguments)
        return [
            message.status if message.status == "success" else message.content
            for message in state["messages"][len(earlier) :]
            if isinstance(message, ToolMessage)
        ]

    delete, verify = ("delete_customer", {}), ("verify_identity", {})
    discount, dropped, early, *recovered = run(
        "a", ("apply_discount", {"percent": "10"}), ("drop_table", {}), delete, verify, delete
    )
    assert [discount, *recovered] == ["success"] * 3 and "blocked" in dropped and "First call verify_identity" in early
    assert ran == [("apply_discount", {"percent": 10}), verify, delete]
    assert run("a", delete) == ["success"] and run("b", delete) == [early]
    assert run(None, verify, delete) == ["success"] * 2 and run(None, delete) == [early]
    lost = ToolMessage("before a restart", tool_call_id="x", response_metadata={"assay_conversation": "old:c"})
    for thread in ("c", None):
        assert run(thread, delete, verify, delete, earlier=[lost]) == [early, "success", "success"]


def messages_after(policy, tools, *calls, earlier=()):
    agent = create_agent(script(Framework.numbered(calls)), tools, middleware=[AssayMiddleware(policy)])
    return agent.invoke({"messages": [*earlier, ("user", "hi")]})["messages"]


@tool(description="Ships", args_schema={"type": "object", "additionalProperties": False})
def ship():
    return "shipped"


def as_dict(message):
    return {"role": "tool", "content": message.content, "tool_call_id": message.tool_call_id, "status": message.status}


@pytest.mark.parametrize("status", ["success", "error"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda message: [message],
        lambda message: Command(update={"messages": [message]}),
        lambda message: Command(update={"messages": [as_dict(message)]}),
        lambda message: [Command(update={"messages": []}), Command(update={"messages": [message]})],
        lambda message: [Command(update={"messages": []}), message],
    ],
)
def test_a_failure_is_known_in_every_kind_of_reply(wrap, status):
    @tool(description="Verifies")
    def verify(id: Annotated[str, InjectedToolCallId]):
        return wrap(ToolMessage("done", tool_call_id=id, status=status))

    policy = Policy.from_yaml("tools: {ship: {requires_before: [verify]}}")
    shipped = messages_after(policy, [verify, ship], ("verify", {}), ("ship", {}))[-2]
    assert shipped.status == status


@pytest.mark.parametrize("odd", [float("nan"), b"x'", object(), datetime.date(2026, 1, 1), (1, ")")], ids=type)
@pytest.mark.parametrize("is_ok", [True, False])
def test_a_result_that_json_cannot_hold_is_read_live_and_in_its_messages(odd, is_ok):
    verify = tool("verify", description="Verifies")(lambda: {"score": odd, "ok": is_ok, "more": [object()]})
    policy = Policy.from_yaml("tools: {ship: {requires_before: [{tool: verify, returned: result.ok}]}}")
    messages = messages_after(policy, [verify, ship], ("verify", {}), ("ship", {}))
    assert (messages[-2].content == "shipped") == is_ok
    assert policy.check_trace(messages) == []


@before_model
def keep_only_the_last_message(state, runtime):
    if isinstance(state["messages"][-1], HumanMessage):
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), state["messages"][-1]]}


SUMMARY = SummarizationMiddleware(
    Scripted(responses=[AIMessage("So far")]), trigger=("messages", 3), keep=("messages", 1)
)


@pytest.mark.parametrize("shorten", [SUMMARY, keep_only_the_last_message])
@pytest.mark.parametrize("does_restart", [False, True])
def test_shortened_messages_hide_no_call_and_alone_refuse_none(shorten, does_restart):
    def turn(framework, chat, *steps):
        framework.middleware = [shorten]
        return asyncio.run(framework.turn(chat, "Hello", *steps))

    first = Framework(Policy.from_yaml(POLICY))
    turn(first, "paid", VERIFY, REFUND)
    for chat in ("paid", "idle", "idle"):
        turn(first, chat)
    later = Framework(Policy.from_yaml(POLICY), chats=first.chats) if does_restart else first
    assert ("never saw" if does_restart else "at most 1") in turn(later, "paid", VERIFY, REFUND)[1]
    assert turn(later, "idle", VERIFY, REFUND)[1] == "refunded"


def test_without_checkpoints_a_summary_may_hide_calls():
    summary = HumanMessage("So far", additional_kwargs={"lc_source": "summarization"})
    policy = Policy.from_yaml("rules: [{type: max_calls, tool: ship, max: 1}]")
    assert "never saw" in messages_after(policy, [ship], ("ship", {}), earlier=[summary])[-2].content


def test_without_checkpoints_nobody_can_be_asked():
    policy = Policy.from_yaml("tools: {ship: {approval: true}}")
    assert "approval" in messages_after(policy, [ship], ("ship", {}))[-2].content
