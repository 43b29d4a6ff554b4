"""Which conversation a turn of the OpenAI Agents SDK belongs to, and what it shows of the past."""

import inspect
import uuid
from collections.abc import Mapping
from typing import Any

from agents import Agent, RunContextWrapper

from ._adapter import Place
from ._visit import Past, Said

_ROLES = {"user": "user", "system": "system", "developer": "system", "assistant": "assistant"}
_NAME_KEY = "assay_conversation"


class Turn:
    """It must be made while the runner asks for the turn's tools."""

    def __init__(self, run: RunContextWrapper[Any], agent: Agent[Any]) -> None:
        runner = _variables_of_runner()
        session, server = runner.get("session"), runner.get("server_conversation_tracker")
        names = [
            getattr(session, "session_id", None),
            getattr(server, "conversation_id", None),
            getattr(runner.get("run_config"), "group_id", None),
        ]
        name = next(filter(None, names), None)
        self.place = Place(name) if name or not runner else _place_of_unnamed(run)
        self._has_session = session is not None
        self._follows_response = name is None and getattr(server, "previous_response_id", None) is not None
        self._own_tools = {tool.name for tool in agent.tools}

    def past(self, run: RunContextWrapper[Any]) -> Past:
        past = Past(is_cut=self._follows_response)
        items: list[Any] = run.turn_input
        for index, item in enumerate(items):
            if item.get("type") == "function_call" and not self._is_handoff(item["name"]):
                past.calls[item["call_id"]] = item["name"]
            elif item.get("type") == "compaction":
                past.is_cut = True
            elif role := _ROLES.get(item.get("role")):
                past.messages.append(Said(role, _text(item.get("content") or ""), str(index)))
                past.has_earlier_turns |= self._has_session and role == "assistant"
        return past

    def _is_handoff(self, name: str) -> bool:
        return name.startswith("transfer_to_") and name not in self._own_tools


def _variables_of_runner() -> Mapping[str, Any]:
    """The SDK gives its session to no tool and no hook. This is empty outside a run, as when a saved one is loaded."""
    frame = inspect.currentframe()
    while frame:
        if {"session", "server_conversation_tracker"} <= {*frame.f_code.co_varnames, *frame.f_code.co_cellvars}:
            return frame.f_locals
        frame = frame.f_back
    return {}


def _place_of_unnamed(run: RunContextWrapper[Any]) -> Place:
    """Its name is kept in `tool_input`, which a saved run has too. Only an agent that serves as a tool has its own."""
    if run.tool_input is None:
        run.tool_input = {_NAME_KEY: uuid.uuid4().hex}
    return Place(run.tool_input.get(_NAME_KEY) if isinstance(run.tool_input, dict) else None, is_made_up=True)


def _text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
