"""Promotion, rollback and retention, night after night, on a real MLflow store."""

import mlflow
import pandas as pd
import pytest

from footfall_jobs.cli.predict import predict_file
from support.processes import execute
from support.sites import Site, day, visits_of

pytestmark = pytest.mark.slow


def test_a_life_of_nights(tmp_path):
    site = Site(tmp_path, settings="promotion = {min_cases = 100}")
    site.deliver_days(range(4))
    site.run()
    assert site.aliases() == {"champion": 1}
    assert "no earlier champion" in site.command("rollback").output

    site.deliver_days([4])
    site.run()
    assert site.aliases() == {"champion": 2, "previous": 1}
    assert "no worse than the champion" in site.versions()[0].tags["reason"]

    site.run(as_of=day(2))
    assert site.aliases() == {"champion": 2, "previous": 1, "challenger": 3}
    assert "backfill" in site.versions()[0].tags["reason"]

    site.command("rollback")
    assert site.run() == []
    assert site.aliases() == {"champion": 1, "challenger": 3}
    # The withdrawn training stays withdrawn under another version's number.
    site.configure("matching.merge_gap_s = 1")
    assert site.run() == ["promote"]
    assert site.aliases() == {"champion": 1, "challenger": 4}

    site.configure(
        "window = {days = 3, min_rows = 0}\nretention = {keep_days = 1, keep_versions = 1}"
    )
    site.deliver_days(range(5, 13))
    site.run()
    assert site.aliases() == {"champion": 5, "previous": 1}
    assert [int(version.version) for version in site.versions()] == [5, 1]
    assert len(list(tmp_path.glob("var/mlartifacts/*/models/*/artifacts/MLmodel"))) == 2
    # The window's three days stay, and the week in which one of its trips could have begun.
    assert min(site.written_at()) == min(site.written_at("shop_flows")) == day(3)
    assert site.run() == []


def test_a_lost_store_jams_nothing(tmp_path):
    site = Site(tmp_path)
    site.deliver_days(range(2))
    site.run()
    (tmp_path / "var/mlflow.db").unlink()
    assert (
        "version 1 is champion" in execute("footfall", "run", "all", "--config", site.path).stdout
    )


def test_a_closed_shop_is_never_predicted(tmp_path):
    site = Site(tmp_path, 'visits = "visits"\nshops = "shops.csv"')
    shops = pd.DataFrame({"shop_id": [f"s{n}" for n in range(12)], "valid_to": None})
    site.deliver(shops, "shops.csv")
    site.deliver_days(range(2))
    site.run()
    queries = site.deliver(visits_of(0), "queries.csv")

    def predicted():
        predict_file(site.settings, "next-shop", queries, tmp_path / "out.csv", 20)
        return set(pd.read_csv(tmp_path / "out.csv")["shop_id"])

    assert "s3" in predicted()
    shops.loc[3, "valid_to"] = str(day(1))
    site.deliver(shops, "shops.csv")
    site.deliver(visits_of(2).query("shop_id != 's3'"), "visits/2.csv")
    site.run()
    assert predicted() == set(shops["shop_id"]) - {"s3"}


def test_how_input_is_read_travels_with_a_new_version_and_needs_no_training(tmp_path):
    site = Site(tmp_path)
    site.deliver_days([0], trips=40)
    site.run()
    (tmp_path / f"visits/{day(0)}.csv").unlink()
    site = Site(tmp_path, 'visits = "visits"\ncolumns.visits.user_id = "phone"')
    assert site.run() == ["promote"]
    champion = mlflow.pyfunc.load_model("models:/mall-next-shop@champion")
    answers = champion.predict(visits_of(0, trips=1).rename(columns={"user_id": "phone"}))
    assert set(answers["model_version"]) == {"2"}
    site.configure("promotion.min_cases = 5\nschedule.retries = 0")
    assert site.run() == []
