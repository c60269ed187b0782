import numpy as np
import pytest

from footfall.errors import FootfallError
from footfall.next_shop.experiments import (
    Study,
    alpha_sweep,
    hmm_comparison,
    routing_comparison,
    window_sweep,
)
from footfall.next_shop.hmm import train_hmm
from footfall.next_shop.sequences import make_sequences
from support.trips import SMALL, paths_of, ring_trips, visits_of


def study_of(trips):
    return Study(make_sequences(visits_of(trips), SMALL.sequences), SMALL, 0)


@pytest.fixture(scope="module")
def study():
    return study_of(ring_trips(400))


def test_the_alpha_sweep_reproduces_the_runs_row_for_the_papers_method(study, ring_training):
    trials = alpha_sweep(study, [0.4, 1]).trials.set_index("alpha")
    expected = ring_training.evaluation.metrics["validation/group_lstm/log_loss"]
    assert trials["log_loss"][0.4] == pytest.approx(expected, rel=1e-5)
    assert trials["log_loss"][1] != trials["log_loss"][0.4]


def test_more_states_help_an_hmm(study):
    trials = hmm_comparison(study, [2, 30]).trials.set_index(["method", "states"])["accuracy_at_1"]
    assert trials.index.unique("method").tolist() == ["hmm", "group_hmm", "lstm", "group_lstm"]
    assert trials["hmm", 30] > trials["hmm", 2] + 0.2


def test_the_hmms_prediction_is_a_ratio_of_likelihoods():
    hmm = train_hmm(paths_of([[0, 1, 2], [2, 1], [0, 2, 1, 0]] * 9), 2, 3, 0)

    def likelihood(shops):
        return sum(
            hmm.start[states[0]]
            * hmm.transitions[states[:-1], states[1:]].prod()
            * hmm.emissions[states, shops].prod()
            for states in np.ndindex(*[2] * len(shops))
        )

    expected = [likelihood([0, 1, shop]) / likelihood([0, 1]) for shop in range(3)]
    np.testing.assert_allclose(hmm.next_shops(paths_of([[2], [0, 1]]))[1], expected)


def test_only_the_leak_foretells_a_coin_toss():
    tosses = np.random.default_rng(0).choice(["ab", "ac"], 600).tolist()
    trials = routing_comparison(study_of(tosses)).trials.groupby("routing")["accuracy_at_1"].max()
    assert trials["whole trip (leaks)"] == 1
    assert trials.drop("whole trip (leaks)").max() < 0.7


def test_a_window_with_too_few_trips_is_left_out():
    def visits_at(window_s):
        return visits_of(ring_trips(600 // window_s))

    trials = window_sweep(visits_at, [10, 300], SMALL, 0).trials
    assert trials[["window_s", "trips"]].to_numpy().tolist() == [[10, 60]]
    with pytest.raises(FootfallError, match="No window leaves enough trips"):
        window_sweep(visits_at, [300], SMALL, 0)
