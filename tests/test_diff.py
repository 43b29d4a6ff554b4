"""`assay diff`."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from harness import ASSAY, ROOT, assay

OLD = """
tools:
  read: {arguments: {path: {except: ["**/.env"]}}}
  pay: {arguments: {amount: {max: 50, on_violation: suggest_clamp}}, approval: args.amount > 20}
  drop: {deny: Never}
"""
NEW = """
blocklist: [mail]
tools:
  pay: {arguments: {amount: {max: 80, on_violation: suggest_clamp}}, approval: args.amount > 30}
  drop: {deny: Not ever}
"""
CALLS = [
    {"tool": "mail", "args": {}},
    {"tool": "pay", "args": {"amount": 90}},
    {"tool": "pay", "args": {"amount": 60}},
    {"tool": "read", "args": {"path": "/w/.env"}, "refused": True},
    {"tool": "pay", "args": {"amount": 25}},
    {"tool": "drop", "args": {}},
    {"tool": "pay", "args": {"amount": 5}},
]


def diff(lab, old, new, lines, *flags):
    files = lab.write("old.yaml", old), lab.write("new.yaml", new), lab.write("t.jsonl", lines)
    return assay("diff", *(file.name for file in files), *flags, cwd=lab.folder)


def changes(*arguments):
    done = diff(*arguments, "--format", "json")
    found = json.loads(done.stdout)["changes"]
    assert done.returncode == bool(found)
    return found


def test_the_newly_allowed_come_first(lab):
    found = changes(lab, OLD, NEW, CALLS)
    assert [(change["call"], change["from"], change["to"], change["rules"]) for change in found] == [
        (3, "deny", "allow", ["read.arguments"]),
        (4, "ask", "allow", ["pay.approval"]),
        (2, "deny", "ask", ["pay.approval", "pay.arguments"]),
        (0, "allow", "deny", ["blocklist"]),
        (1, "deny", "deny", ["pay.arguments"]),
    ]
    assert (found[0]["file"], found[0]["line"], found[0]["tool"]) == ("t.jsonl", 4, "read")
    assert (found[4]["from_fixed_args"], found[4]["to_fixed_args"]) == ({"amount": 50}, {"amount": 80})
    text = diff(lab, OLD, NEW, CALLS).stdout
    assert text.startswith("Newly allowed: 2") and text.index("/w/.env") < text.index("Newly refused")


def test_a_reordered_policy_makes_no_difference(lab):
    checks = [{"assert": "args.amount < 70"}, {"assert": "args.amount < 30"}]
    rules = [{"type": "require", "tool": "greet"}, {"type": "require", "tool": "pay"}]
    old, new = (yaml.dump({"tools": {"pay": {"checks": checks[::way]}}, "rules": rules[::way]}) for way in (1, -1))
    assert changes(lab, old, new, CALLS) == []


def test_results_and_obligations_are_compared_too(lab):
    kept = "tools: {read: {results: [{id: keys, redact: 'sk-[0-9]+'}"
    old = kept + ", {id: pins, remove: [pin]}]}}\nrules: [{id: greets, type: require, tool: greet}]"
    lines = [{"tool": "read", "args": {}, "result": {"pin": 1, "key": "sk-1"}}]
    found = changes(lab, old, kept + "]}}", lines)
    assert [(change["about"], change["to"]) for change in found] == [("end", "allow"), ("result", "deny")]


def test_a_call_that_the_guard_refused_in_a_transcript_is_judged(lab):
    function = {"name": "drop", "arguments": "{}"}
    refusal = "The call to drop was refused by policy and did not run."
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": refusal},
    ]
    (change,) = changes(lab, OLD, "blocklist: [x]", [{"messages": messages}])
    assert (change["from"], change["to"]) == ("deny", "allow")


def test_a_parameter_may_be_new(lab):
    new = "params: {most: {type: number}}\ntools: {pay: {checks: [{assert: args.amount < params.most}]}}"
    assert len(changes(lab, "blocklist: [x]", new, CALLS, "--param", "most=70")) == 1
    assert diff(lab, OLD, NEW, CALLS, "--param", "most=70").returncode == 2


@pytest.mark.parametrize(
    ("old", "lines", "cause"),
    [
        ("blocklst: [x]", CALLS, "old.yaml:1"),
        (OLD, [*CALLS, "cut {"], "t.jsonl:8"),
        (OLD, [{"tool": "pay"}], "no recorded arguments"),
        (OLD, [], "no call"),
    ],
)
def test_an_error_is_never_a_list(lab, old, lines, cause):
    done = diff(lab, old, NEW, lines, "--format", "json")
    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


def test_the_example_workflow_puts_it_in_the_summary(lab):
    project, summary = lab.folder / "project", lab.folder / "summary.md"
    shutil.copytree(ROOT / "examples/support", project)
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(f"{commit} && git update-ref refs/remotes/origin/main HEAD", shell=True, cwd=project, check=True)
    (project / "policies/security.yaml").unlink()
    steps = yaml.safe_load((project / "github-workflow.yml").read_text())["jobs"]["traces"]["steps"]
    (script,) = [step["run"] for step in steps if "assay diff" in step.get("run", "")]
    path = f"{os.path.dirname(ASSAY)}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "RUNNER_TEMP": str(lab.folder), "GITHUB_STEP_SUMMARY": str(summary)}
    subprocess.run(["bash", "-e", "-c", script], cwd=project, env=env, check=True)
    assert "    Newly allowed: 2" in summary.read_text()


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ("{id: a, remove: [ssn, pay]}", "{id: a, remove: [pay]}", 1),
        ("{id: a, assert: '!has(result.ssn)'}", "{id: a, remove: [pay]}", 1),
        ("{id: a, remove: [pay]}", "{id: b, remove: [pay]}", 0),
    ],
)
def test_results_are_compared_by_what_is_left_of_them(lab, old, new, count):
    old, new = (f"tools: {{get: {{results: [{rule}]}}}}" for rule in (old, new))
    assert len(changes(lab, old, new, [{"tool": "get", "args": {}, "result": {"ssn": 1, "pay": 2}}])) == count


def test_a_narrower_obligation_and_a_looser_global_limit_differ(lab):
    lines = [{"conversation": n // 2, "tool": "open", "args": {"id": n}} for n in range(3)]
    after = "rules: [{id: a, type: after, trigger: {tool: open, when: 'args.id != %d'}, then: close, same: [id]}]"
    assert [change["about"] for change in changes(lab, after % 9, after % 1, lines)] == ["end"]
    limit = "rules: [{type: max_calls, tool: open, max: %d, scope: global}]"
    assert [change["to"] for change in changes(lab, limit % 2, limit % 9, lines)] == ["allow"]
