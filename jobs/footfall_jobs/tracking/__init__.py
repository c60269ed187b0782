"""MLflow: runs, the registry, and the packaging of models."""

import logging
import os

# MLflow reads some of these when it is imported, which is always through this package.
_QUIET_MLFLOW = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
    # MLflow's own seven tries take minutes; a scheduler is the better place to wait.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
}
for _name, _value in _QUIET_MLFLOW.items():
    os.environ.setdefault(_name, _value)
logging.getLogger("urllib3").setLevel(logging.ERROR)
