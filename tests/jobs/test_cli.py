import sys

import pandas as pd
import pyarrow as pa
import pytest

from footfall.settings import load_settings
from footfall_jobs.cli.output import write_table
from support.processes import ROOT, execute
from support.sites import Site, day, footfall, payments_of, visits_of


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run nextshop", "did you mean 'next-shop'"),
        ("run locate", "needs input.payments"),
        ("run stays", "needs input.points"),
        ("run next-shop --only", "--only takes a stage"),
        ("rollback locate", "mall-locate has no earlier champion"),
        ("run visits", "There is no CSV or Parquet file at"),
        ("run visits --date yesterday", "does not match the format"),
        ("experiment alfa", "did you mean 'alpha'"),
        ("accept 2026-03-02", "isn't left out"),
        ("predict next-shop --input nowhere.csv --output out.csv", "nowhere.csv"),
        ("predict next-shop --input queries.csv --output queries.csv", "would replace the input"),
        ("predict next-shop --input queries.csv --output out.csv", "no champion yet"),
        ("status --config other.toml", "Can't read the configuration"),
        ("simulate .", "already holds another site"),
        ("init --timezone UTC", "exists already"),
    ],
)
def test_a_mistake_gets_a_plain_message(tmp_path, monkeypatch, arguments, message):
    Site(tmp_path).deliver(visits_of(0), "queries.csv")
    monkeypatch.chdir(tmp_path)
    result = footfall(*arguments.split())
    assert result.exit_code != 0
    assert message in result.output


def test_help_loads_no_heavy_library():
    code = "import sys, footfall_jobs.cli; print(*sys.modules)"
    assert not {"numpy", "pyarrow", "pydantic", "mlflow"} & set(
        execute(sys.executable, "-c", code).stdout.split()
    )


def test_init_finds_each_table_and_check_reads_it(tmp_path):
    site = Site(tmp_path / "My Mall")
    site.path.unlink()
    site.deliver_days(range(2))
    site.deliver(payments_of(0), "pay-1.csv")
    site.deliver(payments_of(1), "pay-2.csv")
    site.deliver(pd.DataFrame({"Shop ID": ["s1", "s2"], "Name": ["a", "b"]}), "stores.csv")
    site.deliver(pd.DataFrame({"weather": ["rain"]}), "other.csv")
    assert footfall("init", site.folder, "--timezone", "Asia/Tokyo").exit_code == 0
    settings = load_settings(site.path)
    inputs = settings.input
    assert (settings.site, inputs.visits.name, inputs.payments.name, inputs.shops.name) == (
        "My-Mall",
        "visits",
        "pay-*",
        "stores.csv",
    )
    checked = footfall("check", "--config", site.path)
    assert f"{day(1)}.csv: 600 rows sampled" in checked.output
    assert not (site.folder / "var").exists()


def test_status_shows_each_days_state(tmp_path):
    site = Site(tmp_path, settings=f"hours = {{closed_dates = [{day(1)}]}}")
    site.deliver_days([0, 3, 4])
    site.run("visits", day(3))
    lines = footfall("status", "--config", site.path).output.splitlines()
    states = [line.split()[-1] for line in lines if "2026-" in line]
    assert states == ["ready", "closed", "data", "ready", "ingested"]


def test_an_id_never_becomes_a_formula(tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-2+cmd|x", "-7", "+Zm9v", "007"]
    write_table(pa.table({"shop_id": ids}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)["shop_id"].tolist()
    assert written == ["'=1+1", "'@SUM(A1)", "'-2+cmd|x", "-7", "+Zm9v", "007"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["java", "JAVA_HOME=/nowhere"], "Java 17"),
        (["setup", "VENV=var/none", "PYTHON=nowhere"], "Python 3.14"),
    ],
)
def test_make_says_what_is_missing(arguments, message):
    assert f"footfall needs {message}" in execute("make", *arguments, check=False, cwd=ROOT).stdout


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.stem)
def test_the_examples_pass_their_check(path, public_data):
    expected = "visits two shops" if path.stem == "mobilitynet" else "reads correctly"
    assert expected in footfall("check", "--config", path).output
