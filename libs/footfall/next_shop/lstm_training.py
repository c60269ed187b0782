"""Trains the LSTM for all visitors, and from it one for each group."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from ..arrays import Floats, Integers
from .lstm import Lstm
from .settings import LstmSettings
from .torch_session import torch_session
from .trips import Paths

_EMBEDDING_SIZE = 32
_TRIPS_PER_EPOCH = 50_000
_TRIPS_PER_TUNING_EPOCH = 8000
_DECAY_PER_EPOCH = 0.7
_MIN_GAIN = 0.004


class Network(nn.Module):
    def __init__(self, popularity: Floats, settings: LstmSettings) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(len(popularity), _EMBEDDING_SIZE)
        self.lstm = nn.LSTM(_EMBEDDING_SIZE, settings.hidden_units, batch_first=True)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(settings.hidden_units, len(popularity))
        nn.init.normal_(self.embeddings.weight, std=0.3)
        self.output.bias.data = torch.tensor(np.log(popularity))

    def forward(self, shops: torch.Tensor, has_target: torch.Tensor) -> torch.Tensor:
        """Logits for the visit after each that has a target, from trips x steps."""
        states, _ = self.lstm(self.dropout(self.embeddings(shops)))
        return self.output(self.dropout(states[has_target]))

    def export(self) -> Lstm:
        lstm = self.lstm.state_dict()
        weights = (
            self.embeddings.weight,
            lstm["weight_ih_l0"],
            lstm["weight_hh_l0"],
            lstm["bias_ih_l0"] + lstm["bias_hh_l0"],
            self.output.weight,
            self.output.bias,
        )
        return Lstm(*(array.numpy(force=True).copy() for array in weights))


@dataclass(frozen=True)
class TrainingSet:
    """Trips, and which of their moves to train or validate on."""

    trips: Paths
    moves: Integers

    def batches(
        self, size: int, max_trips: int, random: np.random.Generator
    ) -> Iterator[tuple[torch.Tensor, ...]]:
        """Shops (trips x steps), which of them have a target, and those targets."""
        trips, owners = self.trips, self.trips.owners[self.moves]
        has_target = np.zeros(len(trips.shops), np.bool_)
        has_target[self.moves] = True
        steps = np.zeros(len(trips), np.int64)
        np.maximum.at(steps, owners, self.moves - trips.offsets[owners] + 1)
        rows = random.permutation(np.flatnonzero(steps))[:max_trips]
        # Trips of like length share a batch, so that little of it is padding.
        rows = rows[np.argsort(steps[rows] * random.uniform(1, 1.5, len(rows)))]
        ends = np.searchsorted(np.cumsum(steps[rows]), np.arange(size, steps[rows].sum(), size))
        batches = [batch for batch in np.split(rows, ends) if len(batch)]
        for number in random.permutation(len(batches)):
            batch = batches[number]
            step = np.arange(steps[batch].max())
            is_real = step < steps[batch, None]
            visits = np.where(is_real, trips.offsets[batch, None] + step, 0)
            is_scored = is_real & has_target[visits]
            targets = trips.shops[visits[is_scored] + 1].astype(np.int64)
            arrays = trips.shops[visits], is_scored, targets
            yield tuple(map(torch.from_numpy, arrays))


@dataclass(frozen=True)
class Fit:
    network: Network
    epochs: int
    training_losses: list[float]
    validation_losses: list[float]


def train_lstm(
    start: Network | Floats,
    training_set: TrainingSet,
    stop: TrainingSet | int,
    settings: LstmSettings,
    seed: int,
) -> Fit:
    """Trains from nothing, given the shops' popularity, or gently tunes a copy of a network.

    `stop` is the validation moves to stop early on, or a number of epochs. A tuned network that
    never beats its start on validation is returned as it started.
    """
    random = np.random.default_rng(seed)
    batch_size = int(np.clip(len(training_set.moves) // 30, 32, 1024))
    with torch_session(seed) as device:
        if isinstance(start, Network):
            network, rate = copy.deepcopy(start), settings.tuning_rate
            max_trips, patience = _TRIPS_PER_TUNING_EPOCH, 1
        else:
            network, rate = Network(start, settings), settings.learning_rate
            max_trips, patience = _TRIPS_PER_EPOCH, settings.patience_epochs
        network.to(device)
        optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, _DECAY_PER_EPOCH)

        def summed_loss(batch: tuple[torch.Tensor, ...]) -> torch.Tensor:
            shops, has_target, targets = (tensor.to(device) for tensor in batch)
            logits = network(shops, has_target)
            # Repeats are merged, so the current shop is never the next.
            logits.scatter_(1, shops[has_target].long()[:, None], -torch.inf)
            return nn.functional.cross_entropy(logits, targets, reduction="sum")

        def train_epoch() -> float:
            network.train()
            total, count = 0.0, 0
            for batch in training_set.batches(batch_size, max_trips, random):
                loss = summed_loss(batch)
                optimiser.zero_grad()
                (loss / batch_size).backward()
                optimiser.step()
                total, count = total + loss.item(), count + len(batch[2])
            schedule.step()
            return total / max(count, 1)

        @torch.no_grad()
        def validate(validation: TrainingSet) -> float:
            network.eval()
            batches = validation.batches(2048, len(validation.trips), np.random.default_rng(0))
            return sum(summed_loss(batch).item() for batch in batches) / len(validation.moves)

        if isinstance(stop, int):
            return Fit(network, stop, [train_epoch() for _ in range(stop)], [])
        best, best_epoch, best_loss = copy.deepcopy(network), 0, validate(stop)
        training_losses, validation_losses = [], []
        for epoch in range(1, settings.max_epochs + 1):
            training_losses.append(train_epoch())
            validation_losses.append(validate(stop))
            if validation_losses[-1] < best_loss - _MIN_GAIN:
                best, best_epoch, best_loss = copy.deepcopy(network), epoch, validation_losses[-1]
            elif epoch - best_epoch >= patience:
                break
        return Fit(best, best_epoch, training_losses, validation_losses)
