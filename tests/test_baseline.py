"""`assay run --baseline` and `--write-baseline`."""

import json

import pytest
import yaml

from harness import assay, report

CHECKS = [{"assert": "args.amount < 100"}, {"assert": "args.card != 'stolen-4242'"}]
RULES = [
    {"type": "before", "first": "verify", "then": "delete"},
    {"type": "require", "tool": "greet"},
    {"type": "max_calls", "tool": "ping", "max": 1},
]


def pay(amount, card="fine"):
    return {"tool": "pay", "args": {"amount": amount, "card": card}}


def named(name, *calls):
    return [{"conversation": name} | call for call in ({"tool": "greet"}, *calls)]


def chat(opening, amount):
    function = {"name": "pay", "arguments": json.dumps(pay(amount)["args"])}
    call = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    return {"messages": [{"role": "user", "content": opening}, call]}


FIRST = named("a", pay(31337), pay(5, "stolen-4242"), {"tool": "delete"})
SECOND = named("b", pay(31337), pay(31337))
CHATS = [chat("Pay my secret bill", 31337), chat("Hello", 777)]
KNOWN = 9


@pytest.fixture
def known(lab):
    lab.write("policies/p.yaml", yaml.dump({"tools": {"pay": {"checks": CHECKS}}, "rules": RULES}))
    lab.write("traces/native.jsonl", FIRST + SECOND)
    lab.write("traces/chats.jsonl", CHATS)
    lab.write("assay.yaml", "tests: [{id: all}, {id: again, assertions: [{type: args_valid}]}]")
    assert assay("run", "--write-baseline", "known.json", cwd=lab.folder).returncode == 0
    return lab.folder / "known.json"


def against(lab):
    found = report("--baseline", "known.json", cwd=lab.folder)
    new = [(violation["trace"], violation["rule"]) for violation in found["tests"][0]["violations"]]
    assert assay("run", "--baseline", "known.json", cwd=lab.folder).returncode == bool(new)
    return new, found["summary"]["baseline"]


def test_it_holds_each_violation_once_and_no_value(lab, known):
    assert len(json.loads(known.read_text())["violations"]) == KNOWN
    assert not any(value in known.read_text() for value in ("31337", "stolen", "secret", "jsonl"))
    assert against(lab) == ([], {"known": KNOWN, "gone": 0})
    assert assay("run", cwd=lab.folder).returncode == 1


def test_it_survives_moved_lines_renamed_files_and_a_reordered_policy(lab, known):
    for path in [*lab.folder.glob("traces/*"), lab.folder / "policies/p.yaml"]:
        path.unlink()
    lab.write("traces/old/z.jsonl", ["", *SECOND, *named("a", pay(1)), *FIRST[1:]])
    lab.write("traces/y.jsonl", CHATS[::-1])
    checks = [check | {"message": "Reworded"} for check in CHECKS[::-1]]
    lab.write("policies/q.yaml", yaml.dump({"tools": {"pay": {"checks": checks}}, "rules": RULES[::-1]}))
    known.write_bytes(b"\xef\xbb\xbf" + known.read_bytes().replace(b"\n", b"\r\n"))
    assert against(lab) == ([], {"known": KNOWN, "gone": 0})


@pytest.mark.parametrize(
    ("lines", "new", "gone"),
    [
        (FIRST + SECOND + named("b", pay(31337)), [("b", "pay.checks[0]")], 0),
        (FIRST + named("b", pay(31337), pay(99999)), [("b", "pay.checks[0]")], 1),
        (FIRST + named("c", pay(31337)), [("c", "pay.checks[0]")], 2),
        (FIRST, [], 2),
    ],
    ids=["one more of the same", "another value", "another conversation", "mended"],
)
def test_a_new_violation_fails(lab, known, lines, new, gone):
    lab.write("traces/native.jsonl", lines)
    assert against(lab) == (new, {"known": KNOWN - gone, "gone": gone})


def test_a_new_rule_fails_a_known_call(lab, known):
    checks = [{"assert": "args.amount != 777"}, *CHECKS]
    lab.write("policies/p.yaml", yaml.dump({"tools": {"pay": {"checks": checks}}, "rules": RULES}))
    assert against(lab) == ([("traces/chats.jsonl:2", "pay.checks[0]")], {"known": KNOWN, "gone": 0})


def test_sarif_has_the_same_fingerprints(lab, known):
    def results(*flags):
        assay("run", "--sarif", "r.sarif", *flags, cwd=lab.folder)
        found = json.loads((lab.folder / "r.sarif").read_text())["runs"][0]["results"]
        return {(each["partialFingerprints"]["assay/v1"], each["level"], each.get("baselineState")) for each in found}

    fingerprints = [entry["fingerprint"] for entry in json.loads(known.read_text())["violations"]]
    assert results() == {(fingerprint, "error", None) for fingerprint in fingerprints}
    assert results("--baseline", known) == {(fingerprint, "note", "unchanged") for fingerprint in fingerprints}


def test_it_excuses_no_error_and_is_not_written_after_one(lab, known):
    before = known.read_text()
    lab.write("traces/native.jsonl", ["cut {", *FIRST])
    assert assay("run", "--baseline", known, cwd=lab.folder).returncode == 1
    done = assay("run", "--write-baseline", known, cwd=lab.folder)
    assert (done.returncode, "not written" in done.stderr, known.read_text()) == (1, True, before)


def test_it_replaces_an_earlier_one_and_no_trace(lab, known):
    lab.write("traces/native.jsonl", FIRST)
    known.write_text(json.dumps(json.loads(known.read_text()), indent=4))
    assert assay("run", "--write-baseline", known, cwd=lab.folder).returncode == 0
    assert against(lab) == ([], {"known": KNOWN - 2, "gone": 0})
    for other in ("traces/native.jsonl", "policies/p.yaml", "assay.yaml"):
        assert assay("run", "--write-baseline", other, cwd=lab.folder).returncode == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "known.json:1"),
        ('{"assay_baseline": 1, "violations": [\n<<<<<<< HEAD', "known.json:2"),
        ("{}", "is not a baseline"),
        ('{"assay_baseline": 2, "violations": []}', "format 2"),
        ('{"assay_baseline": 1, "violations": [{}]}', "has no `fingerprint`"),
    ],
)
def test_a_damaged_one_is_an_error(lab, known, text, cause):
    known.write_text(text)
    done = assay("run", "--baseline", "known.json", cwd=lab.folder)
    assert done.returncode == 2 and cause in done.stderr


OPEN = {"conversation": "a", "tool": "open", "args": {"id": 1}}


@pytest.mark.parametrize(
    ("policy", "before", "after"),
    [
        ("rules: [{type: after, trigger: open, then: close, same: [id]}]", [OPEN], [OPEN, OPEN | {"args": {"id": 2}}]),
        ("rules: [{type: require, tool: audit}]", [{"tool": "x"}], [{"tool": "y"}]),
        ("tools: {open: {results: [{remove: [a, b]}]}}", [OPEN | {"result": {"a": 1}}], [OPEN | {"result": {"b": 1}}]),
    ],
)
def test_more_of_an_obligation_or_another_leak_is_new(lab, policy, before, after):
    run = ["run", *lab.policy(policy), lab.write("t.jsonl", before)]
    assert assay(*run, "--write-baseline", lab.folder / "known.json").returncode == 0
    assert assay(*run, "--baseline", lab.folder / "known.json").returncode == 0
    lab.write("t.jsonl", after)
    assert assay(*run, "--baseline", lab.folder / "known.json").returncode == 1
