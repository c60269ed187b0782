"""The part of a site's settings that travels with its models."""

from datetime import date

from pydantic import Field

from ..hours import Hours
from ..reading.settings import ReadingSettings
from ..section import Section
from ..trajectories.calibration import Calibration
from ..trajectories.settings import CleaningSettings, MatchingSettings, StaySettings, VisitSettings


class SiteRules(Section):
    timezone: str
    hours: Hours
    reading: ReadingSettings
    cleaning: CleaningSettings
    visits: VisitSettings
    stays: StaySettings
    matching: MatchingSettings
    calibration_of_days: dict[date, Calibration]
    """Of the days trained on, so that an answer depends on its own trip alone."""
    origin: tuple[float, float] | None
    """The longitude and latitude from which metres are measured, where points come in degrees."""
    excluded_users: dict[str, int] = Field({})
    """`Visitors.hints` of those who get no answer."""
    key_check: str = ""
    """Of the key that they are hashed with."""
