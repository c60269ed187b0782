"""Which stages a target of `footfall run` means."""

from collections.abc import Sequence

from footfall.errors import FootfallError
from footfall.section import suggest
from footfall.settings import Settings

from .stage import Pipeline, Stage

EVERYTHING = "all"


def is_configured(pipeline: Pipeline, settings: Settings) -> bool:
    return getattr(settings.input, pipeline.source.input) is not None


def plan(
    pipelines: Sequence[Pipeline], settings: Settings, target: str, only: bool = False
) -> list[tuple[Pipeline, tuple[Stage, ...]]]:
    """For each pipeline that `target` concerns, its stages up to the target, or only that one."""
    concerned = [pipeline for pipeline in pipelines if target in _ends(pipeline)]
    if not concerned:
        known = list(dict.fromkeys(name for pipeline in pipelines for name in _ends(pipeline)))
        raise FootfallError(f"Unknown target '{target}'; {suggest(target, known)}")
    steps = []
    for pipeline in concerned:
        if is_configured(pipeline, settings):
            stages = pipeline.stages[: _ends(pipeline)[target]]
            if only and stages[-1].name != target:
                raise FootfallError(
                    f"--only takes a stage, such as {stages[0].name}, not '{target}'."
                )
            steps.append((pipeline, stages[-1:] if only else stages))
    if not steps:
        needed = " or ".join(f"input.{pipeline.source.input}" for pipeline in concerned)
        raise FootfallError(f"'{target}' needs {needed} in the configuration.")
    return steps


def _ends(pipeline: Pipeline) -> dict[str, int]:
    """How many of its stages each target takes."""
    whole = dict.fromkeys((pipeline.name, EVERYTHING), len(pipeline.stages))
    return whole | {stage.name: count for count, stage in enumerate(pipeline.stages, 1)}
