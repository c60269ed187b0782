"""The part of a site's settings that travels with its models."""

from ..hours import Hours
from ..reading.settings import ReadingSettings
from ..section import Section
from ..trajectories.settings import CleaningSettings, MatchingSettings, StaySettings


class SiteRules(Section):
    timezone: str
    hours: Hours
    reading: ReadingSettings
    cleaning: CleaningSettings
    stays: StaySettings
    matching: MatchingSettings
    origin: tuple[float, float] | None
    """The longitude and latitude from which metres are measured, where points come in degrees."""
