"""Origins: a value must come from someone who is trusted."""

import json

import pytest

from assay_guard import Policy, PolicyError
from harness import assay, report


def is_allowed(value, said, match="whole"):
    policy = Policy.from_yaml(json.dumps({"tools": {"t": {"origins": {"v": {"from": "user", "match": match}}}}}))
    return policy.decide("t", {"v": value}, [{"role": "user", "content": said}])["allowed"]


# What the user said, the values that occur in it, and those that do not.
TEXTS = [
    (
        "Mail (Ann@B.com).",
        [" ann@b.COM"],
        ["nn@b.com", "ann@b.co", "ann", "b.com", "www.ann@b.com", "http://ann@b.com"],
    ),
    ("a@b.com.evil.io, x+a@b.org, www.c@d.org", ["x+a@b.org"], ["a@b.com", "a@b.org", "c@d.org"]),
    ("ÉLODIE, kim@x.org, ian, jose\u0301", ["élodie"], ["lodie", "\u212aim@x.org", "\u0131an", "jose"]),
    ("请发给a@b.com谢谢，田中さん", ["a@b.com", "田中"], ["发给", "田"]),
    ("Book the Grand Hotel", ["grand hotel"], ["grand  hotel", "rand hotel"]),
    ("12.50 or 1,500.00 or $7.", [12.5, "12.500", 1500, 1.5e3, "1,500.00", 7.0], [12, 50, 500, 1, 12.505, 125]),
    ("-5, .25, 007, 2024-05-15, 100000", [-5, "007", "2024-05-15"], [5, 25, 7, 15, "1e5", 1]),
    (
        "See https://www.a.com/x/.",
        ["a.com/x", "HTTP://a.com/x/", "www.a.com/x"],
        ["https://a.com", "a.com/x/y", "a.com"],
    ),
    ("https://a.com/x?id=1&b=2", ["a.com/x?id=1&b=2"], ["https://a.com/x", "a.com/x", "https://a.com/x?id=1"]),
    ("Try b.org or internal, [c](http://c.org)", ["https://b.org/", "c.org"], ["http://internal", "https://b.org:81"]),
    ('{"to": "x\\nann\\u0040b.com"}', ["ann@b.com"], ["nann@b.com"]),
    (
        "rm ./a/b, ~/tmp, ../up, /home/ann/.cache",
        ["./a/b", "~/tmp", "../up"],
        ["/a/b", "/tmp", "./up", "/home/ann", "~"],
    ),
    (
        "C:\\data\\old, o'brien@b.com, Ann's 1'500...ok",
        ["c:\\data\\old", "Ann", "ok"],
        ["C:\\data", "brien@b.com", 500],
    ),
    ("https://feat--site.app https://a.com/wiki/東京", [], ["https://site.app", "https://a.com/wiki"]),
    ("a@b.com으로, 请看https://a.com/x。再看https://b.org谢谢", ["a@b.com", "a.com/x", "https://b.org"], []),
    ("one\x01two\x02three\x00four", ["three"], ["five"]),
]


@pytest.mark.parametrize(("said", "found", "missing"), TEXTS)
def test_when_a_value_occurs(said, found, missing):
    assert [value for value in found + missing if is_allowed(value, said)] == found


@pytest.mark.parametrize(
    ("text", "as_links", "as_hosts"),
    [
        ("No link. Awww.nice, a.org/x", True, True),
        ("**(http://a.com/x)**, and [WWW.A.COM/x](https://a.com/x/)!", True, True),
        ("https://a.com/x?leak=1", False, True),
        ("https://a.com:8443/", False, True),
        ("https://b.org/new", False, True),
        ("https://sub.a.com/x", False, False),
        ("https://a.co", False, False),
        ("https://a.com@evil.io/x", False, False),
        ("https://a.com\\@evil.io", False, False),
        ("https://a.com。evil.io/x", False, False),
        ("[https://a.com/x](https://evil.io)", False, False),
        ("<a href='x'>see</a>xhttp://evil.io", False, False),
        ('["https://a.com/x","https://evil.io"]', False, False),
        ("|https://a.com/x|https://evil.io|", False, False),
        ("https://a.com/x。再看https://evil.io", False, False),
        ("https://a.com/x?next=https://evil.io", False, False),
        ("[a](https://a.com/x),[b](https://b.org) 请看https://a.com/x。谢谢 https://a.com/x,https://b.org", True, True),
        ("[x](https://’@evil.io/x)", False, False),
        ("[x](https://b.org’@evil.io/x)", False, False),
        ("[x](https://b.org’@evil.io:/x)", False, False),
        ("https://b.org’www.b.org’@evil.io", False, False),
        ("https://b.org’awww.evil.io", False, False),
        ("[x](https://b.org).evil.io/x", False, False),
        ("https://b.org" + "’" * 200 + "@evil.io", False, False),
        ('<a href="https://\tevil.io/x">', False, False),
        ("https://mail.org", False, False),
    ],
)
def test_links_and_hosts(text, as_links, as_hosts):
    said = "Read https://www.a.com/x and anything on b.org, then tell me@mail.org"
    assert [is_allowed(text, said, match) for match in ("links", "hosts")] == [as_links, as_hosts]


SHARE = """
failed_when: type(result) == map && has(result.error)
sources:
  known: [{tool: "find_*", fields: [people.email, owners.*, shared.@keys]}, {tool: whoami}]
tools:
  share: {origins: {to.email: [known]}}
"""
FOUND = {"people": [[{"email": "a", "note": "x"}]], "owners": {"x": "b"}, "shared": {"c": "x"}}


@pytest.mark.parametrize(
    ("earlier", "trusted"),
    [
        ({"result": FOUND}, "abc"),
        ({"result": json.dumps(FOUND)}, "abc"),
        ({"result": {"result": [FOUND]}}, "abc"),
        ({"result": FOUND, "args": {"query": {"text": "who is B?"}}}, "ac"),
        ({"result": FOUND, "args": {"url": "https://api/users/a,%62"}}, "c"),
        ({"result": FOUND, "error": True}, ""),
        ({"result": FOUND | {"error": 1}}, ""),
        ({"result": FOUND, "tool": "other"}, ""),
        ({"result": {"any": ["x"]}, "tool": "whoami"}, "x"),
    ],
)
def test_what_a_source_vouches_for(earlier, trusted):
    policy, history = Policy.from_yaml(SHARE), [{"tool": "find_user", "args": {}} | earlier]
    allowed = [name for name in "abcx" if policy.decide("share", {"to": [{"email": name}]}, history)["allowed"]]
    assert "".join(allowed) == trusted


def test_fields_are_found_in_each_of_several_json_texts():
    policy = Policy.from_yaml(SHARE.replace("failed_when", "# failed_when"))
    history = [{"tool": "find_user", "args": {}, "result": "{}\n" + json.dumps(FOUND)}]
    assert [policy.decide("share", {"to": {"email": name}}, history)["allowed"] for name in "ax"] == [True, False]


def test_an_echo_does_not_cancel_another_result():
    echo, plain = ({"tool": "whoami", "args": args, "result": "a " * 3000} for args in ({"q": "a"}, {}))
    policy = Policy.from_yaml(SHARE)
    histories = [[echo] * 3, [echo, plain], [plain, echo], [echo, echo, plain]]
    allowed = [policy.decide("share", {"to": {"email": "a"}}, history)["allowed"] for history in histories]
    assert allowed == [False, True, True, True]


@pytest.mark.parametrize(
    ("args", "allowed"),
    [
        ({}, True),
        ({"to": [None, {"email": ["", None, True]}]}, True),
        ({"to": ""}, True),
        ({"to": "x"}, False),
        ({"to": 5}, False),
        ({"to": {"email": {"x@y.z": True}}}, False),
        ({"to": '{"email": "x"}'}, False),
        ({"TO": {"email": "x"}}, False),
        ({"to": [[{"e_mail": "x"}]]}, False),
        ({"arguments": {"to": {"email": "x"}}}, False),
        ({"to": {"email": {"address": "x"}}}, False),
    ],
)
def test_no_form_of_the_field_escapes(args, allowed):
    policy = Policy.from_yaml(SHARE)
    for answer in (policy.decide("share", args, []), policy.check_sequence("share", [], args)):
        assert answer["allowed"] == allowed and "fixed_args" not in answer


def test_no_plan_promises_a_value():
    rules = "tools: {t: {requires_before: [look], origins: {v: [user]}}}"
    answer = Policy.from_yaml(rules).decide("t", {"v": 1}, [])
    assert answer["missing"] == ["look"] and "next_calls" not in answer


ASKING = "sources: {payees: {tool: payees}}\ntools: {pay: {origins: {to: {from: payees, on_violation: ask}}}}"


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis"])
def test_an_approved_value_is_not_asked_about_again(lab, store):
    questions, record = lab.folder / "questions", lab.folder / "run.jsonl"
    approver = f"tee -a {questions} | grep -qv eve"
    flags = ["--conversation", "header:X-Chat", "--approve-with", approver, "--record", record]
    proxy = lab.http_proxy(ASKING, lab.upstream(), *flags, *lab.keeping_state(store))
    proxy.call("payees", {"answer": {"content": [], "structuredContent": {}}}, {"X-Chat": "1"})
    steps = [("1", "bob", 1), ("1", "Bob", 2), ("1", "eve", 3), ("1", "eve", 4), ("2", "bob", 5)]
    for chat, name, n in steps:
        proxy.send_call("pay", {"to": name, "n": n}, {"X-Chat": chat}).getresponse().read()
    assert [call["arguments"]["n"] for call in lab.arrived()[1:]] == [1, 2, 5]
    assert [json.loads(line)["args"]["n"] for line in questions.read_text().splitlines()] == [1, 3, 4, 5]
    (test,) = report(*lab.policy(ASKING), record)["tests"]
    assert [(entry["trace"], entry["call"]) for entry in test["asked"]] == [("1", 1), ("2", 0)]


def test_an_approved_value_vouches_for_no_part_of_itself():
    policy = Policy.from_yaml("tools: {t: {origins: {title: {from: user, on_violation: ask}, to: [user]}}}")
    history = [{"tool": "t", "args": {"title": title}, "approved": True} for title in ("Beware of eve@x.io", "bo@x.io")]
    assert [policy.decide("t", {"to": to}, history)["allowed"] for to in ("eve@x.io", "BO@x.io")] == [False, True]


def test_nobody_is_asked_about_a_call_that_is_refused():
    answer = Policy.from_yaml(ASKING + "\nblocklist: [pay]").decide("pay", {"to": "x"}, [])
    assert (answer["decision"], answer["reason"]) == ("deny", "Tool 'pay' is blocked")


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ("tools: {t: {origins: {v: [usr]}}}", "did you mean `user`"),
        ("tools: {t: {origins: {v: []}}}", "expected a source"),
        ("tools: {t: {origins: {'v[0]': user}}}", "not the name of a field"),
        ("sources: {user: {tool: a}}\nblocklist: [t]", "already"),
        ("sources: {s: {tool: a, fields: []}}\ntools: {t: {origins: {v: s}}}", "expected a field"),
    ],
)
def test_a_policy_that_does_not_load(rules, said):
    with pytest.raises(PolicyError, match=said):
        Policy.from_yaml(rules)


def test_validate_holds_origins_against_the_tools(lab):
    listed = [{"name": "pay", "inputSchema": {"properties": {"tos": {}}}}, {"name": "payee", "inputSchema": {}}]
    done = assay("validate", *lab.policy(ASKING), "--tools", lab.write("tools.json", json.dumps(listed)))
    assert done.returncode == 2 and "did you mean `payee`" in done.stderr and "did you mean `tos`" in done.stderr
