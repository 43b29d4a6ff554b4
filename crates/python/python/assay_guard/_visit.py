"""One call of a framework's run: bringing its conversation up to date with the chat, and admitting it."""

import contextlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _native
from ._admitted import Admitted, Pauses
from ._conversation import Approve, Args, Conversation, Name, logger, stored_name
from ._enforcers import Enforcer
from ._errors import Refused

# The mark that any call leaves in a conversation.
_ANY_CALL = ""
_NAMELESS_ADVICE = "\nNo earlier call can count here, since this call belongs to no conversation. Tell the user."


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


class Visit(Conversation):
    """A conversation at one call of a framework's run."""

    def __init__(
        self,
        enforcer: Enforcer,
        name: Name | None,
        past: Past,
        call: Call,
        context: Mapping[str, Any] | None,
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
