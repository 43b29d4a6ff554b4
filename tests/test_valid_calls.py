"""A call that its server's own validator accepts is forwarded byte for byte."""

import enum
import json
import random
import subprocess
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from pydantic import AnyUrl, BaseModel, ConfigDict, Field, ValidationError, create_model

from harness import read_lines, tool_call

TOOLS = 150
# These invite a repair, in a field that is misread.
KEYS = ["dryRun", "dry_run", "args", "input", "arguments", "max", "required", "nullable", "id", "ID"]
VALUES = [None, "null", "5", 5, 5.5, "true", True, "", "ASC", "[1]", "{}", ["5"], {}]


class Tree(BaseModel):
    label: str | None = None
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    lives: str


LEAVES = [
    (str, ["a", "5", "null", '{"a": 1}']),
    (int, [5, 2**70]),
    (bool, [True, False]),
    (Annotated[float, Field(gt=0, multiple_of=0.1)], [0.3, 5]),
    (Annotated[str, Field(pattern=r"^\w+$")], ["5", "é"]),
    (Annotated[Decimal, Field(max_digits=5, decimal_places=2)], ["5", 5.5, "1e2"]),
    (datetime, ["2026-01-01T10:00:00", "2026-01-01 10:00Z"]),
    (UUID, ["0" * 32]),
    (AnyUrl, ["https://a.test/a b"]),
    (Literal["asc", "ASC", "-l", "-L"], ["asc", "ASC", "-L"]),
    (enum.Enum("Size", {"minute": "1m", "month": "1M"}), ["1m", "1M"]),
    (set[int], [[1, 1], []]),
    (Tree, [{"label": None, "children": [{"label": "5"}]}]),
    (Annotated[Cat | Dog, Field(discriminator="kind")], [{"kind": "cat", "lives": 5}, {"kind": "dog", "lives": "5"}]),
    (Any, VALUES),
]


def pydantic_field(rng, depth):
    """A type, and a function that makes a value which probably has it."""
    if depth >= 3 or rng.random() < 0.4:
        kind, values = rng.choice(LEAVES)
        return kind, lambda: rng.choice(values if rng.random() < 0.9 else VALUES)
    (first, make_first), (second, make_second) = (pydantic_field(rng, depth + 1) for _ in range(2))
    return rng.choice(
        [
            (first | None, lambda: rng.choice([None, make_first()])),
            (first | second, lambda: rng.choice([make_first, make_second])()),
            (list[first], lambda: [make_first() for _ in range(rng.randrange(3))]),
            (tuple[first, second], lambda: [make_first(), make_second()]),
            (dict[str, first], lambda: {key: make_first() for key in rng.sample(KEYS, 2)}),
            pydantic_model(rng, depth + 1),
        ]
    )


def pydantic_model(rng, depth):
    fields = {key: pydantic_field(rng, depth) for key in rng.sample(KEYS, rng.randint(1, 3))}
    written = {key: (kind, rng.choice([..., None])) for key, (kind, _) in fields.items()}
    # A lax model accepts a misspelt key by dropping it, and that is what a rename is there to mend.
    model = create_model(f"Model{rng.getrandbits(32)}", __config__=ConfigDict(extra="forbid"), **written)
    return model, lambda: {key: make() for key, (_, make) in fields.items() if rng.random() < 0.9}


def pydantic_accepts(model, args):
    try:
        # In lax mode it would itself turn "5" into 5, as a repair does.
        model.model_validate_json(json.dumps(args), strict=True)
    except ValidationError:
        return False
    return True


def generated_tools(lab, generator, seed):
    if generator != "pydantic":
        printed = subprocess.check_output([*lab.node("schemas.mjs"), generator, str(seed), str(TOOLS)])
        return [json.loads(line) for line in printed.splitlines()]
    rng, tools = random.Random(seed), []
    for _ in range(TOOLS):
        model, make = pydantic_model(rng, 0)
        accepted = [args for args in (make() for _ in range(12)) if pydantic_accepts(model, args)]
        tools.append({"schema": model.model_json_schema(), "accepted": accepted})
    return tools


@pytest.mark.parametrize("generator", ["pydantic", "zod-3", "zod-3-openapi", "zod-4", "zod-4-openapi"])
def test_a_valid_call_is_forwarded_byte_for_byte(lab, generator, seed=1):
    tools = generated_tools(lab, generator, seed)
    control = {"name": "control", "inputSchema": {"properties": {"n": {"type": "integer"}}}}
    lab.list_tools(control, *({"name": f"t{n}", "inputSchema": tool["schema"]} for n, tool in enumerate(tools)))
    proxy = lab.proxy(None, "--fix", "all", "--log-level", "error")
    proxy.request("tools/list")
    proxy.call("control", {"n": "5"})
    assert lab.arrived() == [{"name": "control", "arguments": {"n": 5}}], "the listed schemas are in use"

    sent = []
    for number, tool in enumerate(tools):
        for args in tool["accepted"]:
            line = json.dumps(tool_call(len(sent), f"t{number}", args))
            proxy.exchange(line.encode())
            sent.append((line, tool["schema"]))
    assert len(sent) > 5 * TOOLS
    for (line, schema), arrival in zip(sent, read_lines(lab.arrivals)[2:], strict=True):
        assert arrival["text"] == line + "\n", json.dumps(schema)
