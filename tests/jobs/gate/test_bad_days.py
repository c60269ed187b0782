"""After a week of clean days, no delivery replaces the champion with a worse one."""

import shutil
from datetime import date, timedelta

import pandas as pd
import pytest

from support.gate import with_ids_moved, with_new_aps
from support.sites import VISITOR, day, payments_of, visits_of

pytestmark = pytest.mark.slow


def resend_week_permuted(site):
    for number in range(7):
        site.deliver(with_ids_moved(visits_of(number), factor=5), f"visits/{day(number)}.csv")


def test_the_champion_answers_each_new_day_for_the_table_mlflow_and_status(site):
    site.deliver_days([7])
    strangers = with_new_aps(payments_of(8)[:8]).assign(shop_id="kiosk")
    site.deliver(payments_of(7), "payments/7.csv")
    site.deliver(pd.concat([strangers, payments_of(8)[8:]]), "payments/8.csv")
    site.run("window")
    site.run("locate-window")
    assert site.events() == []

    scores = site.table("model_scores").set_index(["model", "date"])
    shop = visits_of(7)["shop_id"].str[1:].astype(int).to_numpy().reshape(-1, 4)
    share_going_on = ((shop[:, 1:] - shop[:, :-1]) % 12 == 1).mean()
    of_visits, of_payments = scores.loc["next-shop", str(day(7))], scores.loc["locate", str(day(8))]
    assert (len(scores), of_visits["model_version"], of_visits["questions"]) == (3, "1", 450)
    assert of_visits["accuracy_at_1"] == of_visits["baseline_accuracy_at_1"] == share_going_on
    shares = ["fallback_share", "unknown_ap_share", "unknown_shop_share"]
    assert of_payments[shares].tolist() == pytest.approx([8 / 160] * 3)
    assert of_payments["accuracy_at_1"] == of_payments["baseline_accuracy_at_1"] == 152 / 160
    assert f"{day(8)} 1 0.950 0.950 0.050 0.050 0.050" in " ".join(
        site.command("status").output.split()
    )

    with site.registry("locate") as registry:
        [run] = registry.client.search_runs([registry.experiment_id("-scores")])
        history = registry.client.get_metric_history(run.info.run_id, "accuracy_at_1")
    by_day = {date(1970, 1, 1) + timedelta(each.step): each.value for each in history}
    assert by_day == {day(7): 1.0, day(8): 0.95}


def test_a_day_of_payments_with_shifted_ids_is_held_out_until_it_is_sent_rightly(site):
    site.deliver(with_ids_moved(payments_of(7)), "payments/7.csv")
    assert "locate-train" not in site.run("locate")
    [event] = site.events()
    assert (event["event"], event["day"], event["model"]) == (
        "model_degraded",
        str(day(7)),
        "locate",
    )
    assert "shop ids are mixed up" in event["text"]
    assert VISITOR not in event["text"]
    assert "left out: the champion's mean reciprocal rank is" in " ".join(
        site.command("status").output.split()
    )
    assert (site.run("locate"), site.locate_accuracy()) == ([], 1)

    site.deliver(payments_of(7), "payments/7.csv")
    site.run("locate-window")
    assert site.table("model_scores")[["accuracy_at_1", "is_degraded"]].values.tolist() == [
        [1, False]
    ]
    assert "left out" not in site.command("status").output


def test_a_week_sent_again_with_permuted_ids_trains_nothing_and_can_be_restored(site):
    resend_week_permuted(site)
    assert site.run() == ["ingest", "visits", "traffic", "score", "window"]
    [text] = site.texts("model_degraded")
    assert f"7 days from {day(0)} to {day(6)}" in text
    assert "sent again" in text
    assert site.aliases() == {"champion": 1}

    for number in range(7):
        site.command("restore", site.folder / f"visits/{day(number)}.csv")
    assert "train" not in site.run()
    assert site.window.days == [day(number) for number in range(7)]


@pytest.mark.parametrize("fault", ["two ids swapped", "another time zone too"])
def test_a_week_of_payments_that_is_sent_again_wrongly_is_held_out(site, fault):
    for number in range(7):
        rows = payments_of(number)
        swapped = rows.replace({"s1": "s5", "s5": "s1"})
        site.deliver(
            swapped if "swapped" in fault else with_ids_moved(rows), f"payments/{day(number)}.csv"
        )
    if "zone" in fault:
        site.path.write_text(site.path.read_text().replace("Berlin", "Paris"))
    site.run("locate")
    assert "sent again" in site.texts("model_degraded")[0]
    assert site.locate_accuracy() == 1


def test_a_week_that_is_sent_again_without_some_shops_makes_no_champion(site):
    for number in range(7):
        site.deliver(payments_of(number).query("shop_id != 's3'"), f"payments/{day(number)}.csv")
    site.run("locate")
    assert "It knows nothing of shops that are open" in site.texts("model_not_promoted")[0]
    assert site.locate_accuracy() == 1


def test_a_kiosk_that_closes_doesnt_let_a_permuted_week_in(site):
    before = site.next_shop_accuracy()
    resend_week_permuted(site)
    site.deliver_days([7])
    site.deliver_shops(kiosk=str(day(6)))
    site.run()
    assert site.window.days == [day(7)]
    assert site.next_shop_accuracy() == before > 0.8


def test_a_champion_whose_files_are_away_stays_and_judges_the_days_later(site):
    files, away = site.folder / "var/mlartifacts", site.folder / "away"
    resend_week_permuted(site)
    site.deliver_days([7])
    files.rename(away)
    assert "train" not in site.run()
    assert site.aliases() == {"champion": 1}
    assert "the files of version 1 are missing" in site.texts("model_degraded")[0]
    # Airflow's later tasks go on, with nothing to do.
    assert site.run("promote", day(7), only=True) == []

    away.rename(files)
    site.run("window")
    assert (site.window.days, len(site.window.left_out)) == ([day(7)], 7)


def test_a_champion_whose_files_stay_away_is_replaced_on_the_second_night(site):
    shutil.rmtree(site.folder / "var/mlartifacts")
    for number, champion in ((7, 1), (8, 2)):
        site.deliver_days([number])
        site.run()
        assert site.aliases() == {"champion": champion}
    assert site.window.days[-2:] == [day(7), day(8)]
    assert site.next_shop_accuracy() > 0.8


def test_a_misdated_model_gives_way_once_its_file_is_forgotten(site):
    late = site.deliver(visits_of(7 + 200), "visits/7.csv")
    site.run()
    assert site.aliases()["champion"] == 2
    late.unlink()
    site.command("forget", late)
    site.deliver_days([7])
    site.run()
    assert (site.aliases()["champion"], site.versions()[0].tags["newest_day"]) == (3, str(day(7)))
    assert site.table("model_scores")["date"].tolist() == [str(day(7))]
    assert site.run() == []


def test_a_day_that_came_in_two_parts_is_scored_whole(site):
    site.configure("quality.enabled = false")
    site.deliver(payments_of(7)[:8], "payments/first-rows.csv")
    site.run("locate")
    site.deliver(payments_of(7)[8:], "payments/the-rest.csv")
    site.run("locate-window")
    assert site.table("model_scores")["questions"].tolist() == [160]


def test_an_accepted_day_is_trained_on(site):
    site.deliver_days([7], step=5)
    site.run("window")
    assert list(site.window.left_out) == [day(7)]
    site.command("accept", day(7))
    site.run("window")
    assert site.window.days == [day(number) for number in range(8)]


def test_retention_spares_the_days_that_a_bad_delivery_holds_out(site):
    site.configure("retention.keep_days = 1")
    site.run("locate")
    for number in range(3):
        site.deliver(with_ids_moved(payments_of(number)), f"payments/{day(number)}.csv")
    site.run("locate")
    assert min(site.written_at("payments")) == day(0)
    assert site.locate_accuracy() == 1
