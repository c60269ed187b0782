"""The next-shop model and its stages, from points or from a site's own visits."""

from dataclasses import replace
from typing import Any

from footfall.reading import kinds

from ...engine.scopes import each_day_of
from ...engine.stage import Resource, Stage, lazy
from ...lake.digests import digest_table
from ..common.inputs import CLOCK, EXCLUDED_USER_IDS, PLAN, RELEASE
from ..common.model import ModelSpec
from . import datasets as data


def _in(name: str) -> Any:
    return lazy(f"{__package__}.{name}")


_OPENING_HOURS = ("hours.opens", "hours.closes")
_COORDINATES = replace(PLAN, essence=lambda plan, _: (plan.projection, plan.transforms))
_FLOORS = replace(
    PLAN, essence=lambda plan, _: digest_table(plan.shops.select(["shop_id", "floor"]).drop_null())
)

DETECT_STAYS = Stage(
    "stays",
    "Clean points, detect stays",
    _in("stays:find_stays"),
    each_day_of(data.INGESTED_POINTS),
    reads=(data.INGESTED_POINTS, CLOCK, _COORDINATES, data.FINDER, EXCLUDED_USER_IDS),
    also_uses=(data.SURVEYOR,),
    writes=(data.STAYS,),
    settings=(
        *_OPENING_HOURS,
        "cleaning",
        "visits",
        "stays",
        "matching.max_distance_m",
        "quality.check_alignment",
    ),
    spark_from_rows=5_000_000,
)
MATCH_STAYS = Stage(
    "visits",
    "Match stays to shops",
    _in("visits:match_stays"),
    each_day_of(data.STAYS),
    reads=(data.STAYS, data.FINDER),
    writes=(data.VISITS,),
    settings=("visits.method", "matching"),
    spark_from_rows=1_000_000,
)
TAKE_VISITS = Stage(
    "visits",
    "Publish each day's visits",
    _in("visits:take_visits"),
    each_day_of(data.INGESTED_VISITS),
    reads=(data.INGESTED_VISITS, CLOCK, _FLOORS, EXCLUDED_USER_IDS),
    writes=(data.VISITS,),
    spark_from_rows=5_000_000,
)
COUNT_TRAFFIC = Stage(
    "traffic",
    "Count visitors",
    _in("traffic:count_traffic"),
    each_day_of(data.VISITS),
    reads=(data.VISITS, CLOCK),
    writes=(data.SHOP_TRAFFIC, data.SHOP_FLOWS),
    spark_from_rows=5_000_000,
)
TRAINING_STAGES = (
    Stage(
        "sequences",
        "Split trips, embed shops",
        _in("sequences:split_and_embed"),
        data.TRAINING.scope,
        reads=(data.TRAINING.window, RELEASE),
        writes=(data.SEQUENCES, data.SHOP_VECTORS),
        settings=("seed", "next_shop.sequences"),
    ),
    Stage(
        "similarity",
        "Compare trips",
        _in("similarity:compare_trips"),
        data.TRAINING.scope,
        reads=(data.SEQUENCES, data.SHOP_VECTORS),
        writes=(data.SIMILARITY,),
        settings=("seed", "next_shop.similarity"),
        spark_from_rows=100_000,
    ),
    Stage(
        "groups",
        "Group trips",
        _in("groups:group_trips"),
        data.TRAINING.scope,
        reads=(data.SIMILARITY,),
        writes=(data.GROUPS,),
        settings=("seed", "next_shop.groups"),
    ),
    Stage(
        "train",
        "Train, evaluate and refit",
        _in("train:train"),
        data.TRAINING.scope,
        reads=(data.SEQUENCES, data.GROUPS, CLOCK, PLAN),
        writes=(data.TRAINING.candidate,),
        settings=("seed", "next_shop"),
    ),
)

NEXT_SHOP_FROM_VISITS = ModelSpec(
    name=data.NAME,
    source=data.INGESTED_VISITS,
    daily_stages=(TAKE_VISITS, COUNT_TRAFFIC),
    training=data.TRAINING,
    training_stages=TRAINING_STAGES,
    sections=("cleaning", "visits", "stays", "matching", "next_shop"),
    # The model takes raw points, and finds their visits as the stages do.
    serving_settings=(
        *_OPENING_HOURS,
        "cleaning",
        "visits",
        "stays",
        "matching",
        "input.transform",
    ),
    service="footfall.serving.next_shop:NextShopService",
    carries_plan=True,
    query_kinds=(kinds.VISITS,),
    query_key="trip_id",
    try_sample=_in("trial:try_visits"),
    experiments={
        name: _in(f"experiments:{name}") for name in ("window", "alpha", "hmm", "routing")
    },
)
NEXT_SHOP_FROM_POINTS = replace(
    NEXT_SHOP_FROM_VISITS,
    source=data.INGESTED_POINTS,
    row_check=Resource("on the plan", lambda state: state.load(data.SURVEYOR).require_on_plan),
    daily_stages=(DETECT_STAYS, MATCH_STAYS, COUNT_TRAFFIC),
    query_kinds=(kinds.QUERY_POINTS, kinds.VISITS),
    try_sample=_in("trial:try_points"),
)
