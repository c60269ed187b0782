from datetime import date, datetime, time

import pytest

from footfall_dags import nights
from support.sites import Site

LATE_HOURS = 'hours = {opens = "18:00", closes = "03:00"}'
SAME_EVENING = 'hours = {opens = "10:00", closes = "22:00"}\nschedule = {at = "23:00"}'


@pytest.mark.parametrize(
    ("settings", "starts", "moment", "day"),
    [
        ("", time(2), "2026-03-03T02:00+01:00", 2),
        ("", time(2), "2026-03-02T23:30+00:00", 2),
        ("", time(2), "2026-03-02T22:30+00:00", 1),
        ("", time(2), "2026-03-29T03:00+02:00", 28),
        (LATE_HOURS, time(12, 30), "2026-03-03T12:30+01:00", 2),
        (LATE_HOURS, time(12, 30), "2026-03-03T02:00+01:00", 1),
        (LATE_HOURS + '\nschedule = {at = "04:00"}', time(4), "2026-03-03T04:00+01:00", 2),
        (SAME_EVENING, time(23), "2026-03-02T23:00+01:00", 2),
        (SAME_EVENING, time(23), "2026-03-02T15:00+01:00", 1),
    ],
)
def test_a_run_is_for_the_last_day_that_has_ended(tmp_path, settings, starts, moment, day):
    settings = Site(tmp_path, settings=settings).settings
    assert nights.start_time(settings) == starts
    assert nights.last_ended_day(settings, datetime.fromisoformat(moment)) == date(2026, 3, day)


def test_data_is_due_after_the_grace_period_or_with_its_marker(tmp_path):
    site, day = Site(tmp_path), date(2026, 3, 2)
    early, late = (datetime.fromisoformat(f"2026-03-03T{at}+01:00") for at in ("01:59", "02:00"))
    assert [nights.is_data_due(site.settings, "visits", day, now) for now in (early, late)] == [
        False,
        True,
    ]
    site.configure('schedule = {marker = "{table}-{date}.done"}')
    assert not nights.is_data_due(site.settings, "visits", day, late)
    (tmp_path / "visits-2026-03-02.done").touch()
    assert nights.is_data_due(site.settings, "visits", day, early)
