"""The figures of a training run: scores, coverage and feature importance."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ..arrays import Flags, Floats, ratio
from ..evaluation.scores import calibration_error, hits_at, reciprocal_ranks
from ..logit import log_loss
from .candidates import RULES, Source
from .methods import right_ranks
from .pairs import HAS_WIFI_FEATURE, Pairs, family_of
from .preparation import Examples

_IMPORTANCE_ROWS = 300


class Predictions:
    """One method's predictions on some examples."""

    def __init__(self, probabilities: Floats, examples: Examples) -> None:
        self.probabilities, self.examples = probabilities, examples
        self.groups = examples.pairs.groups
        self.ranks = right_ranks(probabilities, examples)
        self.top_probabilities = self.groups.max(probabilities, at_least=0)

    def scores(self, is_counted: Flags | None = None) -> dict[str, float]:
        """Over all rows or some. AUC is over their pairs, and left out where it is undefined."""
        rows = np.ones(len(self.ranks), np.bool_) if is_counted is None else is_counted
        ranks, pairs = self.ranks[rows], rows[self.groups.row]
        is_right = self.examples.is_right[pairs]
        has_auc = is_right.any() and not is_right.all()
        scores = {
            "accuracy_at_1": hits_at(ranks, 1).mean(),
            "accuracy_at_3": hits_at(ranks, 3).mean(),
            "mrr": reciprocal_ranks(ranks).mean(),
            "auc": roc_auc_score(is_right, self.probabilities[pairs]) if has_auc else np.nan,
            "coverage": (ranks > 0).mean(),
            "calibration_error": calibration_error(self.top_probabilities[rows], ranks == 1),
        }
        return {name: float(value) for name, value in scores.items() if not np.isnan(value)}

    @property
    def log_loss(self) -> float:
        return log_loss(self.probabilities, self.groups, self.examples.is_right)

    def top_shop_ids(self) -> np.ndarray:
        """None for a row with no candidate."""
        is_top = self.groups.ranks(self.probabilities) == 1
        shop_ids = np.full(len(self.ranks), None)
        shop_ids[self.groups.row[is_top]] = self.examples.pairs.shop_id[is_top]
        return shop_ids


def coverage_table(examples: Examples) -> pd.DataFrame:
    """For each source, the rules together and the union: how often it holds the right shop."""
    named = {str(source.name).lower(): source for source in Source}
    named |= {"rules": RULES, "union": ~Source(0)}
    row_count, rows = len(examples.pairs.sizes), []
    for name, source in named.items():
        is_proposed = examples.pairs.sources & np.uint8(source) > 0
        found = (is_proposed & examples.is_right).sum()
        rows.append((name, found / row_count, is_proposed.sum() / row_count))
    return pd.DataFrame(rows, columns=["source", "coverage", "mean_candidates"])


def importance_table(
    score: Callable[[Pairs], Floats], examples: Examples, seed: int
) -> pd.DataFrame:
    """How far the probabilities move when a feature is shuffled, as a share of all such moves."""
    random, groups = np.random.default_rng(seed), examples.pairs.groups
    pairs = examples.keep(
        (random.permutation(groups.row_count) < _IMPORTANCE_ROWS)[groups.row]
    ).pairs
    probabilities, moves = pairs.groups.softmax(score(pairs)), np.zeros(len(pairs.names))
    for column in np.flatnonzero((pairs.features != pairs.features[:1]).any(axis=0)):
        if pairs.names[column] == HAS_WIFI_FEATURE:
            continue  # it picks which weights apply, so a shuffled one means nothing
        shuffled = replace(pairs, features=pairs.features.copy())
        random.shuffle(shuffled.features[:, column])
        moves[column] = np.abs(pairs.groups.softmax(score(shuffled)) - probabilities).sum()
    families = [family_of(name) for name in pairs.names.tolist()]
    table = {"feature": pairs.names, "family": families, "share": ratio(moves, moves.sum())}
    return pd.DataFrame(table).sort_values("share", ascending=False, ignore_index=True)


def prefixed(prefix: str, values: Mapping[str, float]) -> dict[str, float]:
    return {f"{prefix}/{name}": float(value) for name, value in values.items()}


def metric_name(mall_id: str) -> str:
    """A mall's id as MLflow accepts it. One that had to change gets a suffix, to stay distinct."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", mall_id)[:60]
    if plain == mall_id:
        return mall_id or "unnamed"
    return f"{plain}-{hashlib.sha256(mall_id.encode()).hexdigest()[:8]}"
