"""What a phone reported, as arrays: the same for a payment and for a query."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Integers, positions_in_runs
from ..clock import SiteClock, microseconds
from ..reading.ids import address_keys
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
    def of(cls, rows: pa.Table, clock: SiteClock, user_key: bytes | None) -> "Observations":
        """Read a table of PAYMENTS or SCANS."""
        instants_us = microseconds(rows["time_stamp"])
        return cls(
            scans=parse_scans(rows["wifi_infos"]),
            longitude=rows["longitude"].to_numpy(),
            latitude=rows["latitude"].to_numpy(),
            day=clock.day_numbers(instants_us),
            hour=clock.seconds_of_day(instants_us) / 3600,
            user=hash_users(rows["user_id"], user_key),
            key_check=key_check_of(user_key),
        )

    def __len__(self) -> int:
        return len(self.day)

    def take(self, rows: Integers) -> "Observations":
        return Observations(
            self.scans.take(rows),
            self.longitude[rows],
            self.latitude[rows],
            self.day[rows],
            self.hour[rows],
            self.user[rows],
            self.key_check,
        )


def key_check_of(key: bytes | None) -> str:
    """Tells keys apart, and says no more of one than a user's hash does."""
    return hashlib.blake2b(key, digest_size=8, person=b"key check").hexdigest() if key else ""


def hash_users(user_ids: pa.ChunkedArray, key: bytes | None) -> NDArray[np.uint64]:
    """64-bit keyed BLAKE2 hashes. Without a key, every user is NO_USER."""
    if not key:
        return np.full(len(user_ids), NO_USER, np.uint64)
    fitted_key = hashlib.blake2b(key).digest()  # BLAKE2 takes keys of at most 64 bytes
    digests = (
        hashlib.blake2b(user_id.encode(), key=fitted_key, digest_size=8).digest()
        if user_id
        else bytes(8)
        for user_id in address_keys(user_ids.combine_chunks()).to_pylist()
    )
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True)
class Readings:
    """Scans cut down to one mall's stable APs: rows x ranks, strongest first, padded with NO_AP."""

    ap: NDArray[np.int32]
    rssi_dbm: NDArray[np.float32]
    connected_ap: NDArray[np.int32]

    @classmethod
    def of(cls, scans: Scans, ap_names: pa.Array, width: int) -> "Readings":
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

    def take(self, rows: Integers) -> "Readings":
        return Readings(self.ap[rows], self.rssi_dbm[rows], self.connected_ap[rows])
