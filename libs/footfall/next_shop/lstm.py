"""The LSTM's forward pass in NumPy, so that a served model needs no torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .trips import Floats, Paths


@dataclass(frozen=True)
class Lstm:
    """One layer over shop embeddings. Gates are in torch's order: input, forget, cell, output."""

    embeddings: Floats
    input_weights: Floats
    state_weights: Floats
    gate_bias: Floats
    output_weights: Floats
    output_bias: Floats

    def logits(self, trips: Paths) -> Floats:
        """Trips x shops, for the visit after each trip's last."""
        longest_first = np.argsort(-trips.lengths, kind="stable")
        starts, lengths = trips.offsets[longest_first], trips.lengths[longest_first]
        size = self.state_weights.shape[1]
        state, cell = np.zeros((2, len(trips), size), np.float32)
        for step in range(lengths.max(initial=0)):
            going = np.count_nonzero(lengths > step)
            gates = self.embeddings[trips.shops[starts[:going] + step]] @ self._halved[0]
            gates += state[:going] @ self._halved[1]
            gates += self._halved[2]
            np.tanh(gates, out=gates)
            keep_new, keep_old, new, show = (gates[:, i * size : (i + 1) * size] for i in range(4))
            cell[:going] = 0.5 * ((1 + keep_old) * cell[:going] + (1 + keep_new) * new)
            state[:going] = 0.5 * (1 + show) * np.tanh(cell[:going])
        return state[np.argsort(longest_first)] @ self.output_weights.T + self.output_bias

    @cached_property
    def _halved(self) -> list[Floats]:
        """sigmoid(x) = (1 + tanh(x / 2)) / 2, so that one tanh serves all four gates."""
        halves = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), self.state_weights.shape[1])
        return [
            part.T * halves for part in (self.input_weights, self.state_weights, self.gate_bias)
        ]
