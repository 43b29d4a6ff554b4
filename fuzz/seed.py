"""Writes a starting corpus for each run from the tests' own cases. Run it from the repository's root."""

import json
import random
import re
import sys
from pathlib import Path

sys.path.insert(0, "tests")

import test_cases  # noqa: E402
import test_commands  # noqa: E402
import test_entry_points  # noqa: E402
import test_proxy  # noqa: E402
import test_sql_databases  # noqa: E402
import test_traces  # noqa: E402
from harness import MODERN, tool_call  # noqa: E402

entries = [
    [json.loads(case.policy)["tools"]["t"], case.args]
    for case in test_entry_points.CASES
    if "policy" not in case.written
]
calls = [
    tool_call(1, name, {"percent": "50"}, _meta=MODERN) for name in ("drop_table", "apply_discount", "delete_customer")
]
calls.append(tool_call(2, "assay_policy_decide", {"target_tool": "t", "args": {}, "previous_calls": [{"tool": "a"}]}))
seeds = {
    "policy": [path.read_text() for path in Path("examples").glob("*/policies/*")]
    + [json.dumps({"tools": {"t": it}}) for it, _ in entries],
    "expression": [*test_cases.HOLDING, "args.l[2][0] == null && f().a || known(f()) || size(calls('g')) > args.big"],
    "repair": [json.dumps(entry) for entry in entries],
    "shell": [*test_commands.ALLOWED, *(line for lines in test_commands.REFUSED.values() for line in lines)],
    "sql": [test_sql_databases.generate(random.Random(seed)) for seed in range(200)],
    "frames": [text for text, _ in test_proxy.AMBIGUOUS.values()]
    + [json.dumps(call) + '\n{"id":1,"result":{}}' for call in calls],
}
for name, items in test_traces.LISTS.items():
    seeds.setdefault(f"trace-{name.split()[0]}", []).extend(shape(items) for shape in test_traces.SHAPES.values())
for path in Path("tests/frameworks/fixtures").iterdir():
    kind = (
        "genai" if re.search("otlp|console|openinference|openllmetry|langfuse|langsmith|tracing", path.name) else "chat"
    )
    seeds[f"trace-{kind}"].append(path.read_text())
for name, texts in seeds.items():
    (folder := Path("fuzz/corpus") / name).mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts):
        (folder / f"seed{number}").write_text(text)
