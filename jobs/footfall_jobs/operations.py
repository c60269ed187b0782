"""What an engineer does by hand: accept a day, forget a file, roll a model back."""

from datetime import date
from pathlib import Path

from footfall.errors import FootfallError
from footfall.settings import Settings

from .console import counted
from .ingest import source_name
from .registry import open_registry
from .run import Run
from .runner import locked
from .training_window import WINDOW
from .window import left_out_days


def accept_day(settings: Settings, day: date, model: str | None) -> str:
    runs = [Run(settings, each, date.max) for each in ([model] if model else settings.models)]
    runs = [run for run in runs if day in left_out_days(run)]
    if not runs:
        raise FootfallError(f"{day} isn't left out. `footfall status` shows the days that are.")
    for run in runs:
        run.lake.publish(run.work_table("accepted"), day, WINDOW.empty_table())
    return f"The next run of {' and '.join(run.model for run in runs)} will train on {day}."


def forget_file(settings: Settings, path: Path) -> str:
    name = source_name(path, settings)
    for model in settings.models:
        with locked(settings, model):
            run = Run(settings, model)
            sources = dict(run.catalog.sources)
            if source := sources.pop(name, None):
                run.commit(run.catalog.with_sources(sources))
                run.lake.delete(source.reject_paths)
                rows = counted(sum(piece.rows for piece in source.pieces), "row")
                again = ", and reads the file afresh" if path.exists() else ""
                return f"Withdrew {rows}. The next run redoes their days{again}."
    raise FootfallError(f"Nothing was ingested from {path}.")


def roll_back(settings: Settings, model: str | None) -> str:
    if model is None and len(settings.models) > 1:
        raise FootfallError(f"Say which model to roll back: {' or '.join(settings.models)}.")
    model = model or settings.models[0]
    with locked(settings, model), open_registry(settings, model) as registry:
        withdrawn, restored = registry.roll_back()
    return (
        f"{registry.name}@champion is version {restored.version} again, "
        f"in place of {withdrawn.version}."
    )
