"""From one mall's payments to its history."""

from collections.abc import Mapping

import numpy as np

from ..arrays import Texts
from .ap_statistics import ApStatistics
from .fingerprints import Fingerprints
from .gps import Fixes
from .history import MallHistory
from .observations import NO_USER, Observations, Readings
from .outside import OutsideCalibration
from .popularity import PastShops, Popularity
from .settings import LocateSettings
from .stable_aps import find_stable_aps
from .top_layer_training import fit_top_layer


def build_history(
    payments: Observations,
    paid_at: Texts,
    categories: Mapping[str, str],
    settings: LocateSettings,
    seed: int,
    has_habits: bool = True,
) -> MallHistory:
    """Needs at least one payment. `has_habits` is whether to keep times and users."""
    shop_ids, shop = np.unique(paid_at, return_inverse=True)
    names = [categories.get(shop_id, "") for shop_id in shop_ids]
    category = np.unique(names, return_inverse=True)[1]
    ap_names = payments.scans.names.filter(find_stable_aps(payments, shop, settings.stable_aps))
    width = np.clip(payments.scans.lengths.max(), 3, settings.history.max_aps_per_scan)
    readings = Readings.of(payments.scans, ap_names, int(width))
    with_wifi = np.flatnonzero(readings.has_wifi)
    wifi = readings.take(with_wifi), shop[with_wifi], len(ap_names), len(shop_ids)
    user = payments.user if has_habits else np.full_like(payments.user, NO_USER)
    # One stream each, so that changing one part's settings leaves the others as they were.
    randoms = np.random.default_rng(seed).spawn(4)
    return MallHistory(
        shop_ids=np.array(shop_ids.tolist()),  # no wider than these ids need
        ap_names=np.array(ap_names.to_pylist(), np.str_),
        top_layer=fit_top_layer(*wifi, settings.top_layer, randoms[0]),
        ap_statistics=ApStatistics.of(*wifi),
        fingerprints=Fingerprints.of(*wifi, settings.history, randoms[1]),
        fixes=Fixes.of(payments, shop, len(shop_ids), settings.history, randoms[2]),
        popularity=Popularity.of(payments, shop, category, has_habits, randoms[3]),
        past_shops=PastShops.of(user, shop, len(shop_ids), payments.key_check),
        outside=OutsideCalibration.of(np.empty(0), np.empty(0)),  # until payments are held out
    )
