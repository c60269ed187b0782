"""Telling the engineer, through the site's command or webhook. Light enough for a DAG file."""

import json
import logging
from functools import cache, partial

from footfall.credentials import redact
from footfall.settings import Settings

from .hooks import HookError, send
from .outbox import Outbox

log = logging.getLogger(__name__)
# One for each folder during a run, so that a dead hook isn't waited for with every event.
_outbox_at = cache(Outbox)


def notify(settings: Settings, event: str, message: str, **details: str) -> None:
    """Once this returns, each hook has the event, or it is kept for the next run.

    A hook that fails is logged, and never fails the run.
    """
    log.warning("%s", redact(message))
    # Chat webhooks show the field named `text`.
    fields = {"event": event, "site": settings.site, "text": f"{settings.site}: {message}"}
    body = json.dumps({name: redact(text) for name, text in (fields | details).items()}).encode()
    unkept = {}
    for hook in settings.notify.hooks:
        try:
            _outbox(settings, hook).keep(body)
        except OSError as error:
            unkept[hook] = error
    _deliver(settings)
    # A full disk is news that should still get out. If it can't, the disk is what fails the run.
    failures = [error for hook, error in unkept.items() if not _is_sent(settings, hook, body)]
    if failures:
        raise failures[0]


def send_kept_events(settings: Settings) -> None:
    """Starts a run, in which each hook gets a fresh chance."""
    _outbox_at.cache_clear()
    _deliver(settings)


def _deliver(settings: Settings) -> None:
    for hook in settings.notify.hooks:
        try:
            _outbox(settings, hook).deliver(partial(send, settings.notify, hook))
        except OSError as error:
            log.error("The events kept for notify.%s can't be sent (%s).", hook, error)


def _is_sent(settings: Settings, hook: str, body: bytes) -> bool:
    try:
        send(settings.notify, hook, body)
    except HookError as error:
        log.error("notify.%s failed (%s).", hook, error)
        return False
    return True


def _outbox(settings: Settings, hook: str) -> Outbox:
    return _outbox_at(settings.home / settings.site / "outbox" / hook)
