"""Finding a table's columns among the names, or positions, that a file has."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..errors import FootfallError
from .kinds import AP_READING, Kind
from .settings import ReadingSettings

MAX_TITLE_ROWS = 50
AP_PREFIX = "AP "
_OF_ROW_PER_AP = (*AP_READING, "scan_id")
_AP_NAME = re.compile(
    r"(?i)(([a-z]+[ _.-])?(w?ap|beacon|wifi)[ _-]?\d+|b[ _-]?\d+|([a-z]+[ _.])?"
    r"(?P<address>[\da-f]{1,2}([:_-][\da-f]{1,2}){5}|([\da-f]{4}[.-]?){3}))(_rssi| \(dbm\))?"
)
_OF_READINGS = r"rssi|bssid|dbm$"
_OF_SCANS = rf"{_OF_READINGS}|^(wifi|wlan|scans?|aplist|aps|accesspoints)$"


class MissingColumnsError(FootfallError):
    """The file may be another kind of table."""


@dataclass(frozen=True)
class Header:
    positions: dict[str, int]
    """Where each of our columns is in the file, from 0. An AP's own column has `AP_PREFIX`."""
    missing: list[str]
    """The required columns that the file lacks."""
    unfound: dict[str, str | int]
    """The columns that aren't where the settings say."""
    names: Sequence[str]
    is_data: bool
    """Whether the row may be data and not a header, and so hold a visitor's id."""
    unread_scans: Sequence[str] = ()
    """Columns that are named for Wi-Fi, in no layout that can be told."""

    @property
    def is_beyond_doubt(self) -> bool:
        """No title has this many of our columns, so the search for a better row can end."""
        return not (self.missing or self.unfound or self.is_data) and len(self.positions) >= 3

    def require_complete(self, kind: Kind) -> None:
        # JSON may have a member for each visitor, named by its id.
        names = [name for name in self.names if not re.search(r"\d.*\d.*\d|:\w\w:|\w@", name)]
        has_time = any(re.match(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d{10}", name) for name in self.names)
        found = "in the file" if self.is_data or has_time else f"among {', '.join(names)[:600]}"
        for column, source in self.unfound.items():
            raise MissingColumnsError(
                f"input.columns.{kind.table} says that {column} is the column {source!r}, "
                f"but there is none such {found}"
            )
        if self.missing:
            raise MissingColumnsError(
                f"found no column for {', '.join(self.missing)} {found}. Give your columns' names, "
                f"or their positions if there is no header, under [input.columns.{kind.table}]"
            )
        if self.unread_scans:
            raise FootfallError(
                f"the column {self.unread_scans[0]!r} seems to hold Wi-Fi scans, in an unknown "
                f"layout. Name wifi_infos, or bssid and rssi, under [input.columns.{kind.table}], "
                'or set input.wifi_layout to "column_per_ap", or to "wifi_infos" to do without it'
            )


def require_one_complete(headers: Sequence[Header], kind: Kind) -> None:
    """Of a file's sheets or layers, some may hold other things."""
    best = max(headers, key=lambda header: (-len(header.unfound), fit_of(header)))
    best.require_complete(kind)


def is_headerless(kind: Kind, settings: ReadingSettings) -> bool:
    return any(isinstance(source, int) for source in settings.columns.get(kind.table, {}).values())


def match_header(names: Sequence[str], kind: Kind, settings: ReadingSettings) -> Header:
    """Letter case, spaces and punctuation in a name don't matter."""
    mapping = settings.columns.get(kind.table, {})
    plain_names = [_plain(name) for name in names]
    taken = {_plain(source) for source in mapping.values() if isinstance(source, str)}
    spellings, positions = {}, {}
    for column in (*kind.columns, *kind.parts):
        source = mapping.get(column)
        usual = [n for n in (column, *kind.aliases.get(column, ())) if _plain(n) not in taken]
        if isinstance(source, str):
            usual = [source, *usual] if kind.is_query else [source]
        elif source and source <= len(names):
            positions[column] = source - 1
        spellings[column] = usual
        for spelling in usual:
            found = [at for at, name in enumerate(plain_names) if name == _plain(spelling)]
            # Punctuation does tell `@id` from `id`.
            found = [at for at in found if names[at].casefold() == spelling.casefold()] or found
            if len(found) > 1 and column in kind.columns:
                raise FootfallError(f"more than one column is named like {column}. Remove one")
            if found:
                positions[column] = found[0]
                break
    if "date" in kind.parts and "date" not in mapping and kind.time_column in positions:
        # The day of `arrival_time` is in `arrival_date`.
        own_date = plain_names[positions[kind.time_column]].replace("time", "date")
        if "date" in own_date and own_date not in taken and own_date in plain_names:
            positions["date"] = plain_names.index(own_date)
    unmapped = {column: spellings[column] for column in spellings if column not in mapping}
    positions = _nested_positions(names, unmapped, positions, kind) | positions

    lacking = [name for name in spellings if name not in positions and name not in kind.in_path]
    missing = [name for name in lacking if name in kind.required]
    unfound = {name: mapping[name] for name in lacking if name in mapping and not kind.is_query}
    is_data, unread_scans = not positions or is_headerless(kind, settings), []
    if "wifi_infos" in kind.columns and not missing:
        positions = _with_one_scan_layout(names, positions, kind, settings)
        if settings.wifi_layout == "auto" and not is_data:
            unread_scans = _unread_scans(names, positions, kind)
    return Header(positions, missing, unfound, names, is_data, unread_scans)


def _unread_scans(names: Sequence[str], positions: dict[str, int], kind: Kind) -> list[str]:
    """Beside GPS fixes, scans that went unread would make a poor model and no error."""
    if "wifi_infos" in positions or "bssid" in positions:
        return []
    # A query may have heard nothing, and an empty list doesn't show its fields.
    used, pattern = set(positions.values()), _OF_READINGS if kind.is_query else _OF_SCANS
    return [
        name for at, name in enumerate(names) if at not in used and re.search(pattern, _plain(name))
    ]


def _nested_positions(
    names: Sequence[str], spellings: dict[str, list[str]], found: dict[str, int], kind: Kind
) -> dict[str, int]:
    """Fields such as `position.x`, where no other ends so. An optional one needs one beside it."""
    by_last_step = defaultdict(list)
    for at, name in enumerate(names):
        if "." in name and at not in found.values():
            by_last_step[_plain(name.rpartition(".")[2])].append(at)
    positions = {}
    for column in spellings.keys() - found.keys():
        fitting = next(filter(None, (by_last_step.get(_plain(s)) for s in spellings[column])), [])
        if len(fitting) == 1:
            positions[column] = fitting[0]
    parents = {column: names[at].rpartition(".")[0] for column, at in (positions | found).items()}
    used = {parents[column] for column in (*kind.required, "bssid") if column in parents}
    return {column: at for column, at in positions.items() if parents[column] in used}


def _with_one_scan_layout(
    names: Sequence[str], positions: dict[str, int], kind: Kind, settings: ReadingSettings
) -> dict[str, int]:
    others = {column: at for column, at in positions.items() if column not in _OF_ROW_PER_AP}
    if "wifi_infos" in positions or settings.wifi_layout == "wifi_infos":
        return others
    if {"bssid", "rssi"} <= positions.keys() and settings.wifi_layout != "column_per_ap":
        return positions
    if settings.wifi_layout == "row_per_ap":
        return others
    used = set(others.values())
    if is_headerless(kind, settings):
        names = [f"column {at + 1}" for at in range(len(names))]
    for at, name in enumerate(names):
        known = _AP_NAME.fullmatch(name.strip())
        if at not in used and name.strip() and (known or settings.wifi_layout == "column_per_ap"):
            others[AP_PREFIX + ((known and known["address"]) or name.strip())] = at
    return others


def find_header(
    rows: Iterable[Sequence[str]], kind: Kind, settings: ReadingSettings
) -> tuple[int, Header]:
    """The first of the rows that fits best, below any title, and its index."""
    headers = []
    for row in rows:
        headers.append(header := match_header(row, kind, settings))
        if header.is_beyond_doubt:
            break
    headers = headers or [match_header([], kind, settings)]
    return max(enumerate(headers), key=lambda found: fit_of(found[1]))


def fit_of(header: Header) -> tuple[int, int]:
    return -len(header.missing), len(header.positions)


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
