"""Gathering what the analysts' report shows."""

from .daily import add_up
from .run import Run


def row_counts(run: Run) -> dict[str, dict[str, int]]:
    """What became of the window's rows, by stage and rule."""
    pieces = [piece for day in run.window.days for piece in run.catalog.pieces(day)]
    rejected = round(sum(piece.rejected_rows for piece in pieces))
    counts = {"ingest": {"kept": sum(piece.rows for piece in pieces), "dropped_unreadable": rejected}}
    for table in ("stays", "visits") if run.source_table == "points" else (run.training_table,):
        manifests = run.published(table)
        counts[table] = add_up([manifests[day].counts for day in run.window.days if day in manifests])
    return counts


def write_report(*a): pass
