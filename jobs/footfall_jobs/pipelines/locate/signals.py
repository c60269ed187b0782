"""Whether payments hold anything that locate could learn a shop from."""

import logging

import numpy as np
import pyarrow as pa

from footfall.arrays import Flags
from footfall.locate.gps import is_on_earth
from footfall.reading.settings import ReadingSettings
from footfall.reading.wifi import parse_entries

log = logging.getLogger(__name__)
_ROWS_AT_ONCE = 10_000
_HOW_TO_NAME_SCANS = (
    "Under [input.columns.payments], name the column for wifi_infos, or those for bssid and rssi. "
    'For a column per AP, set input.wifi_layout = "column_per_ap". Strengths must be in dBm, '
    "below 0."
)


def has_signal(payments: pa.Table) -> bool:
    return bool(_has_fix(payments).any()) or has_wifi(payments)


def profile_signals(payments: pa.Table) -> dict[str, int]:
    """For the check of each day."""
    # Parsing every scan would take longer than the rest of the stage.
    sample = payments["wifi_infos"].take(np.arange(0, len(payments), 1 + len(payments) // 2000))
    wifi_share = len(np.unique(parse_entries(sample).row)) / max(len(sample), 1)
    return {
        "rows_without_wifi": round((1 - wifi_share) * len(payments)),
        "rows_without_fix": int((~_has_fix(payments)).sum()),
    }


def _has_fix(payments: pa.Table) -> Flags:
    return is_on_earth(payments["longitude"].to_numpy(), payments["latitude"].to_numpy())


def has_wifi(payments: pa.Table) -> bool:
    scans = payments["wifi_infos"].drop_null()
    starts = range(0, len(scans), _ROWS_AT_ONCE)
    return any(len(parse_entries(scans.slice(start, _ROWS_AT_ONCE)).row) for start in starts)


def lacks_signal(where: str) -> str:
    return (
        f"No payment {where} has a Wi-Fi reading or a GPS fix, so locate has nothing to go by. "
        f"{_HOW_TO_NAME_SCANS} Name the columns for longitude and latitude likewise."
    )


def warn_if_only_gps(payments: pa.Table, settings: ReadingSettings, where: str) -> None:
    """Scans under other names, or without their minus signs, look like a site that has none."""
    if settings.wifi_layout == "auto" and not has_wifi(payments):
        log.warning(
            "No payment %s has a Wi-Fi reading, so locate goes by GPS alone. %s "
            'If there are no scans, set input.wifi_layout = "wifi_infos".',
            where,
            _HOW_TO_NAME_SCANS,
        )
