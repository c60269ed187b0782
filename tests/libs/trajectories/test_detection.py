import time
from datetime import date
from datetime import time as clock_time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from footfall.clock import SiteClock
from footfall.hours import Hours
from footfall.simulate.day import CLOCK, Crowd, simulate_day
from footfall.simulate.mall import ARCADE, build_mall
from footfall.simulate.plan import shops_table
from footfall.simulate.truth import score_recovery
from footfall.tables import POINTS, STAYS
from footfall.trajectories.detection import STAY_ORDER, detect_stays
from footfall.trajectories.matching import match_shops
from footfall.trajectories.settings import CleaningSettings, StaySettings
from support.points import detect, join, shuffled, spans, stand

DAY = date(2018, 1, 3)
BOTH_DETECTORS = pytest.mark.parametrize("min_points", [None, 140])


@pytest.fixture(scope="module")
def day_points():
    return simulate_day(build_mall("tiny", 3), DAY, Crowd(30, 20, 500, 1, 1), 3).points


def by_default(table, min_points=None, clock=CLOCK):
    return detect_stays(table, clock, CleaningSettings(), StaySettings(fixed_min_points=min_points))


@BOTH_DETECTORS
@pytest.mark.parametrize("table", [POINTS.empty_table(), stand(0, 10)])
def test_no_points_or_no_usable_track(table, min_points):
    detection = by_default(table, min_points)
    assert detection.stays == STAYS.empty_table()
    assert detection.counts["kept"] == 0


@BOTH_DETECTORS
def test_row_order_chunks_and_encoding_change_nothing(day_points, min_points):
    expected = by_default(day_points, min_points)
    assert len(expected.stays) > 30
    batches = shuffled(day_points).to_batches(max_chunksize=999)
    encoded = [batch.set_column(0, "user_id", batch[0].dictionary_encode()) for batch in batches]
    assert by_default(pa.Table.from_batches(batches), min_points) == expected
    assert by_default(pa.Table.from_batches(encoded), min_points) == expected


def test_a_file_sent_twice_gives_the_same_stays(day_points):
    assert by_default(join(day_points, day_points)).stays == by_default(day_points).stays


@BOTH_DETECTORS
def test_buckets_of_visitors_add_up_to_the_whole(day_points, min_points):
    is_low = pc.field("user_id") < "8"
    whole = by_default(day_points, min_points)
    low, high = (by_default(day_points.filter(part), min_points) for part in (is_low, ~is_low))
    assert join(high.stays, low.stays).sort_by(STAY_ORDER) == whole.stays
    assert {name: low.counts[name] + high.counts[name] for name in low.counts} == whole.counts
    for name, counts in whole.histograms.items():
        assert np.add(low.histograms[name], high.histograms[name]).tolist() == counts


def test_the_machines_time_zone_changes_nothing(day_points, monkeypatch):
    expected = by_default(day_points)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Anchorage")
        time.tzset()
        elsewhere = by_default(day_points)
    time.tzset()
    assert elsewhere == expected


def test_a_track_is_one_business_day():
    across_midnight = stand(14 * 3600 - 600, 14 * 3600 + 600)
    assert detect(across_midnight).stays["trip_id"].to_pylist() == ["u/2026-03-02", "u/2026-03-03"]
    late = SiteClock("UTC", Hours(opens=clock_time(18), closes=clock_time(2)))
    assert detect(across_midnight, clock=late).stays["trip_id"].to_pylist() == ["u/2026-03-02"]


def test_trips_that_overlap_in_time_keep_their_own_stays():
    def trip(name, table):
        return table.append_column("trip_id", pa.array([name] * len(table), pa.string()))

    table = join(
        trip("long", stand(0, 900)),
        trip("prefix", stand(0, 500)),
        trip("long", stand(0, 700, user="v")),
        trip(None, stand(0, 600)),
    )
    stays = detect(shuffled(table), for_prediction=True).stays
    assert stays["trip_id"].to_pylist() == ["long", "prefix", "u/2026-03-02", "long"]
    assert spans(stays) == [(0, 900), (0, 500), (0, 600), (0, 700)]


def test_the_papers_method_finds_the_long_visits_to_small_shops():
    mall = build_mall("paper", 11, ARCADE)
    table, truth = simulate_day(mall, DAY, Crowd(500, 200, 2000, 3, 3), seed=11)
    visits, _ = match_shops(by_default(table).stays, shops_table(mall), 3, 60)
    assert score_recovery(visits, truth, 420).f1 >= 0.9


def test_real_points_give_hundreds_of_trips(public_data):
    rows = pd.read_csv(public_data / "atc" / "points.csv.gz", dtype={"user_id": str})
    rows["time"] = pd.to_datetime(rows["time"], format="ISO8601").dt.tz_localize("Asia/Tokyo")
    table = pa.table(rows).cast(POINTS)
    how = {"min_points": 20}, {"radius_m": 1, "window_s": 10}, SiteClock("Asia/Tokyo")
    stays_per_trip = detect(table, *how).stays.to_pandas().groupby("trip_id").size()
    assert (stays_per_trip >= 2).sum() > 300
