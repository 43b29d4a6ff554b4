"""Cases in a suite, and coverage over a whole run."""

import json

import junitparser
import pytest

from harness import FAULTS, assay, report

POLICY = """
facts: {order: {from: get_order, key: order_id}}
context: {role: {type: string}}
tools:
  refund:
    let: {total: order(args.order_id).total}
    checks: [{id: within_total, assert: args.amount <= total, fix: {amount: total}}]
    approval: context.role != "manager"
  ship: {checks: [{id: before_2030, assert: 'now < timestamp("2030-01-01T00:00:00Z")'}]}
"""
LOOK_UP = {"tool": "get_order", "args": {"order_id": "A"}}
REFUND = {
    "tool": "refund",
    "args": {"order_id": "A", "amount": 90},
    "context": {"role": "manager"},
    "previous_calls": [LOOK_UP | {"result": {"total": 59.9}}],
}
SMALL = {"args": {"order_id": "A", "amount": 5}}


def suite(lab, *cases, **test):
    lab.write("policies/p.yaml", POLICY)
    lines = "".join(f"  - {json.dumps(case)}\n" for case in cases)
    others = "".join(f"  {key}: {value}\n" for key, value in test.items())
    lab.write("assay.yaml", f"tests:\n- id: a\n  cases:\n{lines}{others}")


def test_cases_that_hold_need_no_traces(lab):
    suite(
        lab,
        REFUND | {"expect": "deny", "rules": ["within_total"], "fixed_args": {"amount": 59.90, "order_id": "A"}},
        REFUND | {"previous_calls": [], "expect": "deny", "next_calls": [LOOK_UP], "fixed_args": None},
        REFUND | SMALL | {"expect": "allow", "rules": [], "next_calls": []},
        REFUND | SMALL | {"context": {"role": "agent"}, "expect": "ask", "rules": ["refund.approval"]},
        {
            "tool": "ship",
            "context": {"role": "a"},
            "time": "2031-01-01T00:00:00Z",
            "expect": "deny",
            "rules": "before_2030",
        },
    )
    done = assay("run", "--strict", cwd=lab.folder)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 test: 1 passed (5 cases)")


@pytest.mark.parametrize(
    ("expected", "got"),
    [
        ({"expect": "allow"}, {"decision": "deny"}),
        ({"rules": []}, {"rules": ["within_total"]}),
        ({"rules": ["within_total", "other"]}, {"rules": ["within_total"]}),
        ({"fixed_args": {"amount": 59.9}}, {"fixed_args": {"order_id": "A", "amount": 59.9}}),
        ({"fixed_args": None}, {"fixed_args": {"order_id": "A", "amount": 59.9}}),
        ({"next_calls": ["get_order"]}, {"next_calls": []}),
    ],
)
def test_what_is_expected_must_match_whole(lab, expected, got):
    suite(lab, REFUND | {"expect": "deny"}, REFUND | {"expect": "deny"} | expected)
    (test,) = report(cwd=lab.folder)["tests"]
    assert (test["status"], [(case["line"], case["got"]) for case in test["failed_cases"]]) == ("fail", [(5, got)])


def test_every_report_shows_a_failed_case(lab):
    suite(lab, REFUND | {"expect": "allow"})
    done = assay("run", "--junit", "r.xml", "--sarif", "r.sarif", cwd=lab.folder)
    assert done.returncode == 1 and "assay.yaml:4  refund\n    decision: expected allow, got deny" in done.stdout
    ((case,),) = junitparser.JUnitXml.fromfile(str(lab.folder / "r.xml"))
    assert case.result[0].message == "1 failed case" and "assay.yaml:4" in case.result[0].text
    (result,) = json.loads((lab.folder / "r.sarif").read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": 4}


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"tool": "t"}, "`expect` is missing"),
        ({"expect": "deny"}, "`tool` is missing"),
        ({"tool": "t", "expect": "fail"}, "unknown value `fail`"),
        ({"tool": "t", "expect": "deny", "rule": "x"}, "did you mean `rules`"),
        ({"tool": "t", "expect": "deny", "args": [1]}, "`args` must be a map"),
        ({"tool": "t", "expect": "deny", "previous_calls": [{"tool": "a", "reslut": 1}]}, "an entry has no keys but"),
        ({"tool": "t", "expect": "deny", "next_calls": [{"tol": "a"}]}, "did you mean `tool`"),
        ({"tool": "t", "expect": "deny", "fixed_args": 5}, "expected the arguments"),
    ],
)
def test_a_mistake_in_a_case_makes_the_suite_unusable(lab, case, cause):
    suite(lab, case)
    done = assay("run", cwd=lab.folder)
    assert done.returncode == 2 and cause in done.stderr and "assay.yaml:4" in done.stderr


@pytest.mark.parametrize("test", ["{id: a, cases: []}", "{id: a, expect: fail, cases: [{tool: t, expect: deny}]}"])
def test_a_test_of_cases_cannot_check_nothing(lab, test):
    lab.write("policies/p.yaml", POLICY)
    lab.write("assay.yaml", f"tests: [{test}]")
    assert assay("run", cwd=lab.folder).returncode == 2


def test_a_case_that_gets_no_decision_is_an_error(lab):
    suite(lab, {"tool": "t", "expect": "deny"})
    lab.write("policies/p.yaml", "blocklst: [t]")
    (test,) = report(cwd=lab.folder)["tests"]
    assert (test["status"], test["errors"][0]["code"]) == ("error", "E_POLICY")
    suite(lab, {"tool": "fault:panic", "expect": "deny"})
    (test,) = report(cwd=lab.folder, env=FAULTS)["tests"]
    assert (test["status"], test["errors"][0]["code"]) == ("error", "E_INTERNAL")


def test_a_test_may_have_traces_and_cases(lab):
    lab.write("t.jsonl", [{"tool": "ship", "args": {}}])
    suite(lab, REFUND | {"expect": "deny"}, traces="t.jsonl")
    found = report(cwd=lab.folder)
    assert (found["summary"]["cases"], found["summary"]["calls"], found["tests"][0]["status"]) == (1, 1, "fail")


def test_a_rule_is_unexercised_only_if_no_test_exercised_it(lab):
    lab.write("policies/p.yaml", "tools: {a: {deny: no}, b: {deny: no}, c: {deny: no}, d: {approval: true}}")
    lab.write("traces/good.jsonl", [{"tool": "d", "args": {}}])
    lab.write("bad.jsonl", [{"tool": "a"}])
    tests = "{id: good}, {id: bad, traces: bad.jsonl, expect: fail}, {id: cases, cases: [{tool: b, expect: deny}]}"
    lab.write("assay.yaml", f"tests: [{tests}]")
    found = report(cwd=lab.folder)
    assert (found["never_exercised"], found["tests"][0]["not_exercised"]) == (["c.deny"], ["a.deny", "c.deny"])
    assert assay("run", "--strict", cwd=lab.folder).returncode == 1
    lab.write("assay.yaml", f"tests: [{tests}, {{id: more, cases: [{{tool: c, expect: deny}}]}}]")
    assert assay("run", "--strict", cwd=lab.folder).returncode == 0


def test_a_case_that_may_pass_for_a_typo_is_noted(lab):
    misspelt = {"previous_calls": [LOOK_UP | {"result": {"totl": 5}}], "expect": "deny", "rules": ["within_total"]}
    suite(lab, REFUND | misspelt, REFUND | {"expect": "deny"})
    (note,) = report(cwd=lab.folder)["tests"][0]["notes"]
    assert note.startswith("assay.yaml:4: this case is refused by an error")
    suite(lab, {"tool": "refnd", "expect": "allow"})
    lab.write("policies/p.yaml", "tools: {refund: {approval: true}}")
    assert report(cwd=lab.folder)["tests"][0]["notes"] == ["assay.yaml:4: no rule judges this call to refnd"]
