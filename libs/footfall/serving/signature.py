"""A served model's MLflow signature."""

import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types.schema import ColSpec, ParamSchema, ParamSpec, Schema

DEFAULT_TOP_K = 5
ANY_SHOP = "*"
"""The default of `only_shops`. MLflow allows no None, and an empty list must mean no shop."""
_MLFLOW_TYPES = {
    pa.string(): "string",
    pa.int32(): "integer",
    pa.float64(): "double",
    pa.bool_(): "boolean",
}


def signature_of(predictions: pa.Schema, switches: tuple[str, ...]) -> ModelSignature:
    """Outputs and parameters only: the reader checks the input.

    Typed input columns would refuse zone-aware times and integer ids, and untyped ones are
    checked value by value, which takes longer than the model. MLflow's errors also quote rows.
    """
    outputs = [ColSpec(_MLFLOW_TYPES[field.type], field.name) for field in predictions]
    params = [
        ParamSpec("top_k", "long", DEFAULT_TOP_K),
        ParamSpec("only_shops", "string", [ANY_SHOP], shape=(-1,)),
        ParamSpec("exclude_shops", "string", [], shape=(-1,)),
        *(ParamSpec(name, "boolean", False) for name in ("skip_bad_rows", *switches)),
    ]
    return ModelSignature(
        outputs=Schema([*outputs, ColSpec("string", "model_version")]),
        params=ParamSchema(params),
    )
