"""python -m benchmarks.accuracy [DATA [SET…]]: the tables of docs/accuracy.md.

Each set is trained from its file in `examples/`, with three seeds. The default's answers come from
`footfall predict`; the other methods' come from the same registered model.
"""

import shutil
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from footfall.clock import SiteClock
from footfall.evaluation.questions import Answers, Questions
from footfall.evaluation.scores import hits_at, mean_interval
from footfall.reading.reader import read_table
from footfall.settings import load_settings
from footfall_jobs.cli.predict import predict_file
from footfall_jobs.pipelines.common.champion import key_option
from footfall_jobs.pipelines.models import models_of
from footfall_jobs.tracking.registry import CHAMPION, open_registry

from .commands import footfall

SEEDS = (0, 1, 2)
SETS = ("museum", "themepark", "edinburgh", "fsq-nyc", "ccf-m690", "uji-b1", "uji-b2", "xixi")
METHODS = {
    "next-shop": ("popularity", "markov", "lstm", "group_lstm"),
    "locate": ("knn", "random_forest", "stack"),
}
DEPTHS = {"next-shop": (1, 5, 10), "locate": (1, 3)}
EXAMPLES_DATA = "../../shared/data"


def main(data: str = "../shared/data", *names: str) -> None:
    if not Path(data).is_dir():
        sys.exit(f"{data} is not a folder. docs/accuracy.md says what it should hold.")
    print(f"Set, method, accuracy at the depths {DEPTHS}, and Acc@1 on validation")
    for name in names or SETS:
        _score(name, Path(data).resolve())


def ranks_of_answers(cases: pd.DataFrame, predictions: pd.DataFrame, key: str) -> np.ndarray:
    return Answers(Questions(pa.table({}), key, cases), predictions).ranks().to_numpy()


def example_in(name: str, data: Path) -> str:
    """A set's configuration, for any folder."""
    example = Path("examples", f"{name}.toml").read_text()
    return example.replace(EXAMPLES_DATA, str(data)).replace(f"../var/{name}", ".")


def _score(name: str, data: Path) -> None:
    folder = Path("var/accuracy", name).resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    example = example_in(name, data)
    answers = pd.read_csv(data / name / "answers.csv", dtype=str)
    key, queries = answers.columns[0], data / name / "queries.csv.gz"
    cases = answers.rename(columns={key: "key"})
    # One visitor's questions aren't independent, so intervals are over visitors.
    visitors = pd.read_csv(queries, dtype=str).groupby(key)["user_id"].first()[cases["key"]]

    ranks, validation, chosen = defaultdict(list), defaultdict(list), []
    for seed in SEEDS:
        # Keeping the unchosen methods changes no answer; a store of its own makes each a champion.
        extra = f'seed = {seed}\ntracking.uri = "sqlite:///{folder}/seed-{seed}.db"\n'
        keep_all = "locate.bottom_layer.keep_all_methods = true\n"
        (folder / "footfall.toml").write_text(extra + keep_all + example)
        settings = load_settings(folder / "footfall.toml")
        [(spec, _)] = models_of(settings)
        model = spec.name
        footfall("run", model, "--config", folder / "footfall.toml")
        predict_file(settings, model, queries, folder / "answers.parquet", 10)
        predictions = {"default": pd.read_parquet(folder / "answers.parquet")}

        with open_registry(settings, model) as registry:
            champion = registry.aliased(CHAMPION)
            service, metrics = registry.load(champion), registry.training_of(champion).metrics
        chosen.append(champion.tags["method"])
        clock, options = (
            SiteClock(settings.timezone, settings.hours),
            key_option(service.model, settings),
        )
        rows = read_table(queries, spec.query_kinds[-1], settings.input.reading, clock).rows
        for method in METHODS[model]:
            predictions[method] = service.answer(rows, 10, method=method, **options).to_pandas()
        for method, predicted in predictions.items():
            ranks[method].append(ranks_of_answers(cases, predicted, key))
            validation[method].append(
                metrics[f"validation/{method.replace('default', 'registered')}/accuracy_at_1"]
            )

    for method in (*METHODS[model], "default"):
        hits = (
            np.mean([hits_at(each, k) for each in ranks[method]], axis=0) for k in DEPTHS[model]
        )
        intervals = (mean_interval(values, visitors.to_numpy()) for values in hits)
        scores = " | ".join(f"{each.mean:.3f} ± {each.high - each.mean:.3f}" for each in intervals)
        label = (
            f"**default** ({', '.join(dict.fromkeys(chosen))})" if method == "default" else method
        )
        print(f"| {name} | {label} | {scores} | {np.mean(validation[method]):.3f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
