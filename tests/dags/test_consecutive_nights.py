"""Nights through Airflow itself, the Spark provider and spark-submit."""

import json

import pytest

from support.processes import ROOT, execute
from support.sites import Site, day, payments_of, visits_of

pytestmark = pytest.mark.spark
# A task runs whatever is stale before it, so after one whole night the others can save JVM starts.
FIRST_AND_LAST = ("--mark-success-pattern", "(?!wait_for_data|.*ingest|.*promote).*")
ONE_CORE = 'spark = {master = "local[1]"}\nschedule = {retries = 0}\n'


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")

    def airflow(*arguments, site=home, check=True):
        return execute(
            "airflow",
            *arguments,
            check=check,
            cwd=home,
            AIRFLOW_HOME=str(home),
            AIRFLOW__CORE__DAGS_FOLDER=str(ROOT / "dags"),
            AIRFLOW__CORE__LOAD_EXAMPLES="false",
            FOOTFALL_SITES=str(site),
        )

    airflow("db", "migrate")
    return airflow


def test_next_shop(airflow, tmp_path):
    site = Site(tmp_path, settings=ONE_CORE + "promotion = {min_cases = 100}")

    def night_after(number, tasks=FIRST_AND_LAST):
        moment = f"{day(number + 1)}T02:00+01:00"
        airflow("dags", "test", "mall-next-shop", moment, *tasks, site=site.path)

    site.deliver_days(range(4))
    night_after(2, tasks=())
    first_night = site.written_at()
    assert sorted(first_night) == [day(0), day(1), day(2)]
    assert site.aliases() == {"champion": 1}

    # Day 3 is sound, and half of day 4 never comes.
    rows = visits_of(4)
    site.deliver(rows[rows["arrived_at"].dt.hour < 15], "visits/half.csv")
    night_after(4)
    assert first_night.items() < site.written_at().items()
    assert [(event["event"], event["day"]) for event in site.events()] == [
        ("day_left_out", str(day(4)))
    ]
    assert site.aliases() == {"champion": 2, "previous": 1}
    assert site.versions()[0].tags["newest_day"] == str(day(3))

    # A faulty export rewrites the past, so the candidate learns habits that no visitor has.
    site.deliver_days(range(4), step=5, trips=600)
    site.deliver_days([5])
    night_after(5)
    assert site.aliases() == {"champion": 2, "previous": 1, "challenger": 3}
    assert "worse than the champion" in site.versions()[0].tags["reason"]
    assert site.events()[-1]["event"] == "model_not_promoted"


def test_locate(airflow, tmp_path):
    site = Site(
        tmp_path, 'payments = "payments"', ONE_CORE + f"hours = {{closed_dates = [{day(3)}]}}"
    )

    def trigger_for(number, check=True):
        chosen = json.dumps({"date": str(day(number))})
        return airflow(
            "dags",
            "test",
            "mall-locate",
            "--conf",
            chosen,
            *FIRST_AND_LAST,
            site=site.path,
            check=check,
        )

    assert trigger_for(2, check=False).returncode != 0
    assert [(event["event"], event["task"]) for event in site.events()] == [
        ("task_failed", "locate-ingest")
    ]

    for number in range(5):
        site.deliver(payments_of(number), f"payments/{number}.csv")
    trigger_for(3)
    assert not site.written_at("payments")
    trigger_for(2)
    assert max(site.written_at("payments")) == day(2)
    assert site.aliases("locate") == {"champion": 1}
