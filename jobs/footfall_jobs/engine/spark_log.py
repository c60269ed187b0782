"""`spark.log`, which holds Spark's whole account, and the one line that the user gets of it."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from footfall.credentials import redact, remembered, secrets_in
from footfall.errors import FootfallError, TransientError
from footfall.settings import Settings

from .log_filter import redacting

_LARGEST_BYTES = 10_000_000
_EXCEPTION = re.compile(r"(?m)^(?:: |Caused by: )?[\w.]+(?:Error|Exception): (.+)$")
_LOGGED_ERROR = re.compile(r"(?m)^\S+ \S+ ERROR \w+: (.+)$")


def log_path(settings: Settings) -> Path:
    return settings.home / settings.site / "spark.log"


def send_stderr_to_log(settings: Settings, heading: str) -> None:
    """This process's, and so that of a JVM which it starts or becomes."""
    has_secrets = remembered() or secrets_in(str(settings.spark.model_dump()))
    with _open_log(settings, heading) as log, redacting(log) if has_secrets else log as target:
        os.dup2(target.fileno(), 2)


def _open_log(settings: Settings, heading: str) -> TextIO:
    """For appending, so that neither a retry nor the other model's run wipes out a failure."""
    path = log_path(settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    log = path.open("a", encoding="utf-8")
    print(f"=== {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC: {redact(heading)}", file=log, flush=True)
    return log


def set_large_log_aside(settings: Settings) -> None:
    path = log_path(settings)
    if _size(path) > _LARGEST_BYTES:
        path.replace(path.with_suffix(".log.1"))


@contextmanager
def explained(settings: Settings, failure: str) -> Iterator[None]:
    """Turns whatever Spark raises into one line that starts with `failure`."""
    path = log_path(settings)
    start = _size(path)
    try:
        yield
    except FootfallError:
        raise
    except Exception as error:
        with _open_log(settings, failure) as log:
            log.write(redact("".join(traceback.format_exception(error))))
        account = path.read_bytes()[start:].decode(errors="replace")
        # A cluster doesn't tell its version: it only fails to read what another one sends.
        if "InvalidClassException" in account:
            import pyspark

            raise FootfallError(
                f"{settings.spark.master} runs another version of Spark than footfall's pyspark, "
                f"{pyspark.__version__}. Install the cluster's: pip install pyspark==VERSION."
            ) from error
        logged = _LOGGED_ERROR.findall(account)
        cause = logged[0] if logged and "stopped" in str(error) else cause_of(error)
        raise TransientError(f"{failure}: {cause.rstrip('.')}. See {path}.") from error


def cause_of(error: Exception) -> str:
    """The innermost message of a chain of Java and Python exceptions."""
    return (_EXCEPTION.findall(str(error)) or str(error).splitlines() or [repr(error)])[-1][:300]


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
