"""Stage: each mall's stable APs, top layer and history, and the held-out rows' features."""

from footfall.locate.preparation import prepare

from ...engine.job import Job
from ..common.inputs import USER_KEY
from .datasets import FEATURES, TRAINING
from .site import site_of

_NOTES = {
    "sessions": "The payments can't be split by date, so users' days are held out whole.",
    "survey": "The payments look like a survey, with few visits to each shop. Test rows share "
    "visits with their history, so the test scores are too high.",
}


def build_features(job: Job) -> None:
    payments, store = job.load(TRAINING.window).read(), job.files(FEATURES)
    prepared = prepare(payments, site_of(job), job.load(USER_KEY).key, store, job.map_tasks)
    if prepared.kind in _NOTES:
        job.notes.append(_NOTES[prepared.kind])
