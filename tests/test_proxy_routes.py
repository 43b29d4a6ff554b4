"""No way round the proxy over HTTP, and no status, header or challenge lost on the way."""

import json

import pytest

from harness import refusal, rpc, text_of, tool_call, until

CLAMP = "blocklist: [rm]\ntools: {pay: {arguments: {n: {type: integer}}}}"
METADATA = "/.well-known/oauth-protected-resource"
PAGE = {"Origin": "http://localhost:6274"}


def succeed(request, headers=None):
    return 200, headers or {}, request.reply({"content": []})


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_within_the_origin_is_followed_with_the_judged_body(lab, status):
    server = lab.mock(
        lambda request: (status, {"Location": "/v2"}, b"") if request.path == "/mcp" else succeed(request)
    )
    assert "was changed" in text_of(lab.http_proxy(CLAMP, server).call("pay", {"n": "5"}))
    arrival = server.requests[-1]
    assert (arrival.command, arrival.path, arrival.message["params"]["arguments"]) == ("POST", "/v2", {"n": 5})


@pytest.mark.parametrize("kind", ["another origin", "endless", "see other"])
def test_no_other_redirect_is_followed_or_shown(lab, kind):
    elsewhere = lab.mock(succeed)
    status, target = {"another origin": (307, elsewhere.url), "endless": (307, "/mcp"), "see other": (303, "/v2")}[kind]
    proxy = lab.http_proxy(CLAMP, lab.mock(lambda request: (status, {"Location": target}, b"")))
    for response in (proxy.send_call("pay").getresponse(), proxy.open("/mcp")):
        assert (response.status, response.getheader("Location")) == (502, None)
    assert elsewhere.requests == []
    until(lambda: "--upstream" in proxy.log.read_text())


def test_headers_pass_unless_they_lead_away(lab):
    headers = {"Retry-After": "7", "X-Own": "kept", "Location": "/a", "Alt-Svc": 'h2=":1"', "Refresh": "0; url=/a"}
    response = lab.http_proxy(CLAMP, lab.mock(lambda request: (429, headers, b"slow down"))).open(
        "/mcp", tool_call(1, "pay", {})
    )
    assert (response.status, response.read()) == (429, b"slow down")
    assert [response.getheader(name) for name in headers] == ["7", "kept", None, None, None]


def test_the_old_transport_cannot_name_the_servers_address(lab):
    stream = b"event: endpoint\ndata: /messages?session=1\n\n"
    proxy = lab.http_proxy(CLAMP, lab.mock(lambda request: (200, {"Content-Type": "text/event-stream"}, stream)))
    assert proxy.open("/mcp").read() == b""


def test_a_param_header_that_mirrors_nothing_known_is_passed_on(lab):
    server = lab.mock(succeed)
    assert lab.http_proxy(CLAMP, server).runs("pay", {"n": 1}, headers={"Mcp-Param-Region": "eu"})
    assert server.requests[0].headers["Mcp-Param-Region"] == "eu"


def test_a_param_header_that_could_mirror_two_arguments_is_left_as_it_is(lab):
    server = lab.mock(succeed)
    proxy = lab.http_proxy(
        "tools: {pay: {arguments: {n: {max: 1, on_violation: suggest_clamp}}}}", server, "--fix", "all"
    )
    proxy.call("pay", {"n": 5, "shard_number": 5}, {"Mcp-Param-Shard": "5"})
    assert server.requests[0].message["params"]["arguments"]["n"] == 1
    assert server.requests[0].headers["Mcp-Param-Shard"] == "5"


def test_a_param_header_is_checked_though_two_arguments_have_its_name(lab):
    proxy, args = lab.http_proxy(None, lab.mock(succeed)), {"region": "us", "backup": {"region": "us"}}
    assert proxy.call("pay", args, {"Mcp-Param-Region": "eu"})["error"]["code"] == -32020


def test_a_stream_without_a_session_is_left_for_the_client_to_resume(lab):
    response = lab.http_proxy(None, lab.upstream()).open("/mcp", tool_call(1, "pay", {"cut": True}))
    assert response.read() == b"id: 1\ndata:\n\n"


def test_a_call_without_an_id_is_not_accepted(lab):
    server, call = lab.mock(succeed), {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "rm"}}
    assert lab.http_proxy(CLAMP, server).open("/mcp", call).status == 400 and server.requests == []


@pytest.mark.parametrize("path", [f"{METADATA}/mcp", METADATA, "/its/own/place"])
def test_metadata_and_challenges_name_the_proxy(lab, path):
    def answer(request):
        if request.path == path:
            return 200, {}, {"resource": server.url, "authorization_servers": [server.origin]}
        challenge = f'Bearer error="invalid_token", resource_metadata="{server.origin}{path}", scope="pay"'
        return 401 if request.path == "/mcp" else 404, {"WWW-Authenticate": challenge}, {}

    server = lab.mock(answer)
    proxy = lab.http_proxy(None, server)
    own = proxy.url.replace("/mcp", f"{METADATA}/mcp")
    challenge = proxy.open("/mcp", rpc(1, "initialize")).getheader("WWW-Authenticate")
    assert challenge == f'Bearer error="invalid_token", resource_metadata="{own}", scope="pay"'
    for asked in (f"{METADATA}/mcp", METADATA):
        assert json.load(proxy.open(asked)) == {"resource": proxy.url, "authorization_servers": [server.origin]}


def test_metadata_is_never_fetched_from_another_origin(lab):
    elsewhere = lab.mock(lambda request: (200, {}, {"resource": "x"}))
    challenge = {"WWW-Authenticate": f'Bearer resource_metadata="{elsewhere.origin}{METADATA}"'}
    proxy = lab.http_proxy(None, lab.mock(lambda request: (401, challenge, {})))
    proxy.open("/mcp", rpc(1, "initialize"))
    assert proxy.open(METADATA).status == 404 and elsewhere.requests == []
    until(lambda: "cannot sign in" in proxy.log.read_text())


@pytest.mark.parametrize(("status", "header"), [(401, "WWW-Authenticate"), (429, "Retry-After"), (503, "Retry-After")])
def test_the_status_of_the_proxys_own_listing_reaches_the_client(lab, status, header):
    server = lab.mock(lambda request: (status, {header: "7", "Location": "/a"}, {}))
    proxy = lab.http_proxy(None, server, "--pin", lab.list_tools({"name": "pay"}))
    response = proxy.send_call("pay").getresponse()
    assert (response.status, response.getheader(header), response.getheader("Location")) == (status, "7", None)
    assert [request.message["method"] for request in server.requests] == ["tools/list"]


@pytest.mark.parametrize("allowed", [PAGE["Origin"], None])
def test_a_refusal_has_the_servers_cors_headers(lab, allowed):
    cors = {"Access-Control-Allow-Origin": allowed} if allowed else {}
    proxy = lab.http_proxy(CLAMP, lab.mock(lambda request: succeed(request, cors)), env={"ASSAY_TOKEN": "t"})
    response = proxy.send_call("rm", headers=PAGE | {"Authorization": "Bearer t"}).getresponse()
    assert response.getheader("Access-Control-Allow-Origin") == allowed and refusal(json.load(response)["result"])
    preflight = proxy.open("/mcp", headers=PAGE | {"Access-Control-Request-Method": "POST"}, method="OPTIONS")
    assert (preflight.getheader("Access-Control-Allow-Origin"), preflight.read()) == (allowed, b"")
    assert proxy.send_call("pay", headers=PAGE).getresponse().status == 401
