"""What the proxy tells its operator, and how it deals with peers that never end."""

import hashlib
import json
import shlex
import signal

import pytest

from harness import (
    ASSAY,
    FAULTS,
    SCRIPTED,
    Stdio,
    assay,
    has_ended,
    read_lines,
    refusal,
    rpc,
    text_of,
    tool_call,
    until,
)

LIMITED = """
tools: {pay: {arguments: {n: {type: integer, max: 30}}}}
rules: [{id: hourly, type: max_calls, tool: pay, max: 1, window: 1h}]
"""


def test_the_audit_names_fields_and_conversations_and_no_values(lab):
    record = lab.folder / "run.jsonl"
    proxy = lab.proxy(LIMITED, "--conversation", "meta:chat", "--record", record)
    for n in (987654, "7"):
        proxy.call("pay", {"n": n, "note": "private"}, _meta={"chat": "a"})
    refused, fixed = proxy.audit(2)
    assert [(line["conversation"], line["fields"]) for line in (refused, fixed)] == [("a", ["n"])] * 2
    assert "observed" not in refused and "private" not in proxy.log.read_text()
    recorded = read_lines(record)[0]
    assert (recorded["rules"], recorded["policy_hash"]) == (["pay.arguments"], refused["policy_hash"])


def test_an_observed_call_is_marked(lab):
    proxy = lab.proxy(LIMITED, "--observe")
    assert proxy.runs("pay", {"n": 99})
    assert [(line["outcome"], line["observed"]) for line in proxy.audit(1)] == [("deny", True)]


@pytest.mark.parametrize("header", ["Mcp-Session-Id", "Authorization"])
def test_a_secret_name_appears_only_as_a_digest(lab, header):
    flags = ["--conversation", "header:Authorization"] if header == "Authorization" else []
    proxy = lab.http_proxy(LIMITED, lab.upstream(), *flags)
    proxy.post("/mcp", tool_call(1, "pay", {}), {header: "secret"})
    assert proxy.audit(1)[0]["conversation"] == hashlib.sha256(b"secret").hexdigest()[:16]


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis"])
def test_a_full_window_says_when_to_retry(lab, store):
    proxy = lab.proxy(LIMITED, *lab.keeping_state(store))
    proxy.call("pay")
    result = proxy.call("pay")
    seconds = refusal(result)["retry_after"]
    assert 3500 < seconds <= 3600 and f"{seconds} seconds" in text_of(result)


def test_a_full_budget_does_not_say_that_waiting_is_useless(lab):
    proxy = lab.proxy("rules: [{type: budget, tool: pay, sum: args.n, max: 10, window: 1h}]")
    proxy.call("pay", {"n": 8})
    assert "Wait that long" in text_of(proxy.call("pay", {"n": 8}))


def test_a_missing_conversation_is_explained_to_model_and_operator(lab):
    proxy = lab.http_proxy(LIMITED, lab.upstream())
    assert "no fault of the call" in text_of(proxy.call("pay"))
    until(lambda: "--conversation header:NAME" in proxy.log.read_text())


def test_a_store_that_is_down_is_explained_to_model_and_operator(lab):
    redis = lab.redis()
    proxy = lab.proxy(LIMITED, "--state", f"redis://127.0.0.1:{redis.port}")
    proxy.request("ping")
    redis.stop()
    assert "store that keeps the guard's state is not available" in text_of(proxy.call("pay"))
    until(lambda: "--state" in proxy.log.read_text())


def test_a_slow_decision_holds_up_no_other_message(lab):
    proxy = lab.proxy(LIMITED, "--timeout-ms", "60000", env=FAULTS)
    proxy.send(tool_call(1, "fault:spin", {}))
    assert proxy.exchange(rpc(2, "ping"))["id"] == 2 and proxy.runs("pay")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_decision_that_cannot_be_stopped_is_refused_at_the_deadline(lab, transport):
    policy = "tools: {t: {arguments: {text: {type: string, not: {pattern: '[ab]*a[ab]{200}c'}}}}}"
    flags = ["--timeout-ms", "200"]
    proxy = lab.proxy(policy, *flags) if transport == "stdio" else lab.http_proxy(policy, lab.upstream(), *flags)
    text = bin(7**1_000_000).translate(str.maketrans("01", "ab"))
    assert json.loads(proxy.call("t", {"text": text})["content"][0]["text"])["error"]["code"] == "E_TIMEOUT"
    assert lab.arrived() == []


def launcher(lab):
    """A command that leaves behind a process which ignores SIGTERM, and the file with that one's id."""
    pid, server = lab.folder / "pid", shlex.join(map(str, [*SCRIPTED, lab.arrivals]))
    return ["sh", "-c", f"(trap '' TERM; exec sleep 600) > /dev/null 2>&1 & echo $! > {pid}; {server}"], pid


@pytest.mark.parametrize("end", [None, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_servers_whole_group_ends_with_the_proxy(lab, end):
    command, pid = launcher(lab)
    proxy = lab.start(Stdio, [ASSAY, "proxy", "--", *command])
    assert proxy.runs("pay") and not has_ended(int(pid.read_text()))
    if end:
        proxy.process.send_signal(end)
    else:
        proxy.process.stdin.close()
    until(lambda: has_ended(int(pid.read_text())))


def test_listing_tools_leaves_no_process_behind(lab):
    command, pid = launcher(lab)
    assert assay("tools", "--", *command).returncode == 0
    until(lambda: has_ended(int(pid.read_text())))
