"""Locate's top layer beside the paper's boosters, and one mall at ten times its usual size."""

import multiprocessing
import resource
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from typing import Any

import pyarrow as pa

from footfall.clock import SiteClock
from footfall.locate.experiments import TOP_MODELS, Sample, time_top_layers
from footfall.locate.preparation import Site, prepare
from footfall.locate.settings import LocateSettings
from footfall.locate.training import train
from footfall.simulate.mall import ARCADE, build_mall
from footfall.simulate.payments import SIZES, TradingMall, build_trading_malls, simulate_payment_day
from footfall.tables import PAYMENTS, SHOPS

Row = dict[str, Any]
PAPER = SIZES["paper"]
KEY = b"benchmark"


def measure(quick: bool) -> list[Row]:
    """Each job runs on one core in a new process, which makes its peak memory its own."""
    usual, large = (1000, 10_000) if quick else (50_000, 500_000)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, context, max_tasks_per_child=1) as pool:
        large_job = pool.submit(one_mall, large)
        peer_job = pool.submit(top_layers, *((1, 3000) if quick else (3, 35_000)))
        usual_job = pool.submit(one_mall, usual)
        rows, large_row, usual_row = peer_job.result(), large_job.result(), usual_job.result()
    large_row["note"] += f"; {large_row['ours'] / usual_row['ours']:.1f} times the time of a tenth"
    return [*rows, usual_row, large_row]


def top_layers(mall_count: int, payment_count: int) -> list[Row]:
    malls = build_trading_malls("paper", 0)[1 : 1 + mall_count]
    sample = Sample.of(*simulated_site(malls, payment_count), KEY)
    trials = {trial["model"]: trial for trial in time_top_layers(sample, TOP_MODELS)}
    ours, rounds = trials["network"], sample.site.settings.top_layer.rounds
    return [
        {
            "work": f"Top layer, {payment_count:,} payments in {mall_count} of the malls",
            "ours": ours["seconds"],
            "peer": trials[model]["seconds"],
            "ratio": trials[model]["seconds"] / ours["seconds"],
            "unit": "CPU s",
            "note": f"{name} multi-class, {rounds} rounds; the layer's own accuracy "
            f"{ours['accuracy_at_1']:.3f} beside {trials[model]['accuracy_at_1']:.3f}",
        }
        for model, name in [("xgboost", "XGBoost"), ("lightgbm", "LightGBM")]
    ]


def one_mall(payment_count: int) -> Row:
    mall = TradingMall.of(build_mall("small", 0, ARCADE), 1, customers=payment_count, seed=0)
    payments, site = simulated_site([mall], payment_count)
    start = time.process_time()
    prepared = prepare(payments, site, KEY, dict[str, bytes]())
    features_s = time.process_time() - start
    evaluation = train(prepared, site).evaluation
    accuracy = evaluation.metrics[f"test/{evaluation.chosen}/accuracy_at_1"]
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {
        "work": f"One mall with {payment_count:,} payments to a refitted model",
        "ours": time.process_time() - start,
        "peer": None,
        "ratio": None,
        "unit": "CPU s",
        "note": f"features {features_s:.0f} s, peak {peak_gb:.1f} GB, accuracy {accuracy:.3f}",
    }


def simulated_site(malls: Sequence[TradingMall], payment_count: int) -> tuple[pa.Table, Site]:
    days = [date(2017, 8, 1) + timedelta(days=day) for day in range(PAPER.days)]
    per_day = -(-payment_count // PAPER.days)
    payments = pa.concat_tables(simulate_payment_day(malls, day, per_day, 0) for day in days)
    shops = pa.Table.from_pylist([row for mall in malls for row in mall.shops().to_pylist()], SHOPS)
    return payments[:payment_count].cast(PAYMENTS), Site(
        shops, SiteClock("UTC"), LocateSettings(), 0
    )
