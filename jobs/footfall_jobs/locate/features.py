"""Stage: each mall's stable APs, top layer and history, and the held-out rows' features."""

from footfall.locate.preparation import prepare

from ..run import Run
from ..work_files import WorkFiles
from .site import site_of

_NOTES = {
    "sessions": "The payments can't be split by date, so users' days are held out whole.",
    "survey": "The payments look like a survey, with few visits to each shop. Test rows share "
    "visits with their history, so the test scores are too high.",
}


def run(run: Run) -> None:
    store = WorkFiles.of(run)
    prepared = prepare(run.training_rows(), site_of(run), run.user_key(), store, run.map_tasks)
    if prepared.kind in _NOTES:
        run.notes.append(_NOTES[prepared.kind])
