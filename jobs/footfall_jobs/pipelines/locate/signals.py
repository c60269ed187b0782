"""Whether payments hold anything that locate could learn a shop from."""

import pyarrow as pa

from footfall.locate.gps import is_on_earth
from footfall.reading.wifi import parse_entries

_ROWS_AT_ONCE = 10_000


def has_signal(payments: pa.Table) -> bool:
    if is_on_earth(payments["longitude"].to_numpy(), payments["latitude"].to_numpy()).any():
        return True
    scans = payments["wifi_infos"].drop_null()
    starts = range(0, len(scans), _ROWS_AT_ONCE)
    return any(len(parse_entries(scans.slice(start, _ROWS_AT_ONCE)).row) for start in starts)


def lacks_signal(where: str) -> str:
    return (
        f"No payment {where} has a Wi-Fi reading or a GPS fix, so locate has nothing to go by. "
        "Under [input.columns.payments], name the column for wifi_infos, those for bssid and rssi, "
        "or those for longitude and latitude. For a column per AP, set "
        'input.wifi_layout = "column_per_ap". Strengths must be in dBm, below 0.'
    )
