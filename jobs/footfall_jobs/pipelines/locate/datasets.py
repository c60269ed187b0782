"""What the locate stages read and write."""

from footfall import tables

from ...engine.stage import Resource
from ...lake.datasets import IngestedTable, Table
from ..common.training_window import TrainingData
from .user_key import make_user_key

NAME = "locate"

INGESTED_PAYMENTS = IngestedTable("_ingest/payments", tables.PAYMENTS, ("user_id",))
PAYMENTS = Table("payments", tables.PAYMENTS, ("user_id",))

TRAINING = TrainingData(NAME, PAYMENTS, "time_stamp")
FEATURES = TRAINING.blob("features")

USER_KEY = Resource(
    "user key", lambda state: make_user_key(state.settings), lambda key, _: key.hex()
)
