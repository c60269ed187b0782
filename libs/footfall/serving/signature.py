"""A served model's MLflow signature."""

import pandas as pd
import pyarrow as pa
from mlflow.models import ModelSignature, utils
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from ..reading.kinds import Kind

DEFAULT_TOP_K = 5
_MLFLOW_TYPES = {
    pa.string(): "string",
    pa.int32(): "integer",
    pa.float64(): "double",
    pa.bool_(): "boolean",
}


def signature_of(kinds: tuple[Kind, ...], predictions: pa.Schema) -> ModelSignature:
    # Typed columns would refuse zone-aware times and integer ids, which the reader takes.
    # None is required here: MLflow's message for a missing column quotes rows, with their ids.
    inputs = [
        ColSpec(AnyType(), name, required=False)
        for name in dict.fromkeys(name for kind in kinds for name in kind.columns)
    ]
    outputs = [ColSpec(_MLFLOW_TYPES[field.type], field.name) for field in predictions]
    params = [
        ParamSpec("top_k", "long", DEFAULT_TOP_K),
        ParamSpec("skip_bad_rows", "boolean", False),
    ]
    return ModelSignature(
        Schema(list(inputs)),
        Schema([*outputs, ColSpec("string", "model_version")]),
        ParamSchema(params),
    )


def pass_untyped_columns_whole(ours: Schema) -> None:
    """Spares input with our schema MLflow's check of each value against "any type".

    That check can't fail, but it runs in Python and takes longer than the model. MLflow has no
    switch for it. Other models' input is checked as before.
    """
    enforce, names = utils._enforce_named_col_schema, ours.input_names()
    # A server loads a new champion every night, and the wrappers mustn't pile up.
    spared = getattr(enforce, "spared", [])
    if ours in spared:
        return

    def enforce_unless_ours(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
        if schema == ours:
            return frame[[name for name in names if name in frame]]
        return enforce(frame, schema)

    vars(enforce_unless_ours)["spared"] = [*spared, ours]
    vars(utils)["_enforce_named_col_schema"] = enforce_unless_ours
