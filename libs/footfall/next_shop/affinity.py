"""Groups of trips, by affinity propagation on a sparse graph.

scikit-learn's needs the full matrix, and is 50 times slower on 5,000 trips.
"""

import logging

import numba
import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..compiled import CACHE
from .settings import GroupSettings
from .similarity import SimilarityGraph
from .sss import Groups

_STABLE_ROUNDS = 8
_ROUNDS_PER_PREFERENCE = 30
_log = logging.getLogger(__name__)


class Messages:
    """Responsibilities and availabilities along the edges; column 0 is a path's edge to itself."""

    def __init__(self, targets: Integers, similarities: Floats, damping: float) -> None:
        own = np.arange(len(targets))[:, None]
        self.targets = np.hstack([own, targets], dtype=np.uint32, casting="unsafe")
        self.similarities = np.hstack([np.zeros_like(own), similarities], dtype=np.float32)
        self.responsibilities = np.zeros_like(self.similarities)
        self.availabilities = np.zeros_like(self.similarities)
        self._support = np.zeros(len(targets), np.float32)
        self._damping = np.float32(damping)

    def exchange(self, preference: float) -> Integers:
        """One round. Returns the paths that now take themselves for exemplars."""
        self.similarities[:, 0] = preference
        self._support = _exchange(
            self.targets,
            self.similarities,
            self.responsibilities,
            self.availabilities,
            self._support,
            self._damping,
        )
        return np.flatnonzero(self.responsibilities[:, 0] + self.availabilities[:, 0] > 0)


@numba.njit(cache=CACHE, fastmath={"nnan", "nsz"})
def _exchange(
    targets: NDArray[np.uint32],
    similarities: Floats,
    responsibilities: Floats,
    availabilities: Floats,
    support: Floats,
    damping: np.float32,
) -> Floats:
    """`support` is each path's own responsibility plus the positive ones that others send it."""
    zero, fresh = np.float32(0), np.float32(1) - damping
    new_support = np.zeros_like(support)
    for path in range(len(targets)):
        target, similarity = targets[path], similarities[path]
        responsibility, availability = responsibilities[path], availabilities[path]
        availability[0] += fresh * (support[path] - responsibility[0] - availability[0])
        best, second, best_edge = availability[0] + similarity[0], np.float32(-np.inf), 0
        for edge in range(1, len(target)):
            others = min(zero, support[target[edge]] - max(zero, responsibility[edge]))
            availability[edge] += fresh * (others - availability[edge])
            offer = availability[edge] + similarity[edge]
            if offer > second:
                second = min(offer, best)
                if offer > best:
                    best, best_edge = offer, edge
        for edge in range(len(target)):
            best_other = second if edge == best_edge else best
            responsibility[edge] = damping * responsibility[edge] + fresh * (
                similarity[edge] - best_other
            )
        new_support[path] += responsibility[0]
        for edge in range(1, len(target)):
            if responsibility[edge] > 0:
                new_support[target[edge]] += responsibility[edge]
    return new_support


def find_groups(graph: SimilarityGraph, settings: GroupSettings, seed: int) -> Groups:
    """At most `max_groups` groups of at least `min_trips` trips, largest first; never none."""
    wanted = int(np.clip(graph.weights.sum() // settings.min_trips, 1, settings.max_groups))
    exemplars: Integers = np.arange(len(graph.paths))
    if len(exemplars) > wanted:
        exemplars = _propagate(graph, wanted, settings, np.random.default_rng(seed))
    distances = graph.metric.between(graph.paths, graph.paths.take(exemplars))
    kept = _dissolve(distances, graph.weights, wanted, settings.min_trips)
    return Groups(graph.metric, graph.paths.take(exemplars[kept]))


def _propagate(
    graph: SimilarityGraph, wanted: int, settings: GroupSettings, random: np.random.Generator
) -> Integers:
    """Lowers the preference until a settled set of exemplars would be too few; keeps the last."""
    # A little noise breaks the ties on which messages would swing for ever.
    noise = 1e-5 * random.random(graph.distances.shape, np.float32)
    similarities = -(graph.distances + noise) * graph.weights[:, None].astype(np.float32)
    messages = Messages(graph.targets, similarities, settings.damping)
    preference = -float(np.median(graph.distances[np.isfinite(graph.distances)])) - 1e-3
    exemplars: Integers = np.empty(0, np.int64)
    enough = exemplars
    stable_rounds = rounds = 0
    for _ in range(settings.max_iterations):
        previous, exemplars = exemplars, messages.exchange(preference)
        stable_rounds = stable_rounds + 1 if np.array_equal(previous, exemplars) else 0
        rounds += 1
        is_settled, is_few = stable_rounds >= _STABLE_ROUNDS, len(exemplars) <= wanted
        # On the way down a rough count will do; only the last set has to settle.
        if not len(exemplars) or not (
            is_settled or (rounds >= _ROUNDS_PER_PREFERENCE and not is_few)
        ):
            continue
        if is_few:
            return enough if len(exemplars) < wanted and len(enough) else exemplars
        enough, stable_rounds, rounds = exemplars, 0, 0
        preference *= float(np.clip(len(exemplars) / wanted, 1.3, 3))
    _log.warning(
        "Affinity propagation didn't settle, so exemplars are chosen from the shared candidates. "
        "Raise next_shop.groups.damping or max_iterations."
    )
    return np.unique(graph.targets[0])


def _dissolve(distances: Floats, weights: Integers, wanted: int, min_trips: int) -> Integers:
    """Drops the least missed exemplars, then those of small groups. Returns the columns left."""
    kept = np.arange(distances.shape[1])
    while len(kept) > 1:
        left = distances[:, kept]
        groups = left.argmin(axis=1)
        sizes = np.bincount(groups, weights, len(kept))
        if len(kept) > wanted:
            nearest, second = np.partition(left, 1, axis=1)[:, :2].T
            kept = np.delete(
                kept, np.bincount(groups, weights * (second - nearest), len(kept)).argmin()
            )
        elif sizes.min() < min_trips:
            kept = np.delete(kept, sizes.argmin())
        else:
            return kept[np.argsort(-sizes, kind="stable")]
    return kept
