"""The proxy between the official TypeScript client and server."""

import json
import subprocess

import pytest

POLICY = """
tools: {"refund*": {arguments: {amount: {max: 100}}}}
rules: [{type: max_calls, tool: "refund*", max: 2, message: Two refunds are enough}]
"""


def refund_through_proxy(lab, path, tool):
    upstream = lab.listen(lab.node("server.mjs"))
    upstream.url = upstream.url.replace("/mcp", path)
    proxy = lab.http_proxy(POLICY, upstream)
    command = [*lab.node("client.mjs"), proxy.url, tool, "5", "500", "6", "7"]
    printed = json.loads(subprocess.check_output(command, timeout=60))
    first, too_much, second, too_many = printed["told"]
    assert (first, second) == ("refunded 5", "refunded 5,6")
    assert "exceeds maximum" in too_much and "Two refunds are enough" in too_many
    return proxy, printed


def test_sign_in_is_reached_through_the_proxy(lab):
    proxy, printed = refund_through_proxy(lab, "/private", "refund")
    assert printed["resource"] == proxy.url


@pytest.mark.parametrize("tool", ["refund", "refund_later"], ids=["call", "task"])
def test_a_server_behind_a_redirect_is_guarded_and_a_refusal_shows_its_reason(lab, tool):
    proxy, _ = refund_through_proxy(lab, "/mcp", tool)
    assert [line["outcome"] for line in proxy.audit(4)] == ["allow", "deny", "allow", "deny"]


@pytest.mark.parametrize("tool", ["refund", "refund_later"], ids=["call", "task"])
def test_a_result_is_redacted(lab, tool):
    record, state = lab.folder / "run.jsonl", lab.state("sqlite")
    policy = "tools: {'*': {results: {id: word, redact: refunded}, checks: {assert: size(calls('*')) == 0}}}"
    proxy = lab.http_proxy(policy, lab.listen(lab.node("server.mjs")), "--record", record, "--state", state)
    said = subprocess.check_output([*lab.node("client.mjs"), proxy.url, tool, "5"], timeout=60)
    assert json.loads(said)["told"] == ["[redacted: word] 5"]
    for paths in ([record], lab.folder.glob("state.db*")):
        kept = b"".join(path.read_bytes() for path in paths)
        assert b"[redacted: word] 5" in kept and b"refunded" not in kept
    assert "refunded" not in proxy.log.read_text()
