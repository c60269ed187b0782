"""Putting questions with known answers to a served model, of this release or an earlier one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

COMPARED_RANKS = 10
"""A right answer further down than this counts as missed, for every model alike."""


@dataclass(frozen=True)
class Questions:
    queries: pa.Table
    """As the served model takes them: VISITS or SCANS."""
    key: str
    """The column that names a question, in queries and in answers."""
    cases: pd.DataFrame
    """A row for each question.

    - `key`;
    - `unit`: an integer shared by questions that aren't independent;
    - `shop_id`: the right answer;
    - `last_shop_id` (next-shop): where the visitor is;
    - `context` (of a day's questions): the one fact that says most about the answer.
    """
    identified: pa.Table | None = None
    """The same queries under their visitors' real ids, where `queries` are those of strangers."""

    def keep(self, is_kept: pd.Series) -> Self:
        cases = self.cases[is_kept]
        is_asked = pc.is_in(self.queries[self.key], pa.array(cases["key"], pa.string()))
        return type(self)(self.queries.filter(is_asked), self.key, cases)

    @property
    def as_in_production(self) -> Self:
        return self if self.identified is None else replace(self, queries=self.identified)

    def involving(self, shop_ids: Collection[str]) -> pd.Series:
        """Whether each question is about any of these shops."""
        return self._shops.isin(shop_ids).any(axis=1)

    @property
    def shop_ids(self) -> set[str]:
        return set(self._shops.to_numpy().ravel())

    @property
    def _shops(self) -> pd.DataFrame:
        return self.cases.filter(["shop_id", "last_shop_id"])


@dataclass(frozen=True)
class Answers:
    questions: Questions
    predictions: pd.DataFrame
    """Each question's rows are in order of rank."""

    def ranks(self, passed_over: Collection[str] = ()) -> pd.Series:
        """Of each right answer among the other shops than these; 0 where it is missed."""
        key, cases = self.questions.key, self.questions.cases
        listed = self.predictions.loc[~self.predictions["shop_id"].isin(passed_over)]
        listed = listed[["shop_id"]].assign(key=listed[key], rank=listed.groupby(key).cumcount())
        found = cases[["key", "shop_id"]].merge(listed, how="left", on=["key", "shop_id"])
        return pd.Series(found["rank"].fillna(-1).to_numpy(np.int64) + 1, index=cases.index)

    @property
    def fallback_share(self) -> float:
        """A question without any answer counts as a fallback."""
        informed = self.predictions.loc[~self.predictions["is_fallback"], self.questions.key]
        return 1 - informed.nunique() / len(self.questions.cases)


@dataclass(frozen=True)
class Knowledge:
    """What a served model has learnt about."""

    shop_ids: frozenset[str]
    baseline: str | None
    """The simple method that it can answer by too, if it has one."""
    signal_shares: Callable[[pa.Table], dict[str, float]] = lambda _queries: {}
    """How much of the queries' Wi-Fi it doesn't know (`unknown_ap`), or is absent (`no_wifi`)."""
    treats_all_as_strangers: bool = False


@dataclass(frozen=True)
class ServedModel:
    predict: Callable[..., pa.Table]
    """Takes queries, the number of ranks and, optionally, a `method`."""
    knowledge: Knowledge

    def answer(self, questions: Questions, method: str | None = None) -> Answers:
        predictions = self.predict(questions.queries, COMPARED_RANKS, method=method)
        return Answers(questions, predictions.to_pandas())

    def baseline_ranks(self, questions: Questions) -> pd.Series | None:
        baseline = self.knowledge.baseline
        return self.answer(questions, baseline).ranks() if baseline else None


def sample_of(count: int, most: int) -> np.ndarray:
    """Positions in order, the same ones each time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
