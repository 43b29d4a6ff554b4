"""Every reader, on one story: a save fails, a second succeeds, and a publish follows each."""

import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from harness import report

POLICY = """
failed_when: type(result) == string && result.startsWith("Error")
blocklist: [drop]
tools: {publish: {requires_before: [{tool: save, same: [doc], returned: result.saved}]}}
"""
ARGS = {"doc": "it's é"}
STORY = [("save", "Error: full"), ("publish", "ok"), ("save", '{"saved": true}'), ("publish", "ok")]


def each(*makers):
    return [make(tool, result) for tool, result in STORY for make in makers]


def chat_call(tool, _=None):
    return {"role": "assistant", "tool_calls": [{"id": "x", "function": {"name": tool, "arguments": json.dumps(ARGS)}}]}


def rpc(id, **members):
    return {"jsonrpc": "2.0", "id": id, **members}


def rpc_call(tool, _=None, **params):
    return rpc(1, method="tools/call", params={"name": tool, "arguments": ARGS, **params})


def spans(attributes):
    made = [(10 * n + 1, attributes(tool, result)) for n, (tool, result) in enumerate(STORY)]
    return [
        {"trace_id": "a", "name": "s", "start_time": at, "end_time": at + 5, "attributes": attributes}
        for at, attributes in reversed(made)
    ]


def otlp(flat):
    def convert(span):
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in span["attributes"].items()]
        return {
            "traceId": "a",
            "startTimeUnixNano": str(span["start_time"]),
            "endTimeUnixNano": str(span["end_time"]),
            "attributes": pairs,
        }

    return {"resourceSpans": [{"scopeSpans": [{"spans": list(map(convert, flat))}]}]}


CHAT = each(chat_call, lambda _, result: {"role": "tool", "tool_call_id": "x", "content": result})
RPC = each(rpc_call, lambda _, result: rpc(1, result={"content": [{"type": "text", "text": result}]}))
GENAI = spans(
    lambda tool, result: {
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.arguments": json.dumps(ARGS),
        "gen_ai.tool.call.result": result,
    }
)
LANGCHAIN = [HumanMessage("hi")] + each(
    lambda tool, _: AIMessage("", tool_calls=[{"id": "x", "name": tool, "args": ARGS}]),
    lambda _, result: ToolMessage(result, tool_call_id="x"),
)
LISTS = {
    "native": each(
        lambda tool, _: {"id": 1, "tool": tool, "args": ARGS}, lambda _, result: {"id": 1, "result": result}
    ),
    "chat": CHAT,
    "responses": each(
        lambda tool, _: {"type": "function_call", "call_id": "x", "name": tool, "arguments": json.dumps(ARGS)},
        lambda _, result: {"type": "function_call_output", "call_id": "x", "output": result},
    ),
    "anthropic": each(
        lambda tool, _: {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "x", "name": tool, "input": ARGS}],
        },
        lambda _, result: {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "x", "content": [{"type": "text", "text": result}]}],
        },
    ),
    "langchain messages_to_dict": messages_to_dict(LANGCHAIN),
    "langchain dumpd": dumpd(LANGCHAIN),
    "langchain model_dump": [message.model_dump() for message in LANGCHAIN],
    "json-rpc": RPC,
    "json-rpc pairs": [
        {"request": request, "response": response} for request, response in zip(RPC[::2], RPC[1::2], strict=True)
    ],
    "genai flat": GENAI,
    "genai otlp": [otlp(GENAI[:2]), otlp(GENAI[2:])],
    "openinference": spans(
        lambda tool, result: {
            "openinference.span.kind": "TOOL",
            "tool.name": tool,
            "input.value": repr(ARGS),
            "output.value": result,
        }
    ),
}
SHAPES = {
    "lines": lambda items: "\n".join(map(json.dumps, items)),
    "as Windows saves it": lambda items: (
        "\ufeff" + "\r\n\r\n".join(json.dumps(item, ensure_ascii=False) for item in items) + "\r\n"
    ),
    "list": lambda items: json.dumps(items, indent=2),
    "object": lambda items: json.dumps({"id": "c", "messages": items}),
}


def check(lab, content, policy=POLICY):
    found = report(*lab.policy(policy), lab.write("trace.json", content))
    return found["summary"], found["tests"][0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("format", LISTS)
def test_reader(lab, format, shape):
    summary, test = check(lab, SHAPES[shape](LISTS[format]))
    assert (summary["traces"], summary["calls"], test["errors"]) == (1, 4, [])
    assert [(violation["call"], violation["next_calls"]) for violation in test["violations"]] == [
        (1, [{"tool": "save", "args": ARGS}])
    ]


def test_a_call_in_a_document_has_its_own_line(lab):
    text = json.dumps({"messages": CHAT}, indent=2)
    line = check(lab, text)[1]["violations"][0]["line"]
    assert '"publish"' in "".join(text.splitlines()[line : line + 3])


def test_many_lines_come_out_in_order(lab):
    summary, test = check(lab, [{"id": n, "messages": CHAT, "padding": "x" * 2000} for n in range(3000)])
    assert [(violation["line"], violation["trace"]) for violation in test["violations"]] == [
        (n + 1, str(n)) for n in range(3000)
    ]


DROP = {"type": "tool_use", "id": "y", "name": "drop", "input": {}}
HIDDEN_CALLS = {
    "after a cut line": ['[{"role": "us', [chat_call("drop")]],
    "between damaged lines": ['{"tool": "a', {"tool": "drop"}, "garbage"],
    "in a response": [{"messages": [], "response": {"choices": [{"message": chat_call("drop")}]}}],
    "in a content block": [{"type": "ai", "content": [DROP]}],
    "beside a block": [{**chat_call("drop"), "content": [{**DROP, "name": "other"}]}],
    "as the only content": [{"role": "assistant", "content": DROP}],
    "run by the provider": [{"type": "ai", "content": [{**DROP, "type": "server_tool_use"}]}],
    "in a provider's own block": [{"type": "ai", "content": [{"type": "non_standard", "value": DROP}]}],
    "in a stream from HTTP": ["event: part", 'data: {"type": "tool-call", "toolName": "drop"}', "data: [DONE]"],
    "in an interaction": [{"object": "interaction", "steps": [{**DROP, "type": "function_call", "arguments": {}}]}],
    "as a false retry": [
        rpc_call("other"),
        rpc(1, result={"resultType": "input_required", "requestState": "s"}),
        rpc_call("drop", requestState="s"),
    ],
}


@pytest.mark.parametrize("place", HIDDEN_CALLS)
def test_no_call_is_lost(lab, place):
    assert [violation["tool"] for violation in check(lab, HIDDEN_CALLS[place])[1]["violations"]] == ["drop"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"speaker": "model", "calls": [{"name": "drop"}]}, "known formats are"),
        ({"invocation": {"function": "drop"}}, "known formats are"),
        ({"role": "assistant", "content": [{"type": "tool_invocation", "name": "drop"}]}, "not known"),
        ({"role": "assistant", "content": [{"toolInvocation": {"name": "drop"}}]}, "not known"),
        ({"role": "assistant", "content": "", "actions": [{"name": "drop", "args": {}}]}, "like a tool's call"),
        ({"messages": [], "then": [DROP]}, "like a tool's call"),
        ({"role": "tool", "tool_call_id": "y", "content": "dropped"}, "not in the trace"),
        ({"jsonrpc": "2.0", "id": 1, "params": {"name": "drop"}}, "no `method`"),
        ({"trace_id": "a", "name": "s", "attributes": {"my.tool_name": "drop"}}, "looks like a tool's call"),
        ({"trace_id": "a", "name": "GET /"}, "known convention"),
        ({"object": "response", "id": "b", "previous_response_id": "a", "output": []}, "not earlier in this file"),
        ({"tool": "t", "arguments": {}}, "did you mean `args`"),
        ({"tool": "t", "is_error": True}, "did you mean `error`"),
        ({"tool": "t", "status": "error"}, "`error`"),
        ({"tool": "t", "time": "yesterday"}, "RFC 3339"),
        ('{"tool": "t", "tool": "drop"}', "repeated"),
    ],
)
def test_what_is_not_understood_is_an_error(lab, line, cause):
    (error,) = check(lab, [{"tool": "t", "duration_ms": 3}, line])[1]["errors"]
    assert error["code"] == "E_TRACE" and "trace.json:2" in error["message"] and cause in error["message"]


ONCE = "rules: [{type: max_calls, tool: pay, max: 1, release_on_failure: true}]"
HOSTED = {"type": "web_search_call", "id": "w", "status": "completed"}


@pytest.mark.parametrize(
    ("policy", "lines", "status"),
    [
        (ONCE, [rpc_call("pay"), [rpc_call("pay")]], "fail"),
        (
            ONCE,
            [
                rpc_call("pay"),
                rpc(1, method="roots/list"),
                rpc(1, error={}),
                rpc(1, result={"content": []}),
                rpc_call("pay"),
            ],
            "fail",
        ),
        (
            ONCE,
            [
                rpc_call("pay"),
                rpc(1, result={"resultType": "input_required", "requestState": "s"}),
                rpc_call("pay", requestState="s"),
            ],
            "pass",
        ),
        ("tools: {pay: {requires_before: [save]}}", [HOSTED, chat_call("save"), chat_call("pay")], "pass"),
        (
            "rules: [{type: require, tool: save}]",
            [*GENAI, {"trace_id": "b", "name": "s", "attributes": {"gen_ai.operation.name": "invoke_agent"}}],
            "fail",
        ),
    ],
)
def test_history_is_put_together(lab, policy, lines, status):
    assert check(lab, lines, policy)[1]["status"] == status
