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


def test_a_true_visit_is_recovered_once_by_its_visitor_and_shop():
    found = visits(
        ("u", "a", 1, 10),
        ("u", "b", 11, 15),
        ("u", "b", 17, 31),
        ("u", "c", 31, 39),
        ("v", "b", 0, 10),
    )
    assert score_recovery(found, TRUTH, 420) == Recovery(3, 3 / 5, 2 / 3, pytest.approx(12 / 19))


def test_one_found_visit_recovers_only_one_of_two():
    truth = visits(("u", "a", 0, 10), ("u", "a", 20, 30))
    assert score_recovery(visits(("u", "a", 0, 30)), truth, 420).recall == 1 / 2


def test_nothing_recovered():
    assert score_recovery(VISITS.empty_table(), TRUTH, 420) == Recovery(3, 0, 0, 0)
