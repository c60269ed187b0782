"""The task of one stage: `footfall run STAGE --only`, in footfall's own environment.

The Spark provider's operator isn't used. It starts a JVM whether or not there is work, takes any
master with "k8s" in its name for a driver in a pod, and leaves Python running when it is killed.
"""

import importlib.metadata
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException
from filelock import FileLock

from footfall_jobs.engine.supervision import (
    FOLDER_VARIABLE,
    LOCK_FILE_NAME,
    OUTCOME_FILE_NAME,
    Outcome,
)


class StageOperator(BaseOperator):
    """Returns the version that the stage made champion, if it made one."""

    template_fields = ("day",)

    def __init__(self, *, configuration: Path, python: Path | None, day: Any, **task: Any) -> None:
        super().__init__(**task)
        self.configuration, self.python, self.day = configuration, python, day
        self._process: subprocess.Popen[str] | None = None

    def execute(self, context: Context) -> str | None:
        with tempfile.TemporaryDirectory() as folder, FileLock(Path(folder, LOCK_FILE_NAME)):
            status = self._run_footfall(folder)
            report = Path(folder, OUTCOME_FILE_NAME)
            outcome = Outcome.model_validate_json(report.read_text()) if report.exists() else None
        if outcome is None:
            raise AirflowException(f"footfall ended with status {status}; the log above says why.")
        if outcome.error:
            failure = AirflowException if outcome.is_worth_retrying else AirflowFailException
            raise failure(outcome.error)
        return outcome.details.get("champion")

    def on_kill(self) -> None:
        """Ends the driver and its JVM, which frees the lock and the cluster."""
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _run_footfall(self, folder: str) -> int:
        command = [self.python or sys.executable, "-P", "-m", "footfall_jobs.cli"]
        command += ["run", self.task_id, "--only", "--submit"]
        command += ["--config", self.configuration, "--date", self.day]
        with subprocess.Popen(
            command,
            env=self._environment() | {FOLDER_VARIABLE: folder, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as self._process:
            try:
                for line in self._process.stdout or ():
                    self.log.info("%s", line.rstrip())
                return self._process.wait()
            except BaseException:
                # Airflow's timeout arrives as an exception.
                self.on_kill()
                raise

    def _environment(self) -> dict[str, str]:
        """As if footfall's environment had been activated in place of Airflow's."""
        if self.python is None:
            if not any(importlib.metadata.distributions(name="footfall")):
                raise AirflowFailException(
                    "footfall isn't installed beside Airflow. Name its Python in schedule.python."
                )
            return dict(os.environ)
        if not self.python.exists():
            raise AirflowFailException(f"schedule.python is {self.python}, which doesn't exist.")
        path = os.pathsep.join([str(self.python.parent), *os.get_exec_path()])
        return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "PATH": path
        }
