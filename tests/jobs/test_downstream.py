"""The champions as downstream jobs use them."""

import json
import runpy
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import requests

from footfall_jobs.cli.predict import predict_file
from footfall_jobs.tracking.store import tracking_uri
from support.processes import ROOT, execute, free_port, started
from support.sites import footfall, read_lake_table

pytestmark = pytest.mark.spark
MODEL_OF = {"visits": "next-shop", "points": "next-shop", "scans": "locate"}


@pytest.fixture(scope="module")
def store(simulated):
    key = simulated.settings.home / "demo/user.key"
    return {
        "MLFLOW_TRACKING_URI": tracking_uri(simulated.settings),
        "FOOTFALL_USER_KEY_FILE": str(key),
    }


@pytest.fixture(scope="module")
def cases(simulated, tmp_path_factory):
    """For each kind of input, a Parquet file and what `footfall predict` answers."""
    folder, lake = tmp_path_factory.mktemp("queries"), simulated.settings.home / "demo"
    payments = read_lake_table(lake / "payments").drop(columns=["date", "shop_id"])
    queries = {
        "visits": read_lake_table(lake / "visits").drop(columns="date")[-300:],
        "points": pd.read_parquet(max(simulated.folder.glob("raw/points/*")))[:20_000],
        "scans": payments[-200:].assign(row_id=[f"r{n}" for n in range(200)]),
    }
    cases = {}
    for kind, rows in queries.items():
        rows.to_parquet(source := folder / f"{kind}.parquet", index=False)
        predict_file(simulated.settings, MODEL_OF[kind], source, folder / "answers.parquet", 5)
        cases[kind] = source, pd.read_parquet(folder / "answers.parquet")
    return cases


@pytest.fixture(scope="module")
def next_shop(store):
    mlflow.set_tracking_uri(store["MLFLOW_TRACKING_URI"])
    mlflow.set_registry_uri(store["MLFLOW_TRACKING_URI"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOOTFALL_USER_KEY_FILE", store["FOOTFALL_USER_KEY_FILE"])
        return mlflow.pyfunc.load_model("models:/demo-next-shop@champion")


def assert_same(answers, expected):
    order = [column for column in ("trip_id", "row_id", "rank") if column in expected]
    frames = (frame.sort_values(order, ignore_index=True) for frame in (answers, expected))
    pd.testing.assert_frame_equal(*frames, check_dtype=False, atol=1e-6)


def test_answers_follow_the_contract(cases):
    ranking = ["rank", "shop_id", "probability", "is_fallback"]
    assert list(cases["visits"][1]) == ["trip_id", "user_id", *ranking, "model_version"]
    assert list(cases["scans"][1]) == ["row_id", *ranking, "probability_outside", "model_version"]
    source, answers = cases["points"]
    assert set(answers["user_id"]) == set(pd.read_parquet(source)["user_id"])
    assert set(answers["is_fallback"]) == {True, False}
    assert (set(answers["rank"]), set(answers["model_version"])) == ({1, 2, 3, 4, 5}, {"1"})


def test_raw_points_get_the_answers_of_their_visits(simulated, next_shop):
    visits = read_lake_table(simulated.settings.home / "demo/visits")
    visits = visits[visits["date"] == visits["date"].max()].drop(columns="date")
    points = pd.read_parquet(max(simulated.folder.glob("raw/points/*")))
    assert_same(
        next_shop.predict(points[points["user_id"].isin(visits["user_id"])]),
        next_shop.predict(visits),
    )


@pytest.mark.parametrize("kind", ["visits", "points"])
def test_a_trip_alone_gets_the_answer_it_gets_in_a_batch(cases, next_shop, kind):
    source, answers = cases[kind]
    rows = pd.read_parquet(source)
    for user_id in answers.query("not is_fallback")["user_id"].unique()[:5]:
        assert_same(
            next_shop.predict(rows[rows["user_id"] == user_id]),
            answers[answers["user_id"] == user_id],
        )


def test_other_spellings_and_layouts_get_the_same_answers(simulated, cases, next_shop, tmp_path):
    source, answers = cases["points"]
    points = pd.read_parquet(source)
    local = points["time"].dt.tz_convert(simulated.settings.timezone)
    dotted = points["user_id"].str.replace(r"(\w{4})(?=\w)", r"\1.", regex=True)
    points = points.assign(user_id=dotted, date=local.dt.date, time=local.dt.time)
    found = next_shop.predict(pd.concat([points, points[:50].assign(x=0, y=0)]))
    for name in ("user_id", "trip_id"):
        found[name] = found[name].str.replace(":", "").str.upper()
    assert_same(found, answers)

    source, answers = cases["scans"]
    scans = pd.read_parquet(source)
    heard = scans.pop("wifi_infos").str.split(";").explode().str.split("|", expand=True)
    scans.join(heard.set_axis(["BSSID", "RSSI", "Connected"], axis=1)).to_csv(tmp_path / "a.csv")
    predict_file(simulated.settings, "locate", tmp_path / "a.csv", tmp_path / "answers.parquet", 5)
    assert_same(pd.read_parquet(tmp_path / "answers.parquet"), answers)


def test_the_command_line_and_the_loaded_model_filter_alike(simulated, cases, next_shop, tmp_path):
    source, only = cases["visits"][0], [f"s_{number:03}" for number in range(1, 9)]
    (tmp_path / "only.txt").write_text("\ufeff" + "\r\n\r\n".join(f' "{shop}" ' for shop in only))
    (tmp_path / "not.csv").write_text("name,shop_id\nBooks,s_002 # closes soon\n")
    footfall(
        *("predict", "next-shop", "--config", simulated.path, "--top-k", "2", "--input", source),
        *("--only-shops", tmp_path / "only.txt", "--exclude-shops", tmp_path / "not.csv"),
        *("--exclude-visited", "--output", tmp_path / "answers.parquet"),
    )
    visits = pd.read_parquet(source)
    every = next_shop.predict(visits, params={"top_k": 99}).merge(
        visits[["trip_id", "shop_id", "arrived_at"]], how="left"
    )
    left = every[every["shop_id"].isin(set(only) - {"s_002"}) & every.pop("arrived_at").isna()]
    expected = left.assign(rank=left.groupby("trip_id").cumcount() + 1).query("rank <= 2")
    params = {"top_k": 2, "only_shops": only, "exclude_shops": ["s_002"], "exclude_visited": True}
    assert_same(next_shop.predict(visits, params=params), expected)
    assert_same(pd.read_parquet(tmp_path / "answers.parquet"), expected)
    assert next_shop.predict(visits, params={"only_shops": []}).empty


def test_a_listed_id_that_is_no_shop_is_pointed_out(cases, next_shop, caplog):
    next_shop.predict(pd.read_parquet(cases["visits"][0]), params={"exclude_shops": ["s_002", "2"]})
    assert "no shop for 1 of the filters' 2 ids, such as '2'" in caplog.text


def test_the_campaign_example(store, cases, next_shop, tmp_path, monkeypatch):
    source, partners = cases["visits"][0], ["s_003", "s_004"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOOTFALL_USER_KEY_FILE", store["FOOTFALL_USER_KEY_FILE"])
    monkeypatch.setattr(sys, "argv", ["campaign.py", "demo", str(source), *partners])
    runpy.run_path(str(ROOT / "examples/campaign.py"))
    offers = pd.read_parquet("offers.parquet")
    assert set(offers["shop_id"]) == set(partners)
    assert offers.merge(pd.read_parquet(source), on=["user_id", "trip_id", "shop_id"]).empty


def test_odd_requests(next_shop):
    request = pd.DataFrame(
        {"user_id": [7, 8], "shop_id": "unheard of", "arrived_at": ["2018/1/7 14:00", "soon"]}
    )
    with pytest.raises(Exception, match="1 where arrived_at is no time"):
        next_shop.predict(request)
    answers = next_shop.predict(request, params={"top_k": 2, "skip_bad_rows": True})
    assert answers[["trip_id", "is_fallback"]].to_numpy().tolist() == [["7/2018-01-07", True]] * 2
    assert next_shop.predict(request[:0]).empty


def test_a_missing_column_is_named_without_quoting_a_visitor(next_shop):
    with pytest.raises(Exception, match="no column for arrived_at") as error:
        next_shop.predict(pd.DataFrame({"user_id": ["secret"], "shop_id": ["s"]}))
    assert "secret" not in str(error.value)


def test_artifacts_hold_no_pickles_even_after_use(simulated, cases):
    files = [path for path in simulated.settings.home.glob("mlartifacts/**/*") if path.is_file()]
    assert len(files) > 20
    for path in files:
        assert path.suffix not in (".pkl", ".pt", ".joblib", ".nbi", ".nbc")
        assert not path.read_bytes().startswith(b"\x80")


@pytest.mark.soak
def test_each_champion_loads_in_an_environment_of_its_own_requirements(
    store, cases, next_shop, tmp_path
):
    execute(sys.executable, "-m", "venv", tmp_path / "venv")
    python, installed = tmp_path / "venv/bin/python", set()
    script = (
        "import sys, importlib.util as u, mlflow, pandas as pd\n"
        "assert not any(map(u.find_spec, ['footfall', 'pyspark', 'airflow', 'torch']))\n"
        "model = mlflow.pyfunc.load_model(sys.argv[1])\n"
        "model.predict(pd.read_parquet(sys.argv[2])).to_parquet('answers.parquet')"
    )
    for kind, (source, expected) in cases.items():
        uri = f"models:/demo-{MODEL_OF[kind]}@champion"
        needed = set(Path(mlflow.pyfunc.get_model_dependencies(uri)).read_text().splitlines())
        if installed - needed:
            execute(python, "-m", "pip", "uninstall", "--yes", *(installed - needed))
        if needed != installed:
            execute(python, "-m", "pip", "install", "--no-compile", *needed)
        installed = needed
        execute(
            python,
            "-c",
            script,
            uri,
            source,
            cwd=tmp_path,
            PATH="/nowhere",
            PYTHONPATH="",
            JAVA_HOME="",
            **store,
        )
        assert_same(pd.read_parquet(tmp_path / "answers.parquet"), expected)


@pytest.mark.parametrize("kind", ["visits", "scans"])
def test_mlflow_serves_it(store, cases, tmp_path, kind):
    (source, expected), port = cases[kind], free_port()
    uri = f"models:/demo-{MODEL_OF[kind]}@champion"
    serve = ("mlflow", "models", "serve", "-m", uri, "--port", port, "--env-manager", "local")
    records = json.loads(
        pd.read_parquet(source).to_json(orient="records", date_format="iso", double_precision=15)
    )
    time_column = "arrived_at" if kind == "visits" else "time_stamp"
    with started(*serve, log=tmp_path / "log", port=port, **store):
        good, bad, filtered = (
            requests.post(f"http://127.0.0.1:{port}/invocations", json=body)
            for body in (
                {"dataframe_records": records},
                {"dataframe_records": [records[0] | {time_column: "soon"}]},
                {"dataframe_records": records, "params": {"only_shops": ["s_003"], "top_k": 1}},
            )
        )
    assert {row["shop_id"] for row in filtered.json()["predictions"]} == {"s_003"}
    assert_same(pd.DataFrame(good.json()["predictions"]), expected)
    assert bad.status_code == 400
    assert f"{time_column} is no time" in bad.json()["message"]
    log = (tmp_path / "log").read_text()
    assert records[0]["user_id"] not in bad.text + log
    assert "past shops" not in log


@pytest.mark.parametrize(
    ("kind", "key", "cause"),
    [("visits", "", "no key to them"), ("scans", "ab" * 32, "another key")],
)
def test_a_model_says_once_that_it_lacks_its_key(
    simulated, cases, next_shop, kind, key, cause, tmp_path, monkeypatch, caplog
):
    (tmp_path / "key").write_text(key)
    monkeypatch.setenv("FOOTFALL_USER_KEY_FILE", key and str(tmp_path / "key"))
    model = mlflow.pyfunc.load_model(f"models:/demo-{MODEL_OF[kind]}@champion")
    for _ in range(2):
        assert len(model.predict(pd.read_parquet(cases[kind][0])[:1])) == 5
    assert caplog.text.count(cause) == 1
    assert "past shops" not in simulated.output


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["visits", "scans"])
def test_the_spark_example(store, cases, tmp_path, kind):
    source, expected = cases[kind]
    small_batches = (
        "--conf",
        "spark.sql.execution.arrow.maxRecordsPerBatch=37",
        "--conf",
        "spark.ui.enabled=false",
    )
    script = (
        ROOT / "examples/score_on_spark.py",
        f"demo-{MODEL_OF[kind]}",
        source,
        tmp_path / "out",
    )
    execute(
        "spark-submit",
        "--master",
        "local[1]",
        *small_batches,
        *script,
        cwd=tmp_path,
        SPARK_LOCAL_IP="127.0.0.1",
        **store,
    )
    assert_same(pd.read_parquet(tmp_path / "out"), expected)


def test_the_python_example(next_shop, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["score_in_python.py", "demo"])
    runpy.run_path(str(ROOT / "examples/score_in_python.py"))
    printed = capsys.readouterr().out
    assert printed.count("a/2018-01-07") == 3
    assert "row_id" in printed
