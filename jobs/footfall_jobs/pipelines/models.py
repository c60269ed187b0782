"""Every model, in each form that a site's inputs can give it."""

from footfall.settings import Settings

from ..engine.planner import EVERYTHING, is_configured, plan
from ..engine.stage import Pipeline
from .common.model import ModelSpec
from .common.stages import pipeline_of
from .locate.spec import LOCATE
from .next_shop.spec import NEXT_SHOP_FROM_POINTS, NEXT_SHOP_FROM_VISITS

MODELS = (NEXT_SHOP_FROM_POINTS, NEXT_SHOP_FROM_VISITS, LOCATE)
MODEL_NAMES = tuple(dict.fromkeys(model.name for model in MODELS))
PIPELINES = tuple(map(pipeline_of, MODELS))


def models_of(settings: Settings, name: str | None = None) -> list[tuple[ModelSpec, Pipeline]]:
    """The site's models, or the one of that name, each with its pipeline."""
    chosen = [pipeline for pipeline, _ in plan(PIPELINES, settings, name or EVERYTHING)]
    return [(MODELS[PIPELINES.index(pipeline)], pipeline) for pipeline in chosen]


def model_named(settings: Settings, name: str) -> tuple[ModelSpec, Pipeline]:
    """For using a registered model, which needs none of the inputs that it was trained on."""
    forms = [form for form in zip(MODELS, PIPELINES, strict=True) if form[0].name == name]
    return next((form for form in forms if is_configured(form[1], settings)), forms[-1])
