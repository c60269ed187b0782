"""Telling the engineer, through the site's command or webhook. Light enough for a DAG file."""

import json
import logging
import subprocess
import urllib.request

from footfall.settings import Settings

log = logging.getLogger(__name__)
_TIMEOUT_S = 30


def notify(settings: Settings, event: str, message: str, **details: str) -> bool:
    """Whether it was delivered. A hook that fails is logged, and never fails the run."""
    log.warning("%s", message)
    # Chat webhooks show the field named `text`.
    text = f"{settings.site}: {message}"
    body = json.dumps({"event": event, "site": settings.site, "text": text, **details}).encode()
    hooks, is_delivered = settings.notify, True
    if hooks.command:
        try:
            subprocess.run(hooks.command, input=body, check=True, timeout=_TIMEOUT_S)
        except (OSError, subprocess.SubprocessError) as error:
            log.error("notify.command failed (%s).", type(error).__name__)
            is_delivered = False
    if hooks.webhook_url:
        request = urllib.request.Request(
            hooks.webhook_url, body, {"Content-Type": "application/json"}
        )
        try:
            urllib.request.urlopen(request, timeout=_TIMEOUT_S).close()
        except OSError as error:
            log.error("notify.webhook_url failed (%s).", error)
            is_delivered = False
    return is_delivered
