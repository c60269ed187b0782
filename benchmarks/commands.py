"""Timing a command as a user would run it, with the memory of all its processes."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float
    """The largest sum of resident memory, the JVM and Spark's Python workers included."""
    output: str

    @property
    def stage_seconds(self) -> dict[str, float]:
        """From the summary that `footfall run` prints."""
        lines = re.findall(r"(?m)^ ([a-z-]+) +(\d+\.\d) *$", self.output)
        return {stage: float(seconds) for stage, seconds in lines}

    def __str__(self) -> str:
        stages = ", ".join(
            f"{stage} {seconds:.0f} s" for stage, seconds in self.stage_seconds.items()
        )
        return f"{self.peak_gb:.1f} GB" + (f"; {stages}" if stages else "")


def timed(*command: object, env: dict[str, str] | None = None) -> Timing:
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, env=env)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.5)
        seconds = time.perf_counter() - started
        output.seek(0)
        timing = Timing(seconds, peak / 1e9, output.read())
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{timing.output[-3000:]}")
    return timing


def footfall(*arguments: object) -> Timing:
    return timed(BIN / "footfall", *arguments)
