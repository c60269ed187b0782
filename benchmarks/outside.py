"""python -m benchmarks.outside [DATA [queries|training [SET…]]]: the table of docs/locate.md.

`queries` trains on a set's payments and asks its queries. `training` holds out part of the payments
instead and reads no query; choose constants by that. No outside row is ever trained on.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from footfall.arrays import Floats
from footfall.clock import SiteClock
from footfall.locate.gps import EARTH_RADIUS_M
from footfall.locate.model import LocateModel
from footfall.locate.preparation import Site
from footfall.locate.settings import LocateSettings
from footfall.locate.training import train_locate
from footfall.reading import kinds
from footfall.reading.plan import read_plan
from footfall.reading.reader import read_table
from footfall.reading.settings import ReadingSettings
from footfall.tables import PAYMENTS, SCANS

from .locate import KEY

SETS = ("uji-b1", "uji-b2", "xixi", "uji-library", "ccf-m690")
OTHER_BUILDING = {"uji-b1": "uji-b2", "uji-b2": "uji-b1"}
SHIFTS_M = (100, 300, 3000)
FIRST_MONTH_OF_NEW_APS = 12
CLOCK = SiteClock("UTC")

type Trial = tuple[str, Floats, Floats]
"""What is outside, and the probabilities of the inside and of the outside rows."""


@dataclass(frozen=True)
class PublicSet:
    folder: Path
    payments: pd.DataFrame
    asked: pd.DataFrame
    """Rows that aren't trained on, with their true shops."""

    @classmethod
    def read(cls, folder: Path, part: str) -> PublicSet:
        def rows_of(name: str, kind: kinds.Kind) -> pd.DataFrame:
            return read_table(folder / name, kind, ReadingSettings(), CLOCK).rows.to_pandas()

        payments = rows_of("payments.csv.gz", kinds.PAYMENTS)
        if part == "queries":
            answers = pd.read_csv(folder / "answers.csv", dtype={"row_id": str, "shop_id": str})
            return cls(folder, payments, rows_of("queries.csv.gz", kinds.SCANS).merge(answers))
        payments = payments.sort_values("time_stamp", kind="stable")
        if folder.name in OTHER_BUILDING:
            is_asked = payments.user_id != payments.groupby("shop_id").user_id.transform("first")
        elif folder.name == "xixi":
            is_asked = payments.groupby("user_id").ngroup() % 4 == 0
        else:
            is_asked = payments.time_stamp > payments.time_stamp.quantile(0.75)
        return cls(folder, payments[~is_asked], payments[is_asked])

    def train(self, payments: pd.DataFrame) -> LocateModel:
        shops = read_plan(self.folder / "shops.csv", ReadingSettings()).shops
        rows = pa.Table.from_pandas(payments, PAYMENTS, preserve_index=False)
        return train_locate(rows, Site(shops, CLOCK, LocateSettings(), 0), KEY).refitted


def main(data: str = "../shared/data", part: str = "queries", *names: str) -> None:
    if not Path(data).is_dir() or part not in ("queries", "training"):
        sys.exit(__doc__)
    print("| Set | Outside rows | AUC | Inside over 0.5 | Outside over 0.5 | Medians |")
    print("|---|---|---|---|---|---|")
    for name in names or SETS:
        for label, inside, outside in trials(PublicSet.read(Path(data, name), part), part):
            print(f"| `{name}` | {label} | {' | '.join(figures(inside, outside))} |", flush=True)


def trials(public: PublicSet, part: str) -> Iterator[Trial]:
    name, asked, model = public.folder.name, public.asked, public.train(public.payments)
    inside, no_rows = ask(model, asked), np.empty(0)
    if name in OTHER_BUILDING:
        other = PublicSet.read(public.folder.with_name(OTHER_BUILDING[name]), part)
        yield "The other building", inside, ask(model, other.asked)
    elif name == "ccf-m690":
        yield from made_up_fixes(public, model, inside)
        return
    elif "month" in asked:
        has_new_aps = (asked["month"] >= FIRST_MONTH_OF_NEW_APS).to_numpy()
        yield "None; before the APs change", inside[~has_new_aps], no_rows
        yield "None; after the APs change", inside[has_new_aps], no_rows
    else:
        yield "None", inside, no_rows
    if part == "training":
        yield "None; half of the APs renamed (made up)", ask(model, with_new_aps(asked)), no_rows
    yield from held_out_floors(public)


def held_out_floors(public: PublicSet) -> Iterator[Trial]:
    """One model without each floor. A shop's id begins with its floor."""
    asked = public.asked
    if "month" in asked:
        asked = asked[asked["month"] < FIRST_MONTH_OF_NEW_APS]
    paid_on, asked_on = public.payments.shop_id.str[:2], asked.shop_id.str[:2]
    for floor in sorted(set(asked_on) & set(paid_on)):
        model = public.train(public.payments[paid_on != floor])
        is_outside = (asked_on == floor).to_numpy()
        probabilities = ask(model, asked)
        yield f"Floor {floor}", probabilities[~is_outside], probabilities[is_outside]


def made_up_fixes(public: PublicSet, model: LocateModel, inside: Floats) -> Iterator[Trial]:
    asked, shops = public.asked, pd.read_csv(public.folder / "shops.csv")
    elsewhere = shops[~shops.mall_id.isin(model.mall_files)].sample(
        len(asked), replace=True, random_state=0
    )
    moved = asked.assign(**{axis: elsewhere[axis].to_numpy() for axis in ("longitude", "latitude")})
    yield "Other malls' shops as fixes (made up)", inside, ask(model, moved)
    bearing = np.random.default_rng(0).uniform(0, 2 * np.pi, len(asked))
    for shift_m in SHIFTS_M:
        degrees = np.degrees(shift_m / EARTH_RADIUS_M)
        east = degrees * np.sin(bearing) / np.cos(np.radians(asked.latitude))
        moved = asked.assign(
            longitude=asked.longitude + east, latitude=asked.latitude + degrees * np.cos(bearing)
        )
        yield f"Fixes moved by {shift_m:,} m (made up)", inside, ask(model, moved)


def with_new_aps(rows: pd.DataFrame) -> pd.DataFrame:
    """Every AP whose number is odd gets a name that no model knows."""
    return rows.assign(
        wifi_infos=rows.wifi_infos.str.replace(r"([13579])\|(?=-)", r"\1x|", regex=True)
    )


def ask(model: LocateModel, rows: pd.DataFrame) -> Floats:
    """Every row claims to be in the model's mall."""
    (mall_id,) = model.mall_files
    rows = rows.assign(row_id=np.arange(len(rows)).astype(str), mall_id=mall_id)
    answers = model.predict(pa.Table.from_pandas(rows, SCANS, preserve_index=False), 1, KEY)
    assert len(answers) == len(rows)
    return answers["probability_outside"].to_numpy()


def figures(inside: Floats, outside: Floats) -> list[str]:
    def over_half(probabilities: Floats) -> str:
        count = len(probabilities)
        return f"{(probabilities > 0.5).mean():.1%} of {count:,}" if count else ""

    is_outside = np.repeat([False, True], [len(inside), len(outside)])
    has_both = len(inside) and len(outside)
    auc = f"{roc_auc_score(is_outside, np.append(inside, outside)):.3f}" if has_both else ""
    medians = ", ".join(f"{np.median(each):.2f}" for each in (inside, outside) if len(each))
    return [auc, over_half(inside), over_half(outside), medians]


if __name__ == "__main__":
    main(*sys.argv[1:])
