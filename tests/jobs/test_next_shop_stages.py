import pytest

from footfall.errors import FootfallError
from footfall.parallel import map_serially
from footfall_jobs.pipelines.next_shop import experiments
from footfall_jobs.pipelines.next_shop.train import read_earlier_visits
from support.sites import Site, day, visits_of


def test_a_changed_setting_redoes_only_the_stages_that_depend_on_it(tmp_path):
    site = Site(tmp_path)
    site.deliver_days([0], trips=40)
    assert site.run("train")[-4:] == ["sequences", "similarity", "groups", "train"]
    assert site.run("train") == []
    site.configure("next_shop.ranker.members = 2")
    assert site.run("train") == ["train"]
    site.configure("next_shop.similarity.alpha = 0.9")
    assert site.run("groups") == ["similarity", "groups"]


def test_experiments_run_on_the_window_and_the_sweep_of_stays_needs_points(tmp_path):
    site = Site(tmp_path)
    site.deliver_days([0], trips=40)
    site.run("window")
    assert experiments.routing(site.state, map_serially).trials["accuracy_at_5"].min() > 0.5
    with pytest.raises(FootfallError, match=r"needs input\.points"):
        experiments.window(site.state, map_serially)


def test_histories_take_the_sound_days_before_the_window_that_are_kept(tmp_path):
    window = "window = {days = 1, min_rows = 0}\n"
    site = Site(tmp_path, settings=window)
    site.deliver_days([0, 1, 2, 3, 5, 6])
    site.deliver(visits_of(4).query("arrived_at.dt.hour < 15"), "visits/cut-off.csv")
    site.run("window")

    def days_with(settings):
        site.configure(window + settings)
        arrivals = read_earlier_visits(site.state)["arrived_at"].to_pandas()
        return sorted({(each - day(0)).days for each in arrivals.dt.date})

    assert days_with("") == [0, 1, 2, 3, 5]
    assert days_with("next_shop.histories.days = 5") == [2, 3, 5]
    assert (
        days_with("retention.keep_days = 4") == days_with("retention.tables.visits = 4") == [3, 5]
    )
