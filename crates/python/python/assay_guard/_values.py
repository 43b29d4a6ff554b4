"""Reading the caller's own types as JSON, and putting a fix back into them."""

import copy
import dataclasses
import datetime
import enum
import ipaddress
import math
import os
import pathlib
import uuid
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

_WITH_TEXT_FORM = (
    uuid.UUID,
    pathlib.PurePath,
    ipaddress.IPv4Address,
    ipaddress.IPv6Address,
    ipaddress.IPv4Network,
    ipaddress.IPv6Network,
)


def _is_model(value: object) -> bool:
    return hasattr(type(value), "model_fields") and hasattr(value, "model_dump")


def _fields(value: Any) -> dict[str, Any] | None:
    """The members as the tool will see them, which a model's own serializers might hide or change."""
    if isinstance(value, Mapping) or _is_model(value):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _text_form(value: object) -> str | None:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    # Pydantic's URLs have no common class in all its versions.
    if isinstance(value, _WITH_TEXT_FORM) or hasattr(type(value), "unicode_string"):
        return str(value)
    return os.fsdecode(value) if isinstance(value, os.PathLike) else None


def _from_text(original: Any, text: str) -> object:
    """A value of the kind of `original` that has this text form, or else the text."""
    try:
        return getattr(type(original), "fromisoformat", type(original))(text)
    except (TypeError, ValueError):
        return text


def unpack(value: Any, lenient: bool) -> tuple[object, bool] | None:
    """A simpler value that stands for `value`, and whether sets and keys that are no text may be read inside it."""
    if isinstance(value, enum.Enum):
        return value.value, lenient
    if _is_model(value) and type(value).__name__ == "CallToolResult":
        return value.model_dump(mode="json", by_alias=True, exclude_none=True), True
    if _is_model(value) and getattr(value, "__pydantic_root_model__", False):
        return value.root, True
    if (fields := _fields(value)) is not None:
        return fields, _is_model(value)
    if (text := _text_form(value)) is not None:
        return text, True
    if lenient and isinstance(value, set | frozenset):
        return list(value), True
    return None


def _same(a: object, b: object) -> bool:
    """JSON's equality, in which `True` is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return a == b and isinstance(a, bool) == isinstance(b, bool)


def refit(original: Any, sent: Any, fixed: Any) -> Any:
    """`fixed`, made of the caller's own objects as far as it can be. `sent` is how `original` was read."""
    if _same(sent, fixed):
        return original
    if isinstance(original, Decimal) and isinstance(fixed, int | float) and not isinstance(fixed, bool):
        return Decimal(str(fixed))
    if isinstance(fixed, str) and _text_form(original) is not None:
        return _from_text(original, fixed)
    if isinstance(fixed, list) and isinstance(original, list | tuple):
        items = [refit(*parts) for parts in zip(original, sent, fixed, strict=False)] + fixed[len(sent) :]
        return tuple(items) if isinstance(original, tuple) else items
    if isinstance(fixed, list) and len(fixed) == 1 and not isinstance(sent, list):
        return [refit(original, sent, fixed[0])]
    fields = _fields(original)
    if fields is None or not isinstance(fixed, dict) or fields.keys() != sent.keys():
        return fixed
    moved = [key for key in sent if key not in fixed]
    members = {}
    for key, value in fixed.items():
        source = key if key in sent else next((old for old in moved if _same(sent[old], value)), None)
        members[key] = value if source is None else refit(fields[source], sent[source], value)
    # An object cannot lose a field, and a null that a fix leaves out says the same as its absence.
    if isinstance(original, Mapping) or any(sent[key] is not None for key in moved) or members.keys() - sent.keys():
        return members
    if _is_model(original):
        return original.model_copy(update=members)
    rebuilt = copy.copy(original)
    for key, value in members.items():
        object.__setattr__(rebuilt, key, value)
    return rebuilt


def _shown_members(value: Any) -> dict[Any, Any] | None:
    """All that a caller can read off a result by name. `None` for a value that is read as a whole."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if not _is_model(value):
        return _fields(value)
    if type(value).__name__ == "CallToolResult" or getattr(value, "__pydantic_root_model__", False):
        return None
    return dict(value) | {name: getattr(value, name) for name in type(value).model_computed_fields}


def exposed(result: Any) -> Any:
    """A result as dicts and lists, with the names of a named tuple and the computed fields of a model."""
    if (members := _shown_members(result)) is not None:
        return {key: exposed(member) for key, member in members.items()}
    # It can hide nothing, and JSON cannot hold it.
    if isinstance(result, float) and not math.isfinite(result):
        return None
    return [exposed(item) for item in result] if isinstance(result, list | tuple) else result


def rebuild(original: Any, read: Any, hidden: Any) -> Any:
    """`hidden`, with the tool's own objects where nothing in them is hidden. `read` is how `original` was exposed.

    Any other object becomes plain data, since a copy of it could hold more than was read.
    """
    if _same(read, hidden):
        return original
    if _is_model(original) and type(original).__name__ == "CallToolResult":
        return type(original).model_validate(hidden)
    if isinstance(hidden, dict) and (members := _shown_members(original)) is not None:
        return {key: rebuild(members[key], read[key], part) if key in members else part for key, part in hidden.items()}
    if isinstance(hidden, list) and isinstance(original, list | tuple):
        items = [rebuild(*parts) for parts in zip(original, read, hidden, strict=True)]
        return tuple(items) if isinstance(original, tuple) else items
    return hidden
