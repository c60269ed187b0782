"""Every model, in each form that a site's inputs can give it."""

from footfall.errors import FootfallError
from footfall.section import suggest
from footfall.settings import Settings

from ..engine.planner import EVERYTHING, is_configured, plan
from ..engine.stage import Pipeline
from ..lake.store import Lake
from .common.ages import daily_tables, name_in_settings, own_ages
from .common.model import ModelSpec
from .common.stages import pipeline_of
from .locate.spec import LOCATE
from .next_shop.spec import NEXT_SHOP_FROM_POINTS, NEXT_SHOP_FROM_VISITS, next_shop_from_scans

# In the order in which they run, each after the one that it follows.
MODELS = (NEXT_SHOP_FROM_POINTS, NEXT_SHOP_FROM_VISITS, LOCATE, next_shop_from_scans(LOCATE))
MODEL_NAMES = tuple(dict.fromkeys(model.name for model in MODELS))
PIPELINES = tuple(map(pipeline_of, MODELS))


def models_of(settings: Settings, name: str | None = None) -> list[tuple[ModelSpec, Pipeline]]:
    """The site's models, or the one of that name, each with its pipeline."""
    chosen = [pipeline for pipeline, _ in plan(PIPELINES, settings, name or EVERYTHING)]
    return [(MODELS[PIPELINES.index(pipeline)], pipeline) for pipeline in chosen]


def stored_models(settings: Settings) -> list[tuple[ModelSpec, Pipeline]]:
    """The site's models, and those of any input that it once had."""
    lake = Lake.of(settings)
    return [
        (model, pipeline)
        for model, pipeline in zip(MODELS, PIPELINES, strict=True)
        if is_configured(pipeline, settings) or lake.files.names(model.source.name)
    ]


def check_retention(settings: Settings) -> None:
    """Before a run, since only its last stage would find out."""
    known = sorted({name_in_settings(table) for each in PIPELINES for table in daily_tables(each)})
    for name in settings.retention.tables.keys() - set(known):
        raise FootfallError(f"retention.tables names no table '{name}'; {suggest(name, known)}")
    for _, pipeline in models_of(settings):
        own_ages(pipeline, settings.retention)


def model_named(settings: Settings, name: str) -> tuple[ModelSpec, Pipeline]:
    """For using a registered model, which needs none of the inputs that it was trained on."""
    forms = [form for form in zip(MODELS, PIPELINES, strict=True) if form[0].name == name]
    return next((form for form in forms if is_configured(form[1], settings)), forms[-1])
