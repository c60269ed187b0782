"""The ranker's forward pass: a small network that scores each candidate from its features."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats

MAX_DEVIATIONS = 6


def standardise(values: Floats, centre: Floats, scale: Floats) -> Floats:
    """Features x anything, in place. An unknown value counts as the usual one."""
    flat = values.reshape(len(values), -1)
    flat -= centre[:, None]
    flat *= scale[:, None]
    flat[np.isnan(flat)] = 0
    return np.clip(values, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=values)


@dataclass(frozen=True)
class Ranker:
    """A linear score plus one hidden layer. The mean of several such networks is a wider one."""

    centre: Floats
    scale: Floats
    """0 for a feature that never varied in training."""
    linear: Floats
    hidden: Floats
    """Units x features."""
    hidden_bias: Floats
    output: Floats

    def scores(self, values: Floats) -> Floats:
        """Logits for features x trips x candidates, which are overwritten."""
        flat = standardise(values, self.centre, self.scale).reshape(len(values), -1)
        units = self.hidden @ flat
        # max(x + b, 0) = max(x, -b) + b, and a constant changes no softmax.
        np.maximum(units, -self.hidden_bias[:, None], out=units)
        return (self.linear @ flat + self.output @ units).reshape(values.shape[1:])
