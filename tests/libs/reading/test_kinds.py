import subprocess
import sys

import pandas as pd
import pytest

from footfall.clock import SiteClock
from footfall.reading import kinds
from footfall.reading.reader import read_frame
from footfall.reading.settings import ReadingSettings


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (kinds.POINTS, "user_id time x y floor"),
        (kinds.VISITS, "user_id shop_id arrived_at left_at trip_id"),
        (kinds.PAYMENTS, "user_id shop_id time_stamp longitude latitude wifi_infos mall_id"),
    ],
)
def test_ingested_columns_keep_the_order_that_lakes_hold(kind, names):
    assert list(kind.columns) == names.split()


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_the_reader_gives_the_types_of_the_schema(kind):
    nothing = pd.DataFrame({name: [None] for name in kind.columns})
    rows = read_frame(nothing, kind, ReadingSettings(), SiteClock("UTC")).rows
    assert set(rows.schema) == set(kind.schema)


def test_settings_import_no_heavy_library():
    code = "import sys, footfall.settings; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "numba", "shapely"} & set(imported)
