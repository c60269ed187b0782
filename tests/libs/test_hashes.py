import pyarrow as pa

from footfall.buckets import buckets_of
from footfall.hashes import hash_rows
from footfall.tables import INSTANT

WORD = 2**64 - 1


def of_text(text):
    state = 0xCBF29CE484222325
    for byte in (text or "").encode():
        state = (state ^ byte) * 0x100000001B3 & WORD
    return state * 0x9E3779B97F4A7C15 & WORD


def combined(state, word):
    state = state + word & WORD
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & WORD
    state = (state ^ state >> 27) * 0x94D049BB133111EB & WORD
    return state ^ state >> 31


def test_stored_hashes_never_change():
    rows = pa.table(
        {
            "x": [9.0, 1.0, None],
            "user_id": ["skipped", "a", "访客"],
            "time": pa.array([0, 5, 7], INSTANT),
            "floor": pa.array([0, -1, None], pa.int16()),
            "shop_id": ["", None, "s"],
        }
    )[1:]
    null, one = 1 << 63, 0x3FF0000000000000
    keys = [combined(of_text("a"), 5), combined(of_text("访客"), 7)]
    hashes = hash_rows(rows, "time")
    assert hashes.key.tolist() == keys
    assert hashes.row.tolist() == [
        combined(combined(combined(keys[0], WORD), of_text(None)), one),
        combined(combined(combined(keys[1], null), of_text("s")), null),
    ]
    assert buckets_of(rows["user_id"].chunk(0)).tolist() == [
        of_text(t) >> 56 for t in ("a", "访客")
    ]
