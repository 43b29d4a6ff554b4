"""The server's payloads. A key with nothing to say is absent."""

from typing import Any, Literal, TypedDict


class _Violation(TypedDict):
    rule: str
    message: str


class Violation(_Violation, total=False):
    field: str
    value: Any
    constraint: str
    hint: str
    code: Literal["E_EVALUATION"]


class _NextCall(TypedDict):
    tool: str


class NextCall(_NextCall, total=False):
    args: dict[str, Any]


class _Failure(TypedDict):
    code: Literal["E_TIMEOUT", "E_INTERNAL"]
    message: str


class Failure(_Failure, total=False):
    reason: Literal["invalid_request", "unknown_tool", "limit", "internal"]
    hint: str


class Check(TypedDict):
    passed: bool


class RuleCoverage(TypedDict):
    id: str
    applied: int
    violated: int


class _Decision(TypedDict):
    allowed: bool


class Decision(_Decision, total=False):
    """The answer of any of Assay's tools. Only `allowed` being true is permission."""

    decision: Literal["allow", "deny", "ask"]
    reason: str
    violations: list[Violation]
    more_violations: int
    warnings: list[Violation]
    suggested_fix: dict[str, Any]
    fixed_args: dict[str, Any]
    lossless: bool
    needs_approval: bool
    missing: list[str]
    suggestion: str
    next_calls: list[NextCall]
    not_checked: list[str]
    checks: dict[Literal["args_valid", "sequence_valid", "blocklist"], Check]
    error: Failure
    tool: str
    result_violations: list[Violation]
    steps: list["Decision"]
    unmet: list[str]
    coverage_pct: float
    rules: list[RuleCoverage]
    not_exercised: list[str]
