import pytest

from footfall.errors import FootfallError
from footfall.parallel import map_serially
from footfall_jobs.pipelines.next_shop import experiments
from support.sites import Site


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
