"""A caller's mistake, as MLflow's scoring server passes it on."""

from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

from .. import errors


class FootfallError(errors.FootfallError, MlflowException):
    """A 400 with this message, where any other error gets a vague one.

    It keeps its base's name, which is all that a caller can know of a model's own classes.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message, INVALID_PARAMETER_VALUE)

    def serialize_as_json(self) -> str:
        # The server has put the request's rows into `message`.
        self.message = str(self)
        return super().serialize_as_json()
