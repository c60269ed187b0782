"""What the locate stages read and write."""

from footfall import tables

from ...lake.datasets import IngestedTable, Table
from ..common.training_window import TrainingData

NAME = "locate"

INGESTED_PAYMENTS = IngestedTable("_ingest/payments", tables.PAYMENTS, ("user_id",))
PAYMENTS = Table("payments", tables.PAYMENTS, ("user_id",), order=("time_stamp",))

TRAINING = TrainingData(NAME, PAYMENTS, "time_stamp")
FEATURES = TRAINING.blob("features", is_personal=True)
