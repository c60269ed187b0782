"""python -m benchmarks.regulars [DATA]: what histories and entrances add, for docs/next-shop.md.

A site's points become visits through the command line. Its oldest three quarters of trips train a
model, which is asked for each move and each first shop of the rest.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from footfall.clock import SiteClock
from footfall.evaluation.scores import hits_at
from footfall.next_shop.experiments import Study
from footfall.next_shop.monitoring import questions_of
from footfall.next_shop.sequences import make_sequences
from footfall.next_shop.site import Site
from footfall.next_shop.training import train_next_shop
from footfall.next_shop.trips import Recogniser
from footfall.reading.plan import read_plan
from footfall.settings import load_settings
from footfall.tables import TRIP_STARTS, VISITS

from .accuracy import example_in, ranks_of_answers
from .commands import footfall

KEY = b"key"


def main(data: str = "../shared/data") -> None:
    print("| Site | Question | Questions | Without | With |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        simulated, atc = Path(scratch, "simulated"), Path(scratch, "footfall.toml")
        footfall("simulate", simulated, "--scale", "small", "--seed", "1")
        _score("Simulated", simulated / "footfall.toml")
        atc.write_text(example_in("atc", Path(data).resolve()))
        _score("atc", atc)


def _score(name: str, path: Path) -> None:
    footfall("run", "visits", "--config", path)
    settings = load_settings(path)
    visits, starts = (
        pq.read_table(settings.home / settings.site / table, schema=schema)
        for table, schema in (("visits", VISITS), ("trip_starts", TRIP_STARTS))
    )
    starts = starts.filter(pc.is_in(starts["trip_id"], visits["trip_id"])).sort_by("time")
    asked = starts[len(starts) * 3 // 4 :]
    is_asked = pc.is_in(visits["trip_id"], asked["trip_id"])
    earlier, later = visits.filter(pc.invert(is_asked)), visits.filter(is_asked)

    options, clock = settings.next_shop, SiteClock(settings.timezone, settings.hours)
    shops = read_plan(settings.input.shops, settings.input.reading).shops
    sequences = make_sequences(earlier, options.sequences)
    site = Site(shops, Recogniser(clock, KEY), earlier, starts)
    groups = Study(sequences, options, 0).groups()
    model = train_next_shop(sequences, groups, site, options, 0).refitted

    def report(question: str, cases: pd.DataFrame, *answers: pa.Table) -> None:
        if len(cases):
            ranks = [ranks_of_answers(cases, each.to_pandas(), "trip_id") for each in answers]
            cells = (" / ".join(f"{hits_at(r, k).mean():.3f}" for k in (1, 5)) for r in ranks)
            print(f"| {name} | {question} | {len(cases):,} | {' | '.join(cells)} |", flush=True)

    known, moves = (
        set(earlier["user_id"].to_pylist()),
        questions_of(later, len(later)).as_in_production,
    )
    users = moves.queries.to_pandas().groupby("trip_id")["user_id"].first()[moves.cases["key"]]
    answers = [model.predict(moves.queries, 5, user_key=key) for key in (None, KEY)]
    report(
        "Next shop of returning visitors; history",
        moves.cases[np.array(users.isin(known))],
        *answers,
    )

    firsts = later.to_pandas().sort_values("arrived_at").drop_duplicates("trip_id")
    firsts, none = firsts.rename(columns={"trip_id": "key"}), VISITS.empty_table()
    unplaced = asked.set_column(3, "x", pa.nulls(len(asked), pa.float64()))
    answers = [
        model.predict(none, 5, trips, user_key=key)
        for trips, key in ((unplaced, None), (asked, None), (asked, KEY))
    ]
    report("First shop; entrance", firsts, *answers[:2])
    report(
        "First shop of returning visitors; history",
        firsts[firsts["user_id"].isin(known)],
        *answers[1:],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
