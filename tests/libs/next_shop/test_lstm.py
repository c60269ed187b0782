import numpy as np
import torch
from hypothesis import given

from footfall.next_shop.group_training import Routed, train_group_lstms, train_shared_lstm
from footfall.next_shop.lstm_training import Network, TrainingSet
from footfall.next_shop.settings import LstmSettings
from footfall.next_shop.sss import Groups, Metric
from support.trips import paths_of, shop_lists

SETTINGS = LstmSettings(hidden_units=8)


@given(shop_lists)
def test_the_numpy_forward_pass_equals_torch(lists):
    torch.manual_seed(0)
    network = Network(np.full(6, 1 / 6, np.float32), SETTINGS).eval()
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    for shops, odds in zip(lists, network.export().next_shops(paths_of(lists)), strict=True):
        logits = network(torch.tensor([shops]), torch.ones(1, len(shops), dtype=torch.bool))[-1]
        np.testing.assert_allclose(odds / odds.sum(), logits.softmax(0).detach(), atol=1e-5)


@given(shop_lists)
def test_an_epoch_takes_each_chosen_move_once(lists):
    trips = paths_of(lists)
    moves, seen = trips.moves[::2], []
    for shops, has_target, targets in TrainingSet(trips, moves).batches(
        4, 99, np.random.default_rng(0)
    ):
        seen += zip(shops[has_target].tolist(), targets.tolist(), strict=True)
    assert sorted(seen) == sorted(zip(trips.shops[moves], trips.shops[moves + 1], strict=True))


def test_training_stops_when_validation_gets_worse():
    fit = train_shared_lstm(paths_of([[0, 1], [3, 2]] * 99), paths_of([[0, 2]]), 4, SETTINGS, 0)
    assert (fit.epochs, len(fit.validation_losses)) == (0, SETTINGS.patience_epochs)


def test_a_group_learns_its_own_moves_and_one_without_any_keeps_the_shared_weights():
    trips = paths_of([[0, 1], [0, 2]] * 100)
    routed, settings = Routed(trips, np.arange(200) % 2), LstmSettings(tuning_rate=0.03)
    shared = train_shared_lstm(trips, 1, 3, settings, 0)
    first, second, empty = train_group_lstms(shared, routed, routed, 3, settings, 0)
    assert [
        f.network.export().next_shops(paths_of([[0]]))[0, 1:].argmax() for f in (first, second)
    ] == [0, 1]
    assert empty.network is shared.network


def test_only_routing_by_the_whole_trip_sees_the_answer():
    groups = Groups(Metric(np.eye(3), 0.4, 1, 1), paths_of([[0, 1], [0, 2]]))
    trips = paths_of([[0, 1], [0, 2]])
    assert Routed.by_prefix(trips, groups).routes.tolist() == [0, 0]
    assert Routed.by_whole_trip(trips, groups).routes.tolist() == [0, 1]
