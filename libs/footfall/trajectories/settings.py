"""Settings of the path from points to visits."""

from ..section import Section


class CleaningSettings(Section):
    min_points: int = 50


class StaySettings(Section):
    radius_m: float = 5.0
    window_s: float = 420.0


class MatchingSettings(Section):
    max_distance_m: float = 3.0
