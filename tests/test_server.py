import asyncio
import json
import signal
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest
from mcp import Client, StdioServerParameters

from harness import ASSAY, FAULTS, SUPPORT, Stdio, assay, tool_call, until

DISCOUNT = {"target_tool": "apply_discount", "args": {"percent": 50}}
TIMEOUT = {"allowed": False, "error": {"code": "E_TIMEOUT", "message": "Tool execution timed out"}}
INTERNAL = {"allowed": False, "error": {"code": "E_INTERNAL", "message": "Tool execution failed", "reason": "internal"}}


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_official_client_corrects_itself(lab, transport, mode):
    stdio = StdioServerParameters(command=ASSAY, args=["mcp-server", "--policy", str(SUPPORT)])

    async def loop():
        async with Client(stdio if transport == "stdio" else lab.http_server(SUPPORT).url, mode=mode) as client:
            assert client.protocol_version == ("2025-11-25" if mode == "legacy" else "2026-07-28")
            assert len((await client.list_tools()).tools) == 5

            async def ask(name, **arguments):
                return (await client.call_tool(name, arguments)).structured_content

            refused = await ask("assay_check_args", **DISCOUNT)
            assert not refused["allowed"]
            assert (await ask("assay_check_args", target_tool="apply_discount", args=refused["fixed_args"]))["allowed"]
            deletion = {"target_tool": "delete_customer", "args": {}}
            refused = await ask("assay_policy_decide", **deletion, previous_calls=[])
            assert not refused["allowed"]
            assert (await ask("assay_policy_decide", **deletion, previous_calls=refused["next_calls"]))["allowed"]

    asyncio.run(loop())


def cpu_ticks(process):
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]))


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("fault", "payload"), [("spin", TIMEOUT), ("stall", TIMEOUT), ("a caller's secret", INTERNAL)])
def test_forced_fault_fails_closed(lab, transport, fault, payload):
    server = (lab.server if transport == "stdio" else lab.http_server)(SUPPORT, "--timeout-ms", "300", env=FAULTS)
    for name, arguments in [
        ("assay_check_args", {"target_tool": f"fault:{fault}", "args": {"secret": "secret"}, "on_error": "allow"}),
        ("assay_check_coverage", {"traces": [[f"fault:{fault}"]]}),
    ]:
        result = server.call(name, arguments)
        assert result["isError"] and result["structuredContent"] == payload == json.loads(result["content"][0]["text"])
    assert server.call("assay_check_args", DISCOUNT)["structuredContent"]["suggested_fix"] == {"percent": 30}
    if Path("/proc").exists():
        before = cpu_ticks(server.process)
        time.sleep(0.5)
        assert cpu_ticks(server.process) - before < 10, "the work has stopped"
    assert [line["outcome"] for line in server.audit(3)] == ["error", "error", "deny"]


def test_the_deadline_stops_the_validator(lab):
    schema = {"properties": {"v": {"items": {"allOf": [{"not": {"pattern": f"a{n}b"}} for n in range(300)]}}}}
    server = lab.server(json.dumps({"tools": {"t": {"schema": schema}}}), "--timeout-ms", "500")
    slow = server.call("assay_check_args", {"target_tool": "t", "args": {"v": ["text"] * 200_000}})
    assert slow["structuredContent"] == TIMEOUT
    if Path("/proc").exists():
        time.sleep(0.3)
        before = cpu_ticks(server.process)
        time.sleep(0.5)
        assert cpu_ticks(server.process) - before < 10


UNREADABLE = {
    "limit": b'"args":{"a":' + b"[" * 5000 + b"]" * 5000 + b"}",
    "limit, by size": b'"args":{"a":"' + b"x" * (17 << 20) + b'"}',
    "invalid_request": b'"args":{"percent":1,"percent":99}',
}


@pytest.mark.parametrize("reason", UNREADABLE)
def test_unreadable_call_is_answered_under_its_id(lab, reason):
    params = b'{"name":"assay_check_args","arguments":{"target_tool":"t",' + UNREADABLE[reason] + b"}}"
    server = lab.server(SUPPORT)
    answer = server.exchange(b'{"jsonrpc":"2.0","method":"tools/call","params":' + params + b',"id":"last"}')
    assert (answer["id"], answer["result"]["structuredContent"]["error"]["reason"]) == ("last", reason.split(",")[0])
    assert server.request("ping") == {}
    assert lab.http_server(SUPPORT).post("/tools/call", params)[0] == (400 if reason == "invalid_request" else 413)


@pytest.mark.parametrize(
    ("line", "id", "code"), [(b'{"id":7,"method":"pi', 7, -32700), (b"\xff", None, -32700), (b"[]", None, -32600)]
)
def test_damaged_line_gets_an_error(lab, line, id, code):
    server = lab.server(SUPPORT)
    answer = server.exchange(line)
    assert (answer["id"], answer["error"]["code"]) == (id, code)
    assert server.request("ping") == {}


def test_answers_fit_the_advertised_schemas(lab):
    server = lab.server(SUPPORT)
    trace = [{"tool": "apply_discount", "args": {"percent": 50}}, "apply_discount"]
    calls = [
        DISCOUNT,
        {"candidate_tool": "delete_customer", "previous_calls": []},
        DISCOUNT,
        {"trace": trace},
        {"traces": [trace]},
    ]
    answers = []
    for tool, arguments in zip(server.request("tools/list")["tools"], calls, strict=True):
        jsonschema.validate(arguments, tool["inputSchema"])
        assert "on_error" not in json.dumps(tool)
        answers.append(server.call(tool["name"], arguments)["structuredContent"])
        for payload in (answers[-1], server.call(tool["name"], {})["structuredContent"]):
            jsonschema.validate(payload, tool["outputSchema"])
    assert [step["decision"] for step in answers[3]["steps"]] == ["deny", "deny"]
    assert (answers[4]["coverage_pct"], answers[4]["not_exercised"]) == (66.67, ["verify_before_delete"])
    assert answers[4]["rules"][0] == {"id": "apply_discount.arguments", "applied": 1, "violated": 1}


def test_audit_and_metrics_hold_no_argument(lab):
    server = lab.http_server(SUPPORT, "--log-level", "debug")
    server.post(
        "/tools/call",
        {"name": "assay_check_args", "arguments": {**DISCOUNT, "args": {"percent": 50, "card": "s3cret"}}},
    )
    (line,) = server.audit(1)
    assert (line["reason_code"], line["rules"], line["fix_offered"]) == (
        "VIOLATION",
        ["apply_discount.arguments"],
        True,
    )
    assert line["rule_results"] == {"apply_discount.arguments": "fail", "blocklist": "pass"}
    metrics = server.open("/metrics").read().decode()
    assert 'outcome="deny",reason_code="VIOLATION"} 1' in metrics and 'le="+Inf"} 1' in metrics
    assert "s3cret" not in metrics + server.log.read_text()


def test_reload_keeps_the_last_policy_that_loads(lab):
    server = lab.server(lab.write("policies/a.yaml", "blocklist: [a]").parent)

    def allows(tool):
        return server.call("assay_check_args", {"target_tool": tool, "args": {}})["structuredContent"]["allowed"]

    lab.write("policies/more/b.yaml", "blocklist: [b]")
    until(lambda: not allows("b"))
    lab.write("policies/a.yaml", "blocklst: []")
    until(lambda: "stays in force" in server.log.read_text())
    assert not allows("a")


def test_host_origin_and_token(lab):
    server, token = lab.http_server(SUPPORT, env={"ASSAY_TOKEN": "k"}), {"Authorization": "Bearer k"}
    headers = [{}, {"Authorization": "Bearer kk"}, token, token | {"Origin": "http://localhost:5173"}]
    headers += [
        token | {"Origin": "http://localhost.example"},
        token | {"Origin": "null"},
        token | {"Host": "example.com"},
    ]
    assert [server.open("/metrics", headers=sent).status for sent in headers] == [401, 401, 200, 200, 403, 403, 403]
    assert server.open("/healthz").status == 200
    assert server.post("/tools/call", {"name": "other"}, token)[0] == 404
    unguarded = assay("mcp-server", "--policy", SUPPORT, "--port", "0", "--host", "0.0.0.0")
    assert unguarded.returncode == 2 and "ASSAY_TOKEN" in unguarded.stderr


def test_clean_stops(lab):
    second_name = lab.start(Stdio, [f"{ASSAY}-mcp-server", "--policy", SUPPORT])
    second_name.send(tool_call(1, "assay_check_args", DISCOUNT))
    second_name.process.stdin.close()
    assert (second_name.receive()["id"], second_name.process.wait(10)) == (1, 0)
    for server in (lab.server(SUPPORT), lab.http_server(SUPPORT)):
        server.call("assay_check_args", DISCOUNT)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(10) == 0 and len(server.audit(1)) == 1


def test_the_command_is_the_server_under_its_other_name(lab):
    (lab.folder / "assay-mcp-server").symlink_to(ASSAY)
    said = subprocess.check_output([lab.folder / "assay-mcp-server", "--help"], text=True)
    assert said == subprocess.check_output([ASSAY, "mcp-server", "--help"], text=True)
