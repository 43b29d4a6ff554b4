"""The proxy over HTTP, and its shared stores."""

import json
import resource
import signal
import sqlite3
import subprocess
import threading

import pytest
import trustme

from harness import OFFICIAL, ROOT, Http, assay, read_lines, tool_call, until

GLOBAL = "rules: [{type: max_calls, tool: pay, max: 100, scope: global}]"
BY_HEADER = ["--conversation", "header:X-Chat"]


def test_events_pass_as_they_come_and_our_token_does_not(lab):
    proxy, gate = lab.http_proxy(None, lab.upstream(), env={"ASSAY_TOKEN": "ours"}), lab.folder / "gate"
    call = tool_call(1, "stream", {"wait_for": str(gate)})
    assert proxy.open("/mcp", call).status == 401
    stream = proxy.open("/mcp", call, {"Authorization": "Bearer ours", "X-Trace": "t"})
    assert b"notifications/progress" in stream.readline()
    gate.touch()
    assert b'"result"' in stream.read()
    ((headers,),) = [[arrival["headers"]] for arrival in read_lines(lab.arrivals)]
    assert "ours" not in json.dumps(headers) and headers["x-trace"] == "t"


def test_the_upstream_token_replaces_the_clients(lab):
    proxy = lab.http_proxy(None, lab.upstream(), env={"ASSAY_UPSTREAM_TOKEN": "theirs"})
    assert proxy.runs("pay", headers={"Authorization": "Bearer client"})
    (arrival,) = read_lines(lab.arrivals)
    assert arrival["headers"]["authorization"] == "Bearer theirs"


@pytest.mark.parametrize(
    ("name", "is_trusted", "runs"),
    [("127.0.0.1", True, True), ("127.0.0.1", False, False), ("other.test", True, False)],
)
def test_an_https_upstream_needs_a_trusted_certificate_for_its_name(lab, name, is_trusted, runs):
    issuer = trustme.CA()
    upstream = lab.listen(
        [*OFFICIAL, lab.write("own.pem", issuer.issue_cert(name).private_key_and_cert_chain_pem.bytes())]
    )
    upstream.url = upstream.url.replace("http:", "https:")
    roots = lab.write("roots.pem", (issuer if is_trusted else trustme.CA()).cert_pem.bytes())
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    answer = lab.http_proxy(None, upstream, env={"SSL_CERT_FILE": str(roots)}).call("refund", {"amount": 5}, headers)
    assert answer["content"][0]["text"] == "refunded [5]" if runs else "error" in answer


def test_a_subscription_in_plain_lines_is_not_held_back(lab):
    stream = lab.http_proxy(None, lab.upstream()).open(
        "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen"}
    )
    assert b"acknowledged" in stream.readline()


@pytest.mark.parametrize("listed", [True, False])
def test_mirrored_headers_are_checked_and_rewritten(lab, listed):
    proxy = lab.http_proxy(
        "tools: {count: {arguments: {n: {max: 30, on_violation: suggest_clamp}}}}", lab.upstream(), "--fix", "all"
    )
    if listed:
        proxy.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"cursor": "2"}})
    for headers in ({"Mcp-Param-N": "5000"}, {"Mcp-Param-N": "1", "Mcp-Name": "other"}):
        assert proxy.call("count", {"n": 1, "note": 5000}, headers)["error"]["code"] == -32020
    proxy.call("count", {"n": 5000}, {"Mcp-Param-N": "5000"})
    assert [call["arguments"] for call in lab.arrived()] == [{"n": 30}]
    assert read_lines(lab.arrivals)[-1]["headers"]["mcp-param-n"] == "30"


def test_a_session_is_a_conversation(lab):
    proxy = lab.http_proxy("rules: [{type: max_calls, tool: pay, max: 1}]", lab.upstream())
    hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {}}
    a, b = ({"Mcp-Session-Id": proxy.open("/mcp", hello).getheader("Mcp-Session-Id")} for _ in range(2))
    assert [
        proxy.post("/mcp", tool_call(1, "pay", {}), headers)[1]["result"]["isError"] for headers in (a, a, b, {})
    ] == [
        False,
        True,
        False,
        True,
    ]


def state_flags(lab, store):
    return ["--state", lab.state(store), *BY_HEADER]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_replicas_share_a_limit_and_a_kill_keeps_it(lab, store):
    upstream, flags = lab.upstream(), [*state_flags(lab, store), "--timeout-ms", "15000"]
    replicas = [lab.http_proxy(GLOBAL, upstream, *flags) for _ in range(2)]
    files, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, 2048), most_files))

    # Paused replicas meet all calls at once, with no need for a thousand threads that starve each other.
    for replica in replicas:
        replica.process.send_signal(signal.SIGSTOP)
    sent = [replicas[number % 2].send_call("pay", headers={"X-Chat": str(number % 7)}) for number in range(1000)]
    for replica in replicas:
        replica.process.send_signal(signal.SIGCONT)
    decisions = [
        Http.result(connection).get("_meta", {}).get("assay/decision", {}).get("decision") for connection in sent
    ]
    assert decisions.count("deny") == 900
    assert len(lab.arrived()) == 100
    for replica in replicas:
        replica.stop()
    assert "at most 100" in lab.http_proxy(GLOBAL, upstream, *flags).call("pay")["content"][0]["text"]


def test_service_returns_with_redis(lab):
    redis = lab.redis()
    proxy = lab.http_proxy(
        GLOBAL, lab.upstream(), "--state", f"redis://127.0.0.1:{redis.port}", "--timeout-ms", "400", *BY_HEADER
    )

    def code(tool):
        return json.loads(proxy.call(tool, headers={"X-Chat": "a"})["content"][0]["text"]).get("error", {}).get("code")

    assert code("pay") is None
    redis.process.send_signal(signal.SIGSTOP)
    assert (code("pay"), code("other")) == ("E_TIMEOUT", None)
    redis.stop()
    until(lambda: code("pay") == "E_INTERNAL")
    assert [call["name"] for call in lab.arrived()] == ["pay", "other"]
    lab.redis(port=redis.port)
    until(lambda: code("pay") is None)


def test_a_stop_leaves_no_call_running(lab):
    policy, upstream = "tools: {push: {requires_before: [{tool: test, reset_by: edit}]}}", lab.upstream()
    proxy, chat = lab.http_proxy(policy, upstream, *state_flags(lab, "sqlite")), {"X-Chat": "a"}
    stream = proxy.open("/mcp", tool_call(1, "stream", {"sleep": 60}), chat)
    editing = threading.Thread(target=lambda: pytest.raises(OSError, proxy.call, "edit", {"sleep": 60}, chat))
    editing.start()
    until(lambda: len(lab.arrived()) == 2)
    proxy.process.terminate()
    assert proxy.process.wait(20) == 0 and stream.status == 200
    editing.join()
    proxy = lab.http_proxy(policy, upstream, *state_flags(lab, "sqlite"))
    assert proxy.runs("test", headers=chat) and proxy.runs("push", headers=chat)


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_state_of_format_1_opens_whole(lab, store):
    """`stored/format-1.sql` is what a release left behind. It is never regenerated."""
    flags = state_flags(lab, store)
    with sqlite3.connect(lab.folder / "state.db") as database:
        database.executescript((ROOT / "tests/stored/format-1.sql").read_text())
        cells = database.execute("SELECT * FROM cells").fetchall()
    if store == "redis":
        for owner, key, value in cells:
            hash = f"assay:conversation:{owner}" if owner else "assay:global"
            subprocess.run(["redis-cli", "-u", flags[1], "HSET", hash, key, value], check=True, capture_output=True)
    proxy = lab.http_proxy(ROOT / "tests/stored/format-1.yaml", lab.upstream(), *flags)
    calls = [
        ("pay", {"n": 2.51}),
        ("pay", {"n": 2.5}),
        ("post", {"id": "a"}),
        ("post", {"id": "b"}),
        ("ship", {"id": "A"}),
        ("ship", {"id": "B"}),
    ]
    assert [proxy.runs(tool, args, headers={"X-Chat": "c"}) for tool, args in calls] == [
        False,
        True,
        False,
        True,
        True,
        False,
    ]


def test_state_of_a_later_format_is_refused(lab):
    with sqlite3.connect(lab.folder / "state.db") as database:
        database.executescript("PRAGMA application_id = 1095975257; PRAGMA user_version = 3;")
    done = assay("proxy", "--state", lab.folder / "state.db", "--", "true")
    assert done.returncode == 2 and "format 3" in done.stderr
