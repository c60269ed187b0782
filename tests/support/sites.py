"""A small site of visits and payments, written day by day."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
from click.testing import CliRunner

from footfall.settings import load_settings
from footfall_jobs.cli import main
from footfall_jobs.engine.runner import run_target, without_spark
from footfall_jobs.engine.state import PipelineState
from footfall_jobs.pipelines.models import PIPELINES, models_of
from footfall_jobs.tracking.registry import open_registry

FIRST_DAY = date(2026, 3, 2)
SHOP_COUNT = 12
VISITOR = "v1s1t0r"
SCAN_INPUTS = 'scans = "scans"\npayments = "payments"'
# These visitors are simple, and training takes most of a test's time.
SMALL_MODELS = """
next_shop.groups.max_groups = 2
next_shop.lstm.max_epochs = 2
next_shop.ranker.max_epochs = 1
locate.bottom_layer = {max_rounds = 5, forest_trees = 3}
"""


def day(number):
    return FIRST_DAY + timedelta(days=number)


def visits_of(number, trips=150, step=1):
    """Visitors mostly go on to the shop `step` further along."""
    random = np.random.default_rng([number, step])
    moves = np.where(
        random.random((trips, 4)) < 0.85, step, random.integers(1, SHOP_COUNT, (trips, 4))
    )
    moves[:, 0] = random.integers(SHOP_COUNT, size=trips)
    minutes = random.integers(10 * 60, 20 * 60, (trips, 1)) + 20 * np.arange(4)
    arrived_at = pd.Timestamp(day(number)) + pd.to_timedelta(minutes.ravel(), "min")
    return pd.DataFrame(
        {
            "user_id": np.repeat([f"{VISITOR}-{number}-{trip}" for trip in range(trips)], 4),
            "shop_id": [f"s{shop}" for shop in (moves.cumsum(axis=1) % SHOP_COUNT).ravel()],
            "arrived_at": arrived_at,
            "left_at": arrived_at + pd.Timedelta(minutes=15),
        }
    )


def payments_of(number, trips=40):
    visits = visits_of(number, trips)
    shop = visits["shop_id"].str[1:].astype(int)
    scans = [f"ap{s}|-40|true;ap{s + 1}|-70|false" for s in shop]
    return visits[["user_id", "shop_id"]].assign(time_stamp=visits["arrived_at"], wifi_infos=scans)


def scans_of(number, trips=40):
    """Every two minutes, through the visits of `visits_of`."""
    payments = payments_of(number, trips).drop(columns="shop_id")
    later = (pd.Timedelta(minutes=minutes) for minutes in range(0, 16, 2))
    return pd.concat(payments.assign(time_stamp=payments["time_stamp"] + each) for each in later)


class Site:
    def __init__(self, folder, inputs='visits = "visits"', settings=""):
        self.folder, self.path = folder, folder / "footfall.toml"
        self._inputs = inputs
        folder.mkdir(parents=True, exist_ok=True)
        self.configure(settings)

    def configure(self, settings):
        record = ["sh", "-c", '{ cat; echo; } >> "$0"', str(self.folder / "events")]
        self.path.write_text(
            f'site = "mall"\ntimezone = "Europe/Berlin"{SMALL_MODELS}{settings}\n'
            f"[input]\n{self._inputs}\n[notify]\ncommand = {json.dumps(record)}\n"
        )

    @property
    def settings(self):
        return load_settings(self.path)

    def deliver(self, rows, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        rows.to_csv(path, index=False)
        return path

    def deliver_days(self, numbers, **how):
        for number in numbers:
            self.deliver(visits_of(number, **how), f"visits/{day(number)}.csv")

    def deliver_scans_and_payments(self, numbers):
        for number in numbers:
            self.deliver(scans_of(number), f"scans/{day(number)}.csv")
            self.deliver(payments_of(number), f"payments/{day(number)}.csv")

    def run(self, target="next-shop", as_of=None, only=False, pipelines=PIPELINES):
        """The stages that had work to do."""
        reports = run_target(pipelines, self.settings, target, without_spark, as_of, only)
        return [report.stage for report in reports if report.had_work]

    def command(self, *arguments):
        return footfall(*arguments, "--config", self.path)

    @property
    def state(self):
        return PipelineState(self.settings, models_of(self.settings)[0][1])

    @property
    def window(self):
        return self.state.load(models_of(self.settings)[0][0].training.window)

    def table(self, name="visits"):
        return read_lake_table(self.settings.home / "mall" / name)

    def written_at(self, name="visits"):
        files = (self.settings.home / "mall" / name).glob("date=*/*.parquet")
        return {date.fromisoformat(f.parent.name[5:]): f.stat().st_mtime_ns for f in files}

    def events(self):
        path = self.folder / "events"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def aliases(self, model="next-shop"):
        with open_registry(self.settings, model) as registry:
            aliases = registry.client.get_registered_model(registry.name).aliases
        return {alias: int(version) for alias, version in aliases.items()}

    def versions(self, model="next-shop"):
        with open_registry(self.settings, model) as registry:
            return registry.versions()


def footfall(*arguments):
    """The command line, in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read_lake_table(folder, filesystem=None):
    """As another tool would, knowing nothing of manifests."""
    return ds.dataset(folder, partitioning="hive", filesystem=filesystem).to_table().to_pandas()
