"""The one rule: a unit of work is stale unless its result records the fingerprint it has now."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from footfall.errors import FootfallError
from footfall.settings import Settings

from ..lake.digests import fingerprint
from .stage import Stage
from .state import PipelineState


@dataclass(frozen=True)
class Work:
    stage: Stage
    fingerprints: dict[Any, str]
    """Of each stale unit, as its result must record it."""
    rows: int


def recipe(stage: Stage, settings: Settings) -> str:
    """A digest of all that the stage's results depend on, beside their inputs."""
    values = {path: reduce(_child, path.split("."), settings) for path in stage.settings}
    return fingerprint(stage.version, [each.format_version for each in stage.writes], values)


def stale_work(stage: Stage, state: PipelineState) -> Work:
    scope, how = stage.scope, recipe(stage, state.settings)
    wanted = {key: fingerprint(how, inputs) for key, inputs in scope.inputs(stage, state).items()}
    stale = {key: each for key, each in wanted.items() if scope.recorded(stage, state, key) != each}
    return Work(stage, stale, scope.rows(state, list(stale)))


def require_fresh_inputs(stage: Stage, state: PipelineState) -> None:
    for earlier in state.pipeline.upstream_of(stage):
        if earlier.scope.holds_up_readers(stale_work(earlier, state), state):
            raise FootfallError(
                f"'{stage.name}' can't run alone, since '{earlier.name}' before it is stale. "
                "Run that stage first, or leave out --only."
            )


def _child(parent: Any, name: str) -> Any:
    return parent.get(name) if isinstance(parent, Mapping) else getattr(parent, name)
