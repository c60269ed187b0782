"""What the next-shop stages read and write."""

from footfall import tables

from ...engine.stage import Resource, lazy
from ...lake.datasets import IngestedTable, Retention, Table, work_name
from ...lake.digests import digest_table
from ..common.training_window import TrainingData

NAME = "next-shop"
# A trip's default id holds its visitor's.
_VISITOR = ("user_id", "trip_id")

INGESTED_POINTS = IngestedTable("_ingest/points", tables.POINTS, ("user_id",))
INGESTED_VISITS = IngestedTable("_ingest/visits", tables.VISITS, _VISITOR)
INGESTED_SCANS = IngestedTable("_ingest/scans", tables.VISITOR_SCANS, ("user_id",))
STAYS = Table("stays", tables.STAYS, _VISITOR, order=("user_id", "arrived_at"))
TRIP_STARTS = Table("trip_starts", tables.TRIP_STARTS, _VISITOR, order=("user_id", "time"))
VISITS = Table(
    "visits", tables.VISITS, _VISITOR, order=(*_VISITOR, "arrived_at", "left_at", "shop_id")
)
SHOP_TRAFFIC = Table("shop_traffic", tables.SHOP_TRAFFIC)
SHOP_FLOWS = Table("shop_flows", tables.SHOP_FLOWS)

TRAINING = TrainingData(NAME, VISITS, "arrived_at")
SEQUENCES = Table(
    work_name(NAME, "sequences"), tables.SEQUENCES, _VISITOR, retention=Retention.TRAINING
)
SHOP_VECTORS = TRAINING.blob("shop_vectors")
SIMILARITY = TRAINING.blob("similarity", is_personal=True)
GROUPS = TRAINING.blob("groups", is_personal=True)

FINDER = Resource(
    "visit finder",
    lazy(".survey:load_finder", __package__),
    lambda finder, day: digest_table(finder.shops_on(day)),
)
# Not declared as read, since only a site with points has the table, and its visits follow it.
# Nor is this, or the days that expire after a training would make it stale.
EARLIER_VISITS = Resource(
    "visits before the window", lazy(".train:read_earlier_visits", __package__)
)
WINDOW_STARTS = Resource("the window's trip starts", lazy(".train:read_trip_starts", __package__))
SURVEYOR = Resource("surveyor", lazy(".survey:load_surveyor", __package__))
