"""Repair by a server's own schema: in the proxy, in `validate --tools` and in `args_valid`."""

import json

import pytest

from harness import assay, refusal, report, rpc, text_of

INTEGER, STRING, BOOLEAN = ({"type": name} for name in ("integer", "string", "boolean"))
STRINGS = {"type": "array", "items": STRING}
NULLABLE = {"type": "string", "nullable": True}
LOOK_AHEAD = {"type": "string", "pattern": "^(?!admin)"}
DRY_RUN = {"name": "t", "inputSchema": {"properties": {"dryRun": BOOLEAN}}}


def proxy_before(lab, schema, policy=None, *flags):
    lab.list_tools({"name": "t", "inputSchema": schema})
    proxy = lab.proxy(policy, *flags)
    proxy.request("tools/list")
    return proxy


# The properties, what is sent, and what must arrive. Beside each stands `n`, to show that the schema is in use.
REPAIRS = {
    "nullable": ({"a": NULLABLE}, {"a": None}, {"a": None}),
    "nullable enum": ({"a": NULLABLE | {"enum": ["x"]}}, {"a": None}, {"a": None}),
    "nullable allOf": ({"a": {"nullable": True, "allOf": [STRING]}}, {"a": None}, {"a": None}),
    "not nullable": ({"a": STRING}, {"a": None}, {}),
    "format": ({"a": STRING | {"format": "date-time"}}, {"a": "tomorrow"}, {"a": "tomorrow"}),
    "our keywords": ({"a": {"max": 1, "under": "/w", "on_violation": "suggest_clamp"}}, {"a": 9}, {"a": 9}),
    "look-ahead": ({"a": LOOK_AHEAD}, {"a": "user"}, {"a": "user"}),
    "required null": ({"a": {"type": "object", "required": None}}, {"a": {}}, {"a": {}}),
    "missing reference": ({"a": {"$ref": "#/$defs/gone"}}, {"a": "5"}, {"a": "5"}),
    "both spellings": ({"dryRun": BOOLEAN, "dry_run": BOOLEAN}, {"dry_run": True}, {"dry_run": True}),
    "another spelling": ({"dryRun": BOOLEAN}, {"dry_run": True}, {"dryRun": True}),
    "case of a word": ({"a": {"enum": ["asc"]}}, {"a": "ASC"}, {"a": "asc"}),
}


@pytest.mark.parametrize("kind", REPAIRS)
def test_a_schema_is_read_as_its_server_would(lab, kind):
    properties, sent, arrived = REPAIRS[kind]
    proxy = proxy_before(lab, {"properties": properties | {"n": INTEGER}}, None, "--fix", "all")
    proxy.call("t", sent | {"n": "5"})
    assert lab.arrived()[0]["arguments"] == arrived | {"n": 5}


@pytest.mark.parametrize(
    ("properties", "sent"),
    [
        ({"flag": {"enum": ["-l"]}}, {"flag": "-L"}),
        ({"step": {"enum": ["1m"]}}, {"step": "1M"}),
        ({"-l": BOOLEAN}, {"-L": True}),
        ({"unit": {"enum": ["mW"]}}, {"unit": "MW"}),
        ({"unit": {"enum": ["MW"]}}, {"unit": "mW"}),
        ({"unit": {"enum": ["mWh"]}}, {"unit": "MWh"}),
        ({"force": {"anyOf": [BOOLEAN, STRINGS]}}, {"force": "no"}),
        ({"force": {"anyOf": [BOOLEAN, STRING]}}, {"force": 0}),
        ({"force": {"type": ["boolean", "string"]}}, {"force": 0}),
        ({"ids": {"anyOf": [INTEGER, STRINGS]}}, {"ids": "007"}),
        ({"ids": {"anyOf": [INTEGER, STRINGS]}}, {"ids": "1_000"}),
        ({"ids": STRINGS}, {"ids": "None"}),
        ({"rows": {"type": "array", "items": STRINGS}}, {"rows": ["a", "b"]}),
        ({"labels": {"additionalProperties": STRING}}, {"labels": {"a": None}}),
        ({"separator": {"enum": ["\t", ","]}}, {"separator": " "}),
        ({"separator": {"enum": [","]}}, {"separator": ", "}),
        ({"a": LOOK_AHEAD}, {"a": 42}),
        ({"input": {"type": "object"}, "n": INTEGER}, {"input": {"n": 1}}),
    ],
)
def test_a_change_of_meaning_is_never_applied(lab, properties, sent):
    proxy_before(lab, {"properties": properties}).call("t", sent)
    assert lab.arrived()[0]["arguments"] == sent


@pytest.mark.parametrize("sent", ["dryRun", "DryRun"])
def test_a_policy_that_spells_a_key_otherwise_refuses(lab, sent):
    policy = "tools: {t: {approval: '!has(args.dry_run)'}}"
    result = proxy_before(lab, DRY_RUN["inputSchema"], policy, "--fix", "all").call("t", {sent: True})
    assert "fixed_args" not in refusal(result) and lab.arrived() == []
    assert all(word in text_of(result) for word in ("dry_run", "dryRun", "disagree"))
    done = assay("validate", *lab.policy(policy)[1:], "--tools", lab.folder / "tools.json")
    assert done.returncode == 2 and "dryRun" in done.stderr


def test_a_name_that_only_a_pattern_knows_is_offered_and_not_applied(lab):
    proxy = lab.proxy("tools: {'*': {arguments: {dry_run: {type: boolean}}}}")
    decision = refusal(proxy.call("t", {"dryRun": True}))
    assert (decision["fixed_args"], decision["lossless"]) == ({"dry_run": True}, False)


def test_a_schema_is_forgotten_when_the_list_changes(lab):
    proxy = proxy_before(lab, {"properties": {"n": INTEGER}})
    proxy.call("t", {"n": "5"})
    proxy.have_server_say("notifications/tools/list_changed")
    assert proxy.receive()["method"] == "notifications/tools/list_changed"
    proxy.call("t", {"n": "5"})
    assert [call["arguments"]["n"] for call in lab.arrived()] == [5, "5"]


@pytest.mark.parametrize("header", ["Authorization", "X-Tenant"])
def test_a_schema_is_used_only_for_the_client_that_it_was_listed_to(lab, header):
    lab.list_tools({"name": "t", "inputSchema": {"properties": {"n": INTEGER}}})
    proxy = lab.http_proxy(None, lab.upstream())
    proxy.post("/mcp", rpc(1, "tools/list"), {header: "first", "X-Request-Id": "1"})
    for user in ("first", "second"):
        proxy.call("t", {"n": "5"}, {header: user, "X-Request-Id": "2"})
    assert [call["arguments"]["n"] for call in lab.arrived()] == [5, "5"]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_schema_is_forgotten_when_another_replica_lists_a_new_one(lab, store):
    upstream, state = lab.upstream(), lab.state(store)
    first, second = (lab.http_proxy(None, upstream, "--state", state) for _ in range(2))
    for replica, kind in [(first, INTEGER), (second, INTEGER), (second, STRING)]:
        lab.list_tools({"name": "t", "inputSchema": {"properties": {"n": kind}}})
        replica.post("/mcp", rpc(1, "tools/list"))
        first.call("t", {"n": "5"})
    assert [call["arguments"]["n"] for call in lab.arrived()] == [5, 5, "5"]


def test_a_repeated_key_is_left_out_of_a_list_that_is_rewritten(lab):
    lab.write("tools.json", '{"tools": [{"name": "t", "title": "a", "title": "b"}, {"name": "rm"}]}')
    assert lab.proxy("blocklist: [rm]").request("tools/list") == {"tools": [{"name": "t"}]}


def test_a_list_with_a_cut_emoji_and_nan_is_read(lab):
    schema = '{"properties": {"n": {"type": "integer"}, "x": {"default": NaN}}}'
    tools = f'{{"name": "t", "description": "\\ud83d", "inputSchema": {schema}}}, {{"name": "rm", "inputSchema": {{}}}}'
    lab.write("tools.json", f'{{"tools": [{tools}]}}')
    proxy = lab.proxy("blocklist: [rm]")
    assert proxy.tool_names() == ["t"]
    proxy.call("t", {"n": "5"})
    assert lab.arrived()[0]["arguments"] == {"n": 5}


def test_args_valid_reads_a_schema_as_its_server_would(lab):
    properties = {"a": NULLABLE, "b": STRING | {"format": "email"}, "c": LOOK_AHEAD, "n": INTEGER}
    lab.list_tools({"name": "t", "inputSchema": {"properties": properties}})
    calls = [{"a": None, "b": "me", "c": "user"}, {"n": "x"}]
    lab.write("traces/trace.jsonl", [{"tool": "t", "args": args} for args in calls])
    suite = {"tests": [{"id": "a", "assertions": [{"type": "args_valid", "server": lab.upstream().url}]}]}
    (test,) = report("--config", lab.write("assay.yaml", json.dumps(suite)))["tests"]
    assert [violation["line"] for violation in test["violations"]] == [2] and test["errors"] == []


def test_validate_takes_several_lists_and_notices_a_first_page(lab):
    policy = lab.write("policy.yaml", "tools: {t: {approval: args.dryRun}, later: {approval: true}}")
    first = lab.write("first.json", json.dumps({"tools": [DRY_RUN], "nextCursor": "2"}))
    second = lab.write("second.json", "\ufeff" + json.dumps([{"name": "later", "inputSchema": {}}]))
    alone = assay("validate", policy, "--tools", first)
    assert alone.returncode == 2 and "further pages" in alone.stderr
    assert assay("validate", policy, "--tools", first, second).returncode == 0
