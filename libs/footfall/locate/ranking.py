"""Some rows' shops with their probabilities, on the way to an answer."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from ..arrays import Flags, Floats, Groups, Integers, Texts
from ..shop_filter import ShopFilter
from ..tables import LOCATE_PREDICTIONS

RANKED_ROWS = LOCATE_PREDICTIONS.set(0, pa.field("row", pa.int64()))


@dataclass(frozen=True)
class Ranking:
    groups: Groups
    shop_id: Texts
    probabilities: Floats
    probability_outside: Floats
    """For each row."""
    is_fallback: bool = False

    @classmethod
    def empty(cls, probability_outside: Floats) -> Self:
        """Rows with no shops yet."""
        groups = Groups(np.empty(0, np.int64), len(probability_outside))
        return cls(groups, np.empty(0, np.str_), np.empty(0), probability_outside)

    @property
    def leftover(self) -> Floats:
        """Each row's probability that none of its shops is right."""
        return np.maximum(1 - self.groups.sum(self.probabilities), 0)

    def cells(self, sorted_shop_ids: Texts) -> tuple[Integers, Integers]:
        """Where each pair is in a table of rows x these shops."""
        return self.groups.row, np.searchsorted(sorted_shop_ids, self.shop_id)

    def of_rows(self, is_kept: Flags) -> Ranking:
        kept = self._take(np.flatnonzero(is_kept[self.groups.row]))
        groups = Groups((np.cumsum(is_kept) - 1)[kept.groups.row], int(is_kept.sum()))
        return replace(kept, groups=groups, probability_outside=self.probability_outside[is_kept])

    def filtered(self, shop_filter: ShopFilter) -> Ranking:
        return self._take(np.flatnonzero(allowed(self.shop_id, shop_filter)))

    def followed_by(self, row: Integers, shop_id: Texts, probabilities: Floats) -> Ranking:
        """With more pairs, which lose any tie with the present ones."""
        joined = replace(
            self,
            groups=replace(self.groups, row=np.append(self.groups.row, row)),
            shop_id=np.append(self.shop_id, shop_id),
            probabilities=np.append(self.probabilities, probabilities),
        )
        return joined._take(np.argsort(joined.groups.row, kind="stable"))

    def top(self, top_k: int, rows: Integers) -> pa.Table:
        """RANKED_ROWS, with `rows` as the rows' numbers."""
        ranks = self.groups.ranks(self.probabilities)
        kept = ranks <= top_k
        row, shop_ids = self.groups.row[kept], self.shop_id[kept].tolist()
        columns = [
            rows[row],
            ranks[kept],
            shop_ids,
            self.probabilities[kept],
            np.full(len(row), self.is_fallback),
            self.probability_outside[row],
        ]
        return pa.table(columns, schema=RANKED_ROWS)

    def _take(self, pairs: Integers) -> Ranking:
        return replace(
            self,
            groups=replace(self.groups, row=self.groups.row[pairs]),
            shop_id=self.shop_id[pairs],
            probabilities=self.probabilities[pairs],
        )


def allowed(shop_ids: Texts, shop_filter: ShopFilter) -> Flags:
    return shop_filter.allows(pa.array(shop_ids.tolist(), pa.string()))


def best_cells(scores: Floats, is_wanted: Flags, count: int) -> tuple[Integers, Integers]:
    """The row and column of each row's `count` highest wanted scores, highest first."""
    best = np.argsort(np.where(is_wanted, -scores, np.inf), axis=1, kind="stable")[:, :count]
    row, place = np.nonzero(np.take_along_axis(is_wanted, best, axis=1))
    return row, best[row, place]
