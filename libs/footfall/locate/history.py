"""The fitted statistics and top layer of one mall's payments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..arrays import Texts
from .ap_statistics import ApStatistics
from .fingerprints import Fingerprints
from .gps import Fixes
from .observations import Readings
from .outside import OutsideCalibration
from .popularity import PastShops, Popularity
from .scans import Scans
from .top_layer import TopLayer


@dataclass(frozen=True)
class MallHistory:
    """Shops and APs are counted through `shop_ids` and `ap_names`, which are sorted."""

    shop_ids: Texts
    ap_names: Texts
    top_layer: TopLayer
    ap_statistics: ApStatistics
    fingerprints: Fingerprints
    fixes: Fixes
    popularity: Popularity
    past_shops: PastShops
    outside: OutsideCalibration

    def readings(self, scans: Scans) -> Readings:
        return Readings.of(scans, self._arrow_ap_names, self.fingerprints.scans.ap.shape[1])

    @cached_property
    def _arrow_ap_names(self) -> pa.Array:
        return pa.array(self.ap_names.astype(np.object_), pa.string())
