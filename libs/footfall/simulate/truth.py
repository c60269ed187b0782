"""Scores recovered visits against the simulator's true ones."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa


@dataclass(frozen=True)
class Recovery:
    true_count: int
    precision: float
    recall: float
    f1: float


def score_recovery(recovered: pa.Table, truth: pa.Table, window_s: float) -> Recovery:
    """Precision over all recovered VISITS, and recall over true ones of `window_s` or more."""
    true = recovery_of_each(recovered, truth)
    is_counted = true["left_at"] - true["arrived_at"] >= pd.Timedelta(seconds=window_s)
    precision = true["is_recovered"].sum() / max(len(recovered), 1)
    recall = true["is_recovered"][is_counted].sum() / max(is_counted.sum(), 1)
    f1 = 2 * precision * recall / (precision + recall or 1)
    return Recovery(int(is_counted.sum()), float(precision), float(recall), float(f1))


def recovery_of_each(recovered: pa.Table, truth: pa.Table) -> pd.DataFrame:
    """The true visits, with `is_recovered`.

    A true visit is recovered by one found visit of its visitor and shop that overlaps it. Further
    fragments are false, and a found visit that spans two true ones recovers only one.
    """
    found, true = recovered.to_pandas(), truth.to_pandas()
    pairs = found.reset_index().merge(
        true.reset_index(), on=["user_id", "shop_id"], suffixes=("", "_true")
    )
    arrivals, departures = pairs.filter(like="arrived_at"), pairs.filter(like="left_at")
    pairs["shared"] = departures.min(axis=1) - arrivals.max(axis=1)
    pairs = pairs[pairs["shared"] >= pd.Timedelta(0)].sort_values("shared", ascending=False)
    return true.assign(is_recovered=true.index.isin(pairs.drop_duplicates("index")["index_true"]))
