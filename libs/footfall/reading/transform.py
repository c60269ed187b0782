"""Corrections for points or a plan that are in another unit, mirrored or shifted."""

from collections.abc import Iterable
from operator import add, mul
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from ..section import Section

if TYPE_CHECKING:
    import numpy as np

METRES_PER_UNIT = {"feet": 0.3048, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
_SIGNS: dict[Any, tuple[int, int]] = {None: (1, 1), "x": (-1, 1), "y": (1, -1), "both": (-1, -1)}


class Transform(Section):
    scale: float = Field(1.0, gt=0)
    """Metres in one unit of the file: 0.3048 for feet, 0.001 for millimetres."""
    mirror: Literal["x", "y", "both"] | None = None
    """The coordinate whose sign is changed."""
    offset_m: tuple[float, float] = (0.0, 0.0)
    """Added to x and y, after `scale` and `mirror`."""

    @classmethod
    def of(cls, factors: Iterable[float], offset_m: Iterable[float] = (0, 0)) -> Transform:
        """From what x and y are multiplied by, which differs only in sign."""
        (along_x, along_y), (east_m, north_m) = factors, offset_m
        signs = 1 if along_x > 0 else -1, 1 if along_y > 0 else -1
        mirror = next(name for name in _SIGNS if _SIGNS[name] == signs)
        return cls(scale=abs(along_x), mirror=mirror, offset_m=(east_m, north_m))

    @property
    def factors(self) -> list[float]:
        return [self.scale * sign for sign in _SIGNS[self.mirror]]

    def apply(self, places: np.ndarray) -> np.ndarray:
        """x and y are along the last axis."""
        return places * self.factors + self.offset_m

    def then(self, other: Transform) -> Transform:
        offset_m = map(
            add, map(mul, self.offset_m, other.factors, strict=True), other.offset_m, strict=True
        )
        return Transform.of(map(mul, self.factors, other.factors, strict=True), offset_m)

    def in_words(self) -> str:
        changes = []
        if self.scale != 1:
            ratio = min(self.scale, 1 / self.scale)
            units = [unit for unit, to_m in METRES_PER_UNIT.items() if abs(to_m / ratio - 1) < 1e-3]
            whose = "their" if self.scale < 1 else "its"
            changes.append(f"scaled, as if {whose} unit were {units[0]}" if units else "scaled")
        if self.mirror:
            changes.append(f"mirrored in {self.mirror.replace('both', 'x and y')}")
        return " and ".join(changes + ["shifted"] * any(self.offset_m))

    def as_toml(self) -> str:
        keys = [f"scale = {self.scale:.12g}"] * (round(self.scale, 9) != 1)
        keys += [f'mirror = "{self.mirror}"'] * bool(self.mirror)
        keys += ["offset_m = [{:.1f}, {:.1f}]".format(*self.offset_m)] * any(self.offset_m)
        return f"{{ {', '.join(keys)} }}"


class Transforms(Section):
    points: Transform = Transform()
    shops: Transform = Transform()
