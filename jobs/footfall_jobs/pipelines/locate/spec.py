"""The locate model and its stages."""

from dataclasses import replace

from footfall.reading import kinds

from ...engine.scopes import each_day_of
from ...engine.stage import Stage, lazy
from ...lake.digests import digest_table
from ..common.inputs import CLOCK, PLAN, RELEASE, USER_KEY
from ..common.model import ModelSpec
from . import datasets as data

_FEATURE_SECTIONS = ("split", "stable_aps", "top_layer", "history", "candidates")
_MALLS = replace(
    PLAN,
    relevant_part=lambda plan, _: digest_table(
        plan.shops.select(["shop_id", "mall_id"]).drop_null()
    ),
)

PUBLISH_PAYMENTS = Stage(
    "payments",
    "Publish each day's payments",
    lazy(".payments:publish_payments", __package__),
    each_day_of(data.INGESTED_PAYMENTS),
    reads=(data.INGESTED_PAYMENTS, CLOCK, _MALLS),
    writes=(data.PAYMENTS,),
    also_sees=("input",),
    version=3,
    spark_from_rows=2_000_000,
)
TRAINING_STAGES = (
    Stage(
        "locate-features",
        "Find candidates and features",
        lazy(".features:build_features", __package__),
        data.TRAINING.scope,
        reads=(data.TRAINING.window, CLOCK, PLAN, USER_KEY, RELEASE),
        writes=(data.FEATURES,),
        settings=("seed", *(f"locate.{section}" for section in _FEATURE_SECTIONS)),
        version=3,
        spark_from_rows=30_000,
    ),
    Stage(
        "locate-train",
        "Train, evaluate and refit",
        lazy(".train:train", __package__),
        data.TRAINING.scope,
        reads=(data.FEATURES, CLOCK, PLAN),
        writes=(data.TRAINING.candidate,),
        settings=("seed", "locate"),
        spark_from_rows=30_000,
    ),
)

LOCATE = ModelSpec(
    name=data.NAME,
    stage_prefix="locate-",
    source=data.INGESTED_PAYMENTS,
    daily_stages=(PUBLISH_PAYMENTS,),
    training=data.TRAINING,
    training_stages=TRAINING_STAGES,
    sections=("locate",),
    service="footfall.serving.locate:LocateService",
    query_kinds=(kinds.SCANS,),
    query_key="row_id",
    questions_of=lazy("footfall.locate.monitoring:questions_of"),
    load_model=lazy("footfall.locate.model:LocateModel.load"),
    knowledge_of=lazy("footfall.locate.monitoring:knowledge_of"),
    try_sample=lazy(".trial:try_payments", __package__),
    experiments={
        name: lazy(f".experiments:{name}", __package__)
        for name in ("features", "candidates", "normalisation", "timing")
    },
)
