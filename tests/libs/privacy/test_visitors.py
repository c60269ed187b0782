import hashlib
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.privacy.pseudonyms import pseudonymised, pseudonyms_of
from footfall.privacy.texts import masked_rejects, rejects_of
from footfall.privacy.visitors import Visitors
from footfall.reading.conform import MALFORMED_LINE
from footfall.tables import REJECTS
from support.traces import traces

KEY, PHONE = bytes(range(32)), "02:5a:c4:10:9e:b1"
IDS = st.text("ab0/é -", min_size=1, max_size=4)


def pseudonym(user_id):
    keyed = hashlib.blake2b(user_id.encode(), key=hashlib.blake2b(KEY).digest(), digest_size=8)
    return f"pseudo-{keyed.hexdigest()}"


@given(st.lists(IDS | st.none()))
def test_a_pseudonym_is_the_keyed_hash_and_stands_for_itself(ids):
    once = pseudonyms_of(pa.array(ids, pa.string()), KEY)
    assert once.to_pylist() == [each and pseudonym(each) for each in ids]
    assert pseudonyms_of(once, KEY) == once


@given(st.lists(IDS), st.lists(IDS | st.none()))
def test_visitors_are_found_by_id_and_by_pseudonym(listed, ids):
    stored = Visitors(KEY, json.loads(json.dumps(Visitors.of(listed, KEY).hints)))
    column = pa.chunked_array([ids[:2], ids[2:]], pa.string())
    for spelt in (column, pseudonyms_of(column, KEY)):
        assert stored.among(spelt).tolist() == [each in listed for each in ids]


def test_every_spelling_of_an_address_is_one_visitor():
    spellings = pa.array(
        ["025AC4109EB1", "2:5a:c4:10:9e:b1", "025a.c410.9eb1", "02-5A-C4-10-9E-B1"]
    )
    assert Visitors.of([PHONE], KEY).among(spellings).all()
    assert set(pseudonyms_of(spellings, KEY).to_pylist()) == {pseudonym(PHONE)}


def test_trips_ids_hide_their_visitors_too():
    rows = pa.table({"user_id": ["ann"] * 3, "trip_id": ["ann/2026-03-02", "ann-1", None]})
    once = pseudonymised(rows, KEY)
    assert once["trip_id"].to_pylist() == [
        f"{pseudonym('ann')}/2026-03-02",
        pseudonym("ann-1"),
        None,
    ]
    assert pseudonymised(once, KEY) == once


def rejects(*rows):
    reasons = ["x is not a number" if row.startswith("{") else MALFORMED_LINE for row in rows]
    return pa.table([["a.csv"] * len(rows), [None] * len(rows), reasons, rows], schema=REJECTS)


@pytest.mark.parametrize(
    ("row", "is_theirs"),
    [
        ('{"user_id": "7", "x": "far"}', True),
        ('{"user_id": "7.0", "x": "far"}', True),
        ('{"user_id": "17", "floor": "7"}', False),
        ('{"user_id": "12:00", "time": "025AC4109EB1"}', True),
        ("12:00;7;3;4;5;6", True),
        (" 7 ,s1", True),
        ("12:00,17,7.5", False),
        ('{"user_id": "o\'brien", "x": "far"}', True),
        ("s1 id=anna@example.org", True),
        (f"mac={PHONE}/2026-03-02 12:00", True),
        ("12:00\tann lee@example.org\t4", True),
    ],
)
def test_a_rejected_row_is_theirs_wherever_their_id_stands(row, is_theirs):
    visitors = Visitors.of(["7", PHONE, "ann lee@example.org", "o'brien", "anna@example.org"], KEY)
    assert rejects_of(rejects(row), visitors).tolist() == [is_theirs]


def test_masked_rejects_keep_only_the_shape_of_their_values():
    given = rejects('{"user_id": "ann", "time": "Bob 12:00", "x": null}', "ann,12:00,,")
    masked = masked_rejects(given, KEY, has_ids_as_file_names=True)
    record = {"user_id": pseudonym("ann"), "time": "aaa 99:99", "x": None}
    assert masked["row"].to_pylist() == [json.dumps(record), "aaa,99:99,,"]
    assert masked["file"].to_pylist() == [pseudonym("a")] * 2
    assert masked_rejects(masked, KEY, has_ids_as_file_names=True) == masked


def test_the_search_for_traces_finds_an_id_planted_in_every_format(tmp_path):
    secret, ids = "Pl4nted-1d", pa.table({"id": ["someone", "Pl4nted-1d"] * 50})
    np.savez_compressed(tmp_path / "a.npz", ids=np.array(["someone", secret]))
    np.save(tmp_path / "b.npy", np.array([secret]))
    pq.write_table(ids, tmp_path / "c.parquet", compression="gzip")
    with pa.ipc.new_stream(stream := io.BytesIO(), ids.schema) as writer:
        writer.write_table(ids)
    for name, content in (("d", stream.getvalue()), ("e", (tmp_path / "a.npz").read_bytes())):
        (tmp_path / f"{name}.zst").write_bytes(pa.compress(content, "zstd", asbytes=True))
    files = sorted(tmp_path.iterdir())
    assert not any(secret.encode() in (tmp_path / name).read_bytes() for name in ("a.npz", "b.npy"))
    assert traces(files, [secret, "nobody"]) == {path: {secret.lower()} for path in files}
