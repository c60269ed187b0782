"""Settings of the path from points to visits."""

from pydantic import Field

from ..section import Section


class CleaningSettings(Section):
    min_points: int = Field(50, ge=1)
    """A track with fewer distinct times than this is dropped. Not applied at prediction."""
    max_points: int = Field(10_000_000, ge=1)
    """A track with more points than this stops the run: over 100 a second, all day."""
    max_speed_m_per_s: float = Field(3.0, gt=0)
    """A step is a jump when it is longer than this speed allows, plus `jump_margin_m`."""
    jump_margin_m: float = Field(15.0, ge=0)
    """How far positioning error alone may move a phone between two points."""
    staff_hours: float = Field(7.0, gt=0)
    """A phone present this long in a day is staff. Above 25, none is. Not applied at prediction."""
    fixed_device_hours: float = Field(4.0, gt=0)
    """A device present this long that never moves is dropped. Not applied at prediction."""
    fixed_device_radius_m: float = Field(10.0, gt=0)
    """A device never moves when 98% of its points are this close to their mean, on one floor."""


class StaySettings(Section):
    radius_m: float = Field(5.0, gt=0, le=10_000)
    """How far a stay reaches from its centre. Keep it above the positioning error."""
    window_s: float = Field(420.0, ge=0.001, le=86_400)
    """The shortest stay, and the longest silence inside one."""
    fixed_min_points: int | None = Field(None, ge=1)
    """Set, the paper's Algorithm 1 runs with this MinPts: `window_s` over the mean interval."""


class MatchingSettings(Section):
    max_distance_m: float = Field(3.0, ge=0)
    """A stay outside every shop goes to the nearest one on its floor, up to this far away."""
    merge_gap_s: float = Field(60.0, ge=0, le=86_400)
    """Successive stays in one shop are one visit when no more than this lies between them."""
