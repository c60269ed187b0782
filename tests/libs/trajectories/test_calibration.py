import numpy as np
import pandas as pd
import pytest

from footfall.trajectories.calibration import Calibration
from support.points import join, measured, points, stand, with_noise

SECONDS = np.arange(0, 3000, 5)


def drifting(random, error_m):
    """Half of the variance drifts over a minute."""
    kept = np.exp(-5 / 60)
    drift = random.normal(size=(len(SECONDS), 2))
    for at in range(1, len(drift)):
        drift[at] = kept * drift[at - 1] + np.sqrt(1 - kept**2) * drift[at]
    return error_m * (drift + random.normal(size=drift.shape)) / np.sqrt(2)


def feed(errors_of):
    random = np.random.default_rng(0)
    return join(*(points(SECONDS, *errors_of(random).T, user=f"u{n}") for n in range(20)))


@pytest.mark.parametrize("error_m", [0.2, 4])
def test_those_who_walk_or_repeat_a_fix_do_not_change_the_error(error_m):
    still = feed(lambda random: drifting(random, error_m))
    walkers = [points(SECONDS, 1.2 * SECONDS, user=f"w{n}") for n in range(30)]
    repeaters = [points(SECONDS, 7, user=f"r{n}") for n in range(30)]
    found = measured(join(still, with_noise(join(*walkers), 0.1, seed=0), *repeaters))
    assert found.error_m == pytest.approx(error_m, rel=0.15)
    assert found.interval_s == 5


def test_a_smoothed_feed_is_not_taken_for_a_precise_one():
    table = feed(lambda random: pd.DataFrame(drifting(random, 3)).ewm(alpha=0.2).mean().to_numpy())
    assert measured(table).error_m == pytest.approx(np.std(table["x"]), rel=0.2)


def test_one_chatty_tag_does_not_set_the_interval():
    phones = [stand(0, 3000, 60, user=f"u{n}") for n in range(30)]
    assert measured(join(stand(0, 3000, 0.1, user="tag"), *phones)).interval_s == 60


def test_too_few_points_give_the_defaults():
    assert measured(points(0)) == Calibration()
    assert measured(stand(0, 40, 20)) == Calibration(interval_s=20)
