"""Simulated malls that can change, each with the faults that its deliveries may have."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from footfall.simulate.day import CLOCK, Crowd, simulate_day
from footfall.simulate.mall import Mall, build_mall
from footfall.simulate.payments import TradingMall, build_trading_malls, simulate_payment_day
from footfall.simulate.payments_radio import Radio
from footfall.simulate.positioning import SYSTEMS

Fault = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


def shift_ids(rows: pd.DataFrame, _random: np.random.Generator) -> pd.DataFrame:
    ids = np.unique(rows["shop_id"])
    return rows.assign(shop_id=rows["shop_id"].map(dict(zip(ids, np.roll(ids, -1), strict=True))))


def permute_ids(rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    ids = np.unique(rows["shop_id"])
    others = dict(zip(ids, random.permutation(ids), strict=True))
    return rows.assign(shop_id=rows["shop_id"].map(others))


def shuffle_half(rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    others = random.permutation(rows["shop_id"].to_numpy())
    return rows.assign(shop_id=rows["shop_id"].where(random.random(len(rows)) < 0.5, others))


def lose_phones(rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    ids = rows["user_id"].unique()
    return rows[rows["user_id"].isin(ids[random.random(len(ids)) < 0.4])]


@dataclass
class World:
    model: ClassVar[str]
    table: ClassVar[str]
    time_column: ClassVar[str]
    seed: int
    valid_from: dict[str, date] = field(default_factory=dict)
    valid_to: dict[str, date] = field(default_factory=dict)
    id_suffix: str = ""

    def __post_init__(self) -> None:
        self.random = np.random.default_rng([self.seed, 14])

    @property
    def faults(self) -> dict[str, Fault]:
        return {
            "shop ids shifted by one": shift_ids,
            "shop ids permuted": permute_ids,
            "half of the shop ids shuffled": shuffle_half,
            "shop ids respelt": lambda rows, _: rows.assign(shop_id="#" + rows["shop_id"]),
            "60% of phones missing": lose_phones,
            "cut off at 15:00": lambda rows, _: rows[rows[self.time_column].dt.hour < 15],
            "nothing delivered": lambda rows, _: rows[:0],
        }

    def rows(self, day: date, scale: float = 1, seed: int = 0) -> pd.DataFrame:
        """A day's clean delivery, in local time. Another `seed` brings other people."""
        rows = self._simulate(day, scale, self.seed + 1000 * seed)
        return rows.assign(shop_id=rows["shop_id"] + self.id_suffix)

    def shops(self) -> pd.DataFrame:
        shops = self._listed()
        periods = {"valid_from": self.valid_from, "valid_to": self.valid_to}
        shops = shops.assign(**{name: shops["shop_id"].map(of) for name, of in periods.items()})
        return shops.assign(shop_id=shops["shop_id"] + self.id_suffix)

    def closing_early(self, rows: pd.DataFrame) -> pd.DataFrame:
        """At 17:00. Those who would still be there stay away, and fewer come in the last hour."""
        times = rows[self.time_column]
        last = times.groupby(rows["user_id"]).transform("max") if self.table == "visits" else times
        hours_left = 17 - (last - last.dt.normalize()) / pd.Timedelta(hours=1)
        draws = pd.Series(self.random.random(len(rows)), rows.index).groupby(rows["user_id"])
        return rows[draws.transform("first") < hours_left]

    def renumber_shops(self) -> None:
        self.id_suffix = "-b"

    def _trading(self, mall: Mall, day: date) -> Mall:
        is_open = [
            self.valid_from.get(shop, day) <= day <= self.valid_to.get(shop, day)
            for shop in mall.shop_ids
        ]
        popularity = mall.popularity * is_open
        return replace(mall, popularity=popularity / popularity.sum())

    def by_popularity(self) -> list[str]:
        """The shops of the first mall, most popular first."""
        raise NotImplementedError

    def questions(self, day: date) -> tuple[pd.DataFrame, pd.Series]:
        """Of people who are in no delivery, with the right answers by the answers' key."""
        raise NotImplementedError

    @property
    def changes(self) -> dict[str, Callable[[], None]]:
        raise NotImplementedError

    def _simulate(self, day: date, scale: float, seed: int) -> pd.DataFrame:
        raise NotImplementedError

    def _listed(self) -> pd.DataFrame:
        raise NotImplementedError


class Shoppers(World):
    """The true visits of 300 shoppers a day, in 120 shops."""

    model, table, time_column = "next-shop", "visits", "arrived_at"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.mall = build_mall("small", self.seed)

    @property
    def changes(self) -> dict[str, Callable[[], None]]:
        return {"new habits": self._change_habits, "all shops renumbered": self.renumber_shops}

    def by_popularity(self) -> list[str]:
        return [self.mall.shop_ids[shop] for shop in np.argsort(-self.mall.popularity)]

    def questions(self, day: date) -> tuple[pd.DataFrame, pd.Series]:
        visits = self.rows(day, 5, seed=1)
        position = visits.groupby("user_id").cumcount()
        prefixes, answers = [], []
        for length in range(1, position.max() + 1):
            following = visits[position == length]
            prefix = visits[(position < length) & visits["user_id"].isin(following["user_id"])]
            prefixes.append(prefix.assign(trip_id=prefix["user_id"] + f"/{length}"))
            answers.append(following.set_index(following["user_id"] + f"/{length}")["shop_id"])
        return pd.concat(prefixes), pd.concat(answers).rename_axis("trip_id")

    def _change_habits(self) -> None:
        """The simulator draws tastes, and which shops go together, from the prices."""
        shuffled: dict[str, Any] = {
            name: self.random.permutation(getattr(self.mall, name))
            for name in ("price", "popularity")
        }
        self.mall = replace(self.mall, **shuffled)

    def _simulate(self, day: date, scale: float, seed: int) -> pd.DataFrame:
        crowd = Crowd(round(300 * scale), passers_by=1, regulars=400)
        visits = simulate_day(self._trading(self.mall, day), day, crowd, seed, SYSTEMS["sparse"])
        rows = visits.visits.select(["user_id", "shop_id", "arrived_at", "left_at"]).to_pandas()
        for name in ("arrived_at", "left_at"):
            rows[name] = rows[name].dt.tz_convert(CLOCK.timezone).dt.tz_localize(None)
        return rows

    def _listed(self) -> pd.DataFrame:
        return pd.DataFrame({"shop_id": self.mall.shop_ids, "floor": self.mall.floor})


class Payers(World):
    """700 payments a day, in 200 shops of three malls."""

    model, table, time_column = "locate", "payments", "time_stamp"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.malls = build_trading_malls("small", self.seed)

    @property
    def faults(self) -> dict[str, Fault]:
        return super().faults | {
            "Wi-Fi empty": lambda rows, _: rows.assign(wifi_infos=""),
            "one mall missing": lambda rows, _: rows[rows["mall_id"] != "m_2"],
        }

    @property
    def changes(self) -> dict[str, Callable[[], None]]:
        return {"all APs replaced": self._replace_aps, "all shops renumbered": self.renumber_shops}

    def by_popularity(self) -> list[str]:
        plan = self.malls[0].plan
        return [plan.shop_ids[shop] for shop in np.argsort(-plan.popularity)]

    def questions(self, day: date) -> tuple[pd.DataFrame, pd.Series]:
        payments = self.rows(day, 5, seed=1)
        payments = payments.assign(row_id=payments.index.astype(str))
        return payments.drop(columns="shop_id"), payments.set_index("row_id")["shop_id"]

    def _replace_aps(self) -> None:
        self.malls = [
            replace(mall, radio=Radio.of(mall.plan, mall.radio.first_id + 5000, self.random))
            for mall in self.malls
        ]

    def _simulate(self, day: date, scale: float, seed: int) -> pd.DataFrame:
        malls: list[TradingMall] = [
            replace(mall, plan=self._trading(mall.plan, day)) for mall in self.malls
        ]
        rows = simulate_payment_day(malls, day, round(700 * scale), seed).to_pandas()
        # Regulars would go on paying in a shop that isn't there.
        shut = [shop for shop, first in self.valid_from.items() if day < first]
        shut += [shop for shop, last in self.valid_to.items() if day > last]
        return rows[~rows["shop_id"].isin(shut)]

    def _listed(self) -> pd.DataFrame:
        return pd.concat([mall.shops().to_pandas() for mall in self.malls], ignore_index=True)
