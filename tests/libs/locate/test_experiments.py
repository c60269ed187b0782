import pytest

from footfall.locate import experiments
from support.payments import KEY, payments_of, simulated_payments, site_of


@pytest.fixture(scope="module")
def sample():
    """Trials with equal settings share their features."""
    prepare, prepared = experiments.Sample.prepare, {}

    def prepare_once(sample):
        key = sample.site.settings.model_dump_json()
        if key not in prepared:
            prepared[key] = prepare(sample)
        return prepared[key]

    payments, shops = simulated_payments(days=4, per_day=80, mall_count=1)
    site = site_of(shops, top_layer={"rounds": 10}, split={"max_training_rows": 80})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiments.Sample, "prepare", prepare_once)
        yield experiments.Sample.of(payments, site, KEY)


def test_the_sample_is_the_three_malls_of_middling_size():
    rows = [{"shop_id": "s", "mall_id": f"m{size}"} for size in range(1, 8) for _ in range(size)]
    sample = experiments.Sample.of(payments_of(rows), site_of(), KEY)
    assert set(sample.payments["mall_id"].to_pylist()) == {"m3", "m4", "m5"}


def test_every_model_gains_from_wifi(sample):
    trials = experiments.compare_features(sample).trials
    table = trials.pivot(index="model", columns="features", values="accuracy_at_1")
    assert table.shape == (6, 5)
    assert (table["Wi-Fi and GPS"] > table["GPS"] + 0.1).all()


def test_more_candidates_cover_more(sample):
    trials = experiments.compare_candidates(sample).trials
    table = trials.pivot(index="top_layer", columns="source", values="coverage")
    assert table["top_layer"].is_monotonic_increasing
    assert trials[trials.source == "top_layer"].mean_candidates.diff().min() > 0
    assert table["rules"].nunique() == 1
    assert (table["union"] == table.max(axis=1)).all()


def test_the_normalisation_reaches_the_top_layer(sample):
    trials = experiments.compare_normalisations(sample).trials.set_index("normalisation")
    assert len(trials) == 6
    assert trials.top_layer_accuracy_at_1["base 1.035"] > trials.top_layer_accuracy_at_1["base e"]


def test_every_layers_models_are_timed(sample):
    trials = experiments.compare_times(sample).trials
    assert trials.groupby("layer").size().to_dict() == {"top": 4, "bottom": 8}
    assert (trials.accuracy_at_1 > 0.4).all()
