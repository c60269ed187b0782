"""Passwords and tokens: taking them from the environment, and hiding them in what is shown.

A secret is hidden by its place, in an address or after a name such as `password=`. Those of the
site's settings are also remembered, and so hidden wherever a library may quote them alone.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from urllib.parse import quote, unquote, urlsplit

from .errors import FootfallError

_MASK = "***"
_VARIABLE = re.compile(r"(\$?)\$\{([A-Za-z_]\w*)\}", re.ASCII)
_SECRET_NAME = (
    r"(?i:secret|passw(?:or)?d|passphrase|token|credentials?|signature|authorization|key"
    r"|(?<![a-z])(?:pwd|pass|sig|sas))(?![a-z])"
)
_VALUE = r"""(?<=")[^"]+|(?<=')[^']+|[^\s&;'"]+"""
_PLACES = (
    # A password may hold `@` or `/` by mistake. Digits and a slash are a port and a path.
    re.compile(r"://[^\s/:@]*:(?!\d+/)(\S+)@"),
    re.compile(r"(?i:https?)://([^\s/:@]+)@"),
    re.compile(rf"(?:[?&;]|(?<!\w)-D)[\w.-]*{_SECRET_NAME}[\w.-]*=[\"']?({_VALUE})"),
)
# A password such as `mlflow` is hidden only in its place, or it would garble every message.
_EVERYDAY_TEXT = re.compile(r"[a-z]{,9}|[\d.]{,7}|.{,5}")
_SHORTEST_SECRET_PATH = 16
_SHORTEST_TELLING_START = 6

_remembered: set[str] = set()


def with_variables(text: str, setting: str, leaves_unset: bool = False) -> str:
    """Each `${NAME}` replaced by that environment variable. `$${NAME}` gives a plain `${NAME}`."""

    def value_of(match: re.Match[str]) -> str:
        is_escaped, name = match.groups()
        if is_escaped:
            return match[0][1:]
        if not (value := os.environ.get(name)):
            if leaves_unset and not is_secret_name(name):
                return match[0]
            raise FootfallError(f"{setting} needs the environment variable {name}, which is unset.")
        if is_secret_name(name):
            remember([value])
        return value

    return _VARIABLE.sub(value_of, text)


def is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name)) and not name.lower().endswith("provider")


def secrets_in(text: str) -> list[str]:
    """Those that their place gives away."""
    return [found for place in _PLACES for found in place.findall(text)]


def secret_parts_of(address: str, has_secret_path: bool) -> list[str]:
    """A web address's query may be a token under any name, and a webhook's path is its key."""
    with suppress(ValueError):
        if (parts := urlsplit(address)).scheme in ("http", "https"):
            path = parts.path if has_secret_path else ""
            steps = [
                step for step in (path, *path.split("/")) if len(step) >= _SHORTEST_SECRET_PATH
            ]
            after_host = [parts.netloc.rpartition("@")[2] + path] if path.strip("/") else []
            return [parts.query, *steps, *after_host]
    return []


def remember(secrets: Iterable[str]) -> None:
    """With the spellings in which a library may quote them."""
    for secret in secrets:
        # A parser cuts a password at these, and then quotes the pieces as a host or a port.
        pieces = re.split(r"[@#?]", secret) + secret.splitlines()
        spellings = {secret, unquote(secret), quote(secret, safe=""), *pieces}
        _remembered.update(each for each in spellings if not _EVERYDAY_TEXT.fullmatch(each))


def remembered() -> list[str]:
    """Longest first, since one may hold another."""
    return sorted(_remembered, key=len, reverse=True)


def redact(text: str) -> str:
    for place in _PLACES:
        text = place.sub(_masking_group, text)
    for secret in remembered():
        text = text.replace(secret, _MASK)
        # A message that was cut short may end within the secret.
        if (start := secret[:_SHORTEST_TELLING_START]) in text:
            text = re.sub(rf"(?m){re.escape(start)}.*$", partial(_masking_start, secret), text)
    return text


def _masking_group(match: re.Match[str]) -> str:
    whole = match.string
    return whole[match.start() : match.start(1)] + _MASK + whole[match.end(1) : match.end()]


def _masking_start(secret: str, match: re.Match[str]) -> str:
    return _MASK if secret.startswith(match[0]) else match[0]
