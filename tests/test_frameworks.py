"""What real frameworks write. `frameworks/generate.py` made each fixture from the run in `producers/story.py`."""

import json
import re

import pytest

from harness import ROOT, assay, report

FIXTURES = ROOT / "tests/frameworks/fixtures"
UNREADABLE = ["smolagents.messages.json", "smolagents.steps.json"]
# Only the model's last answer is in it.
WITHOUT_CALLS = ["google_genai.response.json"]
NAMES = sorted({path.name for path in FIXTURES.iterdir()} - {*UNREADABLE, *WITHOUT_CALLS})

# What each producer leaves out, as patterns of names.
NO_CONTENT = r"google_adk\.otlp\.json"
NO_RESULTS = r".*(converse|chat|responses)_stream"
NO_ERROR_FLAG = r"langchain\.openai_messages|openai\.|.*\.openai\.json|openllmetry\.bedrock"
NO_TEXT = rf"{NO_CONTENT}|openai_agents\.tracing\.jsonl"
NO_PROMPT = (
    rf"{NO_RESULTS}|.*(adk\.events|\.stream_(messages|updates|v2|events)|ui_stream|strands\.stream)\."
    r"|vercel_ai_7\.(full|res|steps)"
)
NO_SYSTEM = r"google_(genai|adk\.session)|strands\.(mess|sess|snap)|vercel_ai_.\.(ui_)?messages"

CALLS = {
    "find_booking": {"ref": "B7"},
    "check_card": {"card": "4242"},
    "charge": {"ref": "B7", "amount": 120.5, "receipt": True},
}
# Each rule is broken if one thing was read right: the arguments, a result, a failure.
POLICY = """
tools:
  charge:
    arguments: {amount: {max: 50}}
    requires_before: [{id: failure, tool: check_card}]
rules:
  - {id: once, type: max_calls, tool: [find_booking, check_card, charge], max: 2}
"""
RESULT_POLICY = """
facts: {booking: {from: find_booking, key: ref}}
tools: {charge: {checks: [{id: result, assert: args.amount <= booking(args.ref).total}]}}
"""


def decoded(value):
    try:
        return json.loads(value)
    except (TypeError, ValueError):
        return value


def converted(path):
    return [json.loads(line) for line in assay("convert", path).stdout.splitlines()]


@pytest.mark.parametrize("name", NAMES)
def test_the_story_is_read(name):
    lines = converted(FIXTURES / name)
    assert len({line["conversation"] for line in lines}) == 1
    calls = [line for line in lines if "tool" in line]
    ends = {line["id"]: line for line in lines if "id" in line and "tool" not in line}
    assert len(calls) == 3 and calls[2]["tool"] == "charge"

    args = {call["tool"]: call.get("args") for call in calls}
    assert args == (dict.fromkeys(CALLS) if re.match(NO_CONTENT, name) else CALLS)

    found, checked, charged = (ends[call["id"]] for tool in CALLS for call in calls if call["tool"] == tool)
    if not re.match(f"{NO_CONTENT}|{NO_RESULTS}", name):
        assert {"note": None, **decoded(found["result"])} == {"total": 80.25, "open": True, "note": None}
        assert charged["result"] == "charged"
    if re.match(NO_ERROR_FLAG, name) and not re.match(NO_RESULTS, name):
        assert checked["result"].endswith("bank is down")
    else:
        assert checked["error"] is not bool(re.match(NO_RESULTS, name))


@pytest.mark.parametrize("name", NAMES)
def test_messages_are_passed_on_in_their_place(name):
    expected = [
        ("system", "You help guests."),
        ("user", "Charge booking B7, s'il vous plaît"),
        ("assistant", "Looking it up."),
        *[None] * 3,
        ("assistant", "Charged."),
    ]
    if re.match(NO_TEXT, name):
        expected = [None] * 3
    elif re.match(NO_PROMPT, name):
        expected = expected[2:]
    elif re.match(NO_SYSTEM, name):
        expected = expected[1:]
    lines = [line for line in converted(FIXTURES / name) if "role" in line or "tool" in line]
    assert len(lines) == len(expected)
    for line, message in zip(lines, expected, strict=True):
        # A framework may add words of its own.
        assert "tool" in line if message is None else line["role"] == message[0] and message[1] in line["content"]


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_is_an_error_and_prints_nothing(name):
    done = assay("convert", FIXTURES / name, FIXTURES / NAMES[0])
    assert done.returncode == 2 and f"{name}:1: " in done.stderr and not done.stdout


def findings(test):
    return [{**found, "file": None, "line": None} for found in test["violations"]], len(test["errors"])


@pytest.mark.parametrize("policy", [POLICY, RESULT_POLICY], ids=["arguments", "result"])
@pytest.mark.parametrize("name", NAMES)
def test_the_converted_trace_is_judged_as_its_source_is(lab, name, policy):
    source = report(*lab.policy(policy), FIXTURES / name)["tests"][0]
    native = report(*lab.policy(policy), lab.write("native.jsonl", converted(FIXTURES / name)))["tests"][0]
    assert findings(native) == findings(source) and source["status"] != "pass"


def documents(name):
    text, decoder = (FIXTURES / name).read_text().strip(), json.JSONDecoder()
    while text:
        value, end = decoder.raw_decode(text)
        text = text[end:].lstrip()
        yield value


def is_attribute(value):
    """OTLP writes an attribute's name as a value."""
    return isinstance(value, dict) and value.keys() == {"key", "value"}


def inner_json(value):
    inner = decoded(value) if isinstance(value, str) else None
    return inner if isinstance(inner, dict | list) else None


def keys_above_data(value):
    """The keys that lead to a tool's name, its arguments, its result or its failure."""
    if inner := inner_json(value):
        return keys_above_data(inner)
    if isinstance(value, list):
        return set().union(*map(keys_above_data, value))
    if not isinstance(value, dict) or "amount" in value or "total" in value:
        return set()
    keys = set()
    for key, member in [(value["key"], value["value"])] if is_attribute(value) else value.items():
        if re.search(r'120\.5|80\.25|bank is down|error occurred|"(charge|error)\\*"', json.dumps(member)):
            keys |= {key} | keys_above_data(member)
    return keys


def changed(value, key, change):
    """`change` gives the key and the value to put in the place of each member under `key`."""
    if inner := inner_json(value):
        return json.dumps(changed(inner, key, change))
    if isinstance(value, list):
        return [changed(item, key, change) for item in value]
    if not isinstance(value, dict):
        return value
    if is_attribute(value) and value["key"] == key:
        (written,) = value["value"].values()
        name, member = change(key, written)
        return {"key": name, "value": {"stringValue": member if isinstance(member, str) else json.dumps(member)}}
    members = ((name, changed(member, key, change)) for name, member in value.items())
    return dict(change(name, member) if name == key else (name, member) for name, member in members)


CHANGES = {
    "renamed": lambda _, member: ("other", member),
    "wrapped": lambda key, member: (key, {"wrapper": decoded(member)}),
    "moved down": lambda key, member: ("wrapper", {key: member}),
}


@pytest.mark.parametrize("name", NAMES)
def test_no_change_of_a_key_gives_a_silent_pass(lab, name):
    values = list(documents(name))
    files = {"original": lab.write("variants/original.jsonl", [json.dumps(value) for value in values])}
    keys = keys_above_data(values)
    # Google has `error` inside the tool's own value, so under another name it is that tool's data.
    keys = sorted(keys - {"error"} if "google" in name else keys)
    assert len(keys) >= 3
    for number, key in enumerate(keys):
        for how, change in CHANGES.items():
            lines = [json.dumps(changed(value, key, change)) for value in values]
            files[f"{key} {how}"] = lab.write(f"variants/{number} {how}.jsonl", lines)

    for policy in [POLICY, RESULT_POLICY]:
        (test,) = report(*lab.policy(policy), *files.values())["tests"]
        broken = {variant: set() for variant in files}
        by_file = {str(file): variant for variant, file in files.items()}
        for violation in test["violations"]:
            broken[by_file[violation["file"]]].add(violation["rule"])
        errors = "\n".join(error["message"] for error in test["errors"])
        silent = {
            variant: broken["original"] - broken[variant]
            for variant, file in files.items()
            if broken["original"] - broken[variant] and f"{file}:" not in errors
        }
        assert not silent
