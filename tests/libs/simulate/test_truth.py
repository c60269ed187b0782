import pandas as pd
import pyarrow as pa
import pytest

from footfall.simulate.truth import Recovery, score_recovery
from footfall.tables import VISITS


def visits(*rows):
    frame = pd.DataFrame([("t", *row) for row in rows], columns=VISITS.names)
    for name in ("arrived_at", "left_at"):
        frame[name] = pd.to_datetime(frame[name], unit="m", utc=True)
    return pa.Table.from_pandas(frame, VISITS)


TRUTH = visits(("u", "a", 0, 10), ("u", "b", 11, 31), ("u", "c", 32, 38), ("v", "a", 0, 10))


def test_only_the_right_visitor_shop_and_time_count():
    found = visits(
        ("u", "a", 1, 10),
        ("u", "b", 11, 20),
        ("u", "c", 31, 39),
        ("v", "b", 0, 10),
    )
    assert score_recovery(found, TRUTH, 420) == Recovery(3, 1 / 4, 1 / 3, pytest.approx(2 / 7))


def test_nothing_recovered():
    assert score_recovery(VISITS.empty_table(), TRUTH, 420) == Recovery(3, 0, 0, 0)
