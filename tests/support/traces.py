"""Looking for ids in files of any format that footfall or MLflow writes."""

import io
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def traces(files, ids):
    """The ids, in any letter case, that each file holds once it is decoded."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, path in enumerate(files):
            Path(scratch, str(number)).write_bytes(decoded(path.read_bytes()).lower())
        # grep looks for thousands of strings in one pass.
        needles = "\n".join(ids).lower()
        done = subprocess.run(
            ["grep", "-raoFf", "-", "."], input=needles, cwd=scratch, capture_output=True, text=True
        )
    assert done.returncode in (0, 1), done.stderr
    found = {}
    for line in done.stdout.splitlines():
        number, _, text = line.removeprefix("./").partition(":")
        found.setdefault(files[int(number)], set()).add(text)
    return found


def decoded(content):
    if content.startswith(b"\x28\xb5\x2f\xfd"):
        return decoded(pa.CompressedInputStream(pa.BufferReader(content), "zstd").read())
    if content.startswith(b"PAR1"):
        return _texts(pq.read_table(pa.BufferReader(content))) + content
    if content.startswith(b"PK\x03\x04"):
        with np.load(io.BytesIO(content)) as arrays:
            return b"\n".join(_of_array(arrays[name]) for name in arrays)
    if content.startswith(b"\x93NUMPY"):
        return _of_array(np.load(io.BytesIO(content)))
    # Text, SQLite and Arrow's own formats hold strings as they are.
    return content


def _texts(table):
    columns = (column for column in table.columns if not pa.types.is_primitive(column.type))
    return "\n".join(str(column.to_pylist()) for column in columns).encode()


def _of_array(array):
    """NumPy stores text as UTF-32."""
    if array.dtype.kind == "U":
        return "\n".join(array.ravel().tolist()).encode()
    return decoded(array.tobytes())
