"""Short digests of whatever a result depends on."""

import hashlib
import json

import pyarrow as pa
from pydantic_core import to_jsonable_python

DIGEST_LENGTH = 24


def fingerprint(*parts: object) -> str:
    """A digest of settings, dates, other digests and collections of these."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return digest_bytes(text.encode())


def digest_table(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema.remove_metadata()) as writer:
        writer.write_table(table.combine_chunks())
    return digest_bytes(sink.getvalue())


def digest_bytes(content: bytes | pa.Buffer) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]
