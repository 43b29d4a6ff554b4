"""What all adapters share: their options, and from a framework's run to a conversation that is up to date."""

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
from ._waiting import enclosing_conversation

Run = TypeVar("Run")
_Context = Mapping[str, Any] | None

# The mark that any call leaves in a conversation.
_ANY_CALL = ""
_NAMELESS_SECONDS = 60
_NAMELESS_ADVICE = "\nBut no earlier call can count here, since this call belongs to no conversation. Tell the user."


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

    def visit(self, run: Run, own_name: Name | None, past: Past, ask: Approve | None) -> "Visit":
        """`own_name` is the framework's for the conversation, and `ask` its own way to ask a person."""
        given, context = self._options.get("conversation"), self._options.get("context")
        enclosing = enclosing_conversation()
        name = given(run) if callable(given) else (enclosing or own_name) if given is None else given
        enforcer = self._enforcer
        if name is None:
            if self._nameless_enforcer is None:
                self._nameless_enforcer = enforcer_for(enforcer.settings._replace(idle_seconds=_NAMELESS_SECONDS))
            enforcer, past = self._nameless_enforcer, Past(past.messages, is_cut=True)
        # An agent that serves as a tool has a model for its user, and goes on with its caller's history.
        elif stored_name(name) == enclosing:
            past = Past()
        context = context(run) if callable(context) else context
        return Visit(enforcer, name, context, self._options.get("approve") or ask, self._pauses, past)


class Visit(Conversation):
    """A conversation at one call of a framework's run."""

    def __init__(
        self,
        enforcer: Enforcer,
        name: Name | None,
        context: _Context,
        approve: Approve | None,
        pauses: Pauses,
        past: Past,
    ) -> None:
        super().__init__(enforcer, uuid.uuid4().hex if name is None else stored_name(name), context, approve, pauses)
        self._is_nameless, self._past = name is None, past

    def start(self, call: Call) -> Admitted:
        """Raises `Refused`."""
        self._catch_up(call)
        return self.admit(call.tool, call.args, call.defaults)

    async def astart(self, call: Call) -> Admitted:
        await self.off_loop(lambda: self._catch_up(call))
        return await self.aadmit(call.tool, call.args, call.defaults)

    async def preview(self, call: Call) -> tuple[str, Any]:
        """Whether the call would now `run`, `ask` or `refuse`, and with which arguments. It is not opened."""

        def look() -> tuple[str, Any]:
            try:
                self._catch_up(call)
            except Refused:
                return "refuse", call.args
            return self._enforcer.native.preview(self._caller, call.tool, call.args, call.defaults)

        return await self.off_loop(look)

    def witness(self, call_id: str) -> None:
        """Notes a call that the framework may answer itself, so that its result is no sign of lost history."""
        if not self._is_shared:
            self._enforcer.native.check_marks(self._caller, [], [call_id])

    def _catch_up(self, call: Call) -> None:
        native = self._enforcer.native
        try:
            self._check_past(call)
            # Another policy of a shared conversation may read them.
            if self._past.messages and (native.reads_messages or self._is_shared):
                native.note(self._caller, _as_noted(self._past.messages))
        except RuntimeError as error:
            if native.reads_messages or native.tracks(call.tool):
                text = f"The call to {call.tool} could not be checked, so it did not run: {error}"
                raise Refused(text, _native.failure("internal")) from None

    def _check_past(self, call: Call) -> None:
        native = self._enforcer.native
        earlier = [id for id, tool in self._past.calls.items() if tool is None or native.tracks(tool)]
        # A shared store has every call of a conversation that it has at all. Memory lacks those of other processes.
        if self._is_shared:
            expected, new = [_ANY_CALL] if earlier or self._past.is_cut else [], [_ANY_CALL]
        else:
            expected, new = [*earlier, _ANY_CALL] if self._past.is_cut else earlier, [_ANY_CALL, call.id]
        if native.check_marks(self._caller, expected, new) and not self._is_nameless:
            logger.warning(
                "conversation %r had calls that this guard never saw, so limits and other rules that need them "
                "refuse. Name conversations, and give `state`, to keep them across processes and restarts",
                self.name,
            )

    def _follow(self, tool: str, args: Args, admission: _native.Admission) -> Admitted:
        if self._is_nameless and admission.action == "refuse":
            decision = admission.decision
            if decision.get("next_calls") or "never saw" in admission.text:
                logger.warning("%r needs history, and its call has no conversation. Give `conversation`", tool)
                raise Refused(admission.text + _NAMELESS_ADVICE, decision)
        return super()._follow(tool, args, admission)


def _as_noted(messages: list[Said]) -> list[tuple[str, str, str | None, bool]]:
    """The user's last message counts as the last even if it is known, since a conversation may go back."""
    last_by_user = max((index for index, said in enumerate(messages) if said.role == "user"), default=None)
    noted = [(*said, index == last_by_user) for index, said in enumerate(messages)]
    return [(role, text, id, is_latest) for role, text, id, is_latest in noted if text or role == "user"]
