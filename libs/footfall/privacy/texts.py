"""Visitors' ids in text that couldn't be read, where they may stand anywhere."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Flags
from ..clock import Column
from ..reading.conform import MALFORMED_LINE
from .pseudonyms import pseudonyms_of
from .visitors import Visitors

_CELL_ENDS = r"""^\s+|\s+$|\s*[,;\t|"]\s*"""
# An id may hold spaces, quotes, slashes, dots or colons, and may also end at one.
_WORD_ENDS = (_CELL_ENDS, r"""[\s,;|"=]+""", r"""[\s,;|"'=]+""", r"[^\w:.\-]+", r"[^\w\-]+")
# A shorter word is an id only where one belongs, or `1` would be found on every first floor.
_TELLING_LENGTH = 8


def mentions(texts: Column, visitors: Visitors) -> Flags:
    """Whether each text has a word that can only be one of the visitors' ids."""
    found = [_has_word(texts, visitors, ends, _TELLING_LENGTH) for ends in _WORD_ENDS]
    return np.logical_or.reduce(found)


def rejects_of(rejects: pa.Table, visitors: Visitors, has_ids_as_file_names: bool = False) -> Flags:
    """For REJECTS. A line whose fields can't be told apart is theirs if any of them is their id."""
    if not (visitors and rejects.num_rows):
        return np.zeros(rejects.num_rows, np.bool_)
    rows = rejects["row"]
    user_ids = pc.struct_field(pc.extract_regex(rows, r'"user_id": "(?P<id>[^"]*)"'), "id")
    lines = pc.if_else(pc.equal(rejects["reason"], MALFORMED_LINE), rows, "")
    is_theirs = visitors.among(_as_read(user_ids)) | _has_word(lines, visitors, _CELL_ENDS, 1)
    if has_ids_as_file_names:
        is_theirs |= visitors.among(_stems(rejects["file"]))
    return is_theirs | mentions(rows, visitors)


def masked_rejects(rejects: pa.Table, key: bytes, has_ids_as_file_names: bool) -> pa.Table:
    """With a pseudonym for `user_id`, and only the shape of every other value, such as `99:99`."""
    texts = rejects["row"].to_pylist()
    records = [_record_of(text) for text in texts]
    user_ids = pa.array([record.get("user_id") for record in records], pa.string())
    masked = []
    for text, record, pseudonym in zip(
        texts, records, pseudonyms_of(_as_read(user_ids), key).to_pylist(), strict=True
    ):
        shapes = {name: value and _shape_of(value) for name, value in record.items()}
        shapes |= {"user_id": pseudonym} if pseudonym else {}
        masked.append(json.dumps(shapes) if record else _shape_of(text))
    files = rejects["file"]
    if has_ids_as_file_names:
        files = pseudonyms_of(_stems(files), key)
    return pa.table([files, rejects["time"], rejects["reason"], masked], schema=rejects.schema)


def _has_word(texts: Column, visitors: Visitors, ends: str, least_length: int) -> Flags:
    split = pc.split_pattern_regex(texts, ends)
    words = _as_read(pc.list_flatten(split))
    is_long = pc.greater_equal(pc.utf8_length(words), least_length)
    rows = pc.list_parent_indices(split).filter(is_long).to_numpy()
    return np.bincount(rows[visitors.among(words.filter(is_long))], minlength=len(texts)) > 0


def _as_read(ids: Column) -> Column:
    """A number that passed through floating point has gained `.0`."""
    return pc.replace_substring_regex(ids, r"^(\d+)\.0+$", r"\1")


def _stems(file_names: Column) -> Column:
    return pc.replace_substring_regex(file_names, r"\..*", "")


def _record_of(text: str) -> dict[str, str | None]:
    """The columns of a row that was split into them. Empty for a malformed or overlong line."""
    try:
        record = json.loads(text) if text.startswith('{"') else {}
    except ValueError:
        return {}
    is_ours = "user_id" in record and all(isinstance(v, str | None) for v in record.values())
    return record if is_ours else {}


def _shape_of(text: str) -> str:
    return "".join("9" if each.isdigit() else "a" if each.isalpha() else each for each in text)
