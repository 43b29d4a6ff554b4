"""Asking a person, through the client in both eras or through a program."""

import asyncio
import json
import shlex

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from harness import ASSAY, MODERN, OFFICIAL, assay, has_ended, read_lines, refusal, rpc, text_of, tool_call, until

APPROVAL = "tools: {refund: {approval: {when: args.amount > 100, message: 'Refund {{ args.amount }}?'}}}"
BY_HEADER = ["--conversation", "header:X-Chat"]
YES = {"assay_approval": {"action": "accept"}}
CAN_ASK = {"capabilities": {"elicitation": {}}}
CHAT = {"X-Chat": "a"}


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_approval_by_the_official_client(lab, transport, mode):
    stdio = StdioServerParameters(command=ASSAY, args=["proxy", *map(str, lab.policy(APPROVAL)), "--", *OFFICIAL])
    server, questions = stdio if transport == "stdio" else lab.http_proxy(APPROVAL, lab.listen(OFFICIAL)).url, []

    async def person(context, params):
        questions.append(params.message)
        return ElicitResult(action="accept" if "500" in params.message else "decline")

    async def work():
        async with Client(server, mode=mode, elicitation_callback=person) as client:
            await client.list_tools()
            results = [await client.call_tool("refund", {"amount": amount}) for amount in (5, 900, "500")]
            assert [result.is_error for result in results] == [False, True, False]
            assert results[2].content[0].text == "refunded [5, 500]"
        async with Client(server, mode=mode) as client:
            assert (await client.call_tool("refund", {"amount": 500})).is_error, "a client that cannot ask"

    asyncio.run(work())
    assert len(questions) == 2 and questions[1].startswith("Refund 500?") and '{"amount":500}' in questions[1]


def test_an_approval_works_once_for_its_own_call_on_any_replica(lab):
    upstream, state = lab.upstream(), ["--state", lab.folder / "state.db", *BY_HEADER]
    first, second = (lab.http_proxy(APPROVAL, upstream, *state) for _ in range(2))

    def ask():
        return first.call("refund", {"amount": 500}, {"X-Chat": "a"})["requestState"]

    def retry(state, amount=500, chat="a"):
        return second.runs(
            "refund", {"amount": amount}, headers={"X-Chat": chat}, requestState=state, inputResponses=YES
        )

    granted = ask()
    assert [
        retry(ask(), amount=501),
        retry(ask(), chat="b"),
        retry(granted[:-1] + "x"),
        retry(granted),
        retry(granted),
    ] == [False, False, False, True, False]
    assert lab.arrived() == [{"name": "refund", "arguments": {"amount": 500}, "_meta": MODERN}]


def test_a_held_call_reserves_nothing_and_is_decided_again(lab):
    proxy = lab.proxy(APPROVAL + "\nrules: [{type: max_calls, tool: refund, max: 1}]", "--approval-timeout", "1s")
    proxy.request("initialize", {"capabilities": {"elicitation": {}}})
    late = proxy.exchange(tool_call(1, "refund", {"amount": 400}))
    assert "timed out" in text_of(proxy.receive()["result"])
    assert proxy.receive()["params"]["requestId"] == late["id"], "the question is withdrawn"
    proxy.send({"jsonrpc": "2.0", "id": late["id"], "result": {"action": "accept"}})
    question = proxy.exchange(tool_call(2, "refund", {"amount": 500}))
    assert proxy.runs("refund", {"amount": 5})
    assert proxy.exchange({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})["result"]["isError"]
    assert [call["arguments"] for call in lab.arrived()] == [{"amount": 5}]


def approver(lab, then):
    """The flags for a program that notes its question, and the file that it notes them in."""
    questions = lab.folder / "questions.jsonl"
    return ["--approve-with", f"cat >> {shlex.quote(str(questions))}; echo noise; {then}"], questions


def answer_to(question, action):
    return {"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}}


def next_event(stream):
    while not (line := stream.readline()).startswith(b"data:"):
        assert line, "the stream has ended"
    return json.loads(line[5:])


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_headless_client_gets_its_approval_through_a_script(lab, transport):
    flags, questions = approver(lab, "true")
    flags += ["--conversation", "env:CHAT"]
    command = ["proxy", *map(str, lab.policy(APPROVAL)), *flags, "--", *OFFICIAL]
    server = StdioServerParameters(command=ASSAY, args=command, env={"CHAT": "chat-7"})
    if transport == "http":
        server = lab.http_proxy(APPROVAL, lab.listen(OFFICIAL), *flags, env={"CHAT": "chat-7"}).url

    async def work():
        async with Client(server) as client:
            await client.list_tools()
            return [(await client.call_tool("refund", {"amount": amount})).content[0].text for amount in ("500", 500)]

    assert asyncio.run(work()) == ["refunded [500]", "refunded [500, 500]"]
    asked = {"tool": "refund", "args": {"amount": 500}, "reason": "Refund 500?", "conversation": "chat-7"}
    assert read_lines(questions) == [asked | {"context": {}}] * 2


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis"])
def test_eight_retries_after_a_no_ask_once(lab, store):
    flags, questions = approver(lab, "false")
    proxy = lab.proxy(APPROVAL, *flags, *lab.keeping_state(store), "--conversation", "meta:chat")
    for _ in range(9):
        assert "declined" in text_of(proxy.call("refund", {"amount": 500}, _meta={"chat": "a"}))
    assert len(read_lines(questions)) == 1
    proxy.call("refund", {"amount": 501}, _meta={"chat": "a"})
    proxy.call("refund", {"amount": 500}, _meta={"chat": "b"})
    assert len(read_lines(questions)) == 3 and lab.arrived() == []


def test_a_no_stands_until_the_time_out(lab):
    proxy = lab.proxy(APPROVAL, "--approval-timeout", "2s")
    proxy.request("initialize", CAN_ASK)
    call = tool_call(1, "refund", {"amount": 500})
    assert refusal(proxy.exchange(answer_to(proxy.exchange(call), "decline"))["result"])
    assert refusal(proxy.exchange(call)["result"])
    until(lambda: proxy.exchange(call).get("method") == "elicitation/create")


def test_a_modern_clients_no_stands_on_every_replica(lab):
    upstream, state = lab.upstream(), ["--state", lab.folder / "state.db", *BY_HEADER]
    first, second = (lab.http_proxy(APPROVAL, upstream, *state) for _ in range(2))
    asked, no = first.call("refund", {"amount": 500}, CHAT), {"assay_approval": {"action": "decline"}}
    first.call("refund", {"amount": 500}, CHAT, requestState=asked["requestState"], inputResponses=no)
    assert "declined" in text_of(second.call("refund", {"amount": 500}, CHAT))


@pytest.mark.parametrize(
    ("command", "answer", "told"),
    [
        ("exit 0", "granted", "500"),
        ("exit 1", "declined", "declined"),
        ("sleep 60", "timed_out", "timed out"),
        ("./no-such-program", "nobody_to_ask", "nobody to ask"),
        ("kill -9 $$", "nobody_to_ask", "nobody to ask"),
        (None, "nobody_to_ask", "nobody to ask"),
    ],
)
def test_answers_are_told_apart(lab, command, answer, told):
    patience = "1s" if answer == "timed_out" else "5m"
    proxy = lab.proxy(APPROVAL, "--approval-timeout", patience, *(["--approve-with", command] if command else []))
    assert told in text_of(proxy.call("refund", {"amount": 500}))
    assert proxy.audit(2 if command else 1)[-1]["approval"] == answer
    assert len(lab.arrived()) == (answer == "granted")
    until(lambda: ("--approve-with" in proxy.log.read_text()) == (answer == "nobody_to_ask"))


def test_an_empty_command_would_approve_everything_and_is_refused():
    assert assay("proxy", "--approve-with", " ", "--", "true").returncode == 2


def test_a_cancelled_call_ends_its_program_and_holds_up_no_other(lab):
    pid = lab.folder / "pid"
    proxy = lab.proxy(APPROVAL, "--approve-with", f"sleep 60 & echo $! > {pid}; wait")
    proxy.send(tool_call(1, "refund", {"amount": 500}))
    until(lambda: pid.exists() and pid.read_text())
    assert proxy.runs("refund", {"amount": 5})
    proxy.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    until(lambda: has_ended(int(pid.read_text())))
    assert len(lab.arrived()) == 1


def test_a_cancelled_call_withdraws_its_question(lab):
    proxy = lab.proxy(APPROVAL)
    proxy.request("initialize", CAN_ASK)
    question = proxy.exchange(tool_call(1, "refund", {"amount": 500}))
    withdrawal = proxy.exchange({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    assert (withdrawal["method"], withdrawal["params"]["requestId"]) == ("notifications/cancelled", question["id"])
    proxy.send(answer_to(question, "accept"))
    assert proxy.runs("other") and len(lab.arrived()) == 1


@pytest.mark.parametrize("has_session", [True, False])
def test_a_legacy_client_is_asked_on_any_replica(lab, has_session):
    headers = {"Mcp-Session-Id": "s"} if has_session else {}
    upstream = lab.mock(lambda request: (200, headers, request.reply({"content": []})))
    first, second = (lab.http_proxy(APPROVAL, upstream, "--state", lab.folder / "state.db") for _ in range(2))
    first.post("/mcp", rpc(0, "initialize", **CAN_ASK))
    stream = second.open("/mcp", tool_call(1, "refund", {"amount": 500}), headers)
    assert first.open("/mcp", answer_to(next_event(stream), "accept"), headers).status == 202
    assert refusal(next_event(stream)["result"]) is None


def test_only_the_session_that_was_asked_can_answer(lab):
    session = {"Mcp-Session-Id": "s"}
    proxy = lab.http_proxy(APPROVAL, lab.mock(lambda request: (200, session, request.reply({"content": []}))))
    proxy.post("/mcp", rpc(0, "initialize", **CAN_ASK))
    stream = proxy.open("/mcp", tool_call(1, "refund", {"amount": 500}), session)
    question = next_event(stream)
    proxy.open("/mcp", answer_to(question, "accept"), {"Mcp-Session-Id": "other"})
    proxy.open("/mcp", answer_to(question, "decline"), session)
    assert "declined" in text_of(next_event(stream)["result"])


def test_a_client_without_a_session_can_cancel_a_held_call(lab):
    server = lab.mock(lambda request: (200, {}, request.reply({"content": []})))
    proxy = lab.http_proxy(APPROVAL, server)
    proxy.post("/mcp", rpc(0, "initialize", **CAN_ASK))
    stream = proxy.open("/mcp", tool_call(1, "refund", {"amount": 500}))
    question = next_event(stream)
    proxy.open("/mcp", {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    proxy.open("/mcp", answer_to(question, "accept"))
    assert b'"result"' not in stream.read()
    assert "tools/call" not in [request.message["method"] for request in server.requests]


def test_a_yes_outlasts_a_challenge_to_sign_in(lab):
    def answer(request):
        if request.message["method"] == "tools/call" and "Authorization" not in request.headers:
            return 401, {"WWW-Authenticate": 'Bearer scope="pay"'}, {}
        return 200, {"Mcp-Session-Id": "s"}, request.reply({"content": []})

    proxy, session = lab.http_proxy(APPROVAL, lab.mock(answer)), {"Mcp-Session-Id": "s"}
    proxy.post("/mcp", rpc(0, "initialize", **CAN_ASK))
    call, signed_in = tool_call(1, "refund", {"amount": 500}), session | {"Authorization": "Bearer t"}
    stream = proxy.open("/mcp", call, session)
    proxy.open("/mcp", answer_to(next_event(stream), "accept"), session)
    assert next_event(stream)["error"]["data"] == {"status": 401, "challenge": 'Bearer scope="pay"'}
    assert proxy.open("/mcp", call, session).status == 401
    assert proxy.post("/mcp", call, signed_in)[1]["result"] == {"content": []}
    assert next_event(proxy.open("/mcp", call, signed_in))["method"] == "elicitation/create"
