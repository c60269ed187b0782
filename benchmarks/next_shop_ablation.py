"""python -m benchmarks.next_shop_ablation [DATA]: the ranker's ablation in docs/next-shop.md.

Only training files are read. Each set has two folds in time: the first 60% of its trips predict
the next 20%, and the first 80% the rest.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from footfall.arrays import Floats
from footfall.boosters import Dataset, fit_booster, load_booster
from footfall.clock import SiteClock
from footfall.next_shop.features import Features
from footfall.next_shop.histories import Histories
from footfall.next_shop.predictor import allowed_after, normalise
from footfall.next_shop.ranker_training import Examples, out_of_fold_examples, train_ranker
from footfall.next_shop.scoring import Predictions
from footfall.next_shop.sequences import make_sequences
from footfall.next_shop.trips import Recogniser, VisitorTrips
from footfall.reading import kinds
from footfall.reading.plan import read_plan
from footfall.reading.reader import read_table
from footfall.reading.settings import ReadingSettings

from .next_shop import SETTINGS, simulated_site

SETS = ("museum", "themepark", "edinburgh")
FAMILIES = "trend visited place explored history second_order pace category dwell".split()  # noqa: SIM905
HABITS = ("favourites", "own_moves", "routine", "recency")


@dataclass(frozen=True)
class Fold:
    examples: Examples
    later: VisitorTrips
    values: Floats
    """Features x the moves of `later` x all shops."""

    def predictions(self, scores: Floats) -> Predictions:
        moves = self.later.moves
        allowed = allowed_after(self.later.prefixes(moves), np.ones(scores.shape, np.bool_))
        chunk = np.arange(len(moves)), normalise(softmax(scores, axis=1), allowed)
        return Predictions.of([chunk], self.later.shops[moves + 1])


def main(data: str = "../shared/data") -> None:
    reading, sites = ReadingSettings(), {}
    for name in SETS:
        visits = read_table(Path(data, name, "visits.csv"), kinds.VISITS, reading, SiteClock("UTC"))
        sites[name] = visits.rows, read_plan(Path(data, name, "shops.csv"), reading).shops
    sites["simulated"] = simulated_site(1000, "small")
    folds = [list(_folds(*site)) for site in sites.values()]
    trials: dict[str, Callable[[Fold], Floats]] = {
        "The ranker": _network,
        "Another seed": partial(_network, seed=1),
        "LightGBM on the same features": _lightgbm,
        **{f"Without `{family}`": partial(_network, without=(family,)) for family in FAMILIES},
        "Without the four families of habits": partial(_network, without=HABITS),
    }
    print(f"| Log loss | {' | '.join(sites)} | Mean | Mean Acc@1 | Mean Acc@5 |\n{'|---' * 8}|")
    for title, trial in trials.items():
        scores = [[fold.predictions(trial(fold)).scores() for fold in site] for site in folds]
        losses, *accuracies = (
            np.mean([[each[name] for each in site] for site in scores], axis=1)
            for name in ("log_loss", "accuracy_at_1", "accuracy_at_5")
        )
        cells = (f"{cell:.3f}" for cell in (*losses, *np.mean([losses, *accuracies], axis=1)))
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def _folds(visits: pa.Table, shops: pa.Table) -> Iterator[Fold]:
    sequences = make_sequences(visits, SETTINGS.sequences)
    recogniser = Recogniser(SiteClock("UTC"), b"key")
    trips = recogniser.trips(sequences.trips, recogniser.hashes(sequences.user_ids))
    count, shop_count = len(trips), len(sequences.shop_ids)
    for start, end in ((count * 3 // 5, count * 4 // 5), (count * 4 // 5, count)):
        earlier, later = map(trips.take, (np.arange(start), np.arange(start, end)))
        features = Features.of(earlier, Histories.of(earlier), shops, sequences.shop_ids)
        examples = out_of_fold_examples(earlier, features, SETTINGS.ranker, 0)
        every_shop = np.tile(np.arange(shop_count), (len(later.moves), 1))
        values = np.empty((len(examples.names), *every_shop.shape), np.float32)
        for rows, _, block in features.blocks(later.prefixes(later.moves), every_shop):
            values[:, rows] = block
        yield Fold(examples, later, values)


def _network(fold: Fold, without: tuple[str, ...] = (), seed: int = 0) -> Floats:
    kept = [name.split("/")[0] not in without for name in fold.examples.names]
    examples = replace(fold.examples, values=fold.examples.values[kept])
    return train_ranker(examples, SETTINGS.ranker, seed)[0].scores(fold.values[kept])


def _lightgbm(fold: Fold) -> Floats:
    """With the network's loss."""
    corrections = fold.examples.corrections
    is_true = np.arange(corrections.size) % corrections.shape[1] == 0

    def gradients(scores: Floats, _: object) -> tuple[Floats, Floats]:
        probabilities = softmax(scores.reshape(corrections.shape) + corrections, axis=1)
        return probabilities.ravel() - is_true, (probabilities * (1 - probabilities)).ravel() + 1e-6

    options = {
        "objective": gradients,
        "num_leaves": 8,
        "learning_rate": 0.08,
        "feature_fraction": 0.4,
        "min_sum_hessian_in_leaf": 10,
        "lambda_l2": 20,
        "max_bin": 31,
    }
    train, test = (each.reshape(len(each), -1).T for each in (fold.examples.values, fold.values))
    file = fit_booster("lightgbm", options, Dataset(train, is_true), 120, seed=0).file
    return np.reshape(load_booster("lightgbm", file, raw_scores=True)(test), fold.values.shape[1:])


if __name__ == "__main__":
    main(*sys.argv[1:])
