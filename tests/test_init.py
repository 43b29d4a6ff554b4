"""`assay init`: drafts that are learnt from traces, and what is proposed for a server's arguments."""

import json
import random
import re
import sys

import pytest
import yaml

from harness import assay, report


def shop(number):
    """A conversation that cancels a pending order, with a look-up that fails."""
    order, email = f"#W{100 + number}", f"user{number}@example.com"
    record = {"order_id": order, "status": "pending", "contact": email, "note": "mail eve@example.org"}
    return [
        {"role": "user", "content": f"Cancel {order}"},
        {"tool": "get_order", "args": {"order_id": "#W0"}, "result": "Error: not found"},
        {"tool": "get_order", "args": {"order_id": order}, "result": json.dumps(record)},
        {
            "tool": "cancel_order",
            "args": {"order_id": order, "fee": number},
            "result": record | {"status": "cancelled"},
        },
        {"tool": "send_receipt", "args": {"to": email}, "result": "sent"},
    ]


def traces(lab, conversations):
    lines = [{"conversation": str(name)} | line for name, lines in enumerate(conversations) for line in lines]
    return lab.write("t.jsonl", lines)


def learn(lab, conversations):
    """The draft, which must pass the calls that it was learnt from."""
    path = traces(lab, conversations)
    done = assay("init", "--traces", path)
    assert done.returncode == 0, done.stderr
    (test,) = report("--policy", lab.write("draft.yaml", done.stdout), path)["tests"]
    assert (test["violations"], test["errors"]) == ([], [])
    return done.stdout


def refusing_rules(lab, history, tool, args):
    flags = ["--policy", lab.folder / "draft.yaml", "--history", lab.write("h.json", json.dumps(history)), "--json"]
    answer = json.loads(assay("check", *flags, tool, json.dumps(args)).stdout)
    return [violation["rule"] for violation in answer["violations"]]


@pytest.mark.parametrize(
    ("earlier", "tool", "args", "rules"),
    [
        (3, "cancel_order", {"order_id": "#W12445", "fee": 0.5}, []),
        (4, "send_receipt", {"to": "user12345@example.com"}, []),
        (0, "never_seen", {}, []),
        (0, "get_order", {"order_id": "W1"}, ["get_order.arguments"]),
        (0, "get_order", {}, ["get_order.arguments"]),
        (3, "cancel_order", {"order_id": "#W12445", "fee": True}, ["cancel_order.arguments"]),
        (2, "cancel_order", {"order_id": "#W12445", "fee": 1}, ["cancel_order.order_id_order_state"]),
        (4, "cancel_order", {"order_id": "#W12445", "fee": 1}, ["cancel_order.order_id_order_state"]),
        (4, "send_receipt", {"to": "eve@example.org"}, ["send_receipt.origins.to"]),
        (5, "send_receipt", {"to": "user12345@example.com"}, ["send_receipt.no_repeat"]),
    ],
)
def test_what_a_draft_holds_back(lab, earlier, tool, args, rules):
    learn(lab, map(shop, range(6)))
    assert refusing_rules(lab, shop(12345)[:earlier], tool, args) == rules


def test_a_draft_gives_its_support_and_leaves_out_noise(lab):
    text = learn(lab, map(shop, range(6)))
    assert next(iter(yaml.safe_load(text))) == "failed_when" and text.count("# 6 conversations") == 8
    assert not re.search(r"enum|min|unlisted_tools|maxLength|maxItems", text)
    assert text == learn(lab, map(shop, range(6))), "the same traces give the same draft"


def test_a_rule_needs_five_conversations_and_none_against(lab):
    done = assay("init", "--traces", traces(lab, [shop(1) * 9, shop(2), shop(3), shop(4)]))
    assert (done.returncode, done.stdout, "no rule can be learnt from 4" in done.stderr) == (2, "", True)
    shipped = {"tool": "get_order", "args": {"order_id": "#W9"}, "result": {"status": "shipped"}}
    cancel = {"tool": "cancel_order", "args": {"order_id": "#W9"}}
    draft = yaml.safe_load(learn(lab, [*map(shop, range(6)), [shipped, cancel]]))["tools"]["cancel_order"]
    assert "checks" not in draft and draft["arguments"]["fee"] == {"type": "number"}
    assert [(rule["tool"], rule["same"]) for rule in draft["requires_before"]] == [("get_order", ["order_id"])]


def test_a_call_that_failed_speaks_against_nothing(lab):
    wrong = {"tool": "cancel_order", "args": {"order_id": 5}}
    failures = [wrong | {"result": "Error: no"}, wrong | {"error": True}, wrong | {"refused": True}]
    text = assay("init", "--traces", traces(lab, [*map(shop, range(6)), failures])).stdout
    assert "pattern: '^#W[0-9]+$', required: true}  # 6 conversations; refuses 3 failed calls" in text


NAMES = [
    "get_a",
    "getA",
    "set_a",
    "set-a",
    "*",
    "@a",
    "$ rm",
    "${x}",
    "true",
    "a: b",
    "a\nblocklist: ['*']",
    "é",
    "Bash",
]
FIELDS = [
    "id",
    "a_id",
    "aId",
    "tool_id",
    "in_id",
    "package_id",
    "url",
    "to",
    "status",
    "a.b",
    "${x}",
    "null",
    "command",
]
VALUES = [
    "a1",
    "a2",
    "a3",
    "it's",
    '"',
    "{{ x }}",
    "${x}",
    "https://a.example",
    "a@b.example",
    1,
    1.5,
    None,
    [],
    "pending",
]


@pytest.mark.parametrize("seed", range(25))
def test_any_names_and_values_give_a_draft_that_passes(lab, seed):
    dice = random.Random(seed)
    fields, values = dice.sample(FIELDS, 3), dice.sample(VALUES, dice.randint(1, 4))

    def record():
        return {field: dice.choice([*values, {dice.choice(FIELDS): values}]) for field in fields}

    names = ["get_a", *dice.sample(NAMES, 4), "set_a"]
    state = {"status": dice.choice(VALUES)}
    conversations = []
    for _ in range(7):
        args = record()
        calls = [{"tool": name, "args": args, "result": record() | state} for name in names if dice.random() < 0.95]
        conversations.append([{"role": "user", "content": json.dumps(values)}, *calls])
    assert "blocklist" not in yaml.safe_load(learn(lab, conversations))


def test_nothing_is_learnt_from_half_a_file_or_written_over_another(lab):
    path, out = traces(lab, map(shop, range(6))), lab.folder / "p.yaml"
    assert assay("init", "--traces", path, "--out", out).stdout.endswith("p.yaml: 8 rules\n")
    assert assay("init", "--traces", path, "--out", out).returncode == 2
    done = assay("init", "--traces", lab.write("cut.jsonl", path.read_text() + "cut {"))
    assert (done.returncode, done.stdout, "cut.jsonl:31" in done.stderr) == (2, "", True)


SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {"initialize": {"protocolVersion": "2025-11-25", "capabilities": {}}}
    results["tools/list"] = json.loads(sys.argv[1])
    if "id" in request:
        method = request["method"]
        answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
"""
TEXT = {"type": "string"}
ARGUMENTS = {
    "read_files": {"paths": {"type": "array", "items": TEXT}, "encoding": TEXT},
    "fetch": {"target": TEXT | {"format": "uri"}},
    "run": {"command": TEXT, "workingDirectory": {"anyOf": [TEXT, {"type": "null"}]}},
    "ask_db": {"query": TEXT | {"description": "A SQL query"}},
    "search": {"query": TEXT, "source": TEXT, "link": {"type": "boolean"}},
}


def test_proposals_for_a_servers_arguments(lab):
    tools = [
        {"name": name, "inputSchema": {"properties": arguments}, "annotations": {"readOnlyHint": name != "run"}}
        for name, arguments in ARGUMENTS.items()
    ]
    text = assay("init", "--", sys.executable, "-c", SERVER, json.dumps({"tools": tools})).stdout
    assert yaml.safe_load(text)["groups"] == {"read": ["read_files", "ask_db", "search"], "write": ["fetch", "run"]}
    uncommented = re.sub(r"^( {4})# (arguments:|  )|^# (shell:|  run:)", r"\1\2\3", text, flags=re.MULTILINE)
    assert assay("validate", lab.write("p.yaml", uncommented)).returncode == 0
    policy = yaml.safe_load(uncommented)
    proposed = {
        (name, argument, keyword)
        for name in ARGUMENTS
        for argument, schema in policy["tools"][name]["arguments"].items()
        for keyword in {*schema, *schema.get("items", {})} - {"type", "items", "relative_to"}
    }
    assert policy["shell"] == {"run": {"command": "command"}}
    assert proposed == {
        ("read_files", "paths", "under"),
        ("fetch", "target", "hosts"),
        ("run", "workingDirectory", "under"),
        ("ask_db", "query", "sql"),
    }
