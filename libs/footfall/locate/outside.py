"""The probability that a phone is outside the mall, estimated from payments made inside it.

Each signal gives one number: how well a scan matches, and how far off a fix is. Held-out payments
show how that number is spread inside. Nothing shows how it is spread outside, so that is assumed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from ..arrays import Floats

PRIOR_OUTSIDE = 0.2
"""The answer for a row with no signal that the mall's history can judge."""
# The assumed spread inside counts as this many payments, which matters on a tiny site.
_ASSUMED_ROWS = 20
# It also keeps this share on any site, for corridors, new phones and replaced APs.
_ASSUMED_SHARE = 0.1


@dataclass(frozen=True)
class _AssumedSpread:
    """Percentages of rows around each knot. The knots ascend, towards the outside."""

    knots: Floats
    inside: Floats
    outside: Floats

    @classmethod
    def of(cls, *rows: tuple[float, float, float]) -> Self:
        return cls(*np.array(rows).T)

    def fit_log_ratios(self, held_out: Floats) -> Floats:
        """At each knot, the log of how much likelier it is outside than inside. It never falls."""
        held_out = held_out[~np.isnan(held_out)]
        corners = np.eye(len(self.knots))
        counts = np.array([np.interp(held_out, self.knots, one).sum() for one in corners])
        assumed, outside = self.inside / self.inside.sum(), self.outside / self.outside.sum()
        measured = (counts + _ASSUMED_ROWS * assumed) / (len(held_out) + _ASSUMED_ROWS)
        both = outside + (1 - _ASSUMED_SHARE) * measured + _ASSUMED_SHARE * assumed
        return special.logit(optimize.isotonic_regression(outside / both, weights=both).x)

    def evidence(self, values: Floats, log_ratios: Floats) -> Floats:
        return np.nan_to_num(np.interp(values, self.knots, log_ratios))


_SCAN_MISMATCH = _AssumedSpread.of(
    # 1 - match, inside, outside
    (0.0, 0.5, 0.01),
    (0.1, 2.5, 0.1),
    (0.2, 7, 0.5),
    (0.3, 12, 1.4),
    (0.4, 19, 3),
    (0.5, 22, 5),
    (0.6, 19, 7),
    (0.7, 12, 9),
    (0.8, 4, 12),
    (0.9, 1.5, 17),
    (1.0, 0.5, 45),
)
_LOG_FIX_DISTANCE = _AssumedSpread.of(
    # log10 of metres, inside, outside
    (0.0, 15, 1),
    (0.5, 25, 2),
    (1.0, 31, 3),
    (1.5, 21, 5),
    (2.0, 5, 12),
    (2.5, 1.2, 14),
    (3.0, 0.7, 12),
    (3.5, 0.6, 11),
    (4.0, 0.35, 10),
    (4.5, 0.1, 10),
    (5.0, 0.04, 10),
    (5.5, 0.01, 10),
)


@dataclass(frozen=True)
class OutsideCalibration:
    """One mall's log likelihood ratios, at the knots of each signal."""

    scan_log_ratios: Floats
    fix_log_ratios: Floats

    @classmethod
    def of(cls, scan_match: Floats, fix_distance_m: Floats) -> Self:
        """From any number of payments, each measured against a history that doesn't hold it."""
        return cls(
            _SCAN_MISMATCH.fit_log_ratios(1 - scan_match),
            _LOG_FIX_DISTANCE.fit_log_ratios(_log_distance(fix_distance_m)),
        )

    def probabilities(self, scan_match: Floats, fix_distance_m: Floats) -> Floats:
        """A signal that is NaN is no evidence."""
        of_scan = _SCAN_MISMATCH.evidence(1 - scan_match, self.scan_log_ratios)
        of_fix = _LOG_FIX_DISTANCE.evidence(_log_distance(fix_distance_m), self.fix_log_ratios)
        # Wi-Fi doesn't carry far: the better a scan matches, the likelier a far fix is just wrong.
        with np.errstate(divide="ignore"):
            of_fix = np.fmin(of_fix, -2 * np.log(scan_match))
        return special.expit(special.logit(PRIOR_OUTSIDE) + of_scan + of_fix)


def outside_all(probabilities: Sequence[Floats], payments: Floats) -> Floats:
    """From each mall's probabilities, those of being in none. A mall weighs as its payments."""
    odds_inside = np.average(1 / np.array(probabilities) - 1, axis=0, weights=payments)
    return 1 / (1 + odds_inside)


def _log_distance(distance_m: Floats) -> Floats:
    return np.log10(np.maximum(distance_m, 1))
