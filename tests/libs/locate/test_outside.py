from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from footfall.locate.outside import OutsideCalibration, outside_all
from footfall.records import pack
from support.payments import (
    KEY,
    history_from,
    pairs_for,
    replaced,
    scans_of,
    simulated_training,
    wifi,
)

NO_FIX = {"longitude": None, "latitude": None}
ANOTHER_CITY = {"longitude": 2.35, "latitude": 48.85}
UNKNOWN_APS = {"wifi_infos": wifi(*"vwxyz")}


@pytest.fixture(scope="module")
def model():
    return simulated_training().evaluated


@pytest.fixture(scope="module")
def queries():
    return simulated_training().evaluation.queries


def outside(model, queries, **columns):
    queries = replaced(queries, **{name: [one] * len(queries) for name, one in columns.items()})
    answers = model.predict(queries, 2, KEY)["probability_outside"].to_numpy()
    first, second = answers.reshape(len(queries), 2).T
    assert first.tolist() == second.tolist()
    return first


@pytest.mark.parametrize("hidden", [{}, NO_FIX, {"wifi_infos": None}, {"mall_id": None}])
def test_payments_that_were_not_trained_on_look_inside(model, queries, hidden):
    probabilities = outside(model, queries, **hidden)
    assert np.median(probabilities) < 0.05
    assert (probabilities > 0.5).mean() < 0.03


@pytest.mark.parametrize("mall", [{}, {"mall_id": None}])
@pytest.mark.parametrize(
    ("signals", "least"),
    [
        (UNKNOWN_APS | ANOTHER_CITY, 0.999),
        ({"wifi_infos": None} | ANOTHER_CITY, 0.99),
        (UNKNOWN_APS | NO_FIX, 0.95),
    ],
)
def test_a_phone_elsewhere_is_outside_and_still_answered(model, queries, mall, signals, least):
    assert outside(model, queries[:3], **signals, **mall).min() > least


def test_a_car_park_fix_with_a_few_weak_aps_is_outside(model):
    history = model.history("m_1")
    area, weak = history.fixes.area, ";".join(f"{ap}|-88|false" for ap in history.ap_names[:2])
    row = {"longitude": area.longitude, "latitude": area.latitude + 0.003, "wifi_infos": weak}
    assert outside(model, scans_of([row])).item() > 0.9


def test_a_scan_that_matches_outweighs_a_wild_fix(model, queries):
    assert np.median(outside(model, queries, **ANOTHER_CITY)) < 0.1


@pytest.mark.parametrize("mall_id", ["m_1", None])
@pytest.mark.parametrize("fix", [NO_FIX, {"longitude": 0.0, "latitude": 0.0}])
def test_a_row_with_no_signal_gets_the_prior(model, mall_id, fix):
    assert outside(model, scans_of([fix]), mall_id=mall_id) == pytest.approx([0.2])


def test_a_signal_that_the_payments_lack_is_no_evidence(model):
    history = history_from([{"shop_id": shop_id} for shop_id in "ab"])
    blind = replace(model, mall_files={"m": partial(pack, history)}, _histories={}, _priors={})
    assert outside(blind, scans_of([UNKNOWN_APS | ANOTHER_CITY])) == pytest.approx([0.2])


def test_unknown_aps_lower_a_match_unless_the_cap_cuts_them_off():
    history = history_from([{"shop_id": "a", "wifi_infos": wifi(*"abc")}] * 2)

    def match(scan):
        return pairs_for(history, {"wifi_infos": scan}).scan_match.item()

    assert match(wifi(*"abcx")) == pytest.approx(1)
    assert 0.8 < match(wifi(*"abc") + ";x|-40|false") < 0.95
    assert match(wifi("x")) == 0


def test_one_wild_fix_among_many_does_not_extend_the_mall():
    here = {"shop_id": "a", "longitude": 120.0, "latitude": 30.0}
    wild = here | {"latitude": 30.01}
    history = history_from([here] * 1000 + [wild])
    assert pairs_for(history, wild).fix_distance_m == pytest.approx([1112], abs=1)


def test_held_out_payments_decide_what_is_usual_for_a_mall():
    def at_300_m(held_out_m):
        calibration = OutsideCalibration.of(np.empty(0), np.array(held_out_m, float))
        return calibration.probabilities(np.array([np.nan]), np.array([300.0])).item()

    assert at_300_m([100, 300, 500] * 100) < 0.5 < at_300_m([]) < at_300_m([3] * 300)


def test_a_worse_signal_never_looks_more_inside():
    lumpy = OutsideCalibration.of(np.repeat([0.1, 0.9], 500), np.repeat([1.0, 5000.0], 500))
    unknown = np.full(50, np.nan)
    for signals in (np.linspace(1, 0, 50), unknown), (unknown, np.geomspace(0.1, 1e7, 50)):
        assert (np.diff(lumpy.probabilities(*signals)) >= 0).all()


def test_the_odds_of_being_in_some_mall_are_averaged_by_trade():
    # Odds of 1 and 1/9 that the phone is inside.
    assert outside_all([np.array([0.5]), np.array([0.9])], np.array([1, 3])) == pytest.approx(
        [0.75]
    )
