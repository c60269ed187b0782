"""The site's rules on visitors' ids, and what the lake remembers of them."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from filelock import FileLock
from pydantic import BaseModel

from footfall.errors import FootfallError
from footfall.privacy.pseudonyms import key_check_of
from footfall.privacy.texts import masked_rejects, rejects_of
from footfall.privacy.visitors import Visitors
from footfall.serving.user_key import KEY_FILE_VARIABLE
from footfall.settings import Settings

from ..store import Lake
from .key import find_user_key, key_path, make_user_key

_RECORD_PATH = "_privacy.json"


class _Record(BaseModel):
    """Of the whole site. Without the key, it says nothing of anyone."""

    key_check: str = ""
    """Of the key that pseudonyms and erasures depend on, once there are any."""
    is_pseudonymised: bool = False
    erased: dict[str, int] = {}
    """`Visitors.hints`."""


@dataclass(frozen=True)
class Policy:
    key: bytes
    pseudonymises: bool
    excluded: Visitors
    erased: Visitors
    has_ids_as_file_names: bool

    @classmethod
    def of(cls, settings: Settings, excluded_ids: Collection[str]) -> Self:
        record, pseudonymises = _read(Lake.of(settings)), settings.privacy.pseudonymise
        if record.is_pseudonymised and not pseudonymises:
            raise FootfallError(
                "The lake holds pseudonyms, so real ids would make two people of one. "
                "Set privacy.pseudonymise = true again, or start a new lake."
            )
        key = site_key(settings)
        if pseudonymises and not record.is_pseudonymised:
            with _changing(settings) as record:
                record.is_pseudonymised = True
        excluded, erased = Visitors.of(excluded_ids, key), Visitors(key, record.erased)
        return cls(key, pseudonymises, excluded, erased, settings.input.visitor_per_file)

    def without_unwanted(self, rejects: pa.Table) -> pa.Table:
        for visitors in (self.excluded, self.erased):
            rejects = rejects.filter(~rejects_of(rejects, visitors, self.has_ids_as_file_names))
        return rejects

    def masked_rejects(self, rejects: pa.Table) -> pa.Table:
        return masked_rejects(rejects, self.key, self.has_ids_as_file_names)


def site_key(settings: Settings) -> bytes:
    """Made on first use. Once the lake depends on it, no other will do."""
    key, expected = find_user_key(settings), _read(Lake.of(settings)).key_check
    if expected and key_check_of(key) != expected:
        raise FootfallError(
            f"The user key is {'another one' if key else 'missing'}, and the lake's pseudonyms "
            f"and erasures mean nothing without theirs. Put it back at {key_path(settings)}, or "
            f"name it in {KEY_FILE_VARIABLE}."
        )
    return key or make_user_key(settings)


def remember_erased(settings: Settings, visitors: Visitors) -> None:
    """From here on, no run takes them in, and any run finishes their erasure."""
    with _changing(settings) as record:
        record.erased |= visitors.hints


@contextmanager
def _changing(settings: Settings) -> Iterator[_Record]:
    lake = Lake.of(settings)
    with FileLock(settings.home / settings.site / ".privacy.lock"):
        record = _read(lake)
        record.key_check = key_check_of(site_key(settings))
        yield record
        lake.files.write(_RECORD_PATH, record.model_dump_json().encode(), durable=True)


def _read(lake: Lake) -> _Record:
    try:
        return _Record(**json.loads(lake.files.read(_RECORD_PATH)))
    except FileNotFoundError:
        return _Record()
    except ValueError:
        raise FootfallError(
            f"{lake.files.uri}/{_RECORD_PATH} is damaged. It lists who was erased, so restore it "
            "from a backup."
        ) from None
