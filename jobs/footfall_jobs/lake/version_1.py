"""What format version 1 stored differently."""

from collections import defaultdict
from typing import Any

from footfall.settings import Settings
from footfall.storage import Entry

from .digests import fingerprint


def ledger_fields(catalog: dict[str, Any]) -> dict[str, Any]:
    """From a list of files, whose pieces said how many versions had come since."""
    deliveries: dict[int, dict[str, Any]] = {}
    files = {}
    for name, source in catalog["sources"].items():
        pieces_by_age: dict[int, list[Any]] = defaultdict(list, {0: []})
        for piece in source["pieces"]:
            pieces_by_age[piece["delivery"]].append(piece)
        for age in sorted(pieces_by_age, reverse=True):
            deliveries[len(deliveries) + 1] = {
                "names": [name],
                "pieces": pieces_by_age[age],
                # A file without rows was a copy, or has expired. To read it anew would revive them.
                "is_whole": not age and bool(pieces_by_age[age]),
                "reject_paths": [] if age else source["reject_paths"],
            }
        files[name] = {"stamp": source["stamp"] | {"change": 0}, "delivery": len(deliveries)}
    return catalog | {"deliveries": deliveries, "files": files, "last_number": len(deliveries)}


def file_stamp(entry: Entry) -> str:
    return fingerprint(entry.size, entry.modified_ns)


def reading_stamp(settings: Settings, table: str) -> str:
    given = settings.input
    how = given.model_dump(include={"encoding", "day_first", "decimal_comma", "visitor_per_file"})
    names = given.model_dump(include={"columns": {table}, "floors": {table}})
    return fingerprint(how, names, (settings.timezone, settings.hours.day_start_s))
