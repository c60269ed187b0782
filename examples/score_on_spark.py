"""Score a large Parquet table: spark-submit score_on_spark.py MODEL_NAME INPUT OUTPUT."""

import sys

import mlflow
import pandas as pd
from pyspark.sql import SparkSession

name, source, target = sys.argv[1:]
spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
rows = spark.read.parquet(source)

# One version for the whole job, even if the champion changes meanwhile.
tracking_uri = mlflow.get_tracking_uri()
version = mlflow.MlflowClient().get_model_version_by_alias(name, "champion").version
instants = [column for column, kind in rows.dtypes if kind == "timestamp"]


def score(batches):
    mlflow.set_tracking_uri(tracking_uri)
    model = mlflow.pyfunc.load_model(f"models:/{name}/{version}")
    for batch in batches:
        # Spark drops the zone of instants, and the model would then take them for local times.
        zoned = {column: batch[column].dt.tz_localize("UTC") for column in instants}
        yield model.predict(batch.assign(**zoned))


def whole_visitors(batches):
    """Spark cuts batches anywhere, so a batch's last visitor waits for the next."""
    held = None
    for batch in batches:
        batch = pd.concat([held, batch])
        is_last = batch["user_id"] == batch["user_id"].iloc[-1]
        held = batch[is_last]
        yield batch[~is_last]
    if held is not None:
        yield held


ranking = "rank int, shop_id string, probability double, is_fallback boolean, model_version string"
if name.endswith("-locate"):
    answers = rows.mapInPandas(score, f"row_id string, {ranking}, probability_outside double")
else:
    by_visitor = rows.repartition("user_id").sortWithinPartitions("user_id")
    schema = f"trip_id string, user_id string, {ranking}"
    answers = by_visitor.mapInPandas(lambda batches: score(whole_visitors(batches)), schema)
answers.write.parquet(target)
