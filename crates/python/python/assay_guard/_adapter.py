"""What all adapters share: their options, and from a framework's run to a conversation that is up to date."""

import contextlib
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from typing_extensions import TypedDict

from . import _native
from ._admitted import Admitted, Pauses
from ._conversation import Approve, Args, Conversation, Name, logger, stored_name
from ._enforcers import Enforcer, Fix, Path, enforcer_for, settings_of
from ._errors import Refused
from ._waiting import enclosing_visit

Run = TypeVar("Run")
_Context = Mapping[str, Any] | None

# The mark that any call leaves in a conversation.
_ANY_CALL = ""
_NAMELESS_SECONDS = 60
_NAMELESS_ADVICE = "\nNo earlier call can count here, since this call belongs to no conversation. Tell the user."


class Options(TypedDict, Generic[Run], total=False):
    """Those of `Policy.guard`. `conversation` and `context` may be functions of the framework's run."""

    conversation: Name | Callable[[Run], Name | None] | None
    state: Path | None
    fix: Fix
    apply: str | Iterable[str]
    context: _Context | Callable[[Run], _Context]
    record: Path | None
    approve: Approve | None


class Said(NamedTuple):
    role: str
    text: str
    # The same whenever the framework shows this message.
    id: str | None


@dataclass
class Past:
    """What a framework shows of a conversation so far."""

    messages: list[Said] = field(default_factory=list)
    # The tool of each call that has ended, by the call's id. `None` where it is not known.
    calls: dict[str, str | None] = field(default_factory=dict)
    # It may have had calls that are not shown, as after a summary.
    is_cut: bool = False
    # It had earlier turns, which may have been trimmed. Only for an adapter that is told of each run's start.
    has_earlier_turns: bool = False


class Place(NamedTuple):
    """The framework's own name for a conversation."""

    name: Name | None
    # The framework or the adapter has made it up, since the program gave none.
    is_made_up: bool = False


class Call(NamedTuple):
    """As the model sent it."""

    id: str
    tool: str
    args: Args
    # The tool's own JSON Schema, which has its defaults.
    schema: Mapping[str, Any] | None = None

    @property
    def defaults(self) -> dict[str, Any]:
        defaults = {}
        for name, schema in ((self.schema or {}).get("properties") or {}).items():
            if isinstance(schema, dict) and schema.get("default") is not None:
                defaults[name] = schema["default"]
        return defaults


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

    def visit(self, run: Run, place: Place, past: Past, call: Call, ask: Approve | None) -> "Visit":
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


class Visit(Conversation):
    """A conversation at one call of a framework's run."""

    def __init__(
        self,
        enforcer: Enforcer,
        name: Name | None,
        past: Past,
        call: Call,
        context: _Context,
        approve: Approve | None,
        pauses: Pauses,
    ) -> None:
        stored = uuid.uuid4().hex if name is None else stored_name(name)
        super().__init__(enforcer, stored, context, approve, pauses, call.id or None)
        self.given_name, self.call, self._past = name, call, past

    def is_in_store_of(self, enforcer: Enforcer) -> bool:
        own, other = self._enforcer.settings, enforcer.settings
        return own.state == other.state and (own.state is not None or own.policy is other.policy)

    def start(self) -> Admitted:
        """Raises `Refused`."""
        self._catch_up()
        return self.admit(self.call.tool, self.call.args, self.call.defaults)

    async def astart(self) -> Admitted:
        await self.off_loop(self._catch_up)
        return await self.aadmit(self.call.tool, self.call.args, self.call.defaults)

    async def preview(self) -> tuple[str, Any]:
        """Whether the call would now `run`, `ask` or `refuse`, and with which arguments. It is not opened."""

        def look() -> tuple[str, Any]:
            try:
                self._catch_up()
            except Refused:
                return "refuse", self.call.args
            return self._enforcer.native.preview(self._caller, self.call.tool, self.call.args, self.call.defaults)

        return await self.off_loop(look)

    def witness(self) -> None:
        """Notes a call that the framework may answer itself, so that its result is no sign of lost history."""
        # A memory that is full refuses the call itself.
        if not self._is_shared:
            with contextlib.suppress(RuntimeError):
                self._check_past()

    def _catch_up(self) -> None:
        native = self._enforcer.native
        try:
            self._check_past()
            # Another policy of a shared conversation may read them.
            if self._past.messages and (native.reads_messages or self._is_shared):
                native.note(self._caller, _as_noted(self._past.messages))
        except RuntimeError as error:
            if native.reads_messages or native.tracks(self.call.tool):
                text = f"The call to {self.call.tool} could not be checked, so it did not run: {error}"
                raise Refused(text, _native.failure("internal")) from None

    def _check_past(self) -> None:
        native, past, is_nameless = self._enforcer.native, self._past, self.given_name is None
        earlier = [id for id, tool in past.calls.items() if tool is None or native.tracks(tool)]
        is_cut = past.is_cut or is_nameless
        # A shared store has every call of a conversation that it has at all. Memory lacks those of other processes.
        if self._is_shared:
            expected, new = [_ANY_CALL] if earlier or is_cut else [], [_ANY_CALL]
        else:
            expected = [*earlier, _ANY_CALL] if is_cut or past.has_earlier_turns else earlier
            new = [_ANY_CALL, self.call.id]
        if native.check_marks(self._caller, expected, new) and not is_nameless:
            logger.warning(
                "conversation %r may have had calls that this guard never saw, so limits and like rules "
                "refuse. Name conversations, and give `state`, to keep them across processes and restarts",
                self.name,
            )

    def _follow(self, tool: str, args: Args, admission: _native.Admission) -> Admitted:
        is_refused = admission.action == "refuse"
        if (
            is_refused
            and self.given_name is None
            and "fixed_args" not in admission.decision
            and self._enforcer.native.tracks(tool)
        ):
            logger.warning("%r has rules for history, and its call has no conversation. Give `conversation`", tool)
            raise Refused(admission.text + _NAMELESS_ADVICE, admission.decision)
        admitted = super()._follow(tool, args, admission)
        admitted.visit = self
        return admitted


def _as_noted(messages: list[Said]) -> list[tuple[str, str, str | None, bool]]:
    """The user's last message counts as the last even if it is known, since a conversation may go back."""
    last_by_user = max((index for index, said in enumerate(messages) if said.role == "user"), default=None)
    noted = [(*said, index == last_by_user) for index, said in enumerate(messages)]
    return [(role, text, id, is_latest) for role, text, id, is_latest in noted if text or role == "user"]
