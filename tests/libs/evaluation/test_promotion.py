import numpy as np
import pandas as pd
import pytest

from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import Champion, Comparison, Decision, decide
from footfall.evaluation.questions import Answers, Questions
from footfall.evaluation.scores import calibration_error, mean_interval
from footfall.evaluation.settings import PromotionSettings


def ranks(accuracy, seed=3, count=1000):
    return pd.Series(np.where(np.random.default_rng(seed).random(count) < accuracy, 1, 0))


def verdict(candidate, baseline, champion):
    shop = np.arange(1000) % 20
    cases = pd.DataFrame(
        {"unit": range(1000), "rank_ours": ranks(candidate, 1), "rank_markov": ranks(baseline, 2)}
    )
    cases = cases.assign(shop_id=shop, top_shop_id=(shop + 1 - cases["rank_ours"]) % 20)
    return decide(Evaluation("ours", "markov", None, cases, {}), champion, PromotionSettings())


def earlier(ours, theirs):
    return Comparison.of("champion", ranks(ours, 4), ranks(theirs, 5), pd.Series(range(1000)))


NONE = ranks(0, count=0)
VERDICTS = [
    (0.5, 0.3, Decision(True, "First."), True, "First."),
    (0.3, 0.5, Decision(True, "First."), True, "It loses to the markov baseline, though"),
    (0.9, 0.3, Decision(False, "A backfill."), False, "A backfill."),
    (0.5, 0.3, Champion(ranks(0.51)), True, "no worse than the champion"),
    (0.5, 0.3, Champion(ranks(0.6)), False, "worse than the champion"),
    (0.5, 0.7, Champion(ranks(0.3)), False, "worse than the markov baseline"),
    (0.5, 0.7, Champion(NONE), False, "worse than the markov baseline"),
    # On few rows, or against an old champion, only a large loss counts.
    (0.5, 0.3, Champion(ranks(0.6, count=150)), True, "no worse"),
    (0.5, 0.3, Champion(ranks(1.0, count=50)), False, "worse than the champion"),
    (0.5, 0.3, Champion(ranks(0.6), days_older=15), True, "no worse"),
    (0.5, 0.3, Champion(ranks(1.0), days_older=15), False, "worse than the champion"),
    # The champion's baseline leads by as much, so it is the newest days that it has more.
    (0.5, 0.3, Champion(ranks(0.7), ranks(0.5, 6)), True, "no worse"),
    (0.5, 0.3, Champion(ranks(0.7), ranks(0.3, 6)), False, "worse than the champion"),
    (0.5, 0.3, Champion(ranks(0.7), ranks(0.5, 6), window_share=0.2), False, "worse than"),
    (0.9, 0.3, Champion(ranks(0.1), on_earlier_days=earlier(0.2, 0.8)), False, "earlier days"),
    (0.5, 0.3, Champion(ranks(0.5), on_earlier_days=earlier(0.7, 0.8)), True, "no worse"),
    (0.5, 0.3, Champion(NONE, forgotten_share=0.2), False, "had 20% of the champion's visitors"),
    (0.5, 0.3, Champion(NONE, lost_share=1), False, "isn't shown to be as good"),
    (0.5, 0.3, Champion(ranks(0.5, count=50), lost_share=1), False, "isn't shown"),
    (0.5, 0.3, Champion(ranks(0.45), lost_share=1), True, "no worse"),
    (0.5, 0.6, Champion(ranks(0.1, count=50), score_before_change=0.9), True, "lasting change"),
    (0.5, 0.3, Champion(ranks(0.5), score_before_change=0.9), False, "doesn't yet beat"),
    (0.1, 0.1, Champion(ranks(0.01), score_before_change=0.9), False, "better than chance"),
    (0.5, 0.3, Champion(ranks(0.5), days_older=15, score_before_change=0.9), True, "too old"),
]


@pytest.mark.parametrize(("candidate", "baseline", "champion", "promoted", "reason"), VERDICTS)
def test_verdicts(candidate, baseline, champion, promoted, reason):
    result = verdict(candidate, baseline, champion)
    assert result.promoted is promoted
    assert reason in result.reason
    assert result.flags == (("loses_to_baseline",) if candidate < baseline else ())


def test_an_answer_that_the_champion_lacks_is_a_miss_and_some_shops_can_be_passed_over():
    cases = pd.DataFrame({"key": ["a", "b"], "shop_id": ["x", "y"]}, index=[5, 9])
    predictions = pd.DataFrame({"row_id": ["a", "a", "b"], "shop_id": ["z", "x", "x"]})
    answers = Answers(Questions(None, "row_id", cases), predictions)
    assert answers.ranks().to_dict() == {5: 2, 9: 0}
    assert answers.ranks(passed_over={"z"}).to_dict() == {5: 1, 9: 0}


def test_repeating_a_units_rows_does_not_narrow_the_interval():
    once = mean_interval([0, 1, 0, 1], [0, 1, 2, 3])
    assert once.high == pytest.approx(0.5 + 1.96 * np.sqrt(1 / 3) / 2)
    assert mean_interval([0, 1, 0, 1] * 9, [0, 1, 2, 3] * 9).high == pytest.approx(once.high)


def test_calibration_error_by_hand():
    assert calibration_error(
        [0.95, 0.95, 0.25, 0.25], [True, False, False, False]
    ) == pytest.approx(0.35)
