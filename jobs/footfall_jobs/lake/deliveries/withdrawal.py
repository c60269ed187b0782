"""Changing by hand which rows count: `forget` and `restore`. Both change a draft of the ledger."""

from collections import defaultdict
from datetime import date

from ..store import Lake
from .comparison import Division, divide_for_restored
from .ledger import Ledger, Piece, piece_path, rows_by_day
from .versions import divide_pieces


def forget_source(lake: Lake, draft: Ledger, name: str, is_there: bool) -> tuple[int, set[str]]:
    """Drops all that came under `name`. Returns its rows, and the files to be read afresh."""
    forgotten = {number: each for number, each in draft.deliveries.items() if name in each.names}
    rows = rows_by_day(forgotten.values()).total()
    draft.deliveries = {n: each for n, each in draft.deliveries.items() if n not in forgotten}
    holders = set()
    for holder, record in list(draft.files.items()):
        if not (delivery := forgotten.get(record.delivery)):
            continue
        if is_there and not delivery.is_whole and name not in (holder, record.folder):
            # An archived copy mustn't bring back what the file itself has corrected.
            emptied = {"pieces": [], "set_aside": [], "names": [holder]}
            draft.deliveries[record.delivery] = delivery.model_copy(update=emptied)
            continue
        holders.add(holder)
        if folder := draft.folders.get(draft.files.pop(holder).folder):
            folder.stamp.file = ""
    draft.folders.pop(name, None)
    remaining = {each.version for each in draft.deliveries.values()}
    for version in {each.version for each in forgotten.values()} - remaining:
        _bring_back(lake, draft, version)
    return rows, holders


def forget_earlier_versions(draft: Ledger, name: str, day: date) -> int:
    """Sets aside the day's rows that the source has held, and no longer does. Returns how many."""
    held = {each.delivery for file, each in draft.files.items() if name in (file, each.folder)}
    owned = [
        (number, piece)
        for number, delivery in draft.deliveries.items()
        if name in delivery.names and number not in held
        for piece in delivery.pieces
        if piece.day == day
    ]
    divide_pieces(draft, owned, [Division([], [piece]) for _, piece in owned], draft.next_number())
    return sum(piece.rows for _, piece in owned)


def forget_piece(draft: Ledger, location: str) -> int:
    """Drops the piece that is stored at `location`, if one is. Returns its rows."""
    rows = 0
    for delivery in draft.deliveries.values():
        for pieces in (delivery.pieces, delivery.set_aside):
            for piece in [p for p in pieces if location.endswith(piece_path(draft.table, p))]:
                pieces.remove(piece)
                delivery.is_whole, rows = False, piece.rows
    return rows


def restore_source(lake: Lake, draft: Ledger, name: str, day: date | None) -> list[date]:
    """Undoes the latest version's replacements, or the last one of `day`. Returns the days."""
    if day:
        of_name = [each for each in draft.deliveries.values() if name in each.names]
        own = {each.version for each in of_name}
        # Its versions may have replaced what came under another name, and the other way round.
        versions = (
            piece.replaced_by
            for each in draft.deliveries.values()
            for piece in each.set_aside
            if piece.day == day and (name in each.names or piece.replaced_by in own)
        )
        version = max(versions, default=0)
    elif folder := draft.folders.get(name):
        version = folder.version
    else:
        file = draft.files.get(name)
        version = draft.deliveries[file.delivery].version if file else 0
    return _bring_back(lake, draft, version, day)


def _bring_back(
    lake: Lake, draft: Ledger, version: int, only_day: date | None = None
) -> list[date]:
    restored: dict[date, list[Piece]] = defaultdict(list)
    of_version = (each for each in draft.deliveries.values() if each.version == version)
    senders = {name for each in of_version for name in each.names}
    for delivery in draft.deliveries.values():
        for piece in delivery.set_aside[:]:
            if version and piece.replaced_by == version and only_day in (None, piece.day):
                delivery.set_aside.remove(piece)
                delivery.pieces.append(piece.model_copy(update={"replaced_by": 0}))
                restored[piece.day].append(piece)
                senders.update(delivery.names)
    # Later versions may have taken over that version's rows.
    later = {
        number: each
        for number, each in draft.deliveries.items()
        if each.version == version or (each.version > version and senders.intersection(each.names))
    }
    for day, pieces in restored.items():
        if owned := [(n, p) for n, each in later.items() for p in each.pieces if p.day == day]:
            divisions = divide_for_restored(lake, draft.table, [p for _, p in owned], pieces)
            divide_pieces(draft, owned, divisions, version=0)
    return sorted(restored)
