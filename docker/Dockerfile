# One image for Airflow, Spark and MLflow, so that a driver and its workers run the same code.
FROM python:3.11.9-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl libgomp1 openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/*

COPY requirements.txt /opt/footfall/
RUN pip install --no-cache-dir --requirement /opt/footfall/requirements.txt
COPY pyproject.toml README.md /opt/footfall/
COPY libs /opt/footfall/libs
COPY jobs /opt/footfall/jobs
COPY dags /opt/footfall/dags
RUN pip install --no-cache-dir --no-deps /opt/footfall

# The user who owns the sites folder on the host.
ARG UID=1000
RUN useradd --uid "$UID" --non-unique --create-home footfall \
    && install --directory --owner footfall /var/lib/airflow /var/lib/mlflow
USER footfall
WORKDIR /home/footfall
ENV MLFLOW_DISABLE_TELEMETRY=true NUMBA_CACHE_DIR=/home/footfall/.cache/numba
ENTRYPOINT ["tini", "--"]
