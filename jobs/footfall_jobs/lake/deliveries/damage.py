"""Finding pieces that are damaged, so that their files are read again."""

from collections.abc import Iterable
from datetime import date
from typing import Self

from footfall.errors import FootfallError

from ..digests import digest_bytes
from ..store import Lake
from .ledger import Ledger, Piece, piece_path


class DamagedPieceError(FootfallError):
    @classmethod
    def about(cls, lake: Lake, table: str, piece: Piece) -> Self:
        where = f"{lake.files.uri}/{piece_path(table, piece)}"
        return cls(
            f"{where} is damaged or missing. Put back the file that its {piece.rows:,} rows of "
            f"{piece.day} came from, or restore it from a backup. To go on without those rows, "
            f"run `footfall forget {where}`."
        )


def with_damaged_files_unread(lake: Lake, ledger: Ledger, days: Iterable[date]) -> Ledger:
    """A draft in which the files that gave those days' damaged pieces count as not yet read."""
    pieces = (piece for day in days for piece in ledger.pieces(day))
    damaged = {piece.digest for piece in pieces if not _is_sound(lake, ledger.table, piece)}
    draft = ledger.draft()
    draft.mark_unread(
        {n for n, each in draft.deliveries.items() if damaged & {p.digest for p in each.pieces}}
    )
    return draft


def _is_sound(lake: Lake, table: str, piece: Piece) -> bool:
    try:
        return digest_bytes(lake.files.read(piece_path(table, piece))) == piece.digest
    except FileNotFoundError:
        return False
