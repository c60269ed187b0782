# One image for Airflow, Spark and MLflow, so that a driver and its workers run the same code.
# `make test-image` plays these steps without Docker.
FROM python:3.14-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates curl g++ libgomp1 openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=true
COPY requirements.txt scripts/install-cpu-torch scripts/install-gensim /opt/footfall/
RUN python3 -m venv /opt/venv \
    && /opt/footfall/install-cpu-torch pip /opt/footfall/requirements.txt \
    && /opt/footfall/install-gensim pip /opt/footfall/requirements.txt \
    && pip install --requirement /opt/footfall/requirements.txt
COPY pyproject.toml README.md /opt/footfall/
COPY libs /opt/footfall/libs
COPY jobs /opt/footfall/jobs
COPY dags /opt/footfall/dags
RUN pip install --no-deps /opt/footfall

# The user who owns the sites folder on the host.
ARG UID=1000
RUN useradd --uid "$UID" --non-unique --create-home footfall \
    && install --directory --owner footfall /var/lib/airflow /var/lib/mlflow
USER footfall
WORKDIR /home/footfall
ENV MLFLOW_DISABLE_TELEMETRY=true
ENTRYPOINT ["tini", "--"]
