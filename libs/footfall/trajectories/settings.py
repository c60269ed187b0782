"""Settings of the path from points to visits."""

from typing import ClassVar, Literal

from pydantic import Field

from ..section import Section


class CleaningSettings(Section):
    min_points: int | None = Field(None, ge=1)
    """A track with fewer distinct times than this is dropped, though not at prediction. Unset, it
    is 3 to 10 by the measured interval, or 50 for the `"stays"` method."""
    max_points: int = Field(10_000_000, ge=1)
    """A track with more points than this is dropped: over 100 a second, all day."""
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


class VisitSettings(Section):
    method: Literal["plan", "stays"] = "plan"
    """`"plan"` asks which unit a phone is in, and needs no tuning. `"stays"` is the paper's route,
    and is the default for a site that sets anything under `[stays]`."""
    max_silence_s: float = Field(1800.0, ge=0, le=86_400)
    """A silence that begins in a shop belongs to the visit, unless it is longer than this. For the
    `"plan"` method."""


class StaySettings(Section):
    min_points: ClassVar = 50
    """The paper's shortest track."""

    radius_m: float = Field(5.0, gt=0, le=10_000)
    """How far a stay reaches from its centre. Keep it above the positioning error."""
    window_s: float = Field(420.0, ge=0.001, le=86_400)
    """The shortest stay, and the longest silence inside one."""
    fixed_min_points: int | None = Field(None, ge=1)
    """Set, the paper's Algorithm 1 runs with this MinPts: `window_s` over the mean interval."""


class MatchingSettings(Section):
    max_distance_m: float | None = Field(None, ge=0)
    """A stay outside every shop goes to the nearest one on its floor, up to this far away. Unset,
    it is 0, or 3 m for the `"stays"` method."""
    merge_gap_s: float = Field(60.0, ge=0, le=86_400)
    """Successive stays in one shop are one visit when no more than this lies between them."""
