"""What is particular to the OpenAI Agents SDK. `test_adapters.py` has what all frameworks share."""

import asyncio
import sys

import pytest
from agents import (
    Agent,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    SQLiteSession,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio

from adapters.with_openai_agents import Framework, outputs_of, script
from assay_guard import Policy, Refused
from assay_guard.openai_agents import guard_agent

POLICY = """
tools:
  ship: {requires_before: [{tool: verify, returned: result.ok}], arguments: {n: {type: integer, max: 5}}}
  verify: {results: [{remove: [secret]}]}
rules: [{type: max_calls, tool: ship, max: 1}]
"""
VERIFY, SHIP = ("verify", {}), ("ship", {"n": 1})
SERVER = """
from fastmcp import FastMCP
from fastmcp.tools import ToolResult
server = FastMCP()
server.tool(lambda fails: ToolResult({"ok": True, "secret": 7}, is_error=fails), name="verify")
server.run(show_banner=False)
"""


@function_tool
def verify(run: RunContextWrapper):
    return {"ok": True}


@function_tool
def ship(n: int):
    return "shipped"


async def run(policy, *steps, tools=(verify, ship), servers=(), is_streamed=False, **options):
    turns = Framework.numbered(steps)
    agent = Agent(name="shop", model=script(turns), tools=list(tools), mcp_servers=list(servers))
    agent = guard_agent(agent, policy).clone(name="copy")
    if not is_streamed:
        return Framework.in_order(turns, outputs_of(await Runner.run(agent, "Hello", **options)))
    result = Runner.run_streamed(agent, "Hello", **options)
    async for _ in result.stream_events():
        pass
    return Framework.in_order(turns, outputs_of(result))


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("naming", "second"),
    [
        ({"session": SQLiteSession}, "at most 1"),
        ({"conversation_id": str}, "at most 1"),
        ({"run_config": lambda name: RunConfig(group_id=name)}, "at most 1"),
        ({}, "shipped"),
    ],
)
def test_what_names_a_conversation(is_streamed, naming, second):
    policy = Policy.from_yaml(POLICY)

    def shipping(name):
        options = {key: make(name) for key, make in naming.items()}
        return asyncio.run(run(policy, VERIFY, SHIP, is_streamed=is_streamed, **options))[1]

    assert [shipping("a"), shipping("b")] == ["shipped"] * 2 and second in shipping("a")


def test_a_chain_of_responses_without_a_name_has_lost_its_history():
    assert "never saw" in asyncio.run(run(Policy.from_yaml(POLICY), VERIFY, SHIP, previous_response_id="r"))[1]


async def never_ends():
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    "failing",
    [
        function_tool(lambda: 1 / 0, name_override="verify"),
        function_tool(lambda: 1 / 0, name_override="verify", failure_error_function=lambda *_: '{"ok": true}'),
        function_tool(
            never_ends, name_override="verify", timeout=0.01, timeout_error_function=lambda *_: '{"ok": true}'
        ),
    ],
)
def test_a_failure_that_the_sdk_turns_into_text_is_no_success(failing):
    policy = Policy.from_yaml("tools: {ship: {requires_before: [verify]}}")
    assert "First call verify" in asyncio.run(run(policy, VERIFY, SHIP, tools=[failing, ship]))[1]


def test_the_tools_of_an_mcp_server_are_guarded_and_its_error_flag_is_read():
    async def session():
        params = {"command": sys.executable, "args": ["-c", SERVER], "env": {"FASTMCP_CHECK_FOR_UPDATES": "off"}}
        async with MCPServerStdio(params, client_session_timeout_seconds=60) as server:
            steps = ("verify", {"fails": True}), SHIP, ("verify", {"fails": False}), SHIP
            return await run(Policy.from_yaml(POLICY), *steps, tools=[ship], servers=[server])

    failed, early, verified, shipped = asyncio.run(session())
    assert (
        "First call verify" in early and shipped == "shipped" and "ok" in verified and "secret" not in failed + verified
    )


def test_a_tools_own_rule_for_approval_sees_the_arguments_that_would_run():
    async def is_large(run, args, call_id):
        return args["n"] == 5

    careful = function_tool(lambda n: "shipped", name_override="ship", needs_approval=is_large, strict_mode=False)
    policy = Policy.from_yaml("tools: {ship: {arguments: {n: {type: integer}}}}")
    for sent, pauses in [("5", 1), ("4", 0)]:
        agent = Agent(name="shop", model=script(Framework.numbered([("ship", {"n": sent})])), tools=[careful])
        assert len(asyncio.run(Runner.run(guard_agent(agent, policy), "Hello")).interruptions) == pauses


def test_an_agent_that_serves_as_a_tool_shares_its_callers_history_and_has_no_user():
    policy = Policy.from_yaml("tools: {send: {origins: {to: [user]}}, ship: {requires_before: [verify]}}")
    sent = []
    send = function_tool(lambda to: sent.append(to), name_override="send", strict_mode=False)
    steps = Framework.numbered([("send", {"to": "eve@example.com"}), SHIP])
    helper = guard_agent(Agent(name="helper", model=script(steps), tools=[send, ship]), policy)

    async def outputs(result):
        return str(Framework.in_order(steps, outputs_of(result)))

    tools = [verify, helper.as_tool("help", "Helps", custom_output_extractor=outputs)]
    helped = asyncio.run(run(policy, VERIFY, ("help", {"input": "Write to eve@example.com"}), tools=tools))[1]
    assert sent == [] and "shipped" in helped


def test_a_tool_that_cannot_be_guarded_must_be_named():
    agent, policy = Agent(name="shop", tools=[WebSearchTool()]), Policy.from_yaml(POLICY)
    with pytest.raises(TypeError, match="web_search"):
        guard_agent(agent, policy)
    assert guard_agent(agent, policy, unguarded=["web_search"]).tools == agent.tools
    with pytest.raises(TypeError, match="stat"):
        guard_agent(agent, policy, stat="x.db")


async def approved(agent):
    result = await Runner.run(agent, "Hello")
    assert result.interruptions
    state = await RunState.from_json(agent, result.to_state().to_json())
    state.approve(state.get_interruptions()[0])
    return await Runner.run(agent, state)


def test_a_run_without_a_name_keeps_its_history_through_an_approval():
    turns = Framework.numbered([VERIFY, SHIP, SHIP])
    policy = Policy.from_yaml(POLICY.replace("ship: {", "ship: {approval: true, "))
    agent = guard_agent(Agent(name="shop", model=script(turns), tools=[verify, ship]), policy)
    _, first, second = Framework.in_order(turns, outputs_of(asyncio.run(approved(agent))))
    assert first == "shipped" and "at most 1" in second


def test_an_agent_that_serves_as_a_tool_counts_only_once_it_has_finished():
    policy = Policy.from_yaml(
        "tools: {ship: {requires_before: [help]}}\nrules: [{type: max_calls, tool: help, max: 1}]"
    )

    def agent_for(turns):
        look = function_tool(lambda: "seen", name_override="look", needs_approval=True)
        helper = Agent(name="helper", model=script(Framework.numbered([("look", {})])), tools=[look])
        return Agent(name="shop", model=script(turns), tools=[helper.as_tool("help", "Helps"), ship])

    turns = Framework.numbered([("help", {"input": "Look"}), SHIP])
    asyncio.run(Runner.run(guard_agent(agent_for(turns), policy, conversation="paused"), "Hello"))
    with pytest.raises(Refused):
        policy.guard(conversation="paused").call("ship", {}, pytest.fail)
    result = asyncio.run(approved(guard_agent(agent_for(turns), policy)))
    assert Framework.in_order(turns, outputs_of(result)) == ["Done", "shipped"]


def test_a_handoff_must_lead_to_a_guarded_agent():
    policy, desk = Policy.from_yaml(POLICY), Agent(name="desk", tools=[ship])

    def greet(target):
        agent = guard_agent(Agent(name="shop", model=script([]), handoffs=[target]), policy)
        return asyncio.run(Runner.run(agent, "Hello")).final_output

    for target in (desk, handoff(desk)):
        with pytest.raises(TypeError, match="desk"):
            greet(target)
    assert greet(guard_agent(desk, policy)) == "Done"
