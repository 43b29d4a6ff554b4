"""One table of cases, through every entry point. All must give the server's answer."""

import json
import re
from datetime import datetime, timezone

import pytest
import yaml

from assay_guard import Policy, Refused
from harness import ROOT, assay, assert_holds, report


class Case:
    def __init__(self, written):
        self.written, self.name = written, written["name"]
        entry = written.get("entry") or {"arguments": written.get("arguments")}
        self.policy = json.dumps({"blocklist": ["rm"], **written.get("policy", {"tools": {"t": entry}})})
        self.args = written.get("sent", {})
        self.history = [{"tool": call} if isinstance(call, str) else call for call in written.get("history", [])]
        self.question = {"target_tool": "t", "args": self.args, "previous_calls": written.get("history", [])}
        self.answer = Policy.from_yaml(self.policy).decide(**self.question)
        self.refusal = None if self.answer["allowed"] else self.answer


FILES = sorted((ROOT / "tests/cases").glob("*.yaml"))
CASES = [Case(written) for file in FILES for written in yaml.safe_load(file.read_text())]
# A host that keeps the history itself also dates it.
UNDATED = [case for case in CASES if not any("time" in call for call in case.history)]

every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
every_undated_case = pytest.mark.parametrize("case", UNDATED, ids=lambda case: case.name)


def timeless(answer):
    """`retry_after` counts from the moment of asking, so two answers agree only on where it stands."""
    return json.loads(re.sub(r'"retry_after": \d+', '"retry_after": true', json.dumps(answer)))


@every_case
def test_server(lab, case):
    answer = lab.server(case.policy).call("assay_policy_decide", case.question)["structuredContent"]
    assert timeless(answer) == timeless(case.answer)
    assert answer.get("fixed_args", answer["decision"]) == case.written["then"]
    assert_holds(case.written.get("expect", {}), answer)
    assert case.written.get("absent") not in answer


@every_case
def test_explain_trace(lab, case):
    trace = [*case.history, {"tool": "t", "args": case.args}]
    answer = lab.server(case.policy).call("assay_explain_trace", {"trace": trace})["structuredContent"]
    assert timeless(answer["steps"][-1]) == timeless({"tool": "t", **case.answer})


@every_case
def test_check(lab, case):
    history = lab.write("history.json", json.dumps(case.history))
    done = assay("check", *lab.policy(case.policy), "t", json.dumps(case.args), "--history", history, "--json")
    assert timeless(json.loads(done.stdout)) == timeless(case.answer)


@every_case
def test_run(lab, case):
    last_call = {"tool": "t", "args": case.args, "time": datetime.now(timezone.utc).isoformat()}
    (test,) = report(*lab.policy(case.policy), lab.write("trace.jsonl", [*case.history, last_call]))["tests"]
    found = [violation for violation in test["violations"] if violation["call"] == len(case.history)]
    assert [(violation["rule"], violation["message"]) for violation in found] == [
        (violation["rule"], violation["message"]) for violation in case.answer["violations"]
    ]
    for violation in found:
        assert violation.get("fixed_args") == case.answer.get("fixed_args")
        assert violation.get("next_calls") == case.answer.get("next_calls")


def as_mcp_result(result):
    if isinstance(result, list):
        return {"content": result}
    if "isError" in result:
        return result
    return {"content": [], "structuredContent": result}


@every_undated_case
def test_proxy(lab, case):
    proxy = lab.proxy(case.policy, "--fix", "none")
    for call in case.history:
        script = {"answer": as_mcp_result(call.get("result", {}))}
        assert proxy.runs(call["tool"], call.get("args"), _meta={"script": script})
    assert proxy.call("t", case.args).get("_meta", {}).get("assay/decision") == case.refusal
    assert len(lab.arrived()) == len(case.history) + case.answer["allowed"]


@every_undated_case
def test_python_guard(case):
    guard = Policy.from_yaml(case.policy).guard(fix="none")
    for call in case.history:
        result = call.get("result")
        guard.call(call["tool"], call.get("args", {}), lambda result=result, **args: result)
    try:
        refusal = guard.call("t", case.args, lambda **args: None)
    except Refused as refused:
        refusal = refused.decision
    assert refusal == case.refusal
