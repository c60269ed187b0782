"""Payments for the locate tests: written by hand, or simulated."""

from datetime import UTC, date, datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa

from footfall.clock import SiteClock
from footfall.locate.history_building import build_history
from footfall.locate.observations import Observations
from footfall.locate.pairs import Pairs, pair_chunks
from footfall.locate.preparation import Site
from footfall.locate.settings import LocateSettings
from footfall.locate.training import train_locate
from footfall.simulate.payments import build_trading_malls, simulate_payment_day
from footfall.tables import PAYMENTS, SCANS, SHOPS

KEY = b"a secret for the tests"
CLOCK = SiteClock("UTC")
NOON = datetime(2018, 1, 1, 12, tzinfo=UTC)
KEEP_EVERY_AP = {"min_scans": 1, "min_days": 1, "min_users": 1, "chi_square_share": 1}


def wifi(*names, connected=None):
    """A scan with the APs in this order of strength, 5 dB apart from -40 dBm."""
    return ";".join(
        f"{name}|{-40 - 5 * rank}|{name == connected}" for rank, name in enumerate(names)
    )


def payments_of(rows):
    return pa.Table.from_pylist([{"time_stamp": NOON} | row for row in rows], PAYMENTS)


def scans_of(rows):
    numbered = [{"time_stamp": NOON} | row | {"row_id": str(i)} for i, row in enumerate(rows)]
    return pa.Table.from_pylist(numbered, SCANS)


def shops_of(rows=()):
    return pa.Table.from_pylist(list(rows), SHOPS)


def site_of(shops=None, seed=0, **settings):
    settings.setdefault("bottom_layer", {"max_rounds": 20, "forest_trees": 10})
    return Site(shops_of() if shops is None else shops, CLOCK, LocateSettings(**settings), seed)


def history_from(rows, categories=None, **settings):
    payments = Observations.of(payments_of(rows), CLOCK, KEY)
    paid_at = np.array([row["shop_id"] for row in rows])
    settings = LocateSettings(stable_aps=KEEP_EVERY_AP, **settings)
    return build_history(payments, paid_at, categories or {}, settings, seed=0)


def pairs_for(history, row, **candidates):
    queries = Observations.of(scans_of([row]), CLOCK, KEY)
    settings = LocateSettings(candidates=candidates).candidates
    return Pairs.join(list(pair_chunks(history, queries, shops_of(), 0, settings)))


def features_for(history, row):
    """{shop: {feature: value}} for one scan."""
    pairs = pairs_for(history, row)
    return {
        shop_id: dict(zip(pairs.names.tolist(), values.tolist(), strict=True))
        for shop_id, values in zip(pairs.shop_id.tolist(), pairs.features, strict=True)
    }


@cache
def simulated_payments(days=6, per_day=200, mall_count=2):
    """PAYMENTS and SHOPS of one or two small malls, from 2018-01-01."""
    malls = build_trading_malls("tiny", 0)[:mall_count]
    dates = [date(2018, 1, 1) + timedelta(days=day) for day in range(days)]
    payments = pa.concat_tables(simulate_payment_day(malls, day, per_day, 0) for day in dates)
    shops = shops_of(shop for mall in malls for shop in mall.shops().to_pylist())
    return payments.cast(PAYMENTS), shops


@cache
def simulated_training():
    payments, shops = simulated_payments()
    return train_locate(payments, site_of(shops), KEY)


def replaced(table, **columns):
    for name, values in columns.items():
        values = pa.array(values, table[name].type)
        table = table.set_column(table.column_names.index(name), name, values)
    return table
