"""What passes between a scheduler's task and the `footfall run` that it starts.

They share a folder, named by an environment variable so that it reaches through `spark-submit`.
"""

import os
import signal
import threading
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from footfall.credentials import redact
from footfall.errors import FootfallError, TransientError

FOLDER_VARIABLE = "FOOTFALL_TASK_FOLDER"
OUTCOME_FILE_NAME = "outcome.json"
LOCK_FILE_NAME = "task.lock"


class Outcome(BaseModel):
    error: str = ""
    is_worth_retrying: bool = False
    details: dict[str, Any] = {}
    """The stage's `Job.details`."""


def report_details(details: dict[str, Any]) -> None:
    _report(Outcome(details=details))


def report_error(error: FootfallError | OSError) -> None:
    is_mistake = isinstance(error, FootfallError) and not isinstance(error, TransientError)
    _report(Outcome(error=redact(str(error)), is_worth_retrying=not is_mistake))


def end_with_the_task() -> None:
    """The task holds a lock while it lives, so even one that is killed outright ends its stage."""

    def wait_and_end(lock: Path) -> None:
        FileLock(lock).acquire(poll_interval=0.5)
        os.killpg(0, signal.SIGKILL)

    if folder := os.environ.get(FOLDER_VARIABLE):
        threading.Thread(
            target=wait_and_end, args=[Path(folder, LOCK_FILE_NAME)], daemon=True
        ).start()


def _report(outcome: Outcome) -> None:
    if folder := os.environ.get(FOLDER_VARIABLE):
        Path(folder, OUTCOME_FILE_NAME).write_text(outcome.model_dump_json())
