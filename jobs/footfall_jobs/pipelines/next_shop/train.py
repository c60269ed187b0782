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
from ..common.candidate import store_candidate
from ..common.inputs import CLOCK, PLAN, USER_KEY
from .datasets import GROUPS, SEQUENCES, TRAINING, TRIP_STARTS, WINDOW_STARTS


def train(job: Job) -> None:
    site = Site(
        job.load(PLAN).shops,
        Recogniser(job.load(CLOCK), job.load(USER_KEY).key),
        job.load(TRAINING.window).read(),
        job.load(WINDOW_STARTS),
    )
    training = train_next_shop(
        Sequences(job.reader(SEQUENCES)(job.day)),
        unpack(Groups, job.files(GROUPS)["groups.npz"]),
        site,
        job.settings.next_shop,
        job.settings.seed,
    )
    store_candidate(job.files(TRAINING.candidate), training.refitted, training.evaluation)


def read_trip_starts(state: PipelineState) -> pa.Table:
    days = state.manifests(TRIP_STARTS).keys() & state.load(TRAINING.window).days
    parts = (state.lake.read(TRIP_STARTS, day) for day in sorted(days))
    return pa.concat_tables([TRIP_STARTS.schema.empty_table(), *parts])
