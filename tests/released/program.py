"""A program written against release 4fe0709. It uses every exported name, and prints one line for each answer.

usage: program.py ADDRESS      of `assay mcp-server` with the policy beside this file
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from mcp.types import CallToolResult, TextContent

from assay_guard import Decision, Guard, MCPSession, Policy, PolicyError, Refused
from assay_guard.langchain import AssayMiddleware

POLICY = Policy.load(path=Path(__file__).with_name("policy.yaml"))


def show(label, value):
    print(json.dumps({label: value}))


def attempt(label, work):
    try:
        show(label, {"returned": work()})
    except Refused as refused:
        show(label, {"text": str(refused), "decision": refused.decision})


def echo(**args):
    return args


def questions():
    answer: Decision = POLICY.check_args(target_tool="refund", args={"n": 50})
    show("check_args", answer)
    show("check_sequence", POLICY.check_sequence(candidate_tool="push", previous_calls=["edit"], args={"repo": "r"}))
    history = [{"tool": "get_order", "args": {"id": "A"}, "result": {"n": 5}}]
    show("decide", POLICY.decide(target_tool="ship", args={"id": "A", "n": 9}, previous_calls=history))
    show("decide without history", POLICY.decide("ship", {"id": "A", "n": 9}))
    show("keys of Decision", dict.fromkeys(sorted(Decision.__required_keys__ | Decision.__optional_keys__), True))
    try:
        Policy.from_yaml(text="blocklst: [a]")
    except PolicyError as error:
        show("PolicyError", [isinstance(error, ValueError), "blocklist" in str(error)])


def guards(record):
    guard = POLICY.guard(fix="all", record=record)
    show("Guard", isinstance(guard, Guard))
    attempt("call", lambda: guard.call(tool="refund", args={"n": 50}, fn=echo))
    attempt("acall", lambda: asyncio.run(guard.acall(tool="push", args={"repo": "r"}, fn=echo)))

    @guard.tool
    def test(repo="r"):
        return repo

    @guard.tool
    async def push(repo):
        return repo

    attempt("plain tool", test)
    attempt("async tool", lambda: asyncio.run(push("r")))
    for line in record.read_text().splitlines():
        show("recorded", {key: value for key, value in json.loads(line).items() if key in ("tool", "args", "result")})
    attempt("no fixes", lambda: POLICY.guard(fix="none").call("refund", {"n": "5"}, echo))


def results():
    text = [TextContent(type="text", text='{"ok": true}')]
    as_dict = {"content": [{"type": "text", "text": '{"ok": true}'}]}
    returned = [CallToolResult(content=text), CallToolResult(content=text, is_error=True), as_dict, '{"ok": true}']
    for result in [*returned, as_dict | {"isError": True}]:
        guard = POLICY.guard()
        guard.call("verify", {"id": 1}, lambda id, result=result: result)
        attempt("result", lambda guard=guard: guard.call("close", {"id": 1}, echo))


def approvals():
    policy = Policy.from_yaml("tools: {wire: {approval: {message: 'Send {{ args.n }}?'}}}")

    def approve(name, args, reason):
        show("asked", [name, args, reason])
        return args["n"] < 5

    attempt("approved", lambda: policy.guard(approve=approve).call("wire", {"n": 1}, echo))
    attempt("declined", lambda: policy.guard(approve=approve).call("wire", {"n": 9}, echo))


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def langchain():
    names = ["push", "test", "push"]
    turns = [AIMessage("", tool_calls=[{"id": name, "name": name, "args": {"repo": "r"}}]) for name in names]
    schema = {"type": "object", "properties": {}}
    tools = [tool(name, description=name, args_schema=schema)(lambda **args: "done") for name in set(names)]
    middleware = AssayMiddleware(policy=POLICY, fix="lossless", record=None, approve=None)
    agent = create_agent(ScriptedModel(responses=[*turns, AIMessage("bye")]), tools, middleware=[middleware])
    state = agent.invoke({"messages": [("user", "hi")]}, {"configurable": {"thread_id": "t"}})
    for message in state["messages"]:
        if isinstance(message, ToolMessage):
            show("langchain", {"status": message.status, "content": message.content, "artifact": message.artifact})


async def session(address):
    async with MCPSession(address=address, token=None, timeout=20.0) as server:
        arguments = {"target_tool": "refund", "args": {"n": "5"}}
        show("MCPSession", await server.call_tool(name="assay_check_args", arguments=arguments))


questions()
with tempfile.TemporaryDirectory() as folder:
    guards(Path(folder, "run.jsonl"))
results()
approvals()
langchain()
asyncio.run(session(sys.argv[1]))
