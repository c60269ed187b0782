import numpy as np
import pytest
from scipy.special import expit

from footfall.boosters import Dataset, fit_booster, load_booster

FEATURES = np.random.default_rng(0).normal(size=(400, 2))
LABELS = FEATURES[:, 0] + np.random.default_rng(1).normal(size=400) > 0
TRAINING, VALIDATION = Dataset(FEATURES[:200], LABELS[:200]), Dataset(FEATURES[200:], LABELS[200:])
OBJECTIVES = {"lightgbm": "binary", "xgboost": "binary:logistic"}


@pytest.mark.parametrize("library", OBJECTIVES)
def test_the_saved_model_is_the_one_that_was_best_on_validation(library):
    options = {"objective": OBJECTIVES[library]}
    fitted = fit_booster(library, options, TRAINING, 500, 2**40, VALIDATION)
    assert len(fitted.validation_losses) == fitted.rounds + 10 < 500
    probabilities = load_booster(library, fitted.file, raw_scores=False)(VALIDATION.features)
    loss = -np.log(np.where(VALIDATION.labels, probabilities, 1 - probabilities)).mean()
    assert loss == pytest.approx(min(fitted.validation_losses), rel=1e-5)
    log_odds = load_booster(library, fitted.file, raw_scores=True)(VALIDATION.features)
    assert expit(log_odds) == pytest.approx(probabilities, rel=1e-5)


def test_a_custom_metric_sees_the_initial_scores_and_stops_the_boosting():
    def loss(scores):
        return abs(scores.mean() - 7)

    # Each round adds about 0.1 to every score.
    training = Dataset(FEATURES, np.full(400, 100) + LABELS, np.zeros(400))
    validation = Dataset(FEATURES, LABELS, np.full(400, 6.5))
    options = {"objective": "l2", "learning_rate": 0.001, "metric": loss}
    assert fit_booster("lightgbm", options, training, 50, 0, validation).rounds == 5
