"""Wi-Fi scans as flat arrays."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Integers, offsets_of, spans
from ..reading.wifi import WEAKEST_DBM, parse_entries

__all__ = ["WEAKEST_DBM", "Scans", "parse_scans"]


@dataclass(frozen=True)
class Scans:
    """Each row's readings, strongest first. Equal readings are in the order of their names."""

    names: pa.StringArray
    """The sorted bssids, each in its one spelling, that `ap` counts through."""
    offsets: NDArray[np.int64]
    """Row i has the readings from `offsets[i]` up to `offsets[i + 1]`."""
    ap: NDArray[np.int32]
    rssi_dbm: NDArray[np.float32]
    is_connected: NDArray[np.bool_]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def rows(self) -> NDArray[np.int64]:
        """The row of each reading."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.lengths)

    def strongest_first(self) -> Scans:
        order = np.argsort(self.rows * 256.0 - self.rssi_dbm, kind="stable")
        return Scans(
            self.names, self.offsets, self.ap[order], self.rssi_dbm[order], self.is_connected[order]
        )

    def keep(self, is_kept: NDArray[np.bool_]) -> Scans:
        """Every row, with some of its readings."""
        offsets = offsets_of(is_kept)[self.offsets]
        readings = self.ap[is_kept], self.rssi_dbm[is_kept], self.is_connected[is_kept]
        return Scans(self.names, offsets, *readings)

    def take(self, rows: Integers) -> Scans:
        lengths = self.lengths[rows]
        kept = spans(self.offsets[rows], lengths)
        return Scans(
            self.names,
            offsets_of(lengths),
            self.ap[kept],
            self.rssi_dbm[kept],
            self.is_connected[kept],
        )


def parse_scans(column: pa.Array | pa.ChunkedArray) -> Scans:
    """Read a column of scans. A repeated AP keeps its strongest reading, and junk is skipped."""
    row, names, ap, rssi_dbm, is_connected = parse_entries(column)

    pair = row * len(names) + ap
    order = np.argsort(pair, kind="stable")
    firsts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    row, ap = row[order[firsts]], ap[order[firsts]]
    rssi_dbm = np.maximum.reduceat(rssi_dbm[order], firsts)
    is_connected = np.logical_or.reduceat(is_connected[order], firsts)
    offsets = offsets_of(np.bincount(row, minlength=len(column)))
    return Scans(names, offsets, ap, rssi_dbm, is_connected).strongest_first()
