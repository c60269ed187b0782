"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from ..evaluation.outcome import MIN_VISITORS, Evaluation
from ..evaluation.promotion import Verdict


@dataclass(frozen=True)
class ReportContent:
    site: str
    model_name: str
    """As registered, such as `jinan-next-shop`."""
    day: date
    verdict: Verdict
    evaluation: Evaluation
    shops: pa.Table
    """SHOPS."""
    rows: pa.Table
    """The training window's VISITS or PAYMENTS. Only aggregates of them reach the page."""
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Rows over the window, by stage and then by outcome, such as `dropped_jump`.

    Shares are of the stage's total, so its outcomes must not overlap.
    """
    histograms: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """`Detection.histograms`, summed over the window."""
    days_left_out: Mapping[date, str] = field(default_factory=dict)
    """With the reason for each."""
    champion_visitors: Mapping[str, int] | None = None
    """`visitors_by_shop` of the champion's training window, where there is a champion."""


def visitors_by_shop(rows: pa.Table) -> dict[str, int]:
    """Distinct visitors of each shop that has enough of them to be shown, or kept in MLflow."""
    totals = rows.group_by("shop_id").aggregate([("user_id", "count_distinct")]).sort_by("shop_id")
    shop_ids, counts = totals.to_pydict().values()
    pairs = zip(shop_ids, counts, strict=True)
    return {shop_id: count for shop_id, count in pairs if count >= MIN_VISITORS}
