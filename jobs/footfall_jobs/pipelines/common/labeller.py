"""One model's champion, as the stages of another ask it about their rows."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from footfall.errors import FootfallError, TransientError

from ...engine.stage import Resource
from ...engine.state import PipelineState
from ...tracking.registry import CHAMPION, by_hand, open_registry
from ...tracking.store import has_store
from .model import ModelSpec

if TYPE_CHECKING:
    from ...tracking.packaging import PortableModel

log = logging.getLogger(__name__)


class NoChampionYetError(FootfallError):
    """The site has the input to train one on."""


@dataclass(frozen=True)
class Labeller:
    """Travels with a task, so workers need neither MLflow nor the site's key file."""

    name: str
    version: str
    model: PortableModel
    options: Mapping[str, Any] = field(repr=False)

    def answer(self, rows: pa.Table, top_k: int) -> pa.Table:
        return self.model.load().answer(rows, top_k, **self.options)


def labeller_of(model: ModelSpec) -> Resource[Labeller]:
    return Resource(f"{model.name} champion", partial(_fetch, model))


def _fetch(model: ModelSpec, state: PipelineState) -> Labeller:
    """Only reads the registry: mending it is for the model's own run, which holds its lock."""
    from ...tracking.packaging import PortableModel
    from .champion import is_outage, key_option

    settings, name = state.settings, state.settings.registered_name(model.name)
    need = f"input.{state.pipeline.source.input} is labelled by the champion of {name}"
    if not has_store(settings):
        raise _no_champion(model, state, need)
    with open_registry(settings, model.name) as registry:
        if (version := registry.aliased(CHAMPION)) is None:
            raise _no_champion(model, state, need)
        if registry.training_of(version) is None:
            raise FootfallError(f"{need}, but {by_hand(version)}.")
        remedy = f"Bring its files back, or run `footfall run {model.name}`. No row is lost."
        if not registry.has_files(version):
            raise TransientError(f"{need}, but version {version.version} is missing. {remedy}")
        try:
            portable = PortableModel.fetch(registry, version, model.service)
            # Here a fault gets a plain message, and in a task it would get a stack trace.
            options = key_option(portable.load().model, settings)
        except Exception as error:
            log.warning("Loading the champion failed: %s", error)
            kind = TransientError if is_outage(error) else FootfallError
            raise kind(f"{need}, but version {version.version} can't be loaded. {remedy}") from None
    return Labeller(name, str(version.version), portable, options)


def _no_champion(model: ModelSpec, state: PipelineState, need: str) -> FootfallError:
    if getattr(state.settings.input, model.source.input):
        return NoChampionYetError(f"{need}, and there is none yet. Run `footfall run all`.")
    return FootfallError(
        f"{need}, and there is none. Name input.{model.source.input}, which it is trained on."
    )
