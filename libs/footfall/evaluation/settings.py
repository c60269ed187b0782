"""Settings of the rules that judge a day of data or a new model."""

from pydantic import Field

from ..section import Section


class QualitySettings(Section):
    enabled: bool = True
    """Whether a day unlike the days before it is left out of training."""
    max_missing_share: float = Field(0.15, gt=0, le=1)
    """The share of a like day's rows that may fall in hours which this day lacks."""
    max_reject_rate_rise: float = Field(0.02, gt=0, le=1)
    """How far the share of unreadable rows may rise over like days'."""
    max_unmatched_rate_rise: float = Field(0.2, gt=0, le=1)
    """How far the share of stays near no shop may rise over like days'."""
    max_no_signal_rate_rise: float = Field(0.2, gt=0, le=1)
    """How far the share of payments without Wi-Fi, or without GPS, may rise over like days'."""
    min_visitor_share: float = Field(0.5, ge=0, le=1)
    """The share of a like day's visitors that a day must have. At 0, any quiet day passes."""
    max_score_fall: float = Field(0.1, gt=0, le=1)
    """The share of its usual score that the champion may lose on a new day."""
    lasting_nights: int = Field(3, ge=1)
    """After this many nights in a row, a fall of the champion's score is a lasting change."""
    check_alignment: bool = True
    """Whether points that fit the plan much better shifted, mirrored or scaled are held back."""


class PromotionSettings(Section):
    min_cases: int = Field(200, ge=2)
    """With fewer test rows that the champion hasn't seen, only a large loss to it counts."""
    max_champion_age_days: int = Field(14, ge=1)
    """A champion whose data is this much older than the candidate's stays only if far better."""
    tolerance: float = Field(0.005, ge=0, le=1)
    """A loss of mean reciprocal rank to the champion that is forgiven."""
