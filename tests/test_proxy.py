"""The proxy on stdio."""

import asyncio
import json
import os
import random
import resource
import time

import pytest
from mcp import Client, StdioServerParameters

from harness import (
    ASSAY,
    FAULTS,
    NODE_MODULES,
    ROOT,
    SCRIPTED,
    Stdio,
    assay,
    need,
    read_lines,
    report,
    tool_call,
    until,
)

CLAMP = "blocklist: [drop_table]\ntools: {pay: {arguments: {n: {type: integer, max: 30, on_violation: suggest_clamp}}}}"
ONCE = "rules: [{type: max_calls, tool: pay, max: 1, release_on_failure: true}]"
TESTED = "tools: {push: {requires_before: [{tool: test, reset_by: edit}]}}"


def test_filesystem_server(lab):
    server = NODE_MODULES / ".bin/mcp-server-filesystem"
    need(server.exists(), "the filesystem server")
    notes, secret = lab.write("workspace/notes.txt", "one\ntwo\n"), lab.write("secret.txt", "kept")
    example = (ROOT / "examples/filesystem/policies/filesystem.yaml").read_text()
    policy = lab.write("policy.yaml", example.replace("/workspace", str(notes.parent)))
    # The server may write the secret, so only the policy stands in the way.
    command = StdioServerParameters(
        command=ASSAY, args=["proxy", "--policy", str(policy), "--", str(server), str(lab.folder)]
    )

    async def work():
        async with Client(command) as client:
            climbed = await client.call_tool("write_file", {"path": f"{notes.parent}/../secret.txt", "content": "gone"})
            assert climbed.is_error and secret.read_text() == "kept"
            edit = {"path": str(notes), "edits": [{"oldText": "two", "newText": "2"}]}
            early = await client.call_tool("edit_file", edit)
            assert (
                early.is_error and "First call read_text_file" in early.content[0].text and "two" in notes.read_text()
            )
            read = await client.call_tool("read_text_file", {"path": str(notes), "head": "1"})
            assert read.content[0].text == "one" and '`head` was changed from "1" to 1' in read.content[-1].text
            assert not (await client.call_tool("edit_file", edit)).is_error and notes.read_text() == "one\n2\n"

    asyncio.run(work())
    assert assay("init", "--out", lab.folder / "starter.yaml", "--", server, lab.folder).returncode == 0
    assert "  write:\n    - write_file" in (lab.folder / "starter.yaml").read_text()


def test_all_else_passes_untouched(lab):
    proxy = lab.proxy(CLAMP, env={"ASSAY_TOKEN": "ours"})
    lines = [
        b'{ "jsonrpc":"2.0", "method":"x/notify", "new":1.10 }',
        b'{"id":"9", "jsonrpc":"2.0","method":"tools/call",'
        b'"params":{"name":"pay","arguments":{"n":3.0,"\\u00e9":18446744073709551617}}}',
    ]
    proxy.send(lines[0])
    answer = proxy.exchange(lines[1])
    assert (answer["id"], answer["extra"]) == ("9", 2**70)
    assert [(arrival["text"].encode(), arrival["token"]) for arrival in read_lines(lab.arrivals)] == [
        (line + b"\n", None) for line in lines
    ]
    until(lambda: "this is not JSON" in proxy.log.read_text())
    assert [tool["name"] for tool in proxy.request("tools/list")["tools"]] == ["pay"]


@pytest.mark.parametrize(
    ("flags", "arrived"), [([], [5]), (["--fix", "all"], [5, 30]), (["--fix", "none"], []), (["--observe"], ["5", 50])]
)
def test_fix_modes(lab, flags, arrived):
    proxy = lab.proxy(CLAMP, *flags)
    results = [proxy.call("pay", {"n": n}) for n in ("5", 50)]
    assert [call["arguments"]["n"] for call in lab.arrived()] == arrived
    if not flags:
        refusal = results[1]
        assert refusal["isError"] and "structuredContent" not in refusal and '{"n":30}' in refusal["content"][0]["text"]
        assert refusal["_meta"]["assay/decision"]["fixed_args"] == {"n": 30}
        assert "Retrying will not help" in proxy.call("drop_table")["content"][0]["text"]


@pytest.mark.parametrize(
    ("policy", "arrived"),
    [(None, [7, "seven"]), ("tools: {count: {arguments: {n: {on_violation: block}}}}", ["7", "seven"])]
    + [("tools: {count: {arguments: {n: {not: {const: 7}}}}}", ["seven"])],
)
def test_repair_by_the_servers_schema(lab, policy, arrived):
    proxy = lab.proxy(policy)
    proxy.request("tools/list", {"cursor": "2"})
    proxy.call("count", {"n": "7"})
    proxy.call("count", {"n": "seven"})
    assert [call["arguments"]["n"] for call in lab.arrived()] == arrived


CALL = '"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay"'
AMBIGUOUS = {
    "batch": ("[{" + CALL + "}}]", None),
    "repeated key": ("{" + CALL + ',"name":"drop_table"}}', 1),
    "repeated key by escape": ("{" + CALL + ',"arguments":{"n":1,"\\u006e":99}}}', 1),
    "second case": ('{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}', 1),
    "second case in params": ("{" + CALL + ',"Arguments":{"n":99}}}', 1),
    "long s": ("{" + CALL + '},"paramſ":{"name":"drop_table"}}', 1),
    "method in a second case": ('{"jsonrpc":"2.0","id":1,"method":"Tools/Call"}', 1),
    "request and response": ("{" + CALL + '},"result":{}}', 1),
}


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_ambiguous_message_never_arrives(lab, transport, kind):
    text, id = AMBIGUOUS[kind]
    proxy = lab.proxy(CLAMP) if transport == "stdio" else lab.http_proxy(CLAMP, lab.upstream())
    answer = proxy.exchange(text.encode()) if transport == "stdio" else proxy.post("/mcp", text.encode())[1]
    assert (answer["id"], answer["error"]["code"]) == (id, -32600)
    assert proxy.runs("other") and len(read_lines(lab.arrivals)) == 1


def test_ids_and_line_breaks(lab):
    proxy, gate = lab.proxy(CLAMP), lab.folder / "gate"
    proxy.send(tool_call(1, "slow", {"wait_for": str(gate)}))
    twin = proxy.exchange(tool_call(1.0, "twin", {}))
    assert (twin["id"], twin["error"]["code"]) == (None, -32600)
    proxy.send({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "without_id"}})
    proxy.send(tool_call(None, "null_id", {}))
    smuggled = (
        b'{"jsonrpc":"2.0","method":"x","params":\r' + json.dumps(tool_call(2, "drop_table", {})).encode() + b"\r}"
    )
    assert proxy.exchange(smuggled)["error"]["code"] == -32600
    assert proxy.runs("quick"), "a slow tool holds up no other call"
    proxy.process.stdin.close()
    gate.touch()
    assert (proxy.receive()["id"], proxy.process.wait(10)) == (1, 0)
    assert [call["name"] for call in lab.arrived()] == ["slow", "quick"] and len(read_lines(lab.arrivals)) == 2


def test_pending_calls_get_an_error_when_the_server_dies(lab):
    proxy = lab.proxy(CLAMP)
    proxy.send(tool_call(1, "slow", {"sleep": 60}))
    proxy.send(tool_call(2, "crash", {"exit": 3}))
    assert sorted((answer["id"], answer["error"]["code"]) for answer in (proxy.receive(), proxy.receive())) == [
        (1, -32603),
        (2, -32603),
    ]
    assert proxy.process.wait(10) == 3


def test_a_server_that_does_not_read_holds_up_no_refusal(lab):
    proxy, gate = lab.proxy(CLAMP), lab.folder / "gate"
    proxy.send({"jsonrpc": "2.0", "method": "stop_reading", "params": {"wait_for": str(gate)}})
    proxy.send(tool_call(1, "large", {"text": "x" * 500_000}))
    assert not proxy.runs("drop_table")
    gate.touch()
    assert proxy.receive()["id"] == 1


def test_a_cancelled_call_may_still_be_running(lab):
    proxy, gate = lab.proxy(TESTED), lab.folder / "gate"
    proxy.send(tool_call(1, "edit", {"wait_for": str(gate)}))
    proxy.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    assert proxy.runs("test") and not proxy.runs("push")
    gate.touch()
    assert proxy.receive()["id"] == 1
    assert [proxy.runs(tool) for tool in ("push", "test", "push")] == [False, True, True]


def test_a_rule_added_while_its_reset_runs_waits_for_it(lab):
    proxy, gate = lab.proxy(CLAMP), lab.folder / "gate"
    proxy.send(tool_call(1, "edit", {"wait_for": str(gate)}))
    until(lab.arrived)
    lab.policy(TESTED + "\nrules: [{type: max_calls, tool: edit, max: 1, window: 1s}]")
    until(lambda: "now in force" in proxy.log.read_text())
    proxy.call("test")
    assert not proxy.runs("push")
    gate.touch()
    assert proxy.receive()["id"] == 1 and proxy.runs("test") and proxy.runs("push")
    until(lambda: proxy.runs("edit"))


def test_input_required_permits_one_equal_retry(lab):
    proxy, args = lab.proxy(ONCE), {"answer": {"resultType": "input_required", "requestState": "s"}}
    assert proxy.call("pay", args)["requestState"] == "s"
    attempts = [({**args, "n": 2}, "s"), (args, "other"), (args, "s"), (args, "s")]
    assert [proxy.runs("pay", it, requestState=state) for it, state in attempts] == [False, False, True, False]


@pytest.mark.parametrize(
    ("made", "method", "final"),
    [
        ({"task": {"taskId": "t"}}, "tasks/result", {"isError": True}),
        ({"resultType": "task", "taskId": "t"}, "tasks/get", {"status": "completed", "result": {"isError": True}}),
    ],
)
def test_a_tasks_result_is_its_outcome(lab, made, method, final):
    proxy = lab.proxy(ONCE)
    assert proxy.runs("pay", {"answer": made}) and not proxy.runs("pay")
    proxy.request(method, {"taskId": "t", "answer": final})
    assert proxy.runs("pay")


def test_structured_content_is_opened_once(lab):
    proxy = lab.proxy("tools: {t: {requires_before: [{tool: v, returned: size(result.content) == 1}]}}")
    proxy.call("v", {"answer": {"structuredContent": {"content": [{"type": "text", "text": "hello"}]}}})
    assert proxy.runs("t")


def test_conversations_and_their_time_to_live(lab):
    proxy = lab.proxy(ONCE, "--conversation", "meta:chat", "--conversation-ttl", "1s")
    assert [proxy.runs("pay", _meta={"chat": name}) for name in "aab"] == [True, False, True]
    assert "--conversation" in proxy.call("pay")["content"][0]["text"] and proxy.runs("other")
    time.sleep(1.1)
    assert proxy.runs("pay", _meta={"chat": "a"})


@pytest.mark.parametrize(("fault", "code"), [("spin", "E_TIMEOUT"), ("panic", "E_INTERNAL")])
def test_undecidable_call_is_refused(lab, fault, code):
    proxy = lab.proxy(CLAMP, "--timeout-ms", "300", env=FAULTS)
    assert json.loads(proxy.call(f"fault:{fault}")["content"][0]["text"])["error"]["code"] == code
    assert proxy.runs("other") and len(lab.arrived()) == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_call_that_cannot_be_recorded_neither_runs_nor_counts(lab):
    command = [
        ASSAY,
        "proxy",
        *lab.policy("rules: [{type: max_calls, tool: pay, max: 1}]"),
        "--record",
        lab.folder / "run.jsonl",
    ]
    proxy = lab.start(Stdio, ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh", *command, "--", *SCRIPTED, lab.arrivals])
    proxy.request("ping")
    for limit, runs in [(0, False), (resource.RLIM_INFINITY, True)]:
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        assert proxy.runs("pay") is runs
    assert len(lab.arrived()) == 1


def test_recording_goes_on_after_a_cut_line(lab):
    record = lab.write("run.jsonl", '{"tool": "pa')
    proxy = lab.proxy(CLAMP, "--record", record, "--observe")
    proxy.call("drop_table")
    os.kill(proxy.process.pid, 9)
    (test,) = report(*lab.policy(CLAMP), record)["tests"]
    assert ([violation["line"] for violation in test["violations"]], len(test["errors"])) == ([2], 1)


BUSY = """
facts: {order: {from: get, key: id, updated_by: [edit]}}
tools:
  "*": {arguments: {n: {type: integer}}}
  push: {requires_before: [{id: tested, tool: test, same: [id], reset_by: edit}]}
  ship: {checks: [{id: paid, assert: args.n <= order(args.id).n, fix: {n: order(args.id).n}}], approval: args.n == 1}
rules:
  - {id: spend, type: budget, tool: pay, sum: args.n, max: 25, release_on_failure: true, on_violation: suggest_clamp}
  - {id: loop, type: max_calls, tool: edit, max: 4, per: [id], window: 1h}
"""


@pytest.mark.parametrize("seed", range(3))
def test_replay_gives_the_live_decisions(lab, seed):
    rng, record = random.Random(seed), lab.folder / "run.jsonl"
    proxy = lab.proxy(BUSY, "--record", record, "--fix", "all", "--conversation", "meta:chat")
    for turn in range(80):
        for position in range(width := rng.randint(1, 6)):
            args = {
                "id": rng.choice("ab"),
                "n": rng.choice([1, 4, 9, "3", "x"]),
                "fail": rng.random() < 0.2,
                "sleep": rng.random() / 200,
            }
            tool = rng.choice(["get", "edit", "test", "push", "ship", "pay"])
            proxy.send(tool_call(f"{turn}.{position}", tool, args, _meta={"chat": rng.choice("xyz")}))
        for _ in range(width):
            proxy.receive()
    calls = [number for number, line in enumerate(read_lines(record), 1) if "tool" in line]
    live = {
        line: audit["rules"]
        for line, audit in zip(calls, proxy.audit(len(calls)), strict=True)
        if audit["outcome"] != "allow"
    }
    (test,) = report(*lab.policy(BUSY), record)["tests"]
    assert test["violations"] == test["errors"] == []
    assert sorted(stop["line"] for stop in test["stopped"]) == sorted(live)
    assert all(stop["rule"] in live[stop["line"]] for stop in test["stopped"])
    assert len({entry["rule"] for entry in test["stopped"]}) >= 5 and any(
        "sent_args" in entry for entry in read_lines(record)
    )
