"""Where a payment is likely when no signal says so: by trade, time of day and the user's habits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from ..arrays import Floats, Texts
from .history import MallHistory
from .observations import Observations
from .popularity import PastShops


@dataclass(frozen=True)
class MallPrior:
    history: MallHistory
    trade: Floats
    """Half hours x shops: the recent payments that are to be expected."""
    habit_weight: float
    """The payments that a user must have made for their own shops to count as much as trade."""

    @classmethod
    def of(cls, history: MallHistory) -> Self:
        popularity = history.popularity
        shares = popularity.payments / popularity.payments.sum()
        return cls(history, popularity.recent_trade(), _habit_weight(history.past_shops, shares))


def shop_odds(priors: Sequence[MallPrior], observations: Observations) -> tuple[Texts, Floats]:
    """The shops of these malls in the order of their ids, and rows x shops of odds above 0."""
    half_hour = (observations.hour * 2).astype(np.int64)
    shop_ids = np.unique(np.concatenate([prior.history.shop_ids for prior in priors]))
    odds = np.zeros((len(observations), len(shop_ids)))
    all_trade = sum(prior.trade.sum(axis=1, keepdims=True) for prior in priors)
    for prior in priors:
        history, trade = prior.history, prior.trade.sum(axis=1, keepdims=True)
        past = history.past_shops.counts(observations.user, len(history.shop_ids))
        in_mall = past + prior.habit_weight * (prior.trade / trade)[half_hour]
        # One payment in a mall says as much as all malls' trade.
        of_mall = past.sum(axis=1, keepdims=True) + (trade / all_trade)[half_hour]
        columns = np.searchsorted(shop_ids, history.shop_ids)
        odds[:, columns] += of_mall * in_mall / in_mall.sum(axis=1, keepdims=True)
    return shop_ids, odds


def _habit_weight(past: PastShops, shares: Floats) -> float:
    """The likeliest concentration of a Dirichlet-multinomial over users' payments."""
    # A user's only payment is as likely under any.
    totals = np.diff(np.append(0, np.cumsum(past.payments))[past.offsets])
    is_regular = np.repeat(totals > 1, np.diff(past.offsets))
    payments, share = past.payments[is_regular], shares[past.shop[is_regular]]
    totals = totals[totals > 1]

    def loss(log_weight: float) -> float:
        weight = np.exp(log_weight)
        in_shops = special.gammaln(weight * share + payments) - special.gammaln(weight * share)
        in_all = special.gammaln(weight + totals) - special.gammaln(weight)
        # The last term decides where few users have come back.
        return in_all.sum() - in_shops.sum() + (log_weight - 1) ** 2 / 8

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-5, 10), method="bounded").x))
