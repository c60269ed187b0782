"""Playing a site's nights through the real pipeline and registry."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

import mlflow
import pandas as pd

from footfall.settings import load_settings
from footfall.simulate.day import CLOCK
from footfall_jobs.engine.runner import run_target, without_spark
from footfall_jobs.pipelines.models import PIPELINES

from .worlds import World, permute_ids

FIRST_DAY, DAYS_BEFORE, NIGHTS = date(2018, 1, 1), 7, 60
_NIGHTS_TO_SETTLE = 5
_WEEKEND_CROWD = 1.3
RESENT = "the last week sent again with ids permuted"

Kind = Literal["clean", "bad", "lasting"]


@dataclass(frozen=True)
class Night:
    number: int
    kind: Kind
    what: str
    events: list[str]
    version: str
    accuracy_before: float
    """Of last night's champion, on tonight's mall."""
    accuracy: float


def schedule(world: World) -> list[tuple[Kind, str]]:
    """Each fault and change once, in a seeded order, with clean nights between."""
    blocks: list[list[tuple[Kind, str]]] = [[("bad", name)] for name in (*world.faults, RESENT)]
    blocks.append([("bad", "shop ids shifted by one")] * 2)
    blocks += [
        [("clean", what)]
        for what in ("a shop opens", "a shop closes", "a kiosk closes", "early closing")
    ]
    for name in world.changes:
        blocks.append([("lasting", name)] * 3 + [("clean", "")] * _NIGHTS_TO_SETTLE)
    blocks = [[*block, ("clean", "")] for block in blocks]
    blocks += [[("clean", "")]] * (NIGHTS - sum(map(len, blocks)))
    return [night for at in world.random.permutation(len(blocks)) for night in blocks[at]]


def play(world: World, folder: Path) -> Iterator[Night]:
    site, nights = _Site(world, folder), schedule(world)
    shops = world.by_popularity()
    world.valid_from[shops[1]] = _day(DAYS_BEFORE + nights.index(("clean", "a shop opens")))
    for number in range(DAYS_BEFORE):
        site.deliver(_day(number), site.clean_rows(_day(number)))
    site.run(_day(DAYS_BEFORE - 1))
    champion, previous = site.champion(), ""

    for number, (kind, what) in enumerate(nights):
        day = _day(DAYS_BEFORE + number)
        week = [day - timedelta(days=back) for back in range(1, 8)]
        if kind == "lasting" and what != previous:
            world.changes[what]()
        elif what.endswith("closes"):
            world.valid_to[shops[0 if "shop" in what else -1]] = day - timedelta(days=1)
        if previous == RESENT:
            site.mend()
        rows = site.clean_rows(day)
        if what == RESENT:
            site.resend(week)
        elif kind == "bad":
            rows = world.faults[what](rows, world.random)
        site.deliver(day, world.closing_early(rows) if what == "early closing" else rows)
        events, queries = site.run(day), world.questions(day)
        before, champion, previous = champion, site.champion(), what
        version, accuracy = _accuracy(champion, *queries)
        yield Night(
            number + 1, kind, what, events, version, _accuracy(before, *queries)[1], accuracy
        )


class _Site:
    def __init__(self, world: World, folder: Path) -> None:
        self.world, self.folder, self.events = world, folder, folder / "events"
        self.sound: dict[date, pd.DataFrame] = {}
        self.spoilt: list[date] = []
        (folder / "raw").mkdir(parents=True)
        record = json.dumps(["sh", "-c", '{ cat; echo; } >> "$0"', str(self.events)])
        (folder / "footfall.toml").write_text(
            f'site = "mall"\ntimezone = "{CLOCK.timezone}"\nnotify.command = {record}\n'
            f'input = {{shops = "shops.csv", {world.table} = "raw"}}\n'
        )
        self.settings = load_settings(folder / "footfall.toml")

    def clean_rows(self, day: date) -> pd.DataFrame:
        self.sound[day] = self.world.rows(day, _WEEKEND_CROWD if day.weekday() >= 5 else 1)
        return self.sound[day]

    def deliver(self, day: date, rows: pd.DataFrame) -> None:
        if len(rows):
            rows.to_csv(self.folder / "raw" / f"{day}.csv", index=False)

    def resend(self, days: list[date]) -> None:
        self.spoilt = days
        week = pd.concat({day: self.sound[day] for day in self.spoilt})
        for day, rows in permute_ids(week, self.world.random).groupby(level=0):
            self.deliver(day, rows)

    def mend(self) -> None:
        for day in self.spoilt:
            self.deliver(day, self.sound[day])

    def run(self, day: date) -> list[str]:
        self.world.shops().to_csv(self.folder / "shops.csv", index=False)
        self.events.write_text("")
        run_target(PIPELINES, self.settings, self.world.model, without_spark, day)
        return [json.loads(line)["event"] for line in self.events.read_text().splitlines()]

    def champion(self) -> mlflow.pyfunc.PyFuncModel:
        return mlflow.pyfunc.load_model(f"models:/mall-{self.world.model}@champion", True)


def _day(number: int) -> date:
    return FIRST_DAY + timedelta(days=number)


def _accuracy(
    model: mlflow.pyfunc.PyFuncModel, queries: pd.DataFrame, right: pd.Series
) -> tuple[str, float]:
    """With the model's version. A missing answer is a miss."""
    answers = model.predict(queries, params={"top_k": 1}).set_index(right.index.name)
    is_right = answers["shop_id"].reindex(right.index) == right
    return answers["model_version"].iloc[0], float(is_right.mean())
