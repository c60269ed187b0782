"""Next-shop from the visits table on, beside its peers, on simulated trips."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

from footfall.arrays import Floats
from footfall.clock import DAY_US, SECOND_US, SiteClock
from footfall.next_shop.affinity import find_groups
from footfall.next_shop.node2vec import shop_vectors
from footfall.next_shop.sequences import make_sequences
from footfall.next_shop.settings import GroupSettings, NextShopSettings
from footfall.next_shop.similarity import similarity_graph
from footfall.next_shop.trips import Recogniser, Trips
from footfall.simulate.itineraries import shoppers_stops
from footfall.simulate.mall import CATEGORIES, Scale, build_mall
from footfall.tables import SHOPS, VISITS

PAPER_TRIPS = 45_315
SETTINGS = NextShopSettings()

Row = dict[str, Any]


def measure(quick: bool) -> list[Row]:
    """Each job has a new process, so that its memory is its own. Trainings run two at a time."""
    if quick:
        peers = [(_similarity, 10_000), (_grouping_beside_peer, 1500)]
        trainings = [(1000, 1, 0), (200, 1, 2000)]
    else:
        peers = [(_similarity, PAPER_TRIPS), (_grouping_beside_peer, 5000)]
        trainings = [(450_000, 1, 0), (PAPER_TRIPS, 1, 0), (6000, 11, 0), (2000, 1, 5000)]
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, spawn, max_tasks_per_child=1) as pool:
        rows = [row for job, size in peers for row in pool.submit(job, size).result()]
        return rows + list(pool.map(_training, *zip(*trainings, strict=True)))


def simulated_site(
    trip_count: int, scale: Scale = "paper", wings: int = 1
) -> tuple[pa.Table, pa.Table]:
    """VISITS and SHOPS over 15 days, for `wings` copies of the simulated mall."""
    mall, random = build_mall(scale, 0), np.random.default_rng(0)
    shop_count, parts = len(mall.shop_ids), []
    for first in range(0, trip_count, 10_000):
        stops = shoppers_stops(mall, min(10_000, trip_count - first), random)
        columns = first + stops.person, stops.shop, stops.dwell_s
        parts.append([column[stops.is_visit] for column in columns])
    person, shop, dwell_s = map(np.concatenate, zip(*parts, strict=True))
    step = np.arange(len(person)) - np.searchsorted(person, person)
    arrived_us = person * (15 * DAY_US // trip_count) + step * 3700 * SECOND_US
    trip_ids = pa.array(person).cast(pa.string())
    shop_ids = pa.array(np.arange(wings * shop_count)).cast(pa.string())
    visited = shop_ids.take(shop + person % wings * shop_count)
    left_us = arrived_us + (dwell_s * SECOND_US).astype(np.int64)
    visits = pa.table([trip_ids, trip_ids, visited, arrived_us, left_us], VISITS.names).cast(VISITS)
    listed = {
        "shop_id": shop_ids,
        "floor": np.tile(mall.floor, wings),
        "category": np.tile(np.array(CATEGORIES)[mall.category], wings),
        "x": np.add.outer(1000 * np.arange(wings), mall.x_m).ravel(),
        "y": np.tile(mall.y_m, wings),
    }
    columns = [listed.get(name, pa.nulls(len(shop_ids))) for name in SHOPS.names]
    return visits, pa.table(columns, SHOPS.names).cast(SHOPS)


@dataclass
class _Cost:
    wall_s: float = 0
    cpu_s: float = 0
    """With that of the child processes that have ended."""
    peak_gb: float = 0


@contextmanager
def _costed() -> Iterator[_Cost]:
    cost, process, done = _Cost(), psutil.Process(), threading.Event()

    def watch_memory() -> None:
        while not done.wait(0.05):
            cost.peak_gb = max(cost.peak_gb, process.memory_info().rss / 1e9)

    threading.Thread(target=watch_memory, daemon=True).start()
    wall_s, cpu_s = time.perf_counter(), sum(os.times()[:4])
    yield cost
    cost.wall_s, cost.cpu_s = time.perf_counter() - wall_s, sum(os.times()[:4]) - cpu_s
    done.set()


def _map_on_all_cores(task: Callable[[Any], Any], items: Sequence[Any], label: str) -> list[Any]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        return list(pool.map(task, items))


def _embedded_trips(trip_count: int) -> tuple[Trips, Floats]:
    """Also compiles the kernels."""
    trips = make_sequences(simulated_site(trip_count * 102 // 100)[0], SETTINGS.sequences).trips
    vectors = shop_vectors(trips, SETTINGS.sequences, 0)
    few = similarity_graph(trips.take(np.arange(200)), vectors, SETTINGS.similarity, 0)
    find_groups(few, SETTINGS.groups, 0)
    return trips.take(np.arange(trip_count)), vectors


def _similarity(trip_count: int) -> list[Row]:
    from dtaidistance import dtw_ndim
    from rapidfuzz.distance import LCSseq
    from rapidfuzz.process import cdist

    trips, vectors = _embedded_trips(trip_count)
    with _costed() as ours:
        graph = similarity_graph(trips, vectors, SETTINGS.similarity, 0, _map_on_all_cores)
    with _costed() as grouping:
        groups = find_groups(graph, SETTINGS.groups, 0)

    sample = np.split(trips.shops, trips.offsets[1:])[:1500]
    words = ["".join(map(chr, shops)) for shops in sample]
    series = [vectors[shops].astype(np.float64) for shops in sample]
    with _costed() as peer:
        cdist(words, words, scorer=LCSseq.similarity, workers=1)
        dtw_ndim.distance_matrix_fast(series, parallel=False, compact=True, inner_dist="euclidean")

    # Equal trips are compared once; only the pairs really compared are counted.
    distinct = len(graph.paths)
    our_rate = distinct * (distinct - 1) / 2 / ours.cpu_s
    peer_rate = len(sample) * (len(sample) - 1) / 2 / peer.cpu_s
    return [
        {
            "work": "SSS per core, beside rapidfuzz and dtaidistance",
            "ours": our_rate,
            "peer": peer_rate,
            "ratio": our_rate / peer_rate,
            "unit": "pairs/s",
            "note": f"{distinct:,} distinct trips of {trips.lengths.mean():.1f} visits, scaling "
            f"and edges included; the peers on {len(sample):,} of them",
        },
        _seconds(f"SSS over {trip_count:,} trips, exact", ours, f"{os.cpu_count()} processes"),
        _seconds(f"Grouping {trip_count:,} trips", grouping, f"{len(groups)} groups"),
    ]


def _grouping_beside_peer(trip_count: int) -> list[Row]:
    """Both start from their distances. footfall is asked for as many groups as the peer finds."""
    from sklearn.cluster import AffinityPropagation

    trips, vectors = _embedded_trips(trip_count)
    graph = similarity_graph(trips, vectors, SETTINGS.similarity, 0)
    distances = graph.metric.between(trips, trips).astype(np.float64)
    with _costed() as peer:
        fitted = AffinityPropagation(affinity="precomputed", random_state=0).fit(-distances)
    centres = fitted.cluster_centers_indices_
    with _costed() as ours:
        groups = find_groups(graph, GroupSettings(max_groups=len(centres), min_trips=1), 0)
    our_net = -graph.metric.between(trips, groups.exemplars).min(axis=1).sum()
    peer_net = -distances[:, centres].min(axis=1).sum()
    return [
        {
            "work": f"Grouping {trip_count:,} trips, beside scikit-learn",
            "ours": ours.wall_s,
            "peer": peer.wall_s,
            "ratio": peer.wall_s / ours.wall_s,
            "unit": "s",
            "note": f"net similarity, preferences left out: {our_net:.1f} with {len(groups)} "
            f"groups; the peer's {peer_net:.1f} with {len(centres)} in {fitted.n_iter_} rounds",
        }
    ]


def _training(trip_count: int, wings: int, longest_trip: int) -> Row:
    from footfall.next_shop.experiments import Study
    from footfall.next_shop.site import Site
    from footfall.next_shop.training import train_next_shop

    visits, shops = simulated_site(trip_count, wings=wings)
    if longest_trip:
        names = pa.repeat("long", longest_trip)
        shop_ids = shops["shop_id"].take(np.arange(longest_trip) % len(shops))
        times_us = np.arange(longest_trip) * 10 * SECOND_US
        long = pa.table([names, names, shop_ids, times_us, times_us], VISITS.names).cast(VISITS)
        visits = pa.concat_tables([long, visits])
    with _costed() as cost:
        sequences = make_sequences(visits, SETTINGS.sequences)
        groups = Study(sequences, SETTINGS, 0).groups()
        site = Site(shops, Recogniser(SiteClock("UTC"), b"key"), visits)
        training = train_next_shop(sequences, groups, site, SETTINGS, 0)
    pa.set_cpu_count(1)
    with _costed() as asking:
        answers = training.refitted.predict(visits[:100_000], 1, user_key=b"key")
    accuracy = training.evaluation.metrics[f"test/{training.evaluation.chosen}/accuracy_at_1"]
    note = f"on one core; Acc@1 {accuracy:.3f}; answers {len(answers) / asking.wall_s:,.0f} trips/s"
    work = f"Visits to a refitted model: {trip_count:,} trips, {len(sequences.shop_ids):,} shops"
    if longest_trip:
        work += f", and a trip of {longest_trip:,} visits"
    return _seconds(work, cost, note)


def _seconds(work: str, cost: _Cost, note: str) -> Row:
    note = f"{note}; {cost.peak_gb:.1f} GB in the main process"
    return {"work": work, "ours": cost.wall_s, "unit": "s", "note": note}
