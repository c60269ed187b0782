"""The compose file as docker-compose reads it. `make test-cluster` runs these."""

import json
import os

import pandas as pd
import pytest

from support.processes import ROOT, execute

pytestmark = pytest.mark.cluster
S3_USERS = {"airflow-scheduler", "mlflow", "spark-worker"}
S3_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "key",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "AWS_SESSION_TOKEN": "token",
    "AWS_ENDPOINT_URL": "http://s3.invalid",
    "AWS_REGION": "region",
    "AWS_DEFAULT_REGION": "default-region",
}


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    for name in S3_VARIABLES.keys() & os.environ.keys():
        monkeypatch.delenv(name)
    execute(ROOT / "docker/write-env", tmp_path, tmp_path / "env")
    return tmp_path / "env"


def read_compose(env_file, **options):
    files = ("--file", ROOT / "docker/compose.yaml", "--env-file", env_file)
    return execute("docker-compose", *files, "config", "--format", "json", **options).stdout


def services_of(env_file, **shell):
    return json.loads(read_compose(env_file, **shell))["services"]


def s3_variables_of(service):
    variables = service.get("environment", {}).items()
    return {name: value for name, value in variables if "AWS_" in name and value is not None}


def test_the_compose_file_is_valid_and_safe(env_file):
    services = services_of(env_file)
    assert {"postgres", "spark-master", *S3_USERS} < set(services)
    for name, service in services.items():
        assert service["image"].partition(":")[2][0].isdigit()
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert "healthcheck" in service or name == "airflow-init"


def test_no_secret_has_a_default(env_file):
    env_file.write_text("")
    assert "run docker/write-env" in read_compose(env_file, check=False)


def test_the_image_is_built_once_and_never_pulled(env_file):
    ours = [service for name, service in services_of(env_file).items() if name != "postgres"]
    [builder] = [service for service in ours if "build" in service]
    assert {(each["image"], each["pull_policy"]) for each in ours} == {(builder["image"], "never")}


def test_health_checks_outwait_airflows_commands_on_a_busy_host(env_file):
    checks = [service.get("healthcheck") for service in services_of(env_file).values()]
    slow = [check for check in checks if check and "airflow" in check["test"]]
    assert slow
    for check in slow:
        assert pd.Timedelta(check["timeout"]) >= pd.Timedelta("60s")
        assert pd.Timedelta(check["start_period"]) > pd.Timedelta(check["timeout"])


def test_s3_settings_reach_the_services_that_use_them_and_no_others(env_file):
    for name, service in services_of(env_file, **S3_VARIABLES).items():
        assert s3_variables_of(service) == (S3_VARIABLES if name in S3_USERS else {})


def test_unset_s3_settings_stay_unset(env_file):
    env_file.write_text(env_file.read_text() + "AWS_REGION=region\n")
    services = services_of(env_file)
    for name in S3_USERS:
        assert s3_variables_of(services[name]) == {"AWS_REGION": "region"}
