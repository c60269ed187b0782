"""Scans that say what locate is to answer: `a=0.9 b=0.1`, with `outside=…` or `fallback`."""

from datetime import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footfall.clock import SiteClock
from footfall.hours import Hours
from footfall.tables import VISITOR_SCANS
from footfall.trajectories.scan_posterior import Answers, likeliest_shops, scan_parameters
from footfall.trajectories.scan_visits import ScanDecoder
from footfall.trajectories.settings import CleaningSettings
from footfall.trajectories.shopper import WALKING
from footfall.trajectories.steps import group_into_steps
from footfall.trajectories.tracks import Fixes, Tracks

START = pd.Timestamp("2026-03-02 10:00", tz="UTC")
CLOCK = SiteClock("UTC", Hours(opens=time(9), closes=time(22)))
A, B, NO_SIGNAL, AT_HOME = "a=0.9 b=0.1", "b=0.9 a=0.1", "a=1 fallback", "a=1 fallback outside=0.99"


def locate(queries, top_k):
    answers = []
    for row_id, text in zip(
        *queries.select(["row_id", "wifi_infos"]).to_pydict().values(), strict=True
    ):
        shares = {
            word.split("=")[0]: float(word.split("=")[1]) for word in text.split() if "=" in word
        }
        outside = shares.pop("outside", 0.0)
        for rank, (shop_id, probability) in enumerate(shares.items(), 1):
            answers.append((row_id, rank, shop_id, probability, "fallback" in text, outside))
    names = "row_id", "rank", "shop_id", "probability", "is_fallback", "probability_outside"
    types = pa.string(), pa.int32(), pa.string(), pa.float64(), pa.bool_(), pa.float64()
    rows = [dict(zip(names, answer, strict=True)) for answer in answers]
    return pa.Table.from_pylist(rows, pa.schema(zip(names, types, strict=True)))


def scans(*spells, interval_s=30, user="u"):
    """Each spell is its minutes and its answer: None for a silence, or a list to go through."""
    rows, began_s = [], 0
    for minutes, said in spells:
        for number, at_s in enumerate(range(began_s, began_s + 60 * minutes, interval_s)):
            text = said[number % len(said)] if isinstance(said, list) else said
            at = START + pd.Timedelta(seconds=at_s)
            rows += [{"user_id": user, "time_stamp": at, "wifi_infos": text}] * bool(text)
        began_s += 60 * minutes
    return pa.Table.from_pylist(rows, VISITOR_SCANS)


def decode(rows, max_silence_s=1800, model=locate):
    return ScanDecoder(CLOCK, CleaningSettings(), max_silence_s, 60).find_visits(rows, model)


def minutes_of(rows, **how):
    return [
        (
            visit["shop_id"],
            *(
                round((visit[end] - START).total_seconds() / 60)
                for end in ("arrived_at", "left_at")
            ),
        )
        for visit in decode(rows, **how).visits.to_pylist()
    ]


def walk(interval_s=30):
    """Past another shop every ten seconds."""
    return [f"passed-{at_s // 10}=0.9" for at_s in range(0, 600, interval_s)]


@pytest.mark.parametrize("interval_s", [1, 5, 30, 180])
def test_any_interval_gives_the_visits_and_none_of_a_walk_or_a_stray_scan(interval_s):
    spells = (12, [A] * 9 + [B]), (3, walk(interval_s)), (12, B)
    found = minutes_of(scans(*spells, interval_s=interval_s))
    assert [shop_id for shop_id, *_ in found] == ["a", "b"]
    minutes = [minute for _, *ends in found for minute in ends]
    assert minutes == pytest.approx([0, 12, 15, 27], abs=interval_s / 60 + 0.5)


@pytest.mark.parametrize("silence", [None, NO_SIGNAL])
def test_a_silence_belongs_to_the_visit_unless_it_is_too_long(silence):
    rows = scans((5, A), (20, silence), (5, B))
    assert minutes_of(rows) == [("a", 0, 25), ("b", 25, 30)]
    assert minutes_of(rows, max_silence_s=600) == [("a", 0, 4), ("b", 25, 30)]


@pytest.mark.parametrize("away", [AT_HOME, "a=0.9 outside=0.95"])
def test_scans_from_outside_end_a_visit_and_make_neither_one_nor_staff(away):
    assert minutes_of(scans((5, A), (10, away), (5, A), (480, away))) == [
        ("a", 0, 5),
        ("a", 15, 20),
    ]


def test_a_champion_that_cannot_tell_outside_is_taken_at_its_word():
    def older(queries, top_k):
        return locate(queries, top_k).drop_columns("probability_outside")

    rows = scans((5, "a=0.9 outside=0.95"), (60, AT_HOME))
    assert minutes_of(rows, model=older) == [("a", 0, 4)]


def test_each_scan_is_counted_under_one_rule_and_visitors_are_decoded_alone():
    shopper = scans((5, A), (1, NO_SIGNAL), (3, AT_HOME), (720, None), (2, A))
    others = [
        scans((250, A), user="till"),
        scans((220, A), (220, B), user="staff"),
        scans((1, A), user="passer-by"),
        shopper.slice(0, 3),
    ]
    rows = pa.concat_tables([shopper, *others])
    visits, counts = decode(rows.take(np.random.default_rng(0).permutation(len(rows))))
    assert visits == decode(shopper).visits
    assert visits["trip_id"].to_pylist() == ["u/2026-03-02"]
    assert counts == {
        "kept": 10,
        "dropped_closed_hours": 4,
        "dropped_long_track": 0,
        "dropped_duplicate": 3,
        "dropped_short_track": 2,
        "dropped_no_signal": 2,
        "dropped_fixed_device": 500,
        "dropped_staff": 880,
        "dropped_outside": 6,
    }


@pytest.mark.parametrize("said", [None, NO_SIGNAL, AT_HOME])
def test_a_day_without_evidence_has_no_visits(said):
    assert minutes_of(scans((10, said))) == []


def oracle(steps, probabilities, outside):
    """The textbook algorithm. The states are walking, and each shop."""
    moves = []
    for step, of_shops, away in zip(steps, probabilities, outside, strict=True):
        reach, stray, keeps = step["reachable_m2"], step["stray_per_m2"], step["keeps_unit"][1]
        fits = (1 - away) * of_shops
        walks = step["keeps_walking"] * ((1 - away) / reach + away + stray)
        goes = np.append(step["walker_weight"], np.full(len(fits), 1 - keeps))
        onward = np.append(walks, (1 - step["keeps_walking"]) * fits / reach)
        moves.append(np.outer(goes, onward) + np.diag(np.append(0, keeps * (fits + stray))))
    forward, backward = [moves[0][0]], [np.ones(len(moves[0]))]
    for move, later_move in zip(moves[1:], moves[:0:-1], strict=True):
        forward.append(forward[-1] @ move)
        backward.insert(0, later_move @ backward[0])
    return [
        before * after / (before @ after) for before, after in zip(forward, backward, strict=True)
    ]


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_posteriors_equal_the_textbook_algorithms(seed):
    random = np.random.default_rng(seed)
    offsets = np.append(0, random.integers(1, 12, 2).cumsum())
    count = offsets[-1]
    time_us = random.choice([15, 40, 200], count).cumsum() * 1_000_000
    nowhere = *np.zeros((2, count)), np.zeros(count, np.int16)
    steps = group_into_steps(Tracks(offsets, Fixes(time_us, *nowhere)), 1800)
    probabilities = random.dirichlet([0.2, 0.2, 1, 0.1], count) * (random.random((count, 4)) < 0.7)
    outside, (step, shop) = random.random(count) ** 6, np.nonzero(probabilities)
    starts = np.searchsorted(step, np.arange(count + 1))
    answers = Answers(starts, shop, probabilities[step, shop], outside)

    units, found = likeliest_shops(answers, steps, steps.gap_s > 60)

    columns = scan_parameters(steps, steps.gap_s > 60), probabilities, outside
    tracks = zip(*(np.split(column, offsets[1:-1]) for column in columns), strict=True)
    posteriors = [posterior for track in tracks for posterior in oracle(*track)]
    for unit, chance, posterior in zip(units, found, posteriors, strict=True):
        assert chance == pytest.approx(posterior.max(), abs=1e-3)
        assert posterior[0 if unit == WALKING else unit] == pytest.approx(chance, abs=1e-3)
