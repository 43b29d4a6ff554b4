"""Which lines and spans of a file are one conversation, and which are one call."""

import json

import pytest

from harness import assay

LONG = "call_x7Kq2mZp9LwA"


def user(text, **more):
    return {"role": "user", "content": text, **more}


def calls(tool, id="c", **args):
    return {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": tool, "arguments": json.dumps(args)}}]}


def answers(id="c", content="ok"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def exchange(messages, reply):
    return {"request": {"messages": messages}, "response": {"choices": [{"message": reply}]}}


def human(id):
    return {"type": "human", "id": id, "content": "hi"}


def ai(id, tool, **args):
    return {"type": "ai", "id": id, "content": "", "tool_calls": [{"id": id, "name": tool, "args": args}]}


def done(id, **more):
    return {"type": "tool", "id": f"{id} done", "tool_call_id": id, "content": "ok", **more}


def state(*messages):
    return {"messages": messages}


def checkpoint(step, *messages):
    return {"values": state(*messages), "config": {"configurable": {"thread_id": "t"}}, "metadata": {"step": step}}


def response(id, previous, tool, **more):
    call = {"type": "function_call", "call_id": "c", "name": tool, "arguments": "{}"}
    return {"object": "response", "id": id, "previous_response_id": previous, "output": [call], **more}


def span(id, start, end, attributes, parent=None, trace="t"):
    times = {"start_time": start, "end_time": end}
    return {"name": "s", "trace_id": trace, "span_id": id, "parent_id": parent, **times, "attributes": attributes}


def tool(name, args=None, **more):
    return {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": args and json.dumps(args), **more}


def model(sent, reply):
    messages = {"gen_ai.input.messages": json.dumps(sent), "gen_ai.output.messages": json.dumps([reply])}
    return {"gen_ai.operation.name": "chat", **messages}


MCP = {"mcp.method.name": "tools/call"}
START = [user("hi"), calls("a"), answers()]
UNIQUE_START = [user("hi"), calls("a", LONG), answers(LONG)]
PAUSED = {"openinference.span.kind": "TOOL", "tool.name": "a", "input.value": "{}"}
SEARCH = {"type": "web_search_call", "id": "ws", "status": "completed", "action": {"query": "q"}}


def responses_span(id, start, items, output):
    response = {"object": "response", "id": id, "output": output}
    written = {"input.value": json.dumps(items), "output.value": json.dumps(response)}
    flattened = {"llm.input_messages.0.message.tool_calls.0.tool_call.function.name": "web_search_call"}
    return span(id, start, start + 1, {"openinference.span.kind": "LLM", **written, **flattened})


# The lines of a file, and the tools that each of its conversations calls.
FILES = {
    "a growing list": ([UNIQUE_START[:2], UNIQUE_START, [*UNIQUE_START, calls("b")]], ["ab"]),
    "growing requests": ([{"model": "m", **state(*sent)} for sent in (START, [*START, calls("b")])], ["ab"]),
    "a run that stopped early": ([START, [*START, calls("b")]], ["a", "ab"]),
    "the same run twice": ([START, START], ["a", "a"]),
    "two runs that start alike": ([[*START, calls("b")], [*START, calls("c")]], ["ab", "ac"]),
    "a beginning under another name": (
        [{"id": 1, **state(*START)}, {"id": 2, **state(*START, calls("b"))}],
        ["a", "ab"],
    ),
    "interleaved requests": (
        [
            exchange([user("x")], calls("a")),
            exchange([user("y")], calls("b")),
            exchange([user("x"), calls("a"), answers()], calls("c")),
            exchange([user("y"), calls("b"), answers()], calls("d")),
        ],
        ["ac", "bd"],
    ),
    "the same call again": ([exchange(START[:1], calls("a")), exchange(START, calls("a"))], ["aa"]),
    "the model's text left out of the next request": (
        [exchange(START[:1], {**calls("a"), "content": "One moment"}), exchange(START, calls("b"))],
        ["ab"],
    ),
    "a run without calls before one with": (
        [exchange(START[:1], {"role": "assistant", "content": "No"}), exchange(START[:1], calls("a"))],
        ["", "a"],
    ),
    "a changing system prompt": (
        [
            exchange([{"role": "system", "content": "It is 9:00"}, user("hi")], calls("a")),
            exchange([{"role": "system", "content": "It is 9:01"}, *START], calls("b")),
        ],
        ["ab"],
    ),
    "requests cut to a window": (
        [
            exchange([user("hi")], calls("a", f"{LONG}1")),
            exchange([calls("a", f"{LONG}1"), answers(f"{LONG}1")], calls("b", f"{LONG}2")),
            exchange([calls("b", f"{LONG}2"), answers(f"{LONG}2")], calls("c", f"{LONG}3")),
        ],
        ["abc"],
    ),
    "states cut to a window": (
        [state(human("h"), ai("1", "a"), done("1"), ai("2", "b")), state(ai("2", "b"), done("2"), ai("3", "c"))],
        ["abc"],
    ),
    "two graphs from one prompt": (
        [state(human("h")), state(human("h"), ai("1", "a")), state(human("h")), state(human("h"), ai("2", "b"))],
        ["a", "b"],
    ),
    "copied ids around other calls": (
        [state(ai("1", "a", n=1), done("1")), state(ai("1", "a", n=2), done("1"))],
        ["a", "a"],
    ),
    "updates among other lines": (
        [{"guard": None}, {"model": state(ai("1", "a"))}, {"route": {"next": "x"}}, {"tools": state(done("1"))}],
        ["a"],
    ),
    "checkpoints, newest first": ([[checkpoint(2, ai("2", "b")), checkpoint(1, ai("1", "a"))]], ["ab"]),
    "interleaved chains": (
        [response("1", None, "a"), response("2", None, "b"), response("3", "1", "c"), response("4", "2", "d")],
        ["ac", "bd"],
    ),
    "a conversation that the provider keeps": (
        [response(id, None, id, conversation={"id": "k"}) for id in "ab"],
        ["ab"],
    ),
    "a client's and a server's span": (
        [span("3", 3, 4, tool("a", **MCP), "2"), span("2", 2, 5, tool("a", **MCP), "1"), span("1", 1, 6, tool("a"))],
        ["a"],
    ),
    "two requests of one tool": (
        [span("1", 1, 9, tool("a")), span("2", 2, 3, tool("a", **MCP), "1"), span("3", 4, 5, tool("a", **MCP), "1")],
        ["aa"],
    ),
    "a tool that calls itself": (
        [span("1", 1, 4, tool("a", {"n": 1})), span("2", 2, 3, tool("a", {"n": 2}), "1")],
        ["aa"],
    ),
    "a span that was sent twice": ([span("1", 1, 2, tool("a"))] * 2, ["a"]),
    "two tracers on one request": (
        [span("1", 1, 4, model(START[:1], calls("a"))), span("2", 2, 3, model(START[:1], calls("a")), "1")],
        ["a"],
    ),
    "each request a trace": (
        [
            span("1", 5, 6, model(START, calls("b")), trace="later"),
            span("1", 1, 2, model(START[:1], calls("a")), trace="earlier"),
            span("1", 3, 4, model([user("other")], calls("c")), trace="apart"),
        ],
        ["ab", "c"],
    ),
    "a call that waited for a person": (
        [
            span("1", 1, 2, model(START[:1], calls("a"))),
            span("2", 3, 4, PAUSED),
            span("3", 5, 6, {**PAUSED, "output.value": "ok"}),
        ],
        ["a"],
    ),
    "a call that the model asked for again": (
        [
            span("1", 1, 2, model(START[:1], calls("a"))),
            span("2", 3, 4, PAUSED),
            span("3", 5, 6, model(START, calls("a", "d"))),
            span("4", 7, 8, {**PAUSED, "output.value": "ok"}),
        ],
        ["aa"],
    ),
    "the provider's call, sent back to it": (
        [responses_span("1", 1, [user("hi")], [SEARCH]), responses_span("2", 3, [user("hi"), SEARCH], [])],
        ["web_search"],
    ),
    "a call that has no span": (
        [
            span("1", 1, 2, model(START[:1], calls("a"))),
            span("2", 3, 4, model(START, calls("b"))),
            span("3", 5, 6, tool("b")),
        ],
        ["ab"],
    ),
}


def convert(lab, lines):
    done = assay("convert", lab.write("trace.jsonl", lines))
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("kind", FILES)
def test_conversations_and_their_calls(lab, kind):
    lines, expected = FILES[kind]
    tools = {}
    for line in convert(lab, lines):
        tools[line["conversation"]] = tools.get(line["conversation"], "") + line.get("tool", "")
    assert list(tools.values()) == expected


def streamed(kind, **members):
    return {"type": f"response.{kind}", **members}


CUT_STREAM = [
    streamed("created", response={"object": "response", "id": "r", "output": []}),
    streamed("function_call_arguments.done", item_id="fc", arguments="{}"),
]
ERRORS = {
    "checkpoints out of order": (
        [checkpoint(2, ai("2", "b")), checkpoint(1, ai("1", "a"))],
        "t.jsonl:2: this state is older",
    ),
    "a chain that forks": (
        [response("1", None, "a"), response("2", "1", "b"), response("3", "1", "c")],
        "t.jsonl:3: this goes on from the response `1`, and so does an earlier line",
    ),
    "a stream that ends inside a call": (CUT_STREAM, "t.jsonl:2: the stream lacks"),
}


@pytest.mark.parametrize("kind", ERRORS)
def test_lines_that_make_no_conversation(lab, kind):
    lines, expected = ERRORS[kind]
    done = assay("convert", lab.write("t.jsonl", lines))
    assert done.returncode == 2 and expected in done.stderr


def test_a_streamed_call_is_read_when_its_item_is_done(lab):
    item = {"type": "function_call", "id": "fc", "call_id": "c", "name": "a", "arguments": "{}"}
    assert convert(lab, [*CUT_STREAM, streamed("output_item.done", item=item)])[0]["tool"] == "a"


def test_a_conversation_that_was_long_idle_is_judged_whole_again(lab):
    others = [state(human(f"h{n}")) for n in range(5001)]
    start = [human("h"), ai("1", "a"), done("1")]
    lines = convert(lab, [state(*start), *others, state(*start, ai("2", "b"))])
    last = lines[-1]["conversation"]
    assert [line["tool"] for line in lines if "tool" in line and line["conversation"] == last] == ["a", "b"]


def test_a_call_that_a_person_edited_is_read_as_it_ran(lab):
    notice = (
        "Note: a human reviewer replaced this tool call before it ran."
        ' Executed instead: b with arguments {"n": 2}.\n\nTool response:\nok'
    )
    call, end = convert(lab, [ai("1", "a", n=1), done("1", content=notice)])
    assert (call["tool"], call["args"], end["result"]) == ("b", {"n": 2}, "ok")


SAID = {"role": "assistant", "content": "Sure?"}
RESULT_BLOCK = {"type": "tool_result", "tool_use_id": "c", "content": "yes"}
NOT_THE_USER = {
    "a result under the user's role": [calls("a"), user([RESULT_BLOCK])],
    "a result with only its id to show it": [calls("a"), user("yes", tool_call_id="c")],
    "another agent's words": [{"role": "user", "parts": [{"text": "For context:"}, {"text": "[b] said: yes"}]}],
    "a summary": [{**human("h"), "additional_kwargs": {"lc_source": "summarization"}}],
    "a prompt for an agent that is a tool": [span("1", 1, 4, tool("a")), span("2", 2, 3, model([user("yes")], SAID))],
    "a retry's prompt": [{"kind": "request", "parts": [{"part_kind": "retry-prompt", "content": "yes"}]}],
}


@pytest.mark.parametrize("kind", NOT_THE_USER)
def test_only_the_user_speaks_as_the_user(lab, kind):
    lines = convert(lab, NOT_THE_USER[kind])
    assert lines and not [line for line in lines if line.get("role") == "user"]


def test_a_repeated_answer_is_a_new_message(lab):
    first, second = [user("go"), SAID, user("yes")], [{**SAID, "content": "Really?"}, user("yes")]
    spans = [span("1", 1, 2, model(first, second[0])), span("2", 3, 4, model(second, calls("a")))]
    assert [line["content"] for line in convert(lab, spans) if "role" in line] == [
        "go",
        "Sure?",
        "yes",
        "Really?",
        "yes",
    ]


def hosted(**item):
    return [{"type": "mcp_call", "id": "m", "name": "a", "arguments": "{}", **item}]


def output(text):
    call = {"type": "function_call", "call_id": "c", "name": "a", "arguments": "{}"}
    return [call, {"type": "function_call_output", "call_id": "c", "output": text}]


def ran(args=None, **attributes):
    return [span("1", 1, 2, {"openinference.span.kind": "TOOL", "tool.name": "a", "input.value": args, **attributes})]


ENDS = {
    "hosted": (hosted(output="ok", status="completed"), {"result": "ok"}),
    "hosted and failed": (hosted(error={"message": "no"}), {"error": True}),
    "hosted and unfinished": (hosted(status="in_progress"), {"unknown": True}),
    "a Python literal": (output("{'a': [True, None]}"), {"result": {"a": [True, None]}}),
    "a literal in a chat": ([calls("a"), answers(content="{'a': 1}")], {"result": "{'a': 1}"}),
    "the Agents SDK's older error": (output("An error occurred while running the tool. Error: x"), {"error": True}),
    "its time-out": (output("Tool 'a' timed out after 5 seconds."), {"unknown": True}),
    "a role in capitals": ([calls("a"), {**answers(), "role": "Tool", "is_error": True}], {"error": True}),
    "a printed message": (ran(**{"output.value": "content='no' tool_call_id='c' status='error'"}), {"error": True}),
    "a message cut short": (ran(**{"output.value": '{"type": "tool", "data": {"cont'}), {"unknown": True}),
    "paired by name": (
        [
            {"parts": [{"functionCall": {"id": "1", "name": "a"}}]},
            {"parts": [{"functionResponse": {"name": "a", "response": {"output": 1}}}]},
        ],
        {"result": 1},
    ),
}


@pytest.mark.parametrize("kind", ENDS)
def test_how_a_call_ended(lab, kind):
    lines, expected = ENDS[kind]
    assert expected.items() <= convert(lab, lines)[-1].items()


@pytest.mark.parametrize(
    ("written", "args"),
    [
        ({"args": [], "kwargs": {"n": 1}}, {"n": 1}),
        ({"args": [1], "kwargs": {"m": 2}, "sanitize_inputs_outputs": False}, {"n": 1, "m": 2}),
        ({"args": [{"n": 1}], "kwargs": {}}, {"n": 1}),
        ({"args": [1, 2, 3], "kwargs": {}}, None),
        ({"input_str": "{'n': 1}", "inputs": None}, {"n": 1}),
        ({"args": ["-l"], "n": 1}, {"args": ["-l"], "n": 1}),
    ],
)
def test_envelopes_around_arguments(lab, written, args):
    lines = ran(json.dumps(written), **{"tool.parameters": '{"n": {}, "m": {}}'})
    assert convert(lab, lines)[0].get("args") == args
