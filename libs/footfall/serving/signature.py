"""A served model's MLflow signature."""

import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types.schema import ColSpec, ParamSchema, ParamSpec, Schema

DEFAULT_TOP_K = 5
_MLFLOW_TYPES = {
    pa.string(): "string",
    pa.int32(): "integer",
    pa.float64(): "double",
    pa.bool_(): "boolean",
}


def signature_of(predictions: pa.Schema) -> ModelSignature:
    """Outputs and parameters only: the reader checks the input.

    Typed input columns would refuse zone-aware times and integer ids, and untyped ones are
    checked value by value, which takes longer than the model. MLflow's errors also quote rows.
    """
    outputs = [ColSpec(_MLFLOW_TYPES[field.type], field.name) for field in predictions]
    params = [
        ParamSpec("top_k", "long", DEFAULT_TOP_K),
        ParamSpec("skip_bad_rows", "boolean", False),
    ]
    return ModelSignature(
        outputs=Schema([*outputs, ColSpec("string", "model_version")]),
        params=ParamSchema(params),
    )
