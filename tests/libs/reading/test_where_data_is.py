"""Folders, globs, archives, and the folders that Spark and Delta write."""

import json
import struct
import uuid
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading import kinds
from footfall.reading.listing import list_sources
from footfall.reading.reader import read_table
from footfall.reading.settings import InputSettings, ReadingSettings

POINTS = pd.DataFrame(
    {
        "user_id": ["007", "b", "c", "d"],
        "time": [f"2026-03-14T10:0{minute}:00+08:00" for minute in range(4)],
        "x": [1.234, 2.5, 3.5, 4.5],
        "y": [0.5] * 4,
        "floor": [1, 1, 2, -1],
    }
)
EXPECTED = POINTS.assign(time=pd.to_datetime(POINTS["time"], utc=True)).to_dict("records")
CSV, JSON_LINES = POINTS.to_csv(index=False), POINTS.to_json(orient="records", lines=True)
PART = f"part-00000-{uuid.UUID(int=1)}-c000.csv"


def read(pattern, **settings):
    return read_table(pattern, kinds.POINTS, ReadingSettings(**settings), SiteClock("UTC"))


def rows(pattern, **settings):
    return read(pattern, **settings).rows.sort_by("time").to_pylist()


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with pa.output_stream(path) as stream:  # which compresses as the name says
            stream.write(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def listed(folder, pattern=""):
    return {
        str(Path(source.path).relative_to(folder)): source.why_unread or len(source.files)
        for source in list_sources(folder / pattern)
    }


@pytest.mark.parametrize("compression", ["", ".gz", ".zst", ".bz2"])
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".json", ".parquet"])
def test_each_format_is_read_under_each_compression(tmp_path, suffix, compression):
    content = {".csv": CSV, ".parquet": POINTS.to_parquet()}.get(suffix, JSON_LINES)
    assert rows(write(tmp_path, {f"a{suffix}{compression}": content})) == EXPECTED


@pytest.mark.parametrize("name", ["a.csv.zst", "a.csv.bz2", "a.jsonl.gz", "a.zip"])
def test_a_cut_file_is_refused(tmp_path, name):
    path = write(tmp_path, {name: JSON_LINES if "json" in name else CSV}) / name
    if name.endswith(".zip"):
        zipped(path, {"a.csv": CSV})
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(FootfallError, match=rf"{name}: it is damaged, or cut"):
        read(tmp_path)


def test_json_lines_may_differ_in_their_types_and_members(tmp_path):
    records = POINTS.to_dict("records")
    records[0] = {"Extra": {"a": [1]}, **dict(reversed(records[0].items()))}
    records[1]["time"], records[3]["floor"] = 1773453660, "B1"
    lines = [*map(json.dumps, records), "", '{"user_id": "e", "ti', "[1]", '{"user_id": "f"}']
    write(tmp_path, {"a.ndjson": "\ufeff" + "\r\n".join(lines)})
    result = read(tmp_path, max_reject_share=1, decimal_comma=True)
    assert (result.rows.to_pylist(), result.rejects.num_rows) == (EXPECTED, 3)


def test_a_zip_archive_is_read_like_a_folder(tmp_path):
    first, rest = (part.drop(columns="floor") for part in (POINTS[:2], POINTS[2:3]))
    members = {
        "floor=1/a.csv": first.to_csv(index=False),
        "floor=2/b.parquet": rest.to_parquet(),
        "c.jsonl": POINTS[3:].to_json(orient="records", lines=True),
        "__MACOSX/._a.csv": "\0",
        "README.txt": "Hello",
    }
    assert rows(zipped(tmp_path / "a.zip", members)) == EXPECTED


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.csv": CSV, "b.orc": ""}, r"a\.zip: it holds b\.orc"),
        ({"a.csv": CSV, "b.zip": ""}, r"a\.zip: it holds b\.zip"),
        ({"b.csv": "other,columns\n1,2\n"}, r"a\.zip: b\.csv: found no column"),
        ({"notes.md": ""}, "holds no table"),
    ],
)
def test_nothing_in_an_archive_is_passed_over(tmp_path, members, message):
    with pytest.raises(FootfallError, match=message):
        read(zipped(tmp_path / "a.zip", members))


def test_data_that_cannot_be_read_is_named_and_documents_are_not(tmp_path, caplog):
    others = ["b.bak", "c", "d.log", "README", "a.csv.md5", "a.manifest.json", "e.csv.part"]
    assert (
        rows(write(tmp_path, {"license_plates.csv": CSV} | dict.fromkeys(others, "?"))) == EXPECTED
    )
    assert [Path(message.split()[0]).name for message in caplog.messages] == others[:3]
    with pytest.raises(FootfallError, match=r"f\.avro isn't read"):
        read(write(tmp_path, {"f.avro": "?"}))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", "a.csv b/c.csv b/d/e.csv b/f.tsv"),
        ("**", "a.csv b/c.csv b/d/e.csv b/f.tsv"),
        ("**/*.csv", "a.csv b/c.csv b/d/e.csv"),
        ("*.csv", "a.csv"),
        ("b*", "b/c.csv b/d/e.csv b/f.tsv"),
        ("*/?.[ct]sv", "b/c.csv b/f.tsv"),
        ("**/d/*", "b/d/e.csv"),
        ("*/_own/*.csv", "b/_own/g.csv"),
        ("nothing/*", ""),
    ],
)
def test_globs_pass_over_what_folders_do(tmp_path, pattern, expected):
    names = "a.csv b/c.csv b/d/e.csv b/f.tsv b/_own/g.csv _temporary/0/h.csv b/.i/j.csv b/_k.csv"
    write(tmp_path, dict.fromkeys(names.split(), CSV))
    assert list(listed(tmp_path, pattern)) == expected.split()


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, {"elsewhere/a.csv": CSV, "input/b.csv": CSV})
    (tmp_path / "input/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "input/loop").symlink_to(tmp_path / "input")
    assert list(listed(tmp_path, "input")) == ["input/b.csv", "input/linked/a.csv"]


def test_the_parts_of_a_spark_folder_are_one_source(tmp_path):
    names = [
        *("marked/_SUCCESS", "marked/f=1/part-0.csv", "marked/f=2/part-0.csv", "marked/own.csv"),
        *(f"unmarked/f=1/{PART}", f"unmarked/f=2/{PART}"),
        *("busy/_temporary/0/part-1.csv", "busy/part-0.csv"),
        *("by-hand/part-1.csv", "by-hand/part-2.csv"),
    ]
    assert listed(write(tmp_path, dict.fromkeys(names, CSV))) == {
        "marked": 2,
        "marked/own.csv": 1,
        "unmarked": 2,
        "busy": "it has no _SUCCESS, so it is unfinished",
        "by-hand/part-1.csv": 1,
        "by-hand/part-2.csv": 1,
    }


def test_partition_columns_come_from_the_path(tmp_path):
    for (visitor, floor), part in POINTS.groupby(["user_id", "floor"]):
        name = f"date=2026-03-14/Level={floor}/user_id={visitor.replace('b', '%62')}/a.parquet"
        write(tmp_path, {name: part[["time", "x", "y"]].to_parquet()})
    write(tmp_path, {"Level=__HIVE_DEFAULT_PARTITION__/a.csv": CSV.replace("floor", "other")})
    result = read(tmp_path, columns={"points": {"floor": "level"}}, max_reject_share=1)
    assert result.rows.sort_by("time").to_pylist() == EXPECTED
    assert result.reject_counts == {"floor is missing": 4}


@pytest.mark.parametrize("configuration", [{}, {"delta.columnMapping.mode": "name"}])
def test_a_delta_table_is_its_newest_version(tmp_path, configuration):
    table = tmp_path / "a table"
    given = pd.concat([POINTS, POINTS.assign(user_id="gone")], ignore_index=True)
    write_deltalake(table, given, partition_by=["floor"], configuration=configuration)
    DeltaTable(table).delete("user_id = 'gone'")
    for pattern in (table, tmp_path, tmp_path / "**/*.parquet"):
        assert rows(pattern) == EXPECTED
    assert listed(tmp_path, "*/*.csv") == {}


def test_a_deletion_vector_hides_its_rows(tmp_path):
    write_deltalake(tmp_path, POINTS, configuration={"delta.enableDeletionVectors": "true"})
    log = tmp_path / "_delta_log"
    actions = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    [added] = [action["add"] for action in actions if "add" in action]
    # The protocol's magic number, then a 64-bit Roaring bitmap of the rows 0 and 2.
    bitmap = struct.pack("<IQI2I2HI2H", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 0, 2)
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    z85 = "".join(
        digits[word // 85**place % 85]
        for (word,) in struct.iter_unpack(">I", bitmap)
        for place in range(4, -1, -1)
    )
    vector = {"storageType": "i", "pathOrInlineDv": z85, "sizeInBytes": 36, "cardinality": 2}
    commit = [
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector}},
    ]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, commit)))
    assert rows(tmp_path) == EXPECTED[1::2]


def test_a_damaged_delta_log_is_named(tmp_path):
    write_deltalake(tmp_path / "table", POINTS)
    (tmp_path / f"table/_delta_log/{0:020}.json").write_text("{")
    assert "Delta log can't be read" in listed(tmp_path)["table"]


def test_an_input_is_a_path_or_on_s3():
    assert InputSettings(visits="s3a://bucket/visits/").visits == "s3://bucket/visits"
    with pytest.raises(ValueError, match="not gs://"):
        InputSettings(visits="gs://bucket/visits")


@pytest.mark.parametrize("suffix", ["xz", "tar", "tar.gz", "tar.xz"])
def test_xz_and_tar_are_read_and_refused_when_cut_short(tmp_path, suffix):
    path = tmp_path / f"a.csv.{suffix}"
    visits = pd.DataFrame({"user_id": range(200), "shop_id": "s", "arrived_at": "2026-03-14 10:00"})
    tar = {"method": "tar", "archive_name": "./days/a.csv"}
    visits.to_csv(path, index=False, compression="xz" if suffix == "xz" else tar)
    reading = kinds.VISITS, ReadingSettings(), SiteClock("UTC")
    assert read_table(tmp_path, *reading).rows.num_rows == 200
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(FootfallError, match="cut short"):
        read_table(tmp_path, *reading)
