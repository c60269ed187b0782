import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import numpy as np
import pytest

from footfall.clock import SECOND_US, SiteClock
from footfall.hours import zone_named


@pytest.mark.parametrize("name", ["Europe/Berlin", "Australia/Lord_Howe", "Africa/Casablanca"])
def test_whole_columns_convert_as_single_times_do(name):
    clock, zone = SiteClock(name), zone_named(name)
    seconds = np.arange(1_771_000_200, 1_794_000_000, 1800)
    times = [datetime(1970, 1, 1) + timedelta(seconds=each) for each in seconds.tolist()]
    local_s = [
        t.replace(tzinfo=UTC).astimezone(zone).replace(tzinfo=UTC).timestamp() for t in times
    ]
    instants_s = [time.replace(tzinfo=zone).timestamp() for time in times]
    assert (clock.local_us(seconds * SECOND_US) // SECOND_US).tolist() == local_s
    assert (clock.instants_us(seconds * SECOND_US) // SECOND_US).tolist() == instants_s


def test_the_rules_of_the_system_are_of_no_account(tmp_path):
    (tmp_path / "Asia").mkdir()
    (tmp_path / "Asia/Tokyo").write_bytes(files("tzdata.zoneinfo").joinpath("UTC").read_bytes())
    code = (
        "import numpy, footfall.clock as c;"
        "print(*c.SiteClock('Asia/Tokyo').seconds_of_day(numpy.array([0])))"
    )
    wrong_rules = os.environ | dict.fromkeys(("PYTHONTZPATH", "TZDIR"), str(tmp_path))
    assert int(subprocess.check_output([sys.executable, "-c", code], env=wrong_rules)) == 9 * 3600
