"""Which mall a scan is from, when it doesn't say."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Integers, find
from .gps import haversine_m, is_on_earth
from .history import MallHistory
from .observations import Observations

ANY_MALL = -1


class MallFinder:
    """The mall of the strongest known AP; else the nearest to the fix; else ANY_MALL."""

    def __init__(self, histories: Sequence[MallHistory]) -> None:
        names = np.concatenate([history.ap_names for history in histories])
        heard = np.concatenate([history.ap_statistics.ap_heard[:-1] for history in histories])
        malls = np.repeat(np.arange(len(histories)), [len(one.ap_names) for one in histories])
        # An AP that two malls know goes to the one that heard it more.
        order = np.argsort(-heard, kind="stable")
        self._ap_names, first = np.unique(names[order], return_index=True)
        self._ap_malls = np.append(malls[order][first], -1)
        self._areas = [history.fixes.area for history in histories]

    def find(self, observations: Observations) -> Integers:
        """Each row's mall, as a position in `histories`."""
        malls = np.full(len(observations), ANY_MALL)
        rows = np.flatnonzero(is_on_earth(observations.longitude, observations.latitude))
        fixes = observations.longitude[rows], observations.latitude[rows]
        nearest_m = np.full(len(rows), np.inf)
        for mall, area in enumerate(self._areas):
            distance_m = haversine_m(*fixes, area.longitude, area.latitude)
            malls[rows[distance_m < nearest_m]] = mall
            nearest_m = np.fmin(nearest_m, distance_m)

        scans = observations.scans
        names = np.array(scans.names.to_pylist(), np.str_)
        heard_malls = self._ap_malls[find(self._ap_names, names)][scans.ap]
        rows, strongest = np.unique(scans.rows[heard_malls >= 0], return_index=True)
        malls[rows] = heard_malls[heard_malls >= 0][strongest]
        return malls
