"""What all adapters share: their options, and which conversation a framework's run belongs to."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from typing_extensions import TypedDict

from . import _native
from ._admitted import Pauses
from ._conversation import Approve, Args, Name
from ._enforcers import Enforcer, Fix, Path, enforcer_for, settings_of
from ._visit import Call, Past, Visit
from ._waiting import enclosing_visit

Run = TypeVar("Run")
_Context = Mapping[str, Any] | None

_NAMELESS_SECONDS = 60


class Options(TypedDict, Generic[Run], total=False):
    """Those of `Policy.guard`. `conversation` and `context` may be functions of the framework's run."""

    conversation: Name | Callable[[Run], Name | None] | None
    state: Path | None
    fix: Fix
    apply: str | Iterable[str]
    context: _Context | Callable[[Run], _Context]
    record: Path | None
    approve: Approve | None


class Place(NamedTuple):
    """The framework's own name for a conversation."""

    name: Name | None
    # The framework or the adapter has made it up, since the program gave none.
    is_made_up: bool = False


def parse_arguments(sent: str | Mapping[str, Any] | None) -> Args:
    """A model's arguments as an object. Text that is no plain JSON object is left for the policy to mend or refuse."""
    if not isinstance(sent, str):
        return sent or {}
    try:
        parsed = _native.loads((sent or "{}").encode())
    except ValueError:
        return sent
    return parsed if isinstance(parsed, dict) else sent


class Adapter(Generic[Run]):
    def __init__(self, policy: _native.Engine, options: Options[Run], pauses: Pauses = ()) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"there is no option {min(unknown)!r}")
        self._options, self._pauses = options, pauses
        fix, apply = options.get("fix", "lossless"), options.get("apply", ())
        self._enforcer = enforcer_for(settings_of(policy, fix, apply, options.get("record"), options.get("state")))
        self._nameless_enforcer: Enforcer | None = None
        self.has_approver = options.get("approve") is not None

    def tracks(self, tool: str) -> bool:
        return self._enforcer.native.tracks(tool)

    def may_ask_about(self, tool: str) -> bool:
        return self._enforcer.native.may_ask_about(tool)

    def has_result_rules(self, tool: str) -> bool:
        return self._enforcer.native.has_result_rules(tool)

    def visit(self, run: Run, place: Place, past: Past, call: Call, ask: Approve | None) -> Visit:
        """`ask` is the framework's own way to ask a person."""
        context = self._options.get("context")
        context = context(run) if callable(context) else context
        return Visit(*self._locate(run, place, past), call, context, self._options.get("approve") or ask, self._pauses)

    def start_run(self, run: Run, place: Place, past: Past) -> None:
        """Memory must know a conversation from its start, or else its earlier turns are a sign of a loss."""
        if self._enforcer.settings.state is None:
            Visit(*self._locate(run, place, past), Call("", "", {}), None, None, ()).witness()

    def _locate(self, run: Run, place: Place, past: Past) -> tuple[Enforcer, Name | None, Past]:
        given, name = self._options.get("conversation"), place.name
        if given is not None:
            name = given(run) if callable(given) else given
        if isinstance(outer := enclosing_visit(), Visit):
            # An agent that serves as a tool has a model for its user.
            past.messages = []
            if given is None and place.is_made_up and outer.is_in_store_of(self._enforcer):
                name, past = outer.given_name, Past()
        if name is not None:
            return self._enforcer, name, past
        if self._nameless_enforcer is None:
            self._nameless_enforcer = enforcer_for(self._enforcer.settings._replace(idle_seconds=_NAMELESS_SECONDS))
        return self._nameless_enforcer, None, past
