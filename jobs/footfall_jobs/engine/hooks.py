"""One try at handing an event to the site's command or webhook."""

import logging
import subprocess
import tempfile
from http import HTTPStatus
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

from footfall.credentials import redact
from footfall.errors import FootfallError
from footfall.settings import NotifySettings

log = logging.getLogger(__name__)
_TIMEOUT_S, _CONNECT_TIMEOUT_S = 30, 5
_MOST_REDIRECTS = 5
_MOST_OUTPUT_BYTES = 2000
_ASKS_TO_WAIT = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
# A hook that has taken the event may point to a page that only shows the result.
_POST_TO_RESULT_PAGE = (HTTPStatus.SEE_OTHER, HTTPStatus.METHOD_NOT_ALLOWED)


class HookError(Exception):
    """The hook is away, so it would take no other event either."""


class RefusedError(HookError):
    """The hook is there, and may only object to this event."""


def send(settings: NotifySettings, hook: str, body: bytes) -> None:
    """`hook` is the setting's name. Whatever goes wrong is a HookError."""
    try:
        if hook == "command":
            _run(settings.command, body)
        else:
            _post(str(settings.webhook_url), body)
    except HookError:
        raise
    except Exception as error:
        # Other errors quote the address or the arguments, which may be the secret.
        cause = str(error) if isinstance(error, FootfallError) else type(error).__name__
        raise HookError(cause.removesuffix(".")) from None


def _run(command: tuple[str, ...], body: bytes) -> None:
    # With a pipe, a child that the command leaves behind would hold up the run.
    with tempfile.TemporaryFile() as output:
        done = subprocess.run(command, input=body, stdout=output, stderr=output, timeout=_TIMEOUT_S)
        output.seek(0)
        if printed := output.read(_MOST_OUTPUT_BYTES).decode(errors="replace").strip():
            log.info("notify.command: %s", redact(printed))
    if done.returncode:
        raise RefusedError(f"exit status {done.returncode}")


def _post(address: str, body: bytes) -> None:
    """Follows redirects itself, since HTTP clients turn most into a GET without the event."""
    import requests

    given, auth, status = urlsplit(address), None, 0
    if given.username is not None:
        auth = requests.auth.HTTPBasicAuth(
            unquote_to_bytes(given.username), unquote_to_bytes(given.password or "")
        )
    address = given._replace(netloc=given.netloc.rpartition("@")[2]).geturl()
    with requests.Session() as session:
        session.headers["Content-Type"] = "application/json"
        timeout = _CONNECT_TIMEOUT_S, _TIMEOUT_S
        for _ in range(1 + _MOST_REDIRECTS):
            with session.post(
                address, body, auth=auth, timeout=timeout, allow_redirects=False, stream=True
            ) as response:
                earlier_status, status = status, response.status_code
                location = session.get_redirect_target(response)
            if not location:
                break
            earlier_address, address = address, urljoin(address, location)
            if session.should_strip_auth(earlier_address, address):
                auth = None
    is_result_page = (earlier_status, status) == _POST_TO_RESULT_PAGE
    if status // 100 != 2 and not is_result_page:
        is_refused = status // 100 == 4 and status not in _ASKS_TO_WAIT
        raise (RefusedError if is_refused else HookError)(f"HTTP {status}")
