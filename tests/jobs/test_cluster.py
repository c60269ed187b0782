"""The compose stack's topology as plain processes on loopback. `make test-cluster` runs these."""

import json
import os
import secrets
import shutil
import sys
import sysconfig
import tempfile
import urllib.request
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import boto3
import pandas as pd
import psutil
import psycopg
import pytest
from deltalake import write_deltalake
from pyarrow import fs

from footfall.settings import load_settings
from footfall_dags.nights import is_data_due
from footfall_jobs.tracking.registry import CHAMPION, open_registry
from support.processes import BIN, execute, free_port, kill, mlflow_server, started, wait_until
from support.sites import VISITOR, Site, day, payments_of, read_lake_table, visits_of

pytestmark = pytest.mark.cluster
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1"}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def postgres(stack):
    # PostgreSQL refuses to run as root.
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    password = secrets.token_hex(16)
    (folder / "password").write_text(password)
    if user:
        shutil.chown(folder, user)
    create = (
        "initdb",
        "-D",
        "data",
        "-U",
        "footfall",
        "--pwfile",
        "password",
        "--auth",
        "scram-sha-256",
        "-E",
        "UTF8",
    )
    with started(*create, log=folder / "log", user=user) as initdb:
        assert initdb.wait() == 0, (folder / "log").read_text()
    serve = ("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "")
    stack.enter_context(started(*serve, log=folder / "log", port=port, user=user))
    wait_until(lambda: "ready to accept" in (folder / "log").read_text())
    address = f"footfall:{password}@127.0.0.1:{port}/postgres"
    psycopg.connect(f"postgresql://{address}").close()
    return f"postgresql+psycopg://{address}"


@pytest.fixture
def s3(stack, tmp_path, monkeypatch):
    port = free_port()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    serve = ("weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path}", *ports)
    storage = ("-master.volumeSizeLimitMB=256", "-volume.max=40", "-master.telemetry=false")
    gateway = ("-s3", f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0")
    stack.enter_context(started(*serve, *storage, *gateway, log=tmp_path / "weed.log", port=port))
    boto3.Session().client("s3").create_bucket(Bucket="footfall")
    return fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    """For each line of Spark, footfall's environment with that pyspark."""
    older = tmp_path_factory.mktemp("spark-3.5")
    execute(sys.executable, "-m", "venv", older)
    execute(older / "bin/pip", "install", "pyspark==3.5.*")
    [packages] = older.glob("lib/*/site-packages")
    ours = sysconfig.get_path("purelib")
    (packages / "footfall.pth").write_text(f"import site; site.addsitedir({ours!r})")
    return {"3.5": older, "4": BIN.parent}


def start_cluster(stack, environment, folder, worker_count):
    """Returns the master's address, the workers, and a function that asks for its state."""
    master_port, status_port = free_port(), free_port()
    master = f"spark://127.0.0.1:{master_port}"

    def spark_daemon(name, *options, port):
        command = environment / "bin/spark-class", f"org.apache.spark.deploy.{name.lower()}.{name}"
        return stack.enter_context(
            started(
                *command, "--host", "127.0.0.1", *options, "--webui-port", port,
                log=folder / f"{name}.log", port=port,
                PATH=f"{environment}/bin:{os.environ['PATH']}",
                SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false", **LOOPBACK,
            )
        )  # fmt: skip

    def cluster_state():
        with urllib.request.urlopen(f"http://127.0.0.1:{status_port}/json/") as response:
            return json.load(response)

    spark_daemon("Master", "--port", master_port, port=status_port)
    workers = [
        spark_daemon(
            "Worker", master, "--cores", 1, "--work-dir", folder / f"w{n}", port=free_port()
        )
        for n in range(worker_count)
    ]
    wait_until(lambda: cluster_state()["aliveworkers"] == worker_count)
    return master, workers, cluster_state


def on_cluster(master, conf=""):
    return f'spark = {{master = "{master}", conf = {{"spark.driver.host" = "127.0.0.1"{conf}}}}}\n'


def test_a_cluster_that_cannot_run_footfall_is_named_in_one_line(environments, stack, tmp_path):
    master, _, _ = start_cluster(stack, environments["3.5"], tmp_path, 1)

    def failure(line, conf=""):
        site = Site(tmp_path / "site", settings=on_cluster(master, conf))
        site.deliver_days([0])
        command = "-m", "footfall_jobs.cli", "run", "ingest", "--config", site.path
        done = execute(environments[line] / "bin/python", *command, check=False, **LOOPBACK)
        [_, message] = done.stdout.splitlines()
        return message

    assert "runs another version of Spark than footfall's pyspark, 4." in failure("4")
    bare = json.dumps(os.path.realpath(sys.executable))
    message = failure("3.5", f', "spark.pyspark.python" = {bare}')
    assert "The workers have no Python with footfall" in message
    assert "No module named 'footfall'" in message


@pytest.mark.parametrize("line", ["3.5", "4"])
def test_a_cluster_that_loses_a_worker_matches_local_mode(
    line, environments, simulated, stack, postgres, s3, tmp_path
):
    mlflow_port = free_port()
    stores = ("--backend-store-uri", postgres, "--artifacts-destination", "s3://footfall/artifacts")
    stack.enter_context(mlflow_server(tmp_path, mlflow_port, *stores))
    master, workers, cluster_state = start_cluster(stack, environments[line], tmp_path, 2)
    assert f"Running Spark version {line}" in (tmp_path / "Master.log").read_text()

    site = tmp_path / "site"
    shutil.copytree(simulated.folder / "raw", site / "raw")
    path = site / "footfall.toml"
    path.write_text(
        'lake = "s3://footfall/lake"\n'
        f'tracking = {{uri = "http://127.0.0.1:{mlflow_port}"}}\n'
        + on_cluster(master)
        + simulated.path.read_text()
    )
    log = tmp_path / "run.log"
    # A path that leads to Python only from the driver's working directory.
    (tmp_path / "environment").symlink_to(environments[line])
    driver = "/proc/self/cwd/environment/bin/python", "-m", "footfall_jobs.cli"
    with started(*driver, "run", "all", "--config", path, log=log, **LOOPBACK) as run:
        # While the driver trains, one worker's Python is frozen, so its next task can never end.
        wait_until(lambda: "train:" in log.read_text() or run.poll() is not None, 600)
        family = psutil.Process(workers[0].pid).children(recursive=True)
        frozen = [process for process in family if "python" in process.name()]
        for process in frozen:
            process.suspend()
        wait_until(lambda: "Reading payments: 5 of 6" in log.read_text() or run.poll() is not None)
        kill(workers[0])
        for process in frozen:
            process.kill()
        assert run.wait() == 0, log.read_text()
    assert cluster_state()["aliveworkers"] == 1
    assert "Reading payments: 5 of 6" in log.read_text()
    spark_log = (site / "var/demo/spark.log").read_text()
    assert "Lost executor" in spark_log
    assert 'Cannot run program "/proc/self/cwd' in spark_log

    for table in ("stays", "visits", "shop_traffic", "shop_flows", "payments"):
        local = read_lake_table(simulated.settings.home / "demo" / table)
        pd.testing.assert_frame_equal(
            read_lake_table(f"footfall/lake/demo/{table}", s3), local, check_exact=True
        )
    for model in ("next-shop", "locate"):
        scores = []
        for settings in (load_settings(path), simulated.settings):
            with open_registry(settings, model) as registry:
                champion = registry.aliased(CHAMPION)
                assert registry.load(champion).version == "1"
                scores.append(
                    registry.client.get_run(champion.run_id).data.metrics[
                        "test/registered/accuracy_at_1"
                    ]
                )
        assert scores[0] == scores[1]
    artifacts = s3.get_file_info(fs.FileSelector("footfall/artifacts", recursive=True))
    assert sum(each.base_name == "MLmodel" for each in artifacts) == 2


def test_a_site_with_its_inputs_and_lake_on_s3_runs_two_nights(s3, tmp_path):
    raw, client = "s3://footfall/raw", boto3.Session().client("s3")

    def put(key, content):
        body = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        client.put_object(Bucket="footfall", Key=f"raw/{key}", Body=body)

    def add_payments(*numbers):
        rows = pd.concat(map(payments_of, numbers), ignore_index=True)
        options = {"allow_http": "true"}
        write_deltalake(f"{raw}/payments", rows, mode="append", storage_options=options)

    def night():
        output = execute("footfall", "run", "all", "--config", site.path, **LOOPBACK).stdout
        tables = (
            read_lake_table(f"footfall/lake/mall/{name}", s3) for name in ("visits", "payments")
        )
        return output, *(table.groupby("date").size().tolist() for table in tables)

    names = {"visits": "visits", "payments": "payments", "shops": "shops.geojson"}
    names["excluded_users"] = "staff.txt"
    site = Site(
        tmp_path / "site",
        "\n".join(f'{setting} = "{raw}/{key}"' for setting, key in names.items()),
        f'lake = "s3://footfall/lake"\nschedule.marker = "{raw}/{{table}}/{{date}}.done"',
    )
    shops = [
        {"type": "Feature", "properties": {"shop_id": f"s{n}"}, "geometry": None} for n in range(12)
    ]
    put("shops.geojson", json.dumps({"type": "FeatureCollection", "features": shops}))
    put("staff.txt", f"{VISITOR}-0-0")
    # More files than S3 lists on one page.
    rows = pd.concat(map(visits_of, range(2)))
    for number in range(len(rows)):
        put(f"visits/single/{number}.csv", rows[number : number + 1])
    put("visits/today.csv", visits_of(2))
    put("visits/_temporary/0/part-0.csv", visits_of(9))
    add_payments(0, 1, 2)
    assert night()[1:] == ([596, 600, 600], [156, 160, 160])

    assert not is_data_due(site.settings, "visits", day(3), datetime.now(UTC))
    put("visits/today.csv", pd.concat([visits_of(2)[:500], visits_of(3)]))
    put(f"visits/{day(3)}.done", "")
    assert is_data_due(site.settings, "visits", day(3), datetime.now(UTC))
    add_payments(3)
    output, *counts = night()
    assert counts == [[596, 600, 500, 600], [156, 160, 160, 160]]
    assert "read 1,100 visits from 1 file" in output
    assert "read 160 payments from 1 file" in output
    assert [len(site.versions(model)) for model in ("next-shop", "locate")] == [2, 2]
    assert site.run("all") == []

    assert site.command("restore", f"{raw}/visits/today.csv").exit_code == 0
    # Of one size, and within a second of each other but for the run between them.
    for shop_id in ("s1", "s2"):
        put("visits/late.csv", visits_of(4)[:1].assign(shop_id=shop_id))
        site.run("visits")
    visits = read_lake_table("footfall/lake/mall/visits", s3)
    assert visits.groupby("date").size().tolist() == [596, 600, 600, 600, 1]
    assert visits["shop_id"].iloc[-1] == "s2"

    erased = f"{VISITOR}-2-7"
    assert site.command("audit", erased).exit_code == 1
    assert f"{raw}/visits/today.csv" in site.command("erase", erased, "--delete-models").output
    visits = read_lake_table("footfall/lake/mall/visits", s3)
    assert visits.groupby("date").size().tolist() == [596, 600, 596, 600, 1]
    held = site.command("audit", erased).output.splitlines()
    assert held == [f"mall-locate version {n}: their hashed history" for n in (1, 2)]
