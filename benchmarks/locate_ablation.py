"""python -m benchmarks.locate_ablation [DATA [SET…]]: the ablation table of docs/locate.md.

Part of each training file is held out as the set's own queries were. No predictions file is read.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa

from footfall.clock import SiteClock
from footfall.locate.bottom_layer import Learner
from footfall.locate.experiments import Sample
from footfall.locate.history import MallHistory
from footfall.locate.learners import fit_learner, fit_linear
from footfall.locate.methods import right_ranks
from footfall.locate.observations import Observations
from footfall.locate.pairs import PAPER_FAMILIES, Pairs, family_of, pair_chunks
from footfall.locate.preparation import Examples, Prepared, Site
from footfall.locate.settings import LocateSettings
from footfall.locate.training import training_set_of
from footfall.logit import log_loss
from footfall.reading import kinds
from footfall.reading.plan import read_plan
from footfall.reading.reader import read_table
from footfall.reading.settings import ReadingSettings
from footfall.records import unpack
from footfall.simulate.payments import build_trading_malls

from .locate import KEY, simulated_site

SETS = ("ccf-m690", "uji-b2", "xixi", "simulated")
LEFT_OUT = {
    "AP counts": {"ap_count"},
    "strengths": {"strength"},
    "nearest scans": {"nearest_scan"},
    "GPS densities": {"gps_density"},
    "trade": {"trade"},
    "the user": {"user"},
}
CAPS: dict[str, tuple[str, dict[str, int]]] = {
    "No cap on a shop's scans, sequences or fixes": (
        "history",
        {f"max_{what}_per_shop": 10**6 for what in ("scans", "sequences", "fixes")},
    ),
    "2,000 training rows": ("split", {"max_training_rows": 2000}),
}


def main(data: str = "../shared/data", *names: str) -> None:
    print("| Set | Trial | Accuracy (log loss) |\n|---|---|---|")
    for name in names or SETS:
        for trial, result in trials(*hold_out(name, Path(data))):
            print(f"| {name} | {trial} | {result} |", flush=True)


def hold_out(name: str, data: Path) -> tuple[Sample, pa.Table]:
    if name == "simulated":
        malls = build_trading_malls("paper", 0)[1:2]
        payments, site = simulated_site(malls, 14_000)
    else:
        reading, clock = ReadingSettings(), SiteClock("UTC")
        payments = read_table(data / name / "payments.csv.gz", kinds.PAYMENTS, reading, clock).rows
        site = Site(read_plan(data / name / "shops.csv", reading).shops, clock, LocateSettings(), 0)
    payments = payments.sort_by("time_stamp")
    rows = payments.to_pandas()
    is_held_out = {
        "uji-b2": rows.user_id != rows.groupby("shop_id").user_id.transform("first"),
        "xixi": rows.groupby("user_id").ngroup() % 4 == 0,
    }.get(name, rows.time_stamp > rows.time_stamp.quantile(0.75)).to_numpy()
    return Sample(payments.filter(~is_held_out), site, KEY), payments.filter(is_held_out)


def trials(sample: Sample, held_out: pa.Table) -> Iterator[tuple[str, str]]:
    prepared = sample.prepare()
    training_set = training_set_of(prepared, sample.site)
    examples = examples_of(held_out, prepared, sample)
    names, features = examples.pairs.names.tolist(), examples.pairs.features
    families = {family_of(name) for name in compress(names, np.ptp(features, axis=0) > 0)}

    def ranker(families: Iterable[str]) -> str:
        return score(
            fit_learner("ranker", replace(training_set, families=[*families])).learner, examples
        )

    yield "The ranker", ranker(families)
    yield "kNN", score(fit_learner("knn", training_set).learner, examples)
    yield "The paper's LightGBM", score(fit_learner("lightgbm", training_set).learner, examples)
    yield "The paper's features only", ranker(PAPER_FAMILIES)
    yield "The linear part only", score(fit_linear(training_set), examples)
    for what, left_out in LEFT_OUT.items():
        if families & left_out:
            yield f"Without {what}", ranker(families - left_out)
    # The other sets are too small to reach a cap.
    for name, (section, values) in CAPS.items() if prepared.kind == "dates" else ():
        changed = sample.changed(section, **values)
        prepared = changed.prepare()
        learner = fit_learner("ranker", training_set_of(prepared, changed.site)).learner
        yield name, score(learner, examples_of(held_out, prepared, changed))


def examples_of(payments: pa.Table, prepared: Prepared, sample: Sample) -> Examples:
    (name,), site = prepared.names("refitted").values(), sample.site
    history = unpack(MallHistory, prepared.store[name])
    queries = Observations.of(payments, site.clock, KEY)
    pairs = Pairs.join(list(pair_chunks(history, queries, site.shops, 0, site.settings.candidates)))
    return Examples(pairs, pairs.shop_id == np.repeat(payments["shop_id"].to_pylist(), pairs.sizes))


def score(learner: Learner, examples: Examples) -> str:
    scores, groups = learner.scores(examples.pairs), examples.pairs.groups
    loss = log_loss(groups.softmax(scores), groups, examples.is_right)
    return f"{(right_ranks(scores, examples) == 1).mean():.3f} ({loss:.2f})"


if __name__ == "__main__":
    main(*sys.argv[1:])
