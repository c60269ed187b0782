"""The paper's method: an LSTM for each group, each tuned from the one for all visitors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers
from .counts import shares
from .lstm_training import Fit, TrainingSet, train_lstm
from .settings import LstmSettings
from .sss import Groups
from .trips import Paths

_ROUTED_AT_ONCE = 100_000


@dataclass(frozen=True)
class Routed:
    """Trips, and the group that each of their moves belongs to."""

    trips: Paths
    routes: Integers

    @classmethod
    def by_prefix(cls, trips: Paths, groups: Groups) -> Routed:
        """By the visits up to the move, which is all that a served model knows."""
        trips = Paths(trips.offsets, trips.shops)
        parts = np.array_split(trips.moves, len(trips.moves) // _ROUTED_AT_ONCE + 1)
        return cls(trips, np.concatenate([groups.route(trips.prefixes(part)) for part in parts]))

    @classmethod
    def by_whole_trip(cls, trips: Paths, groups: Groups) -> Routed:
        """By the whole trip, the move's target included. On test trips that is a leak."""
        return cls(trips, groups.route(trips)[trips.owners[trips.moves]])

    def training_set(self, group: int) -> TrainingSet:
        return TrainingSet(self.trips, self.trips.moves[self.routes == group])


def train_shared_lstm(
    trips: Paths, stop: Paths | int, shop_count: int, settings: LstmSettings, seed: int
) -> Fit:
    """`stop` is the validation trips, or a number of epochs."""
    popularity: Floats = shares(np.bincount(trips.shops, minlength=shop_count).astype(np.float32))
    until = stop if isinstance(stop, int) else TrainingSet(stop, stop.moves)
    return train_lstm(popularity, TrainingSet(trips, trips.moves), until, settings, seed)


def train_group_lstms(
    shared: Fit,
    train: Routed,
    stop: Routed | Sequence[int],
    group_count: int,
    settings: LstmSettings,
    seed: int,
) -> list[Fit]:
    """`stop` is the validation trips, or each group's epochs.

    A group with no move to learn from, or none to check on, keeps the shared weights.
    """
    fits = []
    for group in range(group_count):
        training_set = train.training_set(group)
        until = stop.training_set(group) if isinstance(stop, Routed) else stop[group]
        has_until = len(until.moves) if isinstance(until, TrainingSet) else until
        if len(training_set.moves) and has_until:
            fits.append(train_lstm(shared.network, training_set, until, settings, seed + 1 + group))
        else:
            fits.append(Fit(shared.network, 0, [], []))
    return fits
