"""The LSTM's forward pass in NumPy, so that a served model needs no torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from .trips import Paths


@dataclass(frozen=True)
class Lstm:
    """One layer over shop embeddings. Gates are in torch's order: input, forget, cell, output."""

    embeddings: Floats
    input_weights: Floats
    state_weights: Floats
    gate_bias: Floats
    output_weights: Floats
    output_bias: Floats

    def next_shops(self, trips: Paths) -> Floats:
        """Trips x shops: odds for the visit after each trip's last, the likeliest at 1."""
        longest_first = np.argsort(-trips.lengths, kind="stable")
        starts, lengths = trips.offsets[longest_first], trips.lengths[longest_first]
        from_shop, from_state = self._by_gate
        state, cell = np.zeros((2, len(trips), from_state.shape[1]), np.float32)
        for step in range(lengths.max(initial=0)):
            going = np.count_nonzero(lengths > step)
            gates = from_shop.take(trips.shops[starts[:going] + step], axis=1)
            if step:
                gates += state[:going] @ from_state
            np.tanh(gates, out=gates)
            new, sigmoids = gates[0], gates[1:]
            sigmoids += 1
            sigmoids *= 0.5
            input_gate, forget_gate, output_gate = sigmoids
            cell[:going] = forget_gate * cell[:going] + input_gate * new
            np.multiply(output_gate, np.tanh(cell[:going]), out=state[:going])
        logits = state[np.argsort(longest_first)] @ self.output_weights.T
        logits += self.output_bias
        logits -= logits.max(axis=1, keepdims=True)
        return np.exp(logits, out=logits)

    @cached_property
    def _by_gate(self) -> list[Floats]:
        """What a shop and what the state add to the cell, input, forget and output gates.

        sigmoid(x) = (1 + tanh(x / 2)) / 2, so with three gates halved one tanh serves all four.
        """
        from_shop = self.embeddings @ self.input_weights.T + self.gate_bias
        halves = np.array([1, 0.5, 0.5, 0.5], np.float32)[:, None, None]
        return [
            np.ascontiguousarray(np.stack(np.split(part, 4, axis=1))[[2, 0, 1, 3]] * halves)
            for part in (from_shop, self.state_weights.T)
        ]
