"""The native enforcers: which guards share one, and what becomes of them in a `fork`."""

import functools
import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from . import _native

Fix = Literal["lossless", "all", "none"]
Path = str | os.PathLike[str]

_DAY = 24 * 3600


class Settings(NamedTuple):
    """The arguments of `_native.Enforcer`."""

    policy: _native.Engine
    fix: Fix
    apply: tuple[str, ...]
    record: str | None
    idle_seconds: int | None
    state: str | None


def settings_of(
    policy: _native.Engine, fix: Fix, apply: str | Iterable[str], record: Path | None, state: Path | None
) -> Settings:
    """For conversations that have a name."""
    rule_ids = (apply,) if isinstance(apply, str) else tuple(apply)
    record = None if record is None else os.path.abspath(record)
    if state is None:
        return Settings(policy, fix, rule_ids, record, _DAY, None)
    location = os.fspath(state)
    # The process may change its folder before the file is opened again. A name for no file stays an error.
    if location.strip() and "://" not in location and not location.startswith((":", "file:")):
        location = os.path.abspath(location)
    # People come back to a chat after days, and a store on disk has the room.
    return Settings(policy, fix, rule_ids, record, 30 * _DAY, location)


class Enforcer:
    """A native enforcer. A forked child needs its own, since it has none of its parent's threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._start()

    def _start(self) -> None:
        self._native = _native.Enforcer(*self.settings)
        self._generation = _native.generation()

    @property
    def native(self) -> _native.Enforcer:
        if self._generation != _native.generation():
            self._start()
        return self._native


# One with `state` has threads that renew its calls' leases, which is too much to start for each request.
_shared_enforcer = functools.lru_cache(maxsize=64)(Enforcer)


def enforcer_for(settings: Settings) -> Enforcer:
    return Enforcer(settings) if settings.state is None else _shared_enforcer(settings)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=lambda: _native.after_fork(False),
        after_in_child=lambda: _native.after_fork(True),
    )
