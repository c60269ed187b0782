"""Whatever interrupts a run, what is published stays whole and a rerun gives the same result."""

import contextlib
import itertools
import random
import shutil
import subprocess
import time

import mlflow
import pandas as pd
import pytest

from footfall.errors import TransientError
from footfall.settings import load_settings
from footfall_jobs.lake.files import Files
from footfall_jobs.pipelines.models import models_of
from footfall_jobs.tracking.packaging import ModelPackage
from footfall_jobs.tracking.registry import CHAMPION, open_registry
from support.interruptions import Interrupted, interrupted_after
from support.processes import execute, free_port, kill, mlflow_server, started, wait_until
from support.sites import Site, read_lake_table


def outcome(settings):
    """What users see: the tables, the number of versions, and the champions' scores."""
    lake, seen = settings.home / settings.site, {}
    for table in ("stays", "visits", "shop_traffic", "shop_flows", "payments"):
        if (lake / table).exists():
            seen[table] = pd.util.hash_pandas_object(read_lake_table(lake / table)).tolist()
    for model, _ in models_of(settings):
        with open_registry(settings, model.name) as registry:
            champion = registry.aliased(CHAMPION)
            metrics = registry.client.get_run(champion.run_id).data.metrics
            runs = registry.client.search_runs([registry.experiment_id()])
            score = metrics["test/registered/accuracy_at_1"]
            seen[model.name] = (
                len(registry.versions()),
                len(runs),
                registry.load(champion).version,
                score,
            )
    return seen


def two_days(folder, settings=""):
    site = Site(folder, settings=settings)
    site.deliver_days(range(2))
    return site


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    site = two_days(tmp_path_factory.mktemp("undisturbed"))
    site.run()
    return outcome(site.settings)


def test_an_interruption_after_any_write_leaves_whole_days(tmp_path):
    for writes in itertools.count(1):
        site = two_days(tmp_path / str(writes))
        site.run("window")
        site.deliver_days([1, 2], trips=100)
        try:
            with interrupted_after(Files, "write", writes):
                site.run("window")
            break
        except Interrupted:
            assert set(site.table().groupby("date").size()) <= {600, 400}
        site.run("window")
        assert site.table().groupby("date").size().tolist() == [600, 400, 400]
        assert site.table("shop_traffic")["visits"].sum() == 1400
    assert writes > 9


@pytest.mark.slow
def test_a_retry_after_any_step_of_registration_registers_once(tmp_path, undisturbed):
    site = two_days(tmp_path)
    for owner, step in (
        (mlflow.MlflowClient, "log_inputs"),
        (mlflow.MlflowClient, "create_registered_model"),
        (mlflow.MlflowClient, "create_model_version"),
        (mlflow.MlflowClient, "set_registered_model_alias"),
    ):
        with interrupted_after(owner, step, 1), pytest.raises(Interrupted):
            site.run()
    site.run()
    assert outcome(site.settings) == undisturbed


@pytest.mark.slow
def test_the_tracking_server_goes_away_in_mid_run(tmp_path, undisturbed, monkeypatch):
    port = free_port()
    site = two_days(tmp_path, f'tracking = {{uri = "http://127.0.0.1:{port}"}}')
    store = ("--backend-store-uri", f"sqlite:///{tmp_path}/server.db")
    with mlflow_server(tmp_path, port, *store) as server, monkeypatch.context() as patch:
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        log = ModelPackage.log
        patch.setattr(ModelPackage, "log", lambda package: (kill(server), log(package)))
        with pytest.raises(TransientError, match=r"(?s)tracking\.uri.*run again"):
            site.run()
    with mlflow_server(tmp_path, port, *store):
        assert site.run() == ["promote"]
        assert outcome(site.settings) == undisturbed


@pytest.mark.soak
def test_two_runs_of_one_day_take_turns_even_if_the_first_is_killed(tmp_path, undisturbed):
    site, log = two_days(tmp_path), tmp_path / "log"
    command = ("footfall", "run", "next-shop", "--config", site.path)
    with started(*command, log=log) as first:
        wait_until(lambda: "ingest:" in log.read_text())
        with started(*command, log=log) as second, started(*command, log=log) as third:
            wait_until(lambda: log.read_text().count("waiting for it") == 2)
            kill(first)
            assert (second.wait(), third.wait()) == (0, 0)
    assert log.read_text().count("Everything is up to date") == 1
    assert outcome(site.settings) == undisturbed


@pytest.mark.spark
def test_a_full_disk(tmp_path):
    site, home = two_days(tmp_path), tmp_path / "var"
    home.mkdir()
    if execute("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", home, check=False).returncode:
        pytest.skip("filling a disk needs the right to mount a small one")
    try:
        site.run("visits")
        before = site.table()
        site.deliver_days([1], trips=5000)
        with (home / "filler").open("wb") as filler:
            filler.write(bytes(shutil.disk_usage(home).free - 32_000))
        failed = execute("footfall", "run", "visits", "--config", site.path, check=False)
        assert "No space left on device" in failed.stdout
        assert "Traceback" not in failed.stdout
        pd.testing.assert_frame_equal(site.table(), before)
        (home / "filler").unlink()
        site.run("visits")
        assert site.table().groupby("date").size().tolist() == [600, 20_000]
    finally:
        execute("umount", "--lazy", home)


@pytest.mark.soak
def test_kills_at_random_moments(tmp_path):
    """Each run is killed and the next carries on, until the site matches a calm one."""
    calm, log = tmp_path / "calm", tmp_path / "log"
    execute("footfall", "simulate", calm, "--scale", "tiny")
    stormy = tmp_path / "stormy"
    first_night = ("--date", sorted(calm.glob("raw/points/*"))[-2].stem)

    shutil.copytree(calm, stormy)
    for folder in (calm, stormy):
        execute("footfall", "run", "all", "--config", folder / "footfall.toml", *first_night)
    after_first_night = shutil.copytree(stormy / "var", tmp_path / "saved")

    def reset():
        # The database is overwritten in place, since this process keeps it open.
        for name in ("demo", "mlartifacts"):
            shutil.rmtree(stormy / "var" / name)
        shutil.copytree(after_first_night, stormy / "var", dirs_exist_ok=True)
        return load_settings(stormy / "footfall.toml")

    settings = load_settings(calm / "footfall.toml")
    started_at = time.monotonic()
    execute("footfall", "run", "all", "--config", calm / "footfall.toml")
    night_s, expected = time.monotonic() - started_at, outcome(settings)
    whole_days = read_lake_table(settings.home / "demo/visits").groupby("date").size()

    moments, kills = random.Random(0), 0
    while kills < 20:
        settings = reset()
        while True:
            with (
                started(
                    "footfall", "run", "all", "--config", stormy / "footfall.toml", log=log
                ) as run,
                contextlib.suppress(subprocess.TimeoutExpired),
            ):
                assert run.wait(moments.uniform(1, night_s / 2 + kills % 5 * 2)) == 0, (
                    log.read_text()
                )
                break
            kills += 1
            days = read_lake_table(settings.home / "demo/visits").groupby("date").size()
            assert days.equals(whole_days[days.index])
            for model, _ in models_of(settings):
                with open_registry(settings, model.name) as registry:
                    champion = registry.aliased(CHAMPION)
                    assert registry.load(champion).version == str(champion.version)
        assert outcome(settings) == expected
    print(f"{kills} kills")
