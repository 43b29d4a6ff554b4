"""The keywords and functions for paths."""

import json

import pytest

from assay_guard import Policy, PolicyError, Refused
from harness import assay, report


def policy_for(rule):
    return json.dumps({"tools": {"t": {"arguments": {"path": rule}}}})


def check(rule, path):
    return Policy.from_yaml(policy_for(rule)).check_args("t", {"path": path})


@pytest.mark.parametrize(
    ("glob", "matching", "others"),
    [
        ("**/.env", ["/.env", "/a/b/../.ENV/", ".env", "a/.env", "C:\\a\\.env"], ["/a/.env.x", "/a/x.env", "a.txt"]),
        ("**/.git/**", ["/a/.git", "/a//.git/./b/c"], ["/a/.github", "/a/.git/../b"]),
        ("*.{pem,key}", ["/a/b.PEM", "/.key"], ["/a/pem"]),
        ("/é/[id]/*", ["/É/[id]/a", "/é/i/a", "relative"], ["/é/x/a", "/é/i/a/b"]),
        ("secrets/", ["/a/secrets/b"], ["/a/secrets.txt"]),
    ],
)
def test_except(glob, matching, others):
    assert [path for path in matching + others if not check({"except": glob}, path)["allowed"]] == matching


@pytest.mark.parametrize(
    ("sent", "fixed"),
    [("a/./b/", "/ws/a/b"), ("../ws/a", "/ws/a"), ("../etc", None), (".env", None), ("", None), ("~", None)]
    + [("file:///etc/passwd", None), ("a\\..\\..\\b", None)],
)
def test_relative_to(sent, fixed):
    answer = check({"under": "/ws", "relative_to": "/ws", "except": "**/.env"}, sent)
    assert not answer["allowed"] and answer.get("fixed_args", {}).get("path") == fixed


@pytest.fixture
def workspace(lab):
    lab.write("outside/key", "secret")
    folder = lab.write("real/.env", "secret").parent
    (folder / "inner").mkdir()
    links = {"out": "../outside", "dangling": "../outside/new", "env": ".env", "loop": "loop", "in": "inner"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (lab.folder / "ws").symlink_to(folder)
    return lab.folder / "ws"


def test_links_are_followed_where_the_disk_is_the_tools(lab, workspace):
    rule = {"under": str(workspace), "except": f"{workspace}/.env", "follow_links": True}
    policy = policy_for(rule)
    proxy, server = lab.proxy(policy), lab.server(policy)
    escapes = ["out/key", "out/new/file", "dangling", "env", "loop", "out/../outside/key", "missing/../out/key"]
    for name in ["in/new/file", "inner", *escapes]:
        args, is_allowed = {"path": f"{workspace}/{name}"}, name not in escapes
        assert check(rule, args["path"])["allowed"] is is_allowed, name
        assert proxy.runs("t", args) is is_allowed
        assert assay("check", *lab.policy(policy), "t", json.dumps(args)).returncode == (not is_allowed)
        assert server.call("assay_check_args", {"target_tool": "t", "args": args})["structuredContent"]["allowed"]
        trace = lab.write("t.jsonl", [{"tool": "t", "args": args}])
        assert not report(*lab.policy(policy), trace)["tests"][0]["violations"]
    with pytest.raises(Refused):
        Policy.from_yaml(policy).guard().call("t", {"path": f"{workspace}/out/key"}, lambda path: None)


def test_links_in_a_shell_line(workspace):
    policy = Policy.from_yaml(
        json.dumps({"tools": {"$read": {"arguments": {"path": {"under": str(workspace), "follow_links": True}}}}})
    )
    lines = [f"cd {workspace} && cat {name}" for name in ("in/a", "out/*", "out/../outside/key")]
    assert [policy.check_args("Bash", {"command": line})["allowed"] for line in lines] == [True, False, False]


def test_functions():
    policy = Policy.from_yaml(
        """tools: {t: {checks: [{assert: 'under(args.path, "/ws") && !args.path.glob("*.pem")'}]}}"""
    )
    answers = [policy.check_args("t", {"path": path}) for path in ("/x/../ws/a", "/ws/../a", "/ws2", "/ws/a.pem/", "a")]
    assert [answer["allowed"] for answer in answers] == [True, False, False, False, False]
    assert answers[-1]["violations"][0]["code"] == "E_EVALUATION"
    own = Policy.from_yaml("facts: {under: {from: get}}\ntools: {t: {checks: [{assert: under().ok}]}}")
    assert own.decide("t", {}, [{"tool": "get", "args": {}, "result": {"ok": True}}])["allowed"]


def test_starts_with_a_slash_is_warned_of(lab):
    done = assay(
        "validate", lab.write("p.yaml", """tools: {t: {checks: [{assert: 'args.path.startsWith("/hr/")'}]}}""")
    )
    assert done.returncode == 0 and "under(path, folder)" in done.stderr


@pytest.mark.parametrize(
    "rule",
    [{"except": []}, {"except": "a/../b"}, {"except": "[a"}, {"relative_to": "ws"}, {"relative_to": ["/a", "/b"]}]
    + [{"follow_links": True}, {"except": "a", "on_violation": "suggest_truncate"}],
)
def test_load_error(rule):
    with pytest.raises(PolicyError):
        Policy.from_yaml(policy_for(rule))


def test_an_accent_is_the_same_however_it_is_encoded():
    composed, decomposed = "/caf\u00e9", "/cafe\u0301"
    for glob, folder in (composed, decomposed), (decomposed, composed):
        assert not check({"except": f"{glob}/**"}, f"{folder}/a")["allowed"]
