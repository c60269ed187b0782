"""Stage: train and score every method, and refit on all the trips."""

import pyarrow as pa

from footfall.next_shop.sequences import Sequences
from footfall.next_shop.site import Site
from footfall.next_shop.sss import Groups
from footfall.next_shop.training import train_next_shop
from footfall.next_shop.trips import Recogniser
from footfall.records import unpack

from ...engine.job import Job
from ...engine.state import PipelineState
from ..common.ages import FOREVER, age_of, days_before
from ..common.candidate import store_candidate
from ..common.inputs import CLOCK, PLAN, USER_KEY
from .datasets import (
    EARLIER_VISITS,
    GROUPS,
    SEQUENCES,
    TRAINING,
    TRIP_STARTS,
    VISITS,
    WINDOW_STARTS,
)

_MOST_EARLIER_VISITS = 2_000_000


def train(job: Job) -> None:
    site = Site(
        job.load(PLAN).shops,
        Recogniser(job.load(CLOCK), job.load(USER_KEY).key),
        job.load(TRAINING.window).read(),
        job.load(WINDOW_STARTS),
        job.load(EARLIER_VISITS),
    )
    training = train_next_shop(
        Sequences(job.reader(SEQUENCES)(job.day)),
        unpack(Groups, job.files(GROUPS)["groups.npz"]),
        site,
        job.settings.next_shop,
        job.settings.seed,
    )
    store_candidate(job.files(TRAINING.candidate), training.refitted, training.evaluation)


def read_earlier_visits(state: PipelineState) -> pa.Table:
    """Of the sound days before the window that retention keeps, as far back as histories reach."""
    window, retention = state.load(TRAINING.window), state.settings.retention
    age_days = min(age_of(VISITS, retention), retention.keep_days or FOREVER)
    first_day = days_before(
        window.today, min(age_days, state.settings.next_shop.histories.days) - 1
    )
    # Before a lasting change, the same ids may have meant other shops.
    first_day = max(first_day, window.standing.changed_on)
    days = {day for day in window.published if first_day <= day < window.days[0]}
    parts, rows = [VISITS.schema.empty_table()], 0
    for day in sorted(days - window.left_out.keys(), reverse=True):
        if (rows := rows + window.published[day].rows) > _MOST_EARLIER_VISITS:
            break
        parts.append(window.read_day(day))
    return pa.concat_tables(parts)


def read_trip_starts(state: PipelineState) -> pa.Table:
    days = state.manifests(TRIP_STARTS).keys() & state.load(TRAINING.window).days
    parts = (state.lake.read(TRIP_STARTS, day) for day in sorted(days))
    return pa.concat_tables([TRIP_STARTS.schema.empty_table(), *parts])
