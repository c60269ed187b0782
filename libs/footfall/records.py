"""Dataclasses of arrays, numbers, tuples and such dataclasses as `.npz` files, with no pickle."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from itertools import count, takewhile
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np


def pack(record: Any) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **dict(_flatten(record, "record")))
    return file.getvalue()


def unpack[Record](kind: type[Record], content: bytes) -> Record:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return _build(kind, arrays, "record")


def _flatten(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _flatten(getattr(value, field.name), f"{path}.{field.name}")
    elif isinstance(value, tuple):
        for number, item in enumerate(value):
            yield from _flatten(item, f"{path}.{number}")
    else:
        yield path, np.asarray(value, order="C")


def _build(kind: Any, arrays: Mapping[str, np.ndarray], path: str) -> Any:
    if get_origin(kind) is tuple:
        paths = (f"{path}.{number}" for number in count())
        stored = takewhile(lambda item: any(name.startswith(f"{item}.") for name in arrays), paths)
        return tuple(_build(get_args(kind)[0], arrays, item) for item in stored)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind).items()
        return kind(**{name: _build(hint, arrays, f"{path}.{name}") for name, hint in hints})
    array = arrays[path]
    return array.item() if array.ndim == 0 else array
