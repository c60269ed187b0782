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
    """How well VISITS agree with the true visits that last longer than the window.

    A recovered visit is right when such a true visit has its visitor and shop, and they share more
    than half of the time that either covers. Any other, even of a real but shorter visit, is wrong.
    """
    found, true = recovered.to_pandas(), truth.to_pandas()
    true = true[true["left_at"] - true["arrived_at"] > pd.Timedelta(seconds=window_s)]
    pairs = found.merge(true, on=["user_id", "shop_id"], suffixes=("", "_true"))
    arrivals, departures = pairs.filter(like="arrived_at"), pairs.filter(like="left_at")
    shared = departures.min(axis=1) - arrivals.max(axis=1)
    covered = departures.max(axis=1) - arrivals.min(axis=1)
    right = len(pairs[2 * shared > covered].drop_duplicates(["user_id", "arrived_at_true"]))
    return Recovery(
        true_count=len(true),
        precision=right / max(len(found), 1),
        recall=right / max(len(true), 1),
        f1=2 * right / max(len(found) + len(true), 1),
    )
