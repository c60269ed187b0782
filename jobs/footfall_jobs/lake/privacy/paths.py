"""Files whose path names their visitor, as the ledger and messages may show them."""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from urllib.parse import unquote

from footfall.reading.header import match_header
from footfall.reading.kinds import SOURCES
from footfall.settings import Settings

from .key import make_user_key

_PARTITION = re.compile(r"(?<![^/])([^/=]+)=([^/]+)(?=/)")
# An archive's members are the visitors, and not the archive.
_ARCHIVE = re.compile(r"(?i)\.(zip|tgz|tar(\.\w+)?)$")


def path_masker(settings: Settings, table: str) -> Callable[[str], str]:
    """Puts a pseudonym in the place of an id. A path that is masked already stays as it is."""
    reading, key = settings.input.reading.by_name, cache(lambda: make_user_key(settings))
    is_per_visitor = settings.input.visitor_per_file and SOURCES[table].holds_tracks

    @cache
    def is_visitor(column: str) -> bool:
        found = match_header([unquote(column)], SOURCES[table], reading).positions
        return bool(found.keys() & {"user_id", "trip_id"})

    def pseudonym(user_id: str) -> str:
        from footfall.privacy.pseudonyms import masked

        return masked(user_id, key())

    def of_partition(match: re.Match[str]) -> str:
        return f"{match[1]}={pseudonym(match[2])}" if is_visitor(match[1]) else match[0]

    def masked_path(path: str) -> str:
        if is_per_visitor and not _ARCHIVE.search(path):
            folder, name = posixpath.split(path)
            stem, suffix = posixpath.splitext(name)
            path = posixpath.join(folder, pseudonym(stem) + suffix)
        return _PARTITION.sub(of_partition, path) if "=" in path else path

    return masked_path
