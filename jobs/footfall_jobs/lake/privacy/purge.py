"""Bringing what one pipeline has stored into line with the site's policy.

The ledger says which policy the stored data follows, and is written last. So whatever run comes
after an interruption starts again, and finds less to do.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from footfall.hashes import Hashes
from footfall.privacy.pseudonyms import hash_visitors, pseudonymised
from footfall.privacy.visitors import Visitors
from footfall.reading.ids import with_one_id_each

from ..datasets import Blob, Dataset, IngestedTable, Retention, Table
from ..deliveries.ledger import AppliedPolicy, Delivery, Ledger, Piece
from ..deliveries.pieces import in_buckets, read_piece, write_piece
from ..store import Lake, Partition, partition_path
from .policy import Policy
from .search import are_theirs, counts_in_blob, stored_parts, their_rows

# Each holds a piece of some hundred megabytes, several times over.
_MOST_THREADS = 4


@dataclass
class Removed:
    rows: Counter[str] = field(default_factory=Counter)
    """By table."""
    trainings: int = 0
    """Whose intermediate results held them."""
    sources: set[str] = field(default_factory=set)
    """The ledger's names of the files that brought them."""
    closed_days: set[date] = field(default_factory=set)
    """On which they were found, but whose files the ledger no longer knows."""


class _Rewritten(NamedTuple):
    piece: Piece | None
    excluded_rows: int = 0


def applied(policy: Policy) -> AppliedPolicy:
    return AppliedPolicy(
        is_pseudonymised=policy.pseudonymises,
        excluded=sorted(policy.excluded.hints),
        erased=sorted(policy.erased.hints),
    )


class Purge:
    """Changes a draft of the ledger, and everything else at once."""

    def __init__(self, lake: Lake, ledger: Ledger, policy: Policy, again: Visitors | None) -> None:
        """`again` are looked for even if the ledger says that they are gone."""
        self._lake, self._policy, before = lake, policy, ledger.policy
        self._before, self._draft = ledger, ledger.draft()
        self._converts = policy.pseudonymises and not before.is_pseudonymised
        self._excluded = policy.excluded.without(before.excluded)
        self._unwanted = self._excluded | policy.erased.without(before.erased)
        if again:
            self._unwanted |= again
        self._removed = Removed()

    def run(self, datasets: Sequence[Dataset]) -> tuple[Ledger, Removed]:
        """Returns the draft."""
        holders = [each for each in datasets if each.holds_visitors]
        if self._unwanted or self._converts:
            for dataset in holders:
                self._lake.files.delete_drafts(dataset.name)
            self._drop_trainings([each for each in holders if each.retention is Retention.TRAINING])
            for table in (each for each in holders if each.retention is not Retention.TRAINING):
                assert isinstance(table, Table), f"{table.name} can't be rewritten row by row"
                (self._rewrite_pieces if isinstance(table, IngestedTable) else self._rewrite)(table)
        if set(self._draft.policy.excluded) - self._policy.excluded.hints.keys():
            deliveries = self._draft.deliveries.items()
            self._draft.mark_unread({number for number, each in deliveries if each.excluded_rows})
        return self._draft, self._removed

    def _drop_trainings(self, datasets: list[Dataset]) -> None:
        """A training's results stand or fall together, and the next one makes them again."""
        hashes = hash_visitors(self._unwanted.pseudonyms, self._policy.key)
        for day in {day for dataset in datasets for day in self._lake.days(dataset)}:
            holders = (
                each for each in datasets if self._converts or self._holds(each, day, hashes)
            )
            if holder := next(holders, None):
                self._removed.trainings += 1
                # It goes last, so that the rest is found again after an interruption.
                for dataset in sorted(datasets, key=lambda each: each is holder):
                    self._lake.drop(dataset, day)

    def _holds(self, dataset: Dataset, day: date, hashes: Hashes) -> bool:
        lake, visitors = self._lake, self._unwanted
        if isinstance(dataset, Blob):
            return any(counts_in_blob(lake, dataset, day, visitors, hashes))
        assert isinstance(dataset, Table)
        return bool(lake.manifest(dataset, day) and their_rows(lake, dataset, day, visitors))

    def _rewrite(self, table: Table) -> None:
        """Each day keeps its fingerprint, so only what is made from it is redone."""
        lake, holders = self._lake, self._draft.names_by_reject_path()
        for day, part in stored_parts(lake, table, self._draft.table):
            rows = lake.read(part, day)
            is_theirs = are_theirs(rows, self._unwanted, self._policy.has_ids_as_file_names)
            if is_theirs.any():
                self._removed.rows[table.name] += int(is_theirs.sum())
                self._removed.sources.update(holders.get(partition_path(part, day), ()))
                self._removed.closed_days |= {day} & self._draft.closed_days.keys()
            if (is_theirs.any() or self._converts) and (was := lake.manifest(part, day)):
                kept = table.in_order(self._converted(rows.filter(~is_theirs)))
                lake.publish(part, day, Partition(kept, was.counts, was.details), was.fingerprint)

    def _rewrite_pieces(self, table: Table) -> None:
        stored = {(piece.day, piece.digest): piece for piece in self._draft.stored_pieces}
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as threads:
            results = dict(
                zip(stored, threads.map(self._rewrite_piece, stored.values()), strict=True)
            )
        for delivery in self._draft.deliveries.values():
            delivery.pieces = list(self._entered(delivery, delivery.pieces, results, table))
            delivery.set_aside = list(self._entered(delivery, delivery.set_aside, results, table))
        changed = {
            day for (day, digest), (new, _) in results.items() if not new or new.digest != digest
        }
        # A day that has lost excluded visitors is measured anew, as if they had never been read.
        remeasured = {day for (day, _), each in results.items() if each.excluded_rows}
        self._draft.keep_digests(self._before, changed - remeasured)

    def _entered(
        self,
        delivery: Delivery,
        pieces: list[Piece],
        results: Mapping[tuple[date, str], _Rewritten],
        table: Table,
    ) -> Iterator[Piece]:
        """What has become of some of a delivery's pieces."""
        for old in pieces:
            new, excluded_rows = results[old.day, old.digest]
            if lost_rows := old.rows - (new.rows if new else 0):
                self._removed.rows[table.name] += lost_rows
                self._removed.sources.update(delivery.names)
            if excluded_rows:
                delivery.count_excluded(old.day, excluded_rows)
            if new:
                yield old.model_copy(update={"digest": new.digest, "rows": new.rows})

    def _rewrite_piece(self, piece: Piece) -> _Rewritten:
        lake, table = self._lake, self._draft.table
        user_ids = read_piece(lake, table, piece, ["user_id"])["user_id"]
        is_theirs = self._unwanted.among(user_ids)
        if not (is_theirs.any() or self._converts):
            return _Rewritten(piece)
        excluded_rows = int(self._excluded.among(user_ids.filter(is_theirs)).sum())
        if is_theirs.all():
            return _Rewritten(None, excluded_rows)
        rows = self._converted(read_piece(lake, table, piece).filter(~is_theirs))
        rows = in_buckets(rows) if self._converts and "bucket" in rows.column_names else rows
        new = write_piece(lake, table, piece.day, rows.combine_chunks(), piece.rejected_rows)
        return _Rewritten(new, excluded_rows)

    def _converted(self, rows: pa.Table) -> pa.Table:
        if not self._converts:
            return rows
        if "user_id" in rows.column_names:
            return pseudonymised(with_one_id_each(rows), self._policy.key)
        return self._policy.masked_rejects(rows)
