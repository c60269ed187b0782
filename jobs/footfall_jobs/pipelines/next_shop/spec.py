"""The next-shop model and its stages, from points, scans or a site's own visits."""

from dataclasses import replace
from functools import partial

from footfall.reading import kinds

from ...engine.scopes import each_day_of
from ...engine.stage import Resource, Stage, lazy
from ...lake.digests import digest_table
from ..common.inputs import CLOCK, PLAN, RELEASE, USER_KEY
from ..common.labeller import labeller_of
from ..common.model import ModelSpec
from . import datasets as data

_OPENING_HOURS = ("hours.opens", "hours.closes")
_COORDINATES = replace(PLAN, relevant_part=lambda plan, _: (plan.projection, plan.transforms))
_FLOORS = replace(
    PLAN,
    relevant_part=lambda plan, _: digest_table(plan.shops.select(["shop_id", "floor"]).drop_null()),
)
_METHOD_SETTINGS = Resource(
    "the method's settings",
    lambda state: state.settings,
    lambda site, _: site.stays if site.visits.method == "stays" else site.matching.max_distance_m,
)

DETECT_STAYS = Stage(
    "stays",
    "Clean points, detect stays",
    lazy(".stays:find_stays", __package__),
    each_day_of(data.INGESTED_POINTS),
    reads=(
        data.INGESTED_POINTS,
        CLOCK,
        _COORDINATES,
        data.FINDER,
        _METHOD_SETTINGS,
    ),
    also_uses=(data.SURVEYOR,),
    also_sees=("stays",),
    writes=(data.STAYS, data.TRIP_STARTS),
    settings=(
        *_OPENING_HOURS,
        "cleaning",
        "visits",
        "quality.check_alignment",
    ),
    version=2,
    spark_from_rows=5_000_000,
)
MATCH_STAYS = Stage(
    "visits",
    "Match stays to shops",
    lazy(".visits:match_stays", __package__),
    each_day_of(data.STAYS),
    reads=(data.STAYS, data.FINDER),
    writes=(data.VISITS,),
    settings=("visits.method", "matching"),
    version=2,
    spark_from_rows=1_000_000,
)
TAKE_VISITS = Stage(
    "visits",
    "Publish each day's visits",
    lazy(".visits:take_visits", __package__),
    each_day_of(data.INGESTED_VISITS),
    reads=(data.INGESTED_VISITS, CLOCK, _FLOORS),
    writes=(data.VISITS,),
    version=3,
    spark_from_rows=5_000_000,
)
COUNT_TRAFFIC = Stage(
    "traffic",
    "Count visitors",
    lazy(".traffic:count_traffic", __package__),
    each_day_of(data.VISITS),
    reads=(data.VISITS, CLOCK),
    writes=(data.SHOP_TRAFFIC, data.SHOP_FLOWS),
    spark_from_rows=5_000_000,
)
TRAINING_STAGES = (
    Stage(
        "sequences",
        "Split trips, embed shops",
        lazy(".sequences:split_and_embed", __package__),
        data.TRAINING.scope,
        reads=(data.TRAINING.window, RELEASE),
        writes=(data.SEQUENCES, data.SHOP_VECTORS),
        settings=("seed", "next_shop.sequences"),
    ),
    Stage(
        "similarity",
        "Compare trips",
        lazy(".similarity:compare_trips", __package__),
        data.TRAINING.scope,
        reads=(data.SEQUENCES, data.SHOP_VECTORS),
        writes=(data.SIMILARITY,),
        settings=("seed", "next_shop.similarity"),
        spark_from_rows=100_000,
    ),
    Stage(
        "groups",
        "Group trips",
        lazy(".groups:group_trips", __package__),
        data.TRAINING.scope,
        reads=(data.SIMILARITY,),
        writes=(data.GROUPS,),
        settings=("seed", "next_shop.groups"),
    ),
    Stage(
        "train",
        "Train, evaluate and refit",
        lazy(".train:train", __package__),
        data.TRAINING.scope,
        reads=(data.SEQUENCES, data.GROUPS, data.TRAINING.window, CLOCK, PLAN, USER_KEY),
        also_uses=(data.EARLIER_VISITS, data.WINDOW_STARTS),
        writes=(data.TRAINING.candidate,),
        settings=("seed", "next_shop"),
        version=2,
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
    query_kinds=(kinds.QUERY_VISITS,),
    query_key="trip_id",
    questions_of=lazy("footfall.next_shop.monitoring:questions_of"),
    load_model=lazy("footfall.next_shop.model:NextShopModel.load"),
    knowledge_of=lazy("footfall.next_shop.monitoring:knowledge_of"),
    try_sample=lazy(".trial:try_visits", __package__),
    experiments={
        name: lazy(f".experiments:{name}", __package__)
        for name in ("window", "alpha", "hmm", "routing")
    },
)
NEXT_SHOP_FROM_POINTS = replace(
    NEXT_SHOP_FROM_VISITS,
    source=data.INGESTED_POINTS,
    row_check=Resource("on the plan", lambda state: state.load(data.SURVEYOR).require_on_plan),
    daily_stages=(DETECT_STAYS, MATCH_STAYS, COUNT_TRAFFIC),
    query_kinds=(kinds.QUERY_POINTS, kinds.QUERY_VISITS),
    try_sample=lazy(".trial:try_points", __package__),
)


def next_shop_from_scans(locate: ModelSpec) -> ModelSpec:
    """`locate` is the model whose champion labels the scans."""
    labeller = labeller_of(locate)
    cleaning = ("min_points", "max_points", "staff_hours", "fixed_device_hours")
    label_scans = Stage(
        "visits",
        "Label scans with the locate champion, decode visits",
        partial(lazy(".scans:label_scans", __package__), labeller),
        each_day_of(data.INGESTED_SCANS),
        reads=(data.INGESTED_SCANS, CLOCK),
        # So a new champion is no reason to redo a day.
        also_uses=(labeller,),
        writes=(data.VISITS,),
        settings=(
            *_OPENING_HOURS,
            *(f"cleaning.{name}" for name in cleaning),
            "visits.max_silence_s",
            "matching.merge_gap_s",
        ),
        spark_from_rows=100_000,
    )
    return replace(
        NEXT_SHOP_FROM_VISITS,
        source=data.INGESTED_SCANS,
        follows=locate.name,
        daily_stages=(label_scans, COUNT_TRAFFIC),
        try_sample=partial(lazy(".scans:try_scans", __package__), labeller),
    )
