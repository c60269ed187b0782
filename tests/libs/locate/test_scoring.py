import numpy as np
import pytest

from footfall.locate.pairs import Pairs
from footfall.locate.preparation import Examples
from footfall.locate.scoring import Predictions


def test_auc_counts_a_tie_as_half_and_is_left_out_where_it_is_undefined():
    nothing, sizes = np.empty(0), np.array([2, 2, 1, 1])
    pairs = Pairs(nothing, nothing, nothing, nothing, sizes, nothing, nothing, nothing)
    is_right = np.array([True, False, True, False, False, True])
    predictions = Predictions(np.array([0.6, 0.3, 0.3, 0.5, 0.1, 0.9]), Examples(pairs, is_right))
    assert predictions.scores()["auc"] == pytest.approx((3 + 1.5 + 3) / 9)
    assert predictions.scores(np.arange(4) < 2)["auc"] == pytest.approx((2 + 0.5) / 4)
    for row in (2, 3):
        assert "auc" not in predictions.scores(np.arange(4) == row)
