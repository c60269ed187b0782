"""Cases that have broken other stay detectors."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.tables import STAYS
from footfall.trajectories.pieces import cut_into_pieces
from footfall.trajectories.tracks import Fixes, Tracks
from support.points import detect, join, points, spans, stand, with_noise

WITHOUT_JUMP_RULE = {"jump_margin_m": 1e9}


def stays_of(*parts, **how):
    return spans(detect(join(*parts), **how).stays)


def test_a_stay_has_its_centre_and_times():
    walk_in = points(np.arange(0, 100, 5), x=13_021_900.25 + np.arange(120, 0, -6), y=4_390_400.5)
    stays = detect(join(walk_in, stand(100, 700, x=13_021_900.25, y=4_390_400.5))).stays
    assert stays.schema == STAYS
    assert spans(stays) == [(100, 700)]
    assert stays.drop_columns(["arrived_at", "left_at"]).to_pylist() == [
        {
            "trip_id": "u/2026-03-02",
            "user_id": "u",
            "x": pytest.approx(13_021_900.25, abs=1e-6),
            "y": pytest.approx(4_390_400.5, abs=1e-6),
            "floor": 1,
            "point_count": 121,
        }
    ]


@pytest.mark.parametrize("every_s", [0.1, 1, 5, 30, 60])
def test_the_window_decides_at_any_sampling_rate(every_s):
    assert stays_of(stand(0, 420, every_s)) == [(0, 420)]
    assert stays_of(stand(0, 420 - every_s, every_s)) == []


def test_a_track_that_ends_inside_a_stay_keeps_it():
    assert stays_of(stand(0, 500), stand(530, 1000, x=30)) == [(0, 500), (530, 1000)]


@pytest.mark.parametrize("apart_m", [6.3, 20])
@pytest.mark.parametrize("first_s", [600, 605, 610])
def test_back_to_back_stays_stay_two(apart_m, first_s):
    found = stays_of(stand(0, first_s), stand(first_s + 5, 1200, x=apart_m))
    assert found == [(0, first_s), (first_s + 5, 1200)]


@pytest.mark.parametrize(("every_s", "error_m"), [(1, 3.0), (3, 3.0), (5, 2.1), (20, 2.1)])
def test_stays_in_neighbouring_shops_stay_two_under_noise(every_s, error_m):
    track = join(stand(0, 600 - every_s, every_s), stand(600, 1200, every_s, x=6.3))
    for seed in range(30):
        stays = detect(with_noise(track, error_m, seed)).stays
        assert stays["x"].to_pylist() == pytest.approx([0, 6.3], abs=1.5)
        assert np.ravel(spans(stays)) == pytest.approx([0, 600, 600, 1200], abs=90)


def test_the_same_place_on_two_floors_is_two_stays():
    stays = detect(join(stand(0, 600), stand(605, 1200, floor=2))).stays
    assert (spans(stays), stays["floor"].to_pylist()) == ([(0, 600), (605, 1200)], [1, 2])


def test_hours_of_silence_are_not_dwell():
    assert stays_of(stand(0, 120), stand(10_000, 10_120)) == []
    assert stays_of(stand(0, 600), stand(10_000, 10_600)) == [(0, 600), (10_000, 10_600)]


def test_a_short_silence_is_dwell_but_two_passes_are_not():
    assert stays_of(stand(0, 200), stand(400, 600)) == [(0, 600)]
    assert stays_of(stand(0, 10), stand(420, 430)) == []


@pytest.mark.parametrize("away_m", [6, 12, 100])
@pytest.mark.parametrize("late_s", [300, 3000])
def test_a_late_first_point_outside_does_not_stretch_a_stay(away_m, late_s):
    assert stays_of(stand(0, 600), points(600 + late_s, x=away_m)) == [(0, 600)]
    assert stays_of(stand(0, 300), points(300 + late_s, x=away_m)) == []


@pytest.mark.parametrize("every_s", [2, 30, 60])
@pytest.mark.parametrize("wild", [{"x": 14}, {"x": 45}, {"x": 1e7}, {"floor": 3}])
@pytest.mark.parametrize("cleaning", [None, WITHOUT_JUMP_RULE])
def test_one_wild_point_neither_splits_nor_moves_a_stay(every_s, wild, cleaning):
    stays = detect(join(stand(0, 600, every_s), points(301, **wild)), cleaning).stays
    assert (spans(stays), stays["x"].to_pylist()) == ([(0, 600)], [pytest.approx(0)])


def test_stepping_out_briefly_is_one_stay_and_for_minutes_is_two():
    assert stays_of(stand(0, 300), stand(305, 340, x=12), stand(345, 600)) == [(0, 600)]
    found = stays_of(stand(0, 500), stand(505, 700, x=12), stand(705, 1300))
    assert found == [(0, 500), (705, 1300)]


def test_moving_between_shelves_is_one_stay():
    assert stays_of(stand(0, 250), stand(255, 500, x=4.8)) == [(0, 500)]


@pytest.mark.parametrize("every_s", [1, 30])
def test_a_day_of_walking_gives_an_empty_table(every_s):
    seconds = np.arange(0, 3600, every_s)
    laps = points(seconds, x=10 * np.cos(seconds / 8), y=10 * np.sin(seconds / 8))
    dawdle = points(seconds, x=seconds / 20, user="slow")
    assert detect(join(laps, dawdle)).stays == STAYS.empty_table()


def test_a_device_that_reports_many_times_a_second():
    table = with_noise(stand(0, 3 * 3600, 0.05), 2.1, seed=0)
    assert np.ravel(spans(detect(table).stays)) == pytest.approx([0, 3 * 3600], abs=1)


@given(st.lists(st.floats(0, 30), min_size=1, max_size=9))
def test_the_cuts_are_the_best_of_all_possible_cuts(x):
    x = np.array(x)

    def cost(cuts):
        return sum(((part - part.mean()) ** 2).sum() + 8 * 5**2 for part in np.split(x, cuts))

    fixes = Fixes(np.arange(len(x)) * 20, x, np.zeros(len(x)), np.ones(len(x), np.int16))
    pieces = cut_into_pieces(Tracks(np.array([0, len(x)]), fixes), 5.0, 420)
    places = range(1, len(x))
    every = (cuts for size in range(len(x)) for cuts in itertools.combinations(places, size))
    assert cost(pieces.offsets[1:-1]) == pytest.approx(min(map(cost, every)))


@given(st.integers(0, 10**6))
def test_stays_last_the_window_and_never_overlap(seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 60, 12)
    x, floor = random.normal(0, 5, 12).repeat(lengths), random.choice([1, 1, 2], 12).repeat(lengths)
    seconds = random.choice([1, 2, 3, 70], len(x), p=[0.4, 0.3, 0.29, 0.01]).cumsum()
    table = with_noise(points(seconds, x, floor=floor), 2.0, seed)
    ends = np.ravel(spans(detect(table, stays={"window_s": 60}).stays))
    assert (np.diff(ends)[::2] >= 60).all()
    assert (np.diff(ends) > 0).all()
