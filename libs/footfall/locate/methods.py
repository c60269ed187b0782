"""The named methods: single learners, the paper's two ensembles, and their calibration."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Groups, Integers
from ..logit import fit_logit
from .bottom_layer import Combiner
from .learners import PAPER_LEARNERS
from .preparation import Examples

BASELINE = "knn"
_MIN_SCALE = 0.05  # on a few validation rows, a fitted weight could turn the ranking round


def fit_combiners(scores: Mapping[str, Floats], validation: Examples) -> dict[str, Combiner]:
    """`scores` are the learners' on `validation`, which they were not trained on."""
    hits = {name: 1 + (right_ranks(scores[name], validation) == 1).sum() for name in PAPER_LEARNERS}
    confidences = {name: float(count / sum(hits.values())) for name, count in hits.items()}
    # With every pair as a row of its own, the conditional logit is plain logistic regression.
    first_level = np.column_stack([scores[name] for name in PAPER_LEARNERS])
    alone = Groups.of_sizes(np.ones(len(first_level), np.int64))
    even = np.full(len(PAPER_LEARNERS), 1 / len(PAPER_LEARNERS))
    stacked = fit_logit(first_level, alone, validation.is_right, even, penalty=5)
    stacked = np.maximum(stacked, _MIN_SCALE)
    combiners = {
        **{name: Combiner({name: 1.0}) for name in scores},
        "ensemble": Combiner(confidences, averages_probabilities=True),
        "stack": Combiner(dict(zip(PAPER_LEARNERS, stacked[:-1].tolist(), strict=True))),
    }
    return {name: _calibrated(combiner, scores, validation) for name, combiner in combiners.items()}


def right_ranks(scores: Floats, examples: Examples) -> Integers:
    """For each row, the right shop's rank from 1, or 0 where it wasn't a candidate."""
    groups = examples.pairs.groups
    return groups.sum(groups.ranks(scores) * examples.is_right).astype(np.int64)


def _calibrated(combiner: Combiner, scores: Mapping[str, Floats], validation: Examples) -> Combiner:
    combined, groups = combiner.combine(scores)[:, None], validation.pairs.groups
    scale, shift = fit_logit(combined, groups, validation.is_right, np.ones(1), penalty=1)
    return replace(combiner, scale=max(float(scale), _MIN_SCALE), shift=float(shift))
