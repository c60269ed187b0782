"""What `footfall check` makes of a sample of points or visits."""

from collections import Counter

import pyarrow as pa

from footfall.clock import date_of, microseconds
from footfall.errors import FootfallError
from footfall.next_shop.sequences import MIN_TRIPS
from footfall.reading.ids import with_one_id_each
from footfall.reading.reader import naming
from footfall.report.setup import Trial
from footfall.settings import Settings
from footfall.shops import valid_on
from footfall.trajectories.calibration import Calibration
from footfall.trajectories.detection import detect_stays
from footfall.trajectories.units import describe_public_units, public_reasons
from footfall.trajectories.whereabouts import seconds_by_place

from ...engine.console import console, counted
from ...engine.state import PipelineState
from ..common.daily import add_up
from ..common.inputs import CLOCK
from .datasets import SURVEYOR
from .stays import describe_cleaning, method_advice
from .survey import Surveyor, prevailing_misfit

_MOST_DAYS = 14
_CLEANING_SETTINGS = {
    "dropped_invalid": "x and y, where 0,0 means no fix",
    "dropped_closed_hours": "timezone and [hours]",
    "dropped_long_track": "cleaning.max_points, and that user_id names one phone",
    "dropped_short_track": "cleaning.min_points, and that user_id names one phone",
    "dropped_zero_interval": "that the times have their seconds",
    "dropped_jump": "cleaning.max_speed_m_per_s, and the unit of x and y",
    "dropped_fixed_device": "cleaning.fixed_device_hours, and the unit of x and y",
    "dropped_staff": "cleaning.staff_hours",
}


def try_points(state: PipelineState, points: pa.Table) -> tuple[Trial, str]:
    """What becomes of the points, and the first thing that is wrong with them, if any is."""
    settings, surveyor, clock = state.settings, Surveyor.of(state), state.load(CLOCK)
    plan, finder = surveyor.plan, surveyor.finder
    day_of_row = clock.day_numbers(microseconds(points["time"]))
    days = sorted(dict(Counter(day_of_row.tolist()).most_common(_MOST_DAYS)))
    by_day = {date_of(day): points.filter(day_of_row == day) for day in days}
    try:
        state.load(SURVEYOR)
        with naming("input.points"):
            surveyor.require_on_plan(points)
        problem = ""
    except FootfallError as error:
        problem = str(error)

    surveys, counts, visits, seconds = {}, [], [], []
    for day, rows in by_day.items():
        surveys[day] = surveyor.survey(rows, day)
        detector = finder.detector(day, surveys[day].calibration)
        rows = surveyor.on_plan(rows)
        found = detect_stays(rows, clock, settings.cleaning, detector)
        counts.append(found.counts)
        visits.append(finder.match(found.stays, day)[0])
        units = valid_on(plan.drawn, day)
        silence_s = settings.visits.max_silence_s
        seconds.append(seconds_by_place(found.tracks, visits[-1], units, silence_s))
    shown = pa.concat_tables(by_day.values())
    trial = Trial(
        surveyor.on_plan(shown).drop_null(),
        units,
        Calibration.typical([survey.calibration for survey in surveys.values()]),
        add_up(counts),
        pa.concat_tables(visits),
        add_up(seconds),
    )
    _describe_trial(trial, settings)
    misfit = prevailing_misfit(
        {day: survey.misfit for day, survey in surveys.items()},
        {day: len(rows) for day, rows in by_day.items()},
    )
    return trial, problem or misfit or _why_no_visits(trial, settings) or try_trips(trial.visits)


def _describe_trial(trial: Trial, settings: Settings) -> None:
    shares = (f"{share:.0%} {place}" for place, share in trial.time_shares.items())
    console.print(f"  measured {trial.calibration}")
    console.print(f"  {describe_cleaning(trial.counts)}")
    console.print(f"  {counted(len(trial.visits), 'visit')}; time: {', '.join(shares)}")
    if public := describe_public_units(trial.units):
        console.print(f"  {public}")
    if advice := method_advice(settings):
        console.print(f"  {advice}", style="yellow")


def _why_no_visits(trial: Trial, settings: Settings) -> str:
    if trial.visits.num_rows:
        return ""
    outcome = max(trial.counts, key=trial.counts.__getitem__)
    if all(public_reasons(trial.units)):
        cause = "no unit of the plan is a shop on the days of the points"
    elif outcome in _CLEANING_SETTINGS:
        cause = f"cleaning drops most of the points. Check {_CLEANING_SETTINGS[outcome]}"
    elif settings.visits.method == "stays":
        cause = 'no stay is in a shop. Lower stays.window_s, or set visits.method = "plan"'
    else:
        cause = (
            "no phone stays in a shop. `footfall check --html FILE` draws the points on the plan"
        )
    return f"The sample has no visits: {cause}."


def try_visits(state: PipelineState, visits: pa.Table) -> tuple[None, str]:
    visits = with_one_id_each(visits)
    return None, try_trips(state.load(CLOCK).with_trip_ids(visits, "arrived_at"))


def try_trips(visits: pa.Table) -> str:
    trips = visits.group_by(["user_id", "trip_id"]).aggregate([("shop_id", "count_distinct")])
    count = int((trips["shop_id_count_distinct"].to_numpy() > 1).sum())
    if not count:
        return (
            "No trip in the sample visits two shops, so next-shop has nothing to learn from. "
            "Check that a phone keeps its user_id from one shop to the next."
        )
    console.print(f"  {counted(count, 'trip')} of two shops or more")
    if count < MIN_TRIPS:
        console.print(f"  Training needs at least {MIN_TRIPS} of these.", style="yellow")
    return ""
