"""`params`, and the smaller additions to the language: `deny`, a field's `message`, `warn` and `--apply`."""

import json

import pytest

from assay_guard import Policy, PolicyError, Refused
from harness import assay, refusal, report, until

CAP = """
params: {cap: {type: number, default: 100, env: CAP}}
tools: {pay: {arguments: {n: {max: "${cap}", on_violation: suggest_clamp}}}}
"""


def check(*arguments, **options):
    return json.loads(assay("check", "--json", *arguments, **options).stdout)


@pytest.mark.parametrize(
    ("flags", "env", "cap"), [([], {}, 100), ([], {"CAP": " 70 "}, 70), (["--param", "cap=0.5"], {"CAP": "70"}, 0.5)]
)
def test_a_given_value_comes_before_the_variable_and_the_default(lab, flags, env, cap):
    question = {"target_tool": "pay", "args": {"n": 500}}
    assert check(*lab.policy(CAP), *flags, "pay", '{"n": 500}', env=env)["fixed_args"] == {"n": cap}
    answer = lab.server(CAP, *flags, env=env).call("assay_check_args", question)
    assert answer["structuredContent"]["fixed_args"] == {"n": cap}
    assert refusal(lab.proxy(CAP, *flags, env=env).call("pay", {"n": 500}))["fixed_args"] == {"n": cap}
    (test,) = report(*lab.policy(CAP), *flags, "-", input='{"tool": "pay", "args": {"n": 500}}', env=env)["tests"]
    assert test["violations"][0]["fixed_args"] == {"n": cap}


def test_a_reload_keeps_the_given_values(lab):
    proxy = lab.proxy(CAP, "--param", "cap=5")
    lab.write("policy.yaml", CAP + "blocklist: [rm]")
    until(lambda: not proxy.runs("rm"))
    assert not proxy.runs("pay", {"n": 6})


@pytest.mark.parametrize(
    ("kind", "text", "holds"),
    [
        ("string", "007", "params.p == '007'"),
        ("boolean", "True", "params.p"),
        ("list", "a, b", "params.p == ['a', 'b']"),
        ("list", "[1]", "params['p'] == [1]"),
        ("path", "~/a/../b/", "params.p == '/home/me/b'"),
    ],
)
def test_text_is_read_as_the_declared_type(lab, kind, text, holds):
    policy = lab.policy(json.dumps({"params": {"p": {"type": kind}}, "tools": {"t": {"checks": {"assert": holds}}}}))
    assert check(*policy, "--param", f"p={text}", "t", "{}", env={"HOME": "/home/me"})["allowed"]


def test_a_path_starts_where_it_was_written(lab):
    rules = 'params: {root: {type: path, default: ..}}\ntools: {w: {arguments: {p: {under: "${root}/src"}}}}'
    policy = lab.write("repo/.assay/policy.yaml", rules)
    lab.write("ci/assay.yaml", f"policy: {policy}\nparams: {{root: other}}\ntraces: t.jsonl\ntests: [{{id: a}}]")
    lab.write("ci/t.jsonl", [{"tool": "w", "args": {"p": "/"}}])

    def folder(*arguments):
        return assay(*arguments, cwd=lab.folder).stdout.split("under: ")[1].split(")")[0].removeprefix(str(lab.folder))

    call = ["check", "--policy", "repo/.assay", "w", '{"p": "/"}']
    assert [folder(*call), folder(*call, "--param", "root=here")] == ["/repo/src", "/here/src"]
    suite = ["run", "--config", "ci/assay.yaml"]
    assert [folder(*suite), folder(*suite, "--param", "root=here")] == ["/ci/other/src", "/here/src"]


@pytest.mark.parametrize(
    ("rules", "value", "said"),
    [
        ("blocklist: [a]", None, "`--param p=VALUE`"),
        ("blocklist: [a]", 5, "must be text"),
        ("tools: {t: {checks: [{assert: 'args.a == \"${p}\"'}]}}", "x", "write `params.p`"),
        ("tools: {t: {checks: [{assert: 'false', message: '{{ ${p} }}'}]}}", "x", "write `params.p`"),
        ("tools: {t: {checks: [{assert: params.q}]}}", "x", "unknown parameter `q`"),
        ("tools: {t: {arguments: {a: {pattern: '^${p}'}}}}", "x", "regular expression"),
        ("tools: {t: {results: [{redact: '${p}'}]}}", "x", "regular expression"),
        ("unlisted_tools: deny\ntools: {'${p}_read': {}}", "*", "puts a `*`"),
        ("rules: [{type: before, first: '${p}', then: t}]", "*", "puts a `*`"),
        ("tools: {a: {deny: no}, '${p}': {}}", "a", "is repeated"),
    ],
)
def test_a_policy_that_does_not_load(rules, value, said):
    with pytest.raises(PolicyError) as raised:
        Policy.from_yaml("params: {p: {type: string}}\n" + rules, params={} if value is None else {"p": value})
    assert said in str(raised.value)


def test_a_list_among_other_items_stands_for_its_own():
    rules = "params: {ids: {type: list, default: [1]}}\ntools: {t: {arguments: {n: {not: {enum: ['${ids}', 9]}}}}}"
    policy = Policy.from_yaml(rules, params={"ids": "3,4"})
    assert [policy.decide("t", {"n": n})["allowed"] for n in (1, 3, 9)] == [True, False, False]


def test_a_value_is_data_in_a_message():
    rules = "params: {p: {type: string}}\ntools: {t: {checks: [{assert: 'false', message: 'Ask ${p} of {{ tool }}'}]}}"
    assert Policy.from_yaml(rules, params={"p": "{{ now }}"}).decide("t", {})["reason"] == "Ask {{ now }} of t"


@pytest.mark.parametrize("command", [["validate"], ["run", "-"], ["check", "t", "{}"], ["mcp-server"]])
def test_a_misspelt_parameter_is_an_error(lab, command):
    done = assay(*command, *lab.policy(CAP), "--param", "cpa=1", input="")
    assert done.returncode == 2 and "did you mean `cap`" in done.stderr


def test_what_is_no_parameter_stays_text(lab):
    policy = lab.write("p.yaml", "let: {params: {a: 1}}\ntools: {t: {arguments: {s: {const: '${HOME}'}}}}")
    assert "stays as text" in assay("validate", policy).stderr
    assert check("--policy", policy, "t", '{"s": "${HOME}"}')["allowed"]


def test_several_roots_make_one_policy(lab):
    cap, other = lab.write("a/p.yaml", CAP), lab.write("b/p.yaml", "tools: {t: {checks: [{assert: params.cap < 9}]}}")
    assert not check("--policy", cap, "--policy", other, "--policy", cap.parent, "t", "{}")["allowed"]
    assert Policy.load([cap, other], params={"cap": 5}).decide("t", {})["allowed"]


def test_a_rule_with_another_value_has_its_own_state(lab):
    rules = "params: {n: {type: number}}\nrules: [{type: before, first: {tool: a, when: args.n > params.n}, then: b}]"
    flags = ["--state", lab.state("sqlite"), "--conversation", "env:CHAT"]
    lax, strict = (lab.proxy(rules, *flags, "--param", f"n={n}", env={"CHAT": "c"}) for n in (1, 9))
    assert lax.runs("a", {"n": 5}) and [lax.runs("b"), strict.runs("b")] == [True, False]


def test_deny_and_a_fields_message(lab):
    rules = (
        "tools: {'wipe_*': {deny: Ask an administrator}, t: {arguments: {ids: {items: {max: 1}, message: Too high}}}}"
    )
    policy = Policy.from_yaml(rules)
    assert policy.check_args("wipe_all", {})["violations"] == [
        {"message": "Ask an administrator", "rule": "wipe_*.deny"}
    ]
    messages = [policy.decide("t", args)["reason"] for args in ({"ids": [2]}, {"IDs": [1]})]
    assert messages == ["Too high", "Key is another spelling of a declared one"]


@pytest.mark.parametrize(
    "rule",
    [
        "rules: [{type: before, first: b, then: t, same: [id], WARN}]",
        "rules: [{type: never_after, trigger: a, forbidden: t, WARN}]",
        "rules: [{type: max_calls, tool: t, max: 0, WARN}]",
        "rules: [{type: budget, tool: t, sum: args.missing, max: 1, WARN}]",
        "rules: [{type: require, tool: b, WARN}]",
        "rules: [{type: after, trigger: a, then: b, WARN}]",
        "tools: {t: {requires_before: [{tool: b, WARN}]}}",
        "tools: {t: {origins: {id: {from: user, WARN}}}}",
    ],
)
def test_a_history_rule_that_only_warns(lab, rule):
    trace = lab.write("t.jsonl", [{"tool": "a"}, {"tool": "t", "args": {"id": 1}}])
    (enforced,) = report(*lab.policy(rule.replace("WARN", "id: r")), trace)["tests"]
    warning = rule.replace("WARN", "id: r, on_violation: warn")
    (warned,) = report(*lab.policy(warning), trace)["tests"]
    assert (enforced["status"], warned["violations"]) == ("fail", [])
    assert [entry["message"] for entry in warned["warnings"]] == [entry["message"] for entry in enforced["violations"]]
    assert lab.proxy(warning).runs("t", {"ID": 1})
    assert not Policy.from_yaml(warning).decide("t", "[1]", [])["allowed"], "arguments must still be an object"


TWO_FIXES = """
tools:
  t:
    arguments: {n: {type: integer, max: 5, on_violation: suggest_clamp}}
    checks: [{id: own, assert: args.who == 'me', fix: {who: "'me'"}}]
"""


@pytest.mark.parametrize(
    ("args", "ran"), [({"n": "1", "who": "x"}, {"n": 1, "who": "me"}), ({"n": 9, "who": "x"}, None)]
)
def test_a_fix_is_applied_only_if_all_its_rules_are_named(lab, args, ran):
    lab.proxy(TWO_FIXES, "--apply", "own").call("t", args)
    assert [call["arguments"] for call in lab.arrived()] == ([ran] if ran else [])
    policy = Policy.from_yaml(TWO_FIXES)
    try:
        in_python = policy.guard(apply="own").call("t", args, dict)
    except Refused:
        in_python = None
    assert in_python == ran
    assert policy.guard(apply=["own", "t.arguments"]).call("t", args, dict)["who"] == "me"


def test_applying_a_rule_that_is_not_there_is_an_error(lab):
    done = assay("proxy", *lab.policy(TWO_FIXES), "--apply", "onw", "--", "true")
    assert done.returncode == 2 and "did you mean `own`" in done.stderr
    with pytest.raises(ValueError, match="onw"):
        Policy.from_yaml(TWO_FIXES).guard(apply=["onw"])
