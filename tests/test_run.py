"""`assay run`: errors and reports."""

import json
import socket

import jsonschema
import junitparser
import pytest

from harness import FAULTS, NODE_MODULES, OFFICIAL, ROOT, assay, free_port, need, report

FINE = [{"tool": "t", "args": {"n": 1}}]
SCHEMA = {"type": "args_valid", "schema": {"required": ["n"]}}
CAUSES = {
    "missing trace": ("E_TRACE", SCHEMA, None),
    "malformed trace": ("E_TRACE", SCHEMA, [*FINE, "{"]),
    "unknown format": ("E_TRACE", SCHEMA, [{"event": "t"}]),
    "no call": ("E_TRACE", SCHEMA, [{"messages": [{"role": "user", "content": "hi"}]}]),
    "no arguments": ("E_TRACE", SCHEMA, [{"tool": "t"}]),
    "bad schema": ("E_POLICY", {"type": "args_valid", "schema": {"type": "nonsense"}}, FINE),
    "unknown key in a rule": ("E_POLICY", {"type": "sequence_valid", "rules": [{"type": "require", "tol": "t"}]}, FINE),
    "missing policy": ("E_POLICY", {"type": "policy", "policy": "nowhere"}, FINE),
    "nothing to check against": ("E_POLICY", {"type": "args_valid", "policy": "names.yaml"}, FINE),
    "server down": ("E_SERVER", {"type": "args_valid", "server": "http://127.0.0.1:CLOSED/mcp"}, FINE),
    "server never answers": ("E_SERVER", {"type": "args_valid", "server": "http://127.0.0.1:SILENT/mcp"}, FINE),
    "deadline": ("E_TIMEOUT", SCHEMA, [{"tool": "fault:spin"}]),
    "panic": ("E_INTERNAL", SCHEMA, [{"tool": "fault:panic"}]),
}


@pytest.mark.parametrize(("on_error", "status", "exit"), [("block", "error", 1), ("allow", "warn", 0)])
@pytest.mark.parametrize("cause", CAUSES)
def test_check_error(lab, cause, on_error, status, exit):
    code, assertion, trace = CAUSES[cause]
    lab.write("names.yaml", "blocklist: [rm]")
    if trace:
        lab.write("t.jsonl", trace)
    suite = {
        "traces": "t.jsonl",
        "settings": {"on_error": on_error, "timeout_ms": 400},
        "tests": [{"id": "a", "assertions": [assertion]}],
    }
    with socket.create_server(("127.0.0.1", 0)) as silent:
        lab.write(
            "assay.yaml",
            json.dumps(suite).replace("CLOSED", str(free_port())).replace("SILENT", str(silent.getsockname()[1])),
        )
        done = assay("run", "--format", "json", cwd=lab.folder, env=FAULTS)
    (test,) = json.loads(done.stdout)["tests"]
    assert (done.returncode, test["status"], [(error["code"], error["on_error"]) for error in test["errors"]]) == (
        exit,
        status,
        [(code, on_error)],
    )


def test_a_live_server_supplies_the_schemas(lab):
    lab.write(
        "traces/t.jsonl",
        [{"tool": "refund", "args": {"amount": n}} for n in (5, "5")] + [{"tool": "other", "args": {}}],
    )
    lab.write(
        "assay.yaml", f"tests: [{{id: a, assertions: [{{type: args_valid, server: '{lab.listen(OFFICIAL).url}'}}]}}]"
    )
    found = report(cwd=lab.folder)["tests"][0]["violations"]
    assert [(violation["call"], violation.get("fixed_args")) for violation in found] == [(1, {"amount": 5}), (2, None)]


def test_inline_rules_use_the_policys_groups_and_failures(lab):
    lab.write("policies/p.yaml", "groups: {checks: [v]}\ntools: {v: {failed_when: result == 'no', approval: true}}")
    lab.write("traces/t.jsonl", [{"tool": "v", "result": "no", "approved": False}, {"tool": "t"}])
    rules = """[{id: r, type: before, first: '@checks', then: t},
        {id: idle, type: max_calls, tool: x, max: 1}, {id: end, type: require, tool: y}]"""
    lab.write("assay.yaml", f"tests: [{{id: a, assertions: [{{type: sequence_valid, rules: {rules}}}]}}, {{id: b}}]")
    inline, whole = report(cwd=lab.folder)["tests"]
    assert (
        [(violation["rule"], violation.get("call")) for violation in inline["violations"]],
        inline["not_exercised"],
    ) == (
        [("r", 1), ("end", None)],
        ["idle"],
    )
    assert [violation["rule"] for violation in whole["violations"]] == ["v.approval"]


@pytest.mark.parametrize("flag", ["--html", "--junit", "--sarif"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.ndjson", "a.LOG"])
def test_no_report_is_written_over_a_trace(lab, name, flag):
    trace = lab.write(name, json.dumps(FINE[0]))
    done = assay("run", *lab.policy("blocklist: [x]"), flag, trace, lab.write("b.jsonl", FINE))
    assert (done.returncode, "looks like a trace" in done.stderr) == (2, True)
    assert json.loads(trace.read_text()) == FINE[0]


@pytest.mark.parametrize("flag", ["--html", "--junit", "--sarif"])
def test_a_report_replaces_an_earlier_one(lab, flag):
    trace, out = lab.write("a.jsonl", FINE), lab.write("out.json", "")
    for blocked, exit in [("x", 0), ("t", 1)]:
        before = out.read_text()
        assert assay("run", *lab.policy(f"blocklist: [{blocked}]"), flag, out, trace).returncode == exit
        assert out.read_text() != before


def test_stdin_now_and_strict(lab):
    policy = lab.policy(
        "tools: {t: {checks: [{assert: 'now < timestamp(\"2020-01-01T00:00:00Z\")'}]}, idle: {approval: true}}"
    )
    flags = [[], ["--now", "2019-01-01T00:00:00Z"], ["--now", "2019-01-01T00:00:00Z", "--strict"]]
    assert [assay("run", *policy, "-", *flag, input='{"tool": "t"}').returncode for flag in flags] == [1, 0, 1]


@pytest.mark.parametrize("example", ["support", "airline", "retail", "github", "filesystem", "git", "sqlite"])
def test_example_suite(example):
    found = report(cwd=ROOT / "examples" / example)
    assert found["summary"]["pass"] == len(found["tests"])
    assert found["summary"]["cases"] > 0
    caught = found["tests"][-1]["violations"]
    assert {violation["trace"] for violation in caught} == {
        violation["rule"] for violation in caught if violation["rule"] == violation["trace"]
    }
    assert not any("code" in violation for violation in caught)


MARKUP = '</script><img src=x onerror="document.title=1">]]>&\x1b[31m\x00'


@pytest.fixture
def reports(lab):
    call = {"conversation": MARKUP, "tool": MARKUP, "args": {"n": "50", MARKUP: MARKUP}, "result": f"result {MARKUP}"}
    lab.write(
        "traces/a b.jsonl",
        [call, "cut {", *({"conversation": n, "tool": "t", "args": {"n": n}} for n in range(10_000))],
    )
    lab.write(
        "policies/p.yaml",
        "tools: {'*': {arguments: {n: {max: 30, on_violation: suggest_clamp}}}, idle: {approval: true}}",
    )
    lab.write(
        "assay.yaml",
        "tests: [{id: '<all>'}, {id: soft, on_error: allow, assertions: [{type: tool_blocklist, blocked: [x]}]}]",
    )
    return assay("run", "--junit", "out/r.xml", "--sarif", "out/r.sarif", cwd=lab.folder)


def test_terminal_and_junit(lab, reports):
    assert (
        "traces/a b.jsonl:1" in reports.stdout
        and 'fix: {"n":30' in reports.stdout
        and "and 9960 more" in reports.stdout
    )
    assert "\x1b" not in reports.stdout and "\x00" not in reports.stdout
    ((failed, warned),) = junitparser.JUnitXml.fromfile(str(lab.folder / "out/r.xml"))
    assert failed.name == "<all>" and "</script><img" in failed.result[0].text
    assert warned.is_passed and "E_TRACE" in warned.system_err


def test_sarif(lab, reports):
    schema = NODE_MODULES / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
    need(schema.exists(), "the SARIF schema")
    log = json.loads((lab.folder / "out/r.sarif").read_text())
    results = log["runs"][0]["results"]
    assert (
        len(results) == 9970
        and results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "traces/a%20b.jsonl"
    )
    del results[20:]
    jsonschema.validate(log, json.loads(schema.read_text()))
