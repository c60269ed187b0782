"""Which business day a night is for, and when its data is due."""

from datetime import UTC, date, datetime, time, timedelta

from footfall.hours import DAY_S, seconds_of, zone_named
from footfall.settings import Settings
from footfall.storage import entry_at

_DEFAULT_DELAY_S = 2 * 3600


def start_time(settings: Settings) -> time:
    seconds = (settings.hours.day_start_s + _DEFAULT_DELAY_S) % DAY_S
    at = settings.schedule.at
    return time(seconds // 3600, seconds // 60 % 60) if at is None else at.replace(second=0)


def day_ends_at(settings: Settings, day: date) -> datetime:
    """When the next business day starts or, for a site that runs the same evening, at closing."""
    hours, length_s = settings.hours, DAY_S
    if hours.closes is not None:
        closes_s, starts_s = (
            (seconds_of(moment) - hours.day_start_s) % DAY_S
            for moment in (hours.closes, start_time(settings))
        )
        length_s = closes_s if 0 < closes_s <= starts_s else DAY_S
    midnight = datetime.combine(day, time(), zone_named(settings.timezone))
    return (midnight + timedelta(seconds=hours.day_start_s + length_s)).astimezone(UTC)


def last_ended_day(settings: Settings, moment: datetime) -> date:
    today = settings.hours.business_day(moment, settings.timezone)
    return today if day_ends_at(settings, today) <= moment else today - timedelta(days=1)


def marker_path(settings: Settings, table: str, day: date) -> str | None:
    if (pattern := settings.schedule.marker) is None:
        return None
    return pattern.replace("{table}", table).replace("{date}", str(day))


def is_data_due(settings: Settings, table: str, day: date, now: datetime) -> bool:
    if marker := marker_path(settings, table, day):
        return entry_at(marker) is not None
    return now >= day_ends_at(settings, day) + timedelta(minutes=settings.schedule.grace_minutes)
