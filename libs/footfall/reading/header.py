"""Finding a table's columns among the names, or positions, that a file has."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import FootfallError
from .kinds import Kind
from .settings import ReadingSettings

MAX_TITLE_ROWS = 50


class MissingColumnsError(FootfallError):
    """The file may be another kind of table."""


@dataclass(frozen=True)
class Header:
    positions: dict[str, int]
    """Where each of our columns is in the file, from 0."""
    missing: list[str]
    names: Sequence[str]
    is_data: bool
    """Whether the row may be data and not a header, and so hold a visitor's id."""

    def require_complete(self, kind: Kind) -> None:
        if not self.missing:
            return
        found = "in the file" if self.is_data else f"among {', '.join(self.names)[:300]}"
        raise MissingColumnsError(
            f"found no column for {', '.join(self.missing)} {found}. Give your columns' names, or "
            f"their positions if there is no header, under [input.columns.{kind.table}]"
        )


def is_headerless(kind: Kind, settings: ReadingSettings) -> bool:
    return any(isinstance(source, int) for source in settings.columns.get(kind.table, {}).values())


def match_header(names: Sequence[str], kind: Kind, settings: ReadingSettings) -> Header:
    """Letter case, spaces and punctuation in a name don't matter."""
    mapping = settings.columns.get(kind.table, {})
    plain_names = [_plain(name) for name in names]
    taken = {_plain(source) for source in mapping.values() if isinstance(source, str)}
    positions = {}
    for column in kind.columns:
        source = mapping.get(column)
        if isinstance(source, int) and source <= len(names):
            positions[column] = source - 1
        usual = [
            name
            for name in map(_plain, (column, *kind.aliases.get(column, ())))
            if name not in taken
        ]
        for spelling in [_plain(source), *usual] if isinstance(source, str) else usual:
            if plain_names.count(spelling) > 1:
                raise FootfallError(f"more than one column is named like {column}. Remove one")
            if spelling in plain_names:
                positions[column] = plain_names.index(spelling)
                break
    missing = [name for name in kind.required if name not in positions]
    return Header(positions, missing, names, not positions or is_headerless(kind, settings))


def find_header(
    rows: Iterable[Sequence[str]], kind: Kind, settings: ReadingSettings
) -> tuple[int, Header]:
    """The first of the rows that fits best, below any title, and its index."""
    headers = [match_header(row, kind, settings) for row in rows]
    if not headers:
        return 0, match_header([], kind, settings)
    return max(enumerate(headers), key=lambda found: fit_of(found[1]))


def fit_of(header: Header) -> tuple[int, int]:
    return -len(header.missing), len(header.positions)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
