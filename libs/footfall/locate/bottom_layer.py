"""The bottom layer's inference: from the candidates' features to their probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..arrays import Flags, Floats, Groups, Integers
from ..boosters import Library, ModelFile, load_booster
from .pairs import Pairs

_FOREST_FLOOR = 1e-4
_MIN_PLAUSIBLE = 1e-3


@dataclass(frozen=True)
class Learner:
    """Log-odds for each pair: a linear part, and the trees' part."""

    wifi_column: int
    weights: Floats
    """2 x (features + intercept): for rows without Wi-Fi, and with it."""
    library: Library | Literal["forest", "none"]
    """What reads `trees_file`. A forest is LightGBM's, and gives probabilities."""
    tree_columns: Integers
    trees_file: ModelFile

    def scores(self, pairs: Pairs) -> Floats:
        scores = self.linear_scores(pairs.features)
        chosen = np.flatnonzero(self.is_plausible(scores, pairs.groups))
        if self.library != "none" and len(chosen):
            scores[chosen] += self._trees(pairs.features[chosen].take(self.tree_columns, axis=1))
        return scores

    def linear_scores(self, features: NDArray[np.float32]) -> Floats:
        if not self.weights.any():
            return np.zeros(len(features))
        both = np.einsum("pf,kf->kp", features, self.weights[:, :-1]) + self.weights[:, -1:]
        return np.where(features[:, self.wifi_column] > 0, both[1], both[0])

    @staticmethod
    def is_plausible(linear_scores: Floats, groups: Groups) -> Flags:
        """The trees skip what the linear part has all but ruled out, which is most pairs."""
        return groups.softmax(linear_scores) > _MIN_PLAUSIBLE

    @cached_property
    def _trees(self) -> Callable[[Floats], Floats]:
        if self.library != "forest":
            return load_booster(cast(Library, self.library), self.trees_file, raw_scores=True)
        predict = load_booster("lightgbm", self.trees_file, raw_scores=False)
        return lambda rows: special.logit(np.clip(predict(rows), _FOREST_FLOOR, 1 - _FOREST_FLOOR))


@dataclass(frozen=True)
class Combiner:
    """How a method combines its learners, and the calibration that follows."""

    weights: dict[str, float]
    averages_probabilities: bool = False
    """Otherwise it adds up log-odds."""
    scale: float = 1.0
    shift: float = 0.0

    def combine(self, scores: Mapping[str, Floats]) -> Floats:
        if not self.averages_probabilities:
            return np.sum([weight * scores[name] for name, weight in self.weights.items()], axis=0)
        parts = [weight * special.expit(scores[name]) for name, weight in self.weights.items()]
        return special.logit(np.clip(np.sum(parts, axis=0), 1e-12, 1 - 1e-12))

    def probabilities(self, scores: Mapping[str, Floats], groups: Groups) -> Floats:
        """A row's add up to less than 1: the rest is the chance that no candidate is right."""
        return groups.softmax(self.scale * self.combine(scores) + self.shift)
