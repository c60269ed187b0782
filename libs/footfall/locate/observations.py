"""What a phone reported, as arrays: the same for a payment and for a query."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Integers, positions_in_runs
from ..clock import SiteClock, microseconds
from ..privacy.pseudonyms import hash_visitors, key_check_of
from .scans import WEAKEST_DBM, Scans, parse_scans

NO_USER = 0
NO_AP = -1


@dataclass(frozen=True)
class Observations:
    scans: Scans
    longitude: Floats
    latitude: Floats
    day: Integers
    """The business day, counted from 1970-01-01."""
    hour: Floats
    """Hours since local midnight."""
    user: NDArray[np.uint64]
    """The user's keyed hash, or NO_USER."""
    key_check: str

    @classmethod
    def of(cls, rows: pa.Table, clock: SiteClock, user_key: bytes | None) -> Observations:
        """Read a table of PAYMENTS or SCANS. Without a key, every user is NO_USER."""
        instants_us, user_ids = microseconds(rows["time_stamp"]), rows["user_id"].combine_chunks()
        return cls(
            scans=parse_scans(rows["wifi_infos"]),
            longitude=rows["longitude"].to_numpy(),
            latitude=rows["latitude"].to_numpy(),
            day=clock.day_numbers(instants_us),
            hour=clock.seconds_of_day(instants_us) / 3600,
            user=hash_visitors(user_ids, user_key)
            if user_key
            else np.full(len(rows), NO_USER, np.uint64),
            key_check=key_check_of(user_key),
        )

    def __len__(self) -> int:
        return len(self.day)

    def take(self, rows: Integers) -> Observations:
        return Observations(
            self.scans.take(rows),
            self.longitude[rows],
            self.latitude[rows],
            self.day[rows],
            self.hour[rows],
            self.user[rows],
            self.key_check,
        )


@dataclass(frozen=True)
class Readings:
    """Scans cut down to one mall's stable APs: rows x ranks, strongest first, padded with NO_AP."""

    ap: NDArray[np.int32]
    rssi_dbm: NDArray[np.float32]
    connected_ap: NDArray[np.int32]

    @classmethod
    def of(cls, scans: Scans, ap_names: pa.Array, width: int) -> Readings:
        ap = pc.index_in(scans.names, ap_names).fill_null(NO_AP).to_numpy()[scans.ap]
        stable = np.flatnonzero(ap != NO_AP)
        row, row_count = scans.rows[stable], len(scans.lengths)
        rank = positions_in_runs(row)
        fits = rank < width
        readings = cls(
            np.full((row_count, width), NO_AP, np.int32),
            np.full((row_count, width), WEAKEST_DBM, np.float32),
            np.full(row_count, NO_AP, np.int32),
        )
        readings.ap[row[fits], rank[fits]] = ap[stable[fits]]
        readings.rssi_dbm[row[fits], rank[fits]] = scans.rssi_dbm[stable[fits]]
        is_connected = scans.is_connected[stable]
        connected_rows, strongest = np.unique(row[is_connected], return_index=True)
        readings.connected_ap[connected_rows] = ap[stable[is_connected][strongest]]
        return readings

    @property
    def is_heard(self) -> Flags:
        return self.ap != NO_AP

    @property
    def has_wifi(self) -> Flags:
        return self.ap[:, 0] != NO_AP

    def take(self, rows: Integers) -> Readings:
        return Readings(self.ap[rows], self.rssi_dbm[rows], self.connected_ap[rows])
