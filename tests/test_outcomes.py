"""What a server's answer is taken to say of its call."""

import json
import time

import pytest

from harness import read_lines, refusal, report, rpc, tool_call, until

# A success permits `next`. A failure frees the limit. An unknown outcome does neither.
POLICY = """
failed_when: type(result) == map && has(result.error)
tools: {next: {requires_before: [pay]}}
rules: [{type: max_calls, tool: pay, max: 1, release_on_failure: true}]
"""
OUTCOMES = {(True, False): "success", (False, True): "failure", (False, False): "unknown"}
BY_HEADER = ["--conversation", "header:X-Chat"]
CHALLENGE = {"WWW-Authenticate": "Bearer"}
CHAT = {"X-Chat": "a"}

TEXTS = {
    '{"ok": NaN}': "success",
    '{"ok": "\\ud83d"}': "success",
    '{"ok": 1, "ok": 2}': "success",
    '{"error": "no", "score": NaN}': "failure",
    '{"error": "no", "score": -Infinity}': "failure",
    '{"error": "cut \\ud83d"}': "failure",
    '{"error": "no", "n": 1, "n": 2}': "failure",
    '\ufeff{"error": "no"}': "failure",
    '{"error": "cut sho': "unknown",
    "{'error': 'no'}": "unknown",
}
RESULTS = {
    '{"content": [{"type": "text", "text": "\\ud83d"}]}': "success",
    '{"content": [], "structuredContent": {"error": NaN}}': "failure",
    '{"content": [], "isError": true, "isError": true}': "failure",
    '{"content": [], "isError": true, "isError": false}': "unknown",
    '{"content": [], "isError": "true"}': "unknown",
}


def outcome(proxy, **options):
    return OUTCOMES[proxy.runs("next", **options), proxy.runs("pay", **options)]


def replayed_outcome(lab, lines):
    if "jsonrpc" in lines[0]:
        probes = [tool_call(8, "next", {}), tool_call(9, "pay", {})]
    else:
        probes = [{"conversation": lines[0].get("conversation"), "tool": tool, "args": {}} for tool in ("next", "pay")]
    trace = lab.write("trace.jsonl", lines + probes)
    (test,) = report(*lab.policy(POLICY), trace)["tests"]
    assert test["errors"] == []
    refused = [violation["tool"] for violation in test["violations"]]
    return OUTCOMES["next" not in refused, "pay" not in refused]


@pytest.mark.parametrize("text", TEXTS)
def test_json_in_text(lab, text):
    proxy, answer = lab.proxy(POLICY), {"content": [{"type": "text", "text": text}]}
    assert proxy.call("pay", {"answer": answer}) == answer
    assert outcome(proxy) == TEXTS[text]
    assert replayed_outcome(lab, [{"tool": "pay", "args": {}, "result": text}]) == TEXTS[text]


@pytest.mark.parametrize("result", RESULTS)
def test_odd_result_is_delivered_as_it_came(lab, result):
    record = lab.folder / "run.jsonl"
    proxy = lab.proxy(POLICY, "--record", record)
    proxy.send(tool_call(1, "pay", {"raw_result": result}))
    assert result.encode() in proxy.lines.get(timeout=20)
    recorded = read_lines(record)
    assert outcome(proxy) == replayed_outcome(lab, recorded) == RESULTS[result]


def test_a_note_of_a_fix_leaves_the_rest_of_an_odd_result_alone(lab):
    proxy = lab.proxy("tools: {pay: {arguments: {n: {type: integer}}}}")
    proxy.send(tool_call(1, "pay", {"n": "1", "raw_result": '{"content": [], "structuredContent": {"a": NaN}}'}))
    line = proxy.lines.get(timeout=20)
    assert b'{"a": NaN}' in line and "was changed" in json.loads(line)["result"]["content"][0]["text"]


def test_a_value_that_is_not_known_proves_nothing(lab):
    proxy = lab.proxy("tools: {next: {requires_before: [{tool: get, returned: result.n != 0}]}}")
    for text, runs in [('{"n": NaN}', False), ('{"n": 0, "n": 1}', False), ('{"n": 1, "other": NaN}', True)]:
        proxy.call("get", {"answer": {"content": [{"type": "text", "text": text}]}})
        assert proxy.runs("next") is runs, text


@pytest.mark.parametrize(
    ("code", "expected"), [(-32001, "unknown"), (408, "unknown"), (-32602, "failure"), (0, "failure")]
)
def test_rpc_error(lab, code, expected):
    proxy, call = lab.proxy(POLICY), tool_call(1, "pay", {"rpc_error": code})
    answer = proxy.exchange(call)
    assert answer["error"]["code"] == code
    assert outcome(proxy) == replayed_outcome(lab, [call, answer]) == expected


def test_the_python_sdks_word_of_a_cancellation_is_no_failure(lab):
    answer = {"jsonrpc": "2.0", "id": 1, "error": {"code": 0, "message": "Request cancelled"}}
    assert replayed_outcome(lab, [tool_call(1, "pay", {}), answer]) == "unknown"


def test_a_task_that_cannot_be_followed_is_no_success(lab):
    proxy = lab.proxy(POLICY)
    proxy.call("pay", {"answer": {"task": {"taskId": 7, "status": "working"}}})
    assert outcome(proxy) == "unknown"
    assert proxy.exchange(rpc(1, "tasks/get", taskId="a", taskID="b"))["error"]["code"] == -32600


@pytest.mark.parametrize(
    ("status", "headers", "is_charged"),
    [(401, CHALLENGE, False), (403, CHALLENGE, False), (404, {}, False), (401, {}, True), (403, {}, True)],
)
def test_a_call_that_is_turned_away_spends_nothing(lab, status, headers, is_charged):
    once, record = "rules: [{type: max_calls, tool: pay, max: 1}]", lab.folder / "run.jsonl"
    server = lab.mock(
        lambda request: (
            (status, headers, {}) if request.message["id"] == 1 else (200, {}, request.reply({"content": []}))
        )
    )
    proxy, client = lab.http_proxy(once, server, "--record", record, *BY_HEADER), CHAT | {"Mcp-Session-Id": "s"}
    assert proxy.open("/mcp", tool_call(1, "pay", {}), client).status == status
    later = [proxy.post("/mcp", tool_call(id, "pay", {}), client)[1]["result"] for id in (2, 3)]
    assert [refusal(result) is not None for result in later] == [is_charged, True]
    (test,) = report(*lab.policy(once), record)["tests"]
    assert (test["violations"], test["errors"], len(test["stopped"])) == ([], [], 1 + is_charged)


@pytest.mark.parametrize("body", [{}, {"fail": True}, {"rpc_error": -32603}], ids=str)
@pytest.mark.parametrize("status", [408, 499, 502, 504, 401])
def test_http_status_outranks_the_body(lab, status, body):
    proxy = lab.http_proxy(POLICY, lab.upstream(), *BY_HEADER)
    assert proxy.send_call("pay", body | {"http_status": status}, CHAT).getresponse().status == status
    assert outcome(proxy, headers=CHAT) == ("failure" if status == 401 and "rpc_error" in body else "unknown")


@pytest.mark.parametrize(
    ("method", "state", "expected"),
    [
        ("notifications/tasks", {"status": "completed", "result": {"content": []}}, "success"),
        ("notifications/tasks", {"status": "failed", "error": {"code": -32603}}, "failure"),
        ("notifications/tasks", {"status": "failed", "error": {"code": -32001}}, "unknown"),
        ("notifications/tasks/status", {"status": "failed"}, "failure"),
        ("notifications/tasks/status", {"status": "cancelled"}, "unknown"),
    ],
)
def test_an_announced_task_ends_its_call(lab, method, state, expected):
    proxy = lab.proxy(POLICY)
    proxy.call("pay", {"answer": {"resultType": "task", "taskId": "t"}})
    proxy.have_server_say(method, taskId="t", **state)
    assert proxy.receive()["method"] == method and outcome(proxy) == expected


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_task_and_a_retry_go_on_at_another_replica(lab, store):
    upstream, flags = lab.upstream(), ["--state", lab.state(store), *BY_HEADER]
    first, second = (lab.http_proxy(POLICY, upstream, *flags) for _ in range(2))
    first.call("pay", {"answer": {"resultType": "task", "taskId": "t"}}, CHAT)
    second.post("/mcp", rpc(1, "tasks/get", taskId="t", answer={"status": "completed", "result": {"content": []}}))
    assert outcome(first, headers=CHAT) == "success"

    other_chat, args = {"X-Chat": "b"}, {"answer": {"resultType": "input_required", "requestState": "s"}}
    first.call("pay", args, other_chat)
    retries = [replica.call("pay", args, other_chat, requestState="s") for replica in (second, first, second)]
    assert [refusal(result) is None for result in retries] == [True, False, False]
    assert outcome(first, headers=other_chat) == "success"


def test_a_retry_runs_once_however_it_moves_among_replicas(lab):
    def answer(request):
        is_last = len(server.requests) > 2
        asks = {"resultType": "input_required", "requestState": "s"}
        return 200, {}, request.reply({"content": []} if is_last else asks)

    server, flags = lab.mock(answer), ["--state", lab.state("sqlite"), *BY_HEADER]
    first, second = (lab.http_proxy(POLICY, server, *flags) for _ in range(2))
    first.call("pay", {}, CHAT)
    retries = [replica.runs("pay", {}, headers=CHAT, requestState="s") for replica in (second, first, second)]
    assert retries == [True, True, False]


def test_a_retry_that_meets_a_challenge_can_be_sent_again(lab):
    def answer(request):
        if "requestState" not in request.message["params"]:
            return 200, {}, request.reply({"resultType": "input_required", "requestState": "s"})
        if "Authorization" not in request.headers:
            return 401, CHALLENGE, {}
        return 200, {}, request.reply({"content": []})

    proxy = lab.http_proxy(POLICY, lab.mock(answer), *BY_HEADER)
    proxy.call("pay", {}, CHAT)
    assert proxy.send_call("pay", {}, CHAT, requestState="s").getresponse().status == 401
    assert proxy.runs("pay", {}, headers=CHAT | {"Authorization": "Bearer t"}, requestState="s")
    assert outcome(proxy, headers=CHAT) == "success"


def test_a_replica_keeps_a_call_open_that_it_has_taken_over(lab):
    def answer(request):
        if request.message["method"] != "tools/call" or request.message["params"]["name"] != "pay":
            return 200, {}, request.reply({"status": "completed", "result": {"content": []}})
        if "requestState" in request.message["params"]:
            return 200, {}, request.reply({"resultType": "task", "taskId": "t"})
        return 200, {}, request.reply({"resultType": "input_required", "requestState": "s"})

    server, flags = lab.mock(answer), ["--state", lab.state("sqlite"), *BY_HEADER]
    first, second = (lab.http_proxy(POLICY, server, *flags) for _ in range(2))
    first.call("pay", {}, CHAT)
    second.call("pay", {}, CHAT, requestState="s")
    first.stop()
    time.sleep(32)  # The first replica's lease runs out.
    second.call("other", {}, CHAT)
    second.post("/mcp", rpc(1, "tasks/get", taskId="t"))
    assert outcome(second, headers=CHAT) == "success"


def test_the_late_answer_counts_when_a_legacy_client_cancels_and_leaves(lab):
    proxy, client = lab.http_proxy(POLICY, lab.upstream(), *BY_HEADER), CHAT | {"Mcp-Session-Id": "s"}
    gate = lab.folder / "gate"
    connection = proxy.send("/mcp", tool_call(1, "pay", {"wait_for": str(gate)}), client)
    until(lab.arrived)
    proxy.open("/mcp", {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}, client)
    connection.close()
    proxy.call("other", {}, CHAT)
    gate.touch()
    # No client gets the answer, so nothing else shows when it has arrived.
    until(lambda: proxy.runs("next", headers=CHAT))
