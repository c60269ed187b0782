"""Passwords and tokens come from the environment, and leave by no message."""

import json
import sys

import pytest

from footfall import credentials
from footfall.credentials import redact
from footfall.errors import FootfallError
from footfall_jobs.engine.events import notify
from footfall_jobs.engine.spark_conf import launch_conf, spark_conf
from footfall_jobs.engine.supervision import FOLDER_VARIABLE, OUTCOME_FILE_NAME, report_error
from support.processes import execute
from support.sites import Site

SECRET = "Tr0ub4dor-3"


@pytest.fixture(autouse=True)
def _nothing_remembered(monkeypatch):
    monkeypatch.setattr(credentials, "_remembered", set())


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at postgresql://mlflow:mlflow@db/mlflow.", "at postgresql://mlflow:***@db/mlflow."),
        ("'s3://id:a/b@c+d@bucket/x'", "'s3://id:***@bucket/x'"),
        ("https://token@host/x", "https://***@host/x"),
        ("/api?a=1&access_token=x&b=2", "/api?a=1&access_token=***&b=2"),
        ("-Da.keyStorePassword='x y' -Db=1", "-Da.keyStorePassword='***' -Db=1"),
        ("http://host:5000/models/a@champion?sslmode=require&keyboard=1", None),
        ("models:/mall-locate@champion in sqlite:////home/a@b/mlflow.db", None),
    ],
)
def test_a_secret_is_known_by_its_place(text, shown):
    assert redact(text) == (shown or text)


@pytest.mark.parametrize(
    ("uri", "quoted"),
    [
        (f"postgresql://me:{SECRET}@db/mlflow", SECRET),
        (f"postgresql://me:{SECRET}@db/mlflow", SECRET[:8]),
        (f"postgresql://me:a@{SECRET}@db/mlflow", SECRET),
        (f"postgresql://me:{SECRET}%21@db/mlflow", f"{SECRET}!"),
        (f"postgresql://db/mlflow?password={SECRET}", SECRET),
        (f"https://mlflow/?t={SECRET}", f"t={SECRET}"),
    ],
)
def test_a_secret_of_the_settings_is_known_alone_respelt_or_cut_short(tmp_path, uri, quoted):
    site = Site(tmp_path, settings=f'tracking.uri = "{uri}"')
    assert site.settings.tracking.uri == uri
    assert SECRET not in repr(site.settings)
    notify(site.settings, "task_failed", f"mlflow says {quoted}\nRun again.")
    assert site.events()[0]["text"] == "mall: mlflow says ***\nRun again."


def test_a_variable_is_needed_only_where_its_setting_is_used(tmp_path, monkeypatch):
    site = Site(tmp_path, settings='tracking.uri = "http://me:${PASS}@$a/$${PASS}"')
    site.deliver_days([0])
    assert site.run("ingest") == ["ingest"]
    with pytest.raises(FootfallError, match=r"tracking\.uri needs the environment variable PASS"):
        site.settings.tracking.uri  # noqa: B018
    monkeypatch.setenv("PASS", "${x}")
    assert site.settings.tracking.uri == "http://me:${x}@$a/${PASS}"


def test_spark_keeps_its_own_variables_and_is_launched_without_secrets(tmp_path, monkeypatch):
    public = {"spark.driver.memory": "${MEMORY}", "spark.driver.x": "${env:A} ${spark.b} ${C} $D"}
    secret = {"spark.hadoop.a.secret.key": "${KEY}", "spark.jars": f"https://a:{SECRET}@b/c.jar"}
    secret["spark.driver.licence"] = "${KEY}"
    lines = (f'spark.conf."{key}" = "{value}"' for key, value in (public | secret).items())
    settings = Site(tmp_path, settings="\n".join(lines)).settings
    monkeypatch.setenv("MEMORY", "4g")
    with pytest.raises(FootfallError, match=r'secret\.key" needs the environment variable KEY'):
        spark_conf(settings)
    monkeypatch.setenv("KEY", SECRET)
    assert launch_conf(settings).items() > (public | {"spark.driver.memory": "4g"}).items()
    assert SECRET not in str(launch_conf(settings))
    assert spark_conf(settings)["spark.hadoop.a.secret.key"] == SECRET


@pytest.mark.parametrize(
    ("inputs", "settings"),
    [
        (f'visits = "s3://id:a/{SECRET}@bucket/visits"', ""),
        ('visits = "v"', f'lake = "s3://bucket/lake?secret_key={SECRET}"'),
        ('visits = "v"', f'schedule.marker = "s3://id:{SECRET}@bucket/done"'),
    ],
)
def test_an_s3_address_with_credentials_is_refused(tmp_path, inputs, settings):
    output = Site(tmp_path, inputs, settings).command("status").output
    assert "AWS_SECRET_ACCESS_KEY" in output
    assert SECRET not in output


@pytest.mark.slow
def test_what_mlflow_quotes_is_hidden_even_in_a_traceback(tmp_path):
    site = Site(tmp_path, settings='tracking.uri = "http://me:${PASS}@127.0.0.1:port"')
    site.deliver_days([0])
    command = (sys.executable, "-m", "footfall_jobs.cli", "status", "--config", site.path)
    output = execute(*command, check=False, PASS=SECRET, FOOTFALL_DEBUG="1").stdout
    assert "Traceback" in output
    assert "http://me:***@127.0.0.1:port" in output
    assert SECRET not in output


def test_a_tasks_outcome_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    report_error(FootfallError(f"http://me:{SECRET}@mlflow is away."))
    outcome = json.loads((tmp_path / OUTCOME_FILE_NAME).read_text())
    assert outcome["error"] == "http://me:***@mlflow is away."
