import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from footfall.arrays import Groups
from footfall.locate.bottom_layer import Combiner
from footfall.logit import fit_logit


def test_with_one_candidate_a_row_it_is_logistic_regression():
    random = np.random.default_rng(0)
    features = random.normal(3, [1, 5], (2000, 2))
    is_right = features @ [1, -0.3] + random.logistic(size=2000) > 2
    peer = LogisticRegression(alpha=1e-6).fit(features, is_right)
    found = fit_logit(features, Groups.of_sizes(np.ones(2000, int)), is_right, np.zeros(2), 1e-6)
    assert found == pytest.approx([*peer.coef_[0], *peer.intercept_], abs=0.02)


def test_it_recovers_the_weights_that_made_the_choices():
    random = np.random.default_rng(0)
    features = random.normal(size=(5000, 3, 2))
    utilities = np.column_stack([features @ [2, -1] + 0.5, np.zeros(5000)])
    is_right = (utilities + random.gumbel(size=(5000, 4))).argmax(axis=1)[:, None] == np.arange(3)
    groups = Groups.of_sizes(np.full(5000, 3))
    found = fit_logit(features.reshape(-1, 2), groups, is_right.ravel(), np.zeros(2), 0.1)
    assert found == pytest.approx([2, -1, 0.5], abs=0.12)


def test_probabilities_leave_room_for_none_of_the_candidates():
    scores = np.array([np.log(2), 0, 1000])
    assert Groups.of_sizes(np.array([2, 0, 1])).softmax(scores) == pytest.approx([0.5, 0.25, 1])


def test_the_ensemble_weighs_probabilities_and_the_stack_adds_log_odds():
    scores, weights = {"a": np.log([9.0]), "b": np.log([1.0])}, {"a": 0.5, "b": 0.5}
    assert np.exp(Combiner(weights, True).combine(scores)) == pytest.approx(0.7 / 0.3)
    assert np.exp(Combiner(weights).combine(scores)) == pytest.approx(3)


def test_the_penalty_draws_the_weights_towards_the_prior():
    features, is_right = np.array([[1.0], [-1.0]] * 20), np.array([True, False] * 20)
    weight, intercept = fit_logit(
        features, Groups.of_sizes(np.ones(40, int)), is_right, -np.ones(1), 4
    )
    # At the optimum the likelihood's slope, 40 / (1 + e^w), equals the penalty's.
    assert 40 / (1 + np.exp(weight)) == pytest.approx(4 * (weight + 1), abs=0.01)
    assert intercept == pytest.approx(0, abs=1e-3)
