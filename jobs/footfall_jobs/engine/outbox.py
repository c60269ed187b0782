"""The events that one hook has yet to take: a folder with a file for each."""

import logging
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from tenacity import Retrying, stop_after_attempt, stop_after_delay, wait_exponential

from ..lake.files import Files
from .hooks import HookError, RefusedError

log = logging.getLogger(__name__)
_MOST_EVENTS = 500
_KEPT_DAYS = 7
_TRIES, _FIRST_WAIT_S, _PATIENCE_S = 3, 0.25, 5
_REST_S = 300


@dataclass
class Outbox:
    """Any number of processes may share the folder. Each has its own memory of failures."""

    folder: Path
    _refused: set[Path] = field(default_factory=set)
    _rests_until: float = 0

    def keep(self, body: bytes) -> None:
        name = f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json"
        Files(str(self.folder)).write(name, body, durable=True)
        for oldest in self._events()[:-_MOST_EVENTS]:
            self._give_up(oldest, f"{_MOST_EVENTS} newer ones are waiting")

    def deliver(self, send: Callable[[bytes], None]) -> None:
        """Oldest first. A refused event holds up no other, but a hook that is away does."""
        # Looking again after the lock finds what another process left to this one meanwhile.
        while self._next_event():
            try:
                with FileLock(self.folder / ".lock", timeout=_PATIENCE_S):
                    while event := self._next_event():
                        self._deliver_one(event, send)
            except Timeout:
                self._rests_until = time.monotonic() + _REST_S

    def _next_event(self) -> Path | None:
        if time.monotonic() < self._rests_until:
            return None
        return next((event for event in self._events() if event not in self._refused), None)

    def _deliver_one(self, event: Path, send: Callable[[bytes], None]) -> None:
        started = time.monotonic()
        stop = stop_after_attempt(1 if self._refused else _TRIES) | stop_after_delay(_PATIENCE_S)
        retrying = Retrying(
            stop=stop, wait=wait_exponential(_FIRST_WAIT_S, exp_base=4), reraise=True
        )
        try:
            retrying(send, event.read_bytes())
        except HookError as error:
            if isinstance(error, RefusedError) and time.monotonic() - started < _PATIENCE_S:
                self._refused.add(event)
            else:
                self._rests_until = time.monotonic() + _REST_S
            if time.time() - event.stat().st_mtime > _KEPT_DAYS * 86_400:
                self._give_up(event, f"it has failed for {_KEPT_DAYS} days ({error})")
            else:
                log.error(
                    "notify.%s failed (%s). The next run tries again.", self.folder.name, error
                )
        else:
            event.unlink(missing_ok=True)

    def _events(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.json"))

    def _give_up(self, event: Path, reason: str) -> None:
        log.error("An event for notify.%s is dropped, since %s.", self.folder.name, reason)
        event.unlink(missing_ok=True)
