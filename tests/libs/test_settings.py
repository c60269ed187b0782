from datetime import UTC, date, datetime

import numpy as np
import pytest

from footfall.clock import SiteClock, date_of
from footfall.errors import FootfallError
from footfall.hours import Hours
from footfall.settings import load_settings

MINIMAL = 'site = "jinan"\ntimezone = "Asia/Shanghai"\n[input]\nvisits = "raw/visits.csv"\n'


def load(folder, text):
    (folder / "site.toml").write_text(text)
    return load_settings(folder / "site.toml")


def test_paths_are_relative_to_the_file(tmp_path):
    settings = load(tmp_path, MINIMAL)
    assert (settings.input.visits, settings.home) == (tmp_path / "raw/visits.csv", tmp_path / "var")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL.replace("timezone", "timzone"), "did you mean 'timezone'"),
        (MINIMAL + "[stays]\nradius = 3", "stays: unknown key 'radius'; did you mean 'radius_m'"),
        (MINIMAL + "[input.columns.visits]\nuser = 'mac'", "did you mean 'user_id'"),
        (MINIMAL.replace("Shanghai", "Shangai"), "did you mean 'Asia/Shanghai'"),
        (MINIMAL.replace("jinan", "../x"), "site: "),
        (MINIMAL + "[stays]\nradius_m = -1", "stays.radius_m: .*greater than"),
        (MINIMAL + "[hours]\nopens = '10:00'", "both 'opens' and 'closes'"),
        (MINIMAL.replace("visits =", "points ="), "'points' needs 'shops'"),
        ("site = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(FootfallError, match=message):
        load(tmp_path, text)


def test_hours_that_cross_midnight_keep_an_evening_in_one_business_day():
    clock = SiteClock("UTC", Hours(opens="18:00", closes="02:00"))
    moments = [(1, 17), (1, 18), (2, 1), (2, 2), (2, 10)]
    instants = np.array(
        [datetime(2027, 1, *m, tzinfo=UTC).timestamp() * 1e6 for m in moments], np.int64
    )
    assert clock.is_open(instants).tolist() == [False, True, True, False, False]
    assert [date_of(day) for day in clock.day_numbers(instants)] == [date(2027, 1, 1)] * 4 + [
        date(2027, 1, 2)
    ]
    assert SiteClock("UTC").is_open(instants).all()


def test_local_time_follows_a_clock_change_in_a_long_column():
    start = int(datetime(2026, 3, 28, tzinfo=UTC).timestamp())
    instants = (start + np.arange(0, 2 * 86_400, 60)) * 1_000_000
    offsets_h = (SiteClock("Europe/Berlin").local_us(instants) - instants) // 3_600_000_000
    assert offsets_h.tolist() == [1] * 25 * 60 + [2] * 23 * 60
