"""Expressions and load errors, and the shared cases through Python."""

import json
import math
import os
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import yaml

from assay_guard import Policy, PolicyError
from harness import assay

if "ASSAY_CASES" in os.environ:

    @pytest.mark.parametrize("file", ["repair.yaml", "history.yaml"])
    def test_shared_cases_agree_in_python(lab, file):
        compared = 0
        for item in yaml.safe_load((Path(os.environ["ASSAY_CASES"]) / file).read_text()):
            rules = {key: item[key] for key in ("arguments", "schema", "other_arguments") if key in item}
            text = item.get("policy") or json.dumps({"tools": {"t": rules}})
            single = [{"ask": "check_args", "with": {"target_tool": "t", "args": item["sent"]}}] if rules else []
            for case in (case for case in item.get("cases", single) if case["ask"] != "explain_trace"):
                in_python = getattr(Policy.from_yaml(text), case["ask"].removeprefix("policy_"))(**case["with"])
                assert in_python == lab.server(text).call(f"assay_{case['ask']}", case["with"])["structuredContent"]
                compared += 1
        assert compared > 25


def verdict_on(expression):
    answer = Policy.from_yaml(json.dumps({"tools": {"t": {"checks": [{"assert": expression}]}}})).check_args(
        "t", {"n": 10}
    )
    return answer["allowed"] or answer["violations"][0].get("code", False)


HOLDING = [
    "0.1 + 0.2 == 0.3 && 7 / 2 == 3.5 && args.n * 1.5 == 15 && 7 % 4 == 3 && -args.n < 0",
    "2 / 3 == 0.6666666666666666666666666667 && 10 / 3 == 3.333333333333333333333333333",
    "[1, 2].exists_one(x, x > 1) && [1, 2].map(x, x > 1, x * 2) == [4] && {'a': 1}.all(k, k == 'a')",
    "' A,b '.trim().lowerAscii().split(',').join('-').upperAscii() == 'A-B' && 'héllo'.substring(1, 3) == 'él'",
    "[[1], [2, [3]]].flatten(2) == [1, 2, 3] && sum(lists.range(4)) == 6 && min([3, 1]) == 1 && max(1, 5, 2) == 5",
    "int('12') == 12 && int(-2.7) == -2 && double('1.5') == 1.5 && string(1.50) == '1.5' && type(1.5) == int",
    "timestamp('2026-01-02T00:00:00+01:00') - timestamp('2026-01-01T00:00:00Z') == duration('23h')",
    "now > timestamp('2020-01-01T00:00:00Z') && tool.matches('^t$') && size('é') == 1 && 'ab'.endsWith('b')",
    "args.n != null && !has(args.x) && 'n' in args && (true || args.x) && (false ? args.x : true)",
    r"!'аdmin'.matches(r'^\w+$') && !'٣'.matches(r'\d') && !'\u00a0'.matches(r'\s') && 'é'.matches(r'^\W$')",
    r"'éa'.matches(r'\ba') && !'é'.matches(r'[\w-]') && 'é'.matches(r'^[^\d]$') && 'é'.matches(r'^\p{L}$')",
    r"'\\d'.matches(r'^\\d$') && !'é'.matches('^' + r'\w')",
    "'a-b-c'.replace('-', '+') == 'a+b+c' && 'a-b-c'.replace('-', '', 1) == 'ab-c'",
    "'héllo'.indexOf('l') == 2 && 'héllo'.indexOf('l', 3) == 3 && 'a'.indexOf('b') == -1",
]


@pytest.mark.parametrize("expression", HOLDING)
def test_expression_holds(expression):
    assert verdict_on(expression) is True
    assert verdict_on(f"!({expression})") is False


@pytest.mark.parametrize(
    "expression",
    ["args.x || true", "args.n == '10'", "args.n in ['10']", "1 / 0 > 0", "1e27 * 1e27 > 0", "args.n", "[1][1] == 1"]
    + ["lists.range(3000).all(a, lists.range(3000).all(b, true))"],
)
def test_expression_fails(expression):
    answer = Policy.from_yaml(json.dumps({"tools": {"t": {"checks": [{"assert": expression}]}}})).check_args(
        "t", {"n": 10}
    )
    assert not answer["allowed"] and (answer.get("error") or answer["violations"][0])["code"] in (
        "E_EVALUATION",
        "E_TIMEOUT",
    )


@pytest.mark.parametrize(
    ("policy", "mentions"),
    [
        (
            "tools:\n  t:\n    checks:\n      - assert: >\n          args.a &&\n          agrs.b\n",
            ["6:11", "did you mean `args`"],
        ),
        ("tools: {t: {checks: [{assert: 'args.a +* 2'}]}}", ["1:40", "not a valid expression"]),
        ("tools: {t: {checks: [{assert: 'true', message: 'a {{ totl }}'}]}}\nlet: {total: 1}", ["1:54", "`total`"]),
        ("tools: {t: {checks: [{assert: 'args.a.matches(\"(?=a)\")'}]}}", ["not a valid pattern"]),
        ("tools: {t: {arguments: {a: {pattern: '(?=a)'}, b: {minLength: -1}}}}", ["1:38", "1:63", "look-around"]),
        (
            "tools: {t: {arguments: {a: {type: strng}, b: {format: emial}, c: string}}}",
            ["`string`?", "`email`?", "{type: string}"],
        ),
        ("tools: {t: {arguments: {p: {under: /w, on_violation: suggest_truncate}}}}", ["suggest_truncate"]),
        ("rules: [{id: a, typ: require}, {id: a, type: require, tool: b}]", ["did you mean `type`", "`a` is repeated"]),
        ("facts: {f: {from: g}}\nrules: [{type: require, tool: {tool: a, when: f()}}]", ["only in `checks`"]),
        ("groups: {a: ['@b'], b: ['@a']}\nblocklist: ['@a']", ["contains itself"]),
        ("groups: {g: []}\nblocklist: ['@g']\ntools: {t: {schema: {}}}", ["restricts nothing"]),
        ("blocklist: [@g]", ["needs quotes"]),
        ("blocklist: [a]\n---\nblocklist: [b]", ["one YAML document"]),
    ],
)
def test_load_error(lab, policy, mentions):
    done = assay("validate", lab.write("policy.yaml", policy))
    assert done.returncode == 2 and [word for word in mentions if word not in done.stderr] == [], done.stderr
    with pytest.raises(PolicyError, match="policy.yaml"):
        Policy.from_yaml(policy)


def test_a_fact_keeps_a_name_that_is_now_a_function():
    policy = Policy.from_yaml("facts: {replace: {from: get}}\ntools: {t: {checks: [{assert: replace().ok}]}}")
    assert policy.decide("t", {}, [{"tool": "get", "args": {}, "result": {"ok": True}}])["allowed"]


@pytest.mark.parametrize(("amount", "minutes"), [(4, None), (5, 10), (8, 40), (11, None)])
def test_retry_after_is_when_the_call_will_fit(amount, minutes):
    policy = Policy.from_yaml("rules: [{type: budget, tool: t, sum: args.n, max: 10, window: 1h}]")
    now = datetime.now(timezone.utc)
    earlier = [{"tool": "t", "args": {"n": 3}, "time": (now - timedelta(minutes=ago)).isoformat()} for ago in (50, 20)]
    seconds = policy.decide("t", {"n": amount}, earlier).get("retry_after")
    assert (seconds and math.ceil(seconds / 60)) == minutes


def test_sequence_sees_a_second_spelling():
    policy = Policy.from_yaml("rules: [{type: never_after, trigger: a, forbidden: {tool: t, when: has(args.ext)}}]")
    assert [policy.check_sequence("t", ["a"], args)["allowed"] for args in ({}, {"Ext": 1})] == [True, False]


@pytest.mark.parametrize("keyword", ["allOf", "anyOf"])
def test_multiplying_branches_are_refused_and_not_timed_out(keyword):
    links = {
        f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}, {"$ref": f"#/$defs/d{n + 1}", "minimum": n}]}
        for n in range(40)
    }
    schema = {"properties": {"v": {"$ref": "#/$defs/d0"}}, "$defs": links | {"d40": {"type": "integer"}}}
    answer = Policy.from_yaml(json.dumps({"tools": {"t": {"schema": schema}}})).check_args("t", {"v": "x"})
    assert "too many ways" in answer["violations"][0]["message"]
