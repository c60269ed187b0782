"""Dataclasses of arrays and numbers as safetensors files, which hold no code."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import count, takewhile
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from safetensors import numpy as safetensors

Stored = TypeVar("Stored")


def to_bytes(value: Any) -> bytes:
    return safetensors.save(dict(_flatten(value, "")))


def from_bytes(kind: type[Stored], content: bytes) -> Stored:
    return _build(kind, safetensors.load(content), "")


def _flatten(value: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _flatten(getattr(value, field.name), f"{path}/{field.name}")
    elif isinstance(value, tuple):
        for number, item in enumerate(value):
            yield from _flatten(item, f"{path}/{number}")
    else:
        yield path, np.asarray(value, order="C")


def _build(kind: Any, arrays: dict[str, np.ndarray], path: str) -> Any:
    if get_origin(kind) is tuple:
        paths = (f"{path}/{number}" for number in count())
        stored = takewhile(lambda item: any(name.startswith(f"{item}/") for name in arrays), paths)
        return tuple(_build(get_args(kind)[0], arrays, item) for item in stored)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind).items()
        return kind(**{name: _build(hint, arrays, f"{path}/{name}") for name, hint in hints})
    return arrays[path].item() if kind in (int, float) else arrays[path]
