"""python -m benchmarks.airflow: the demo's night under a real scheduler, and from the command line.

Airflow's own cost is that of DAGs of the same shape whose tasks do nothing.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from footfall.settings import load_settings
from footfall_jobs.pipelines.models import models_of

from .commands import footfall
from .scheduler import ROOT, scheduler

LAST_DAY = "2018-01-06"
EMPTY_DAGS = """
from airflow.sdk import DAG, chain, task

for name, stages in {stages}.items():
    with DAG(name) as globals()[name]:
        nothing = task(lambda: None, pool="footfall", weight_rule="upstream")
        first, *middle, last, beside = (
            nothing.override(task_id=f"task{{n}}")() for n in range(stages + 2)
        )
        chain(first, *middle, [last, beside])
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _measure(Path(scratch))


def _measure(folder: Path) -> None:
    path, dags, jvms = folder / "site/footfall.toml", folder / "dags", folder / "jvms"
    footfall("simulate", path.parent)
    path.write_text(f"schedule.python = {json.dumps(sys.executable)}\n{path.read_text()}")
    stages = {each.name: len(each.stages) for _, each in models_of(load_settings(path))}
    dags.mkdir()
    shutil.copy(ROOT / "dags/footfall_sites.py", dags)
    (dags / "empty.py").write_text(EMPTY_DAGS.format(stages=stages))
    ours, empty = [f"demo-{name}" for name in stages], list(stages)

    def command_line_s() -> float:
        return footfall("run", "all", "--config", path, "--date", LAST_DAY).seconds

    def clear() -> None:
        shutil.rmtree(path.parent / "var", ignore_errors=True)

    variables = {"FOOTFALL_SITES": str(path), "JAVA_HOME": _counting_java(folder, jvms)}
    with scheduler(folder / "airflow", dags, **variables) as airflow:
        for dag_id in (*ours, *empty):
            airflow.unpause(dag_id)
        command_line_s()  # so that kernels are compiled
        print("| Night | Pool | Command line | Empty tasks | Airflow | Of the limit | JVMs |")
        print("|---|---|---|---|---|---|---|")
        nights = {
            "All ten days": clear,
            "One more day": lambda: (clear(), _run_without_last_day(path)),
            "Idle": lambda: None,
        }
        for slots in (2, 1):
            airflow.ask(
                "PATCH",
                "pools/footfall",
                pool="footfall",
                slots=slots,
                description="",
                include_deferred=False,
            )
            empty_s = airflow.night_s(empty)
            for night, prepare in nights.items():
                prepare()
                alone_s = command_line_s()
                prepare()
                jvms.write_text("")
                seconds = airflow.night_s(ours, date=LAST_DAY)
                share, started = seconds / (1.5 * alone_s + empty_s), jvms.read_text().count("\n")
                times = " | ".join(f"{each:.0f} s" for each in (alone_s, empty_s, seconds))
                print(f"| {night} | {slots} | {times} | {share:.0%} | {started} |", flush=True)


def _run_without_last_day(path: Path) -> None:
    files = {
        file: file.with_name(f".{file.name}") for file in path.parent.glob(f"raw/*/{LAST_DAY}*")
    }
    for file, hidden in files.items():
        file.rename(hidden)
    footfall("run", "all", "--config", path)
    for file, hidden in files.items():
        hidden.rename(file)


def _counting_java(folder: Path, record: Path) -> str:
    """A JAVA_HOME that adds a line to `record` for each of Spark's drivers."""
    real = shutil.which("java", path=f"{os.environ.get('JAVA_HOME')}/bin:{os.environ['PATH']}")
    (folder / "bin").mkdir()
    count = f'case "$*" in *launcher.Main*) echo >> {record};; esac'
    (folder / "bin/java").write_text(f'#!/bin/sh\n{count}\nexec {real} "$@"\n')
    (folder / "bin/java").chmod(0o755)
    return str(folder)


if __name__ == "__main__":
    main()
