"""Changing by hand which rows count: `forget` and `restore`. Both change a draft of the ledger."""

from collections import defaultdict
from datetime import date

from .catalog import Catalog, Piece, piece_path
from .comparison import divide_for_restored
from .store import Lake
from .versions import divide_pieces


def forget_source(lake: Lake, draft: Catalog, name: str) -> tuple[int, set[str]]:
    """Drops all that came under `name`. Returns its rows, and the files that last held them."""
    forgotten = {number for number, each in draft.deliveries.items() if name in each.names}
    dropped = [draft.deliveries.pop(number) for number in forgotten]
    holders = {held for held, record in draft.files.items() if record.delivery in forgotten}
    for holder in holders:
        if folder := draft.folders.get(draft.files.pop(holder).folder):
            folder.stamp.reading = ""
    draft.folders.pop(name, None)
    remaining = {each.version for each in draft.deliveries.values()}
    for version in {each.version for each in dropped} - remaining:
        _bring_back(lake, draft, version)
    return sum(piece.rows for each in dropped for piece in each.pieces), holders


def forget_piece(draft: Catalog, location: str) -> int:
    """Drops the piece that is stored at `location`, if one is. Returns its rows."""
    rows = 0
    for delivery in draft.deliveries.values():
        for piece in delivery.pieces[:]:
            if location.endswith(piece_path(draft.table, piece)):
                delivery.pieces.remove(piece)
                delivery.is_whole, rows = False, piece.rows
    return rows


def restore_source(lake: Lake, draft: Catalog, name: str, day: date | None) -> list[date]:
    """Undoes the latest version's replacements, or the last one of `day`. Returns the days."""
    if day:
        of_name = (each for each in draft.deliveries.values() if name in each.names)
        pieces = (piece for each in of_name for piece in each.set_aside if piece.day == day)
        version = max((piece.replaced_by for piece in pieces), default=0)
    elif folder := draft.folders.get(name):
        version = folder.version
    else:
        file = draft.files.get(name)
        version = draft.deliveries[file.delivery].version if file else 0
    return _bring_back(lake, draft, version, day)


def _bring_back(
    lake: Lake, draft: Catalog, version: int, only_day: date | None = None
) -> list[date]:
    restored: dict[date, list[Piece]] = defaultdict(list)
    senders = set()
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
        if each.version >= version and senders.intersection(each.names)
    }
    for day, pieces in restored.items():
        if owned := [(n, p) for n, each in later.items() for p in each.pieces if p.day == day]:
            divisions = divide_for_restored(lake, draft.table, [p for _, p in owned], pieces)
            divide_pieces(draft, owned, divisions, version=0)
    return sorted(restored)
