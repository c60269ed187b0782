"""What a training hands to tracking, promotion and the report, for either model."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd
import pyarrow as pa

MIN_VISITORS = 5
"""A figure that rests on fewer visitors than this is hidden."""


@dataclass(frozen=True)
class Evaluation:
    """A training's results on held-out rows, before the refit.

    `queries` and `cases` stay in the lake. The other fields reach MLflow and hold no visitor id.
    """

    chosen: str
    """The method that was best on validation and is registered."""
    baseline: str
    """The simple method that a model must not lose to."""
    queries: pa.Table
    """The test queries as the served model takes them: VISITS or SCANS."""
    cases: pd.DataFrame
    """A row for each test query.

    - `key`: its `trip_id` or `row_id` in `queries`;
    - `time`: its time (UTC); for next-shop, when its trip began;
    - `unit`: an integer shared by queries that aren't independent (one trip, one user);
    - `shop_id`: the right answer, and for next-shop `last_shop_id`, where the visitor is;
    - `top_shop_id`, `top_probability`: the chosen method's first answer;
    - `rank_<method>` for each method: the right answer's rank from 1, or 0 where it is missed;
    - `rank_as_stranger` and `rank_as_served`, for a model that remembers visitors: the chosen
      method's with no history, and with histories as fresh as a champion's;
    - `by_<name>` for each way to slice the accuracy, such as `by_prefix_length` or `by_mall`.
    """
    metrics: dict[str, float]
    """Named `<validation|test>/<method>/<score>`, or `data/<count>`; the same names each night."""
    curves: dict[str, list[float]] = field(default_factory=dict)
    """Values by epoch or boosting round."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Aggregates for the report.

    - `importance`: `feature, family, share`;
    - `groups` (next-shop): `group, trips, visitors, typical_shops, common_moves`, the last two
      lists of shop ids and of pairs of them;
    - `coverage` (locate): `source, coverage, mean_candidates`.
    """

    def ranks(self, condition: Literal["as_stranger", "as_served"]) -> pd.Series:
        return self.cases.get(f"rank_{condition}", self.cases[f"rank_{self.chosen}"])
