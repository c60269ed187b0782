from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import Champion, decide, ranks_of_answers
from footfall.evaluation.scores import calibration_error, mean_interval
from footfall.evaluation.settings import PromotionSettings


def ranks(accuracy, seed, count=1000):
    return pd.Series(np.where(np.random.default_rng(seed).random(count) < accuracy, 1, 0))


def verdict(candidate, baseline, champion):
    cases = pd.DataFrame(
        {"unit": range(1000), "rank_ours": ranks(candidate, 1), "rank_markov": ranks(baseline, 2)}
    )
    evaluation = Evaluation("ours", "markov", datetime.now(UTC), None, cases, {})
    return decide(evaluation, champion, PromotionSettings())


@pytest.mark.parametrize(
    ("candidate", "baseline", "champion", "promoted", "reason"),
    [
        (0.5, 0.3, None, True, "first model."),
        (0.3, 0.5, None, True, "although it loses to the markov baseline"),
        (0.5, 0.3, Champion(1, ranks(0.51, 3)), True, "no worse than the champion"),
        (0.5, 0.3, Champion(1, ranks(0.7, 3)), False, "worse than the champion"),
        (0.5, 0.7, Champion(1, ranks(0.3, 3)), False, "worse than the markov baseline"),
        (0.9, 0.3, Champion(-1, ranks(0.1, 3)), False, "backfill"),
        (0.5, 0.3, Champion(1, ranks(1.0, 3, 50)), True, "baseline alone, as only 50 test rows"),
        (0.5, 0.7, Champion(1, ranks(0.0, 3, 0)), False, "baseline alone"),
        (0.5, 0.3, Champion(15, ranks(1.0, 3)), True, "the champion is 15 days old"),
    ],
)
def test_verdicts(candidate, baseline, champion, promoted, reason):
    result = verdict(candidate, baseline, champion)
    assert result.promoted is promoted
    assert reason in result.reason
    assert result.flags == (("loses_to_baseline",) if candidate < baseline else ())


def test_an_answer_that_the_champion_lacks_is_a_miss():
    cases = pd.DataFrame({"key": ["a", "b"], "shop_id": ["x", "y"]}, index=[5, 9])
    predictions = pd.DataFrame(
        {"row_id": ["a", "a", "b"], "shop_id": ["z", "x", "x"], "rank": [1, 2, 1]}
    )
    assert ranks_of_answers(cases, predictions, "row_id").to_dict() == {5: 2, 9: 0}


def test_repeating_a_units_rows_does_not_narrow_the_interval():
    once = mean_interval([0, 1, 0, 1], [0, 1, 2, 3])
    assert once.high == pytest.approx(0.5 + 1.96 * np.sqrt(1 / 3) / 2)
    assert mean_interval([0, 1, 0, 1] * 9, [0, 1, 2, 3] * 9).high == pytest.approx(once.high)


def test_calibration_error_by_hand():
    assert calibration_error(
        [0.95, 0.95, 0.25, 0.25], [True, False, False, False]
    ) == pytest.approx(0.35)
