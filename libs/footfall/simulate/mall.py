"""The floor plan of the simulated mall.

Every floor has two corridors along x, with a row of shops on each side. An atrium at x = 0 joins
them and holds the escalators. Anchor stores stand at the far ends of the outer rows.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Scale = Literal["tiny", "small", "paper"]

MALL_ID = "m_1"
ORIGIN_M = (13_021_900.0, 4_390_400.0)
"""Added to the plan's coordinates in every file, as the paper's coordinates are in the millions."""
LONGITUDE, LATITUDE = 117.0, 36.66
"""Where the atrium is."""

ATRIUM_WIDTH_M = 18.0
_ANCHOR_WIDTH_M, _ANCHOR_DEPTH_M = 40.0, 30.0
_ANCHOR_POPULARITY = 5.0

CATEGORY_NAMES = {
    "fashion": ("Linen Loft", "云裳服饰", "Indigo Row", "Hem & Seam"),
    "food": ("Noodle Bar", "老街饺子馆", "Pepper Pot", "鲁味小厨"),
    "drinks": ("Tea Garden", "泉水茶社", "Bean There", "Juice Lab"),
    "children": ("Toy Box", "童趣乐园", "Little Steps", "Paper Kite"),
    "electronics": ("Gadget Hub", "数码天地", "Sound Room", "Pixel Fix"),
    "beauty": ("Rose Water", "花间美妆", "Nail Studio", "Fresh Face"),
    "sports": ("Trail Head", "跃动体育", "Fast Lane", "Match Point"),
    "home": ("Oak & Clay", "木语家居", "Book Nook", "Lamp House"),
}
CATEGORIES = tuple(CATEGORY_NAMES)

_FLOORS_AND_SHOPS = {"tiny": (2, 24), "small": (4, 120), "paper": (8, 489)}


@dataclass(frozen=True)
class Layout:
    shop_widths_m: tuple[float, float]
    """The least and the greatest."""
    shop_depth_m: float
    corridor_width_m: float
    anchors_per_floor: int

    @property
    def corridor_y_m(self) -> float:
        """The corridors' centre lines are at plus and minus this."""
        return self.shop_depth_m + self.corridor_width_m / 2


SHOPPING_CENTRE = Layout((6.0, 20.0), 12.0, 7.0, 1)
ARCADE = Layout((5.0, 7.7), 6.3, 5.0, 0)
"""Shops of about 40 square metres, which are hard to tell apart."""


@dataclass(frozen=True)
class Mall:
    """An entry for each shop. Lengths are metres from the atrium's centre, along the corridors."""

    layout: Layout
    angle_rad: float
    """From the x axis of the files to the corridors."""
    shop_ids: tuple[str, ...]
    names: tuple[str, ...]
    category: NDArray[np.int64]
    """Positions in `CATEGORIES`."""
    price: NDArray[np.float64]
    popularity: NDArray[np.float64]
    """Adds up to 1."""
    floor: NDArray[np.int64]
    """From 1."""
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    width_m: NDArray[np.float64]
    depth_m: NDArray[np.float64]
    """A shop is a rectangle of `width_m` by this, centred on `x_m`, `y_m`."""
    is_anchor: NDArray[np.bool_]

    @property
    def floor_count(self) -> int:
        return int(self.floor.max())

    def in_files(self, x_m: np.ndarray, y_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates that the plan and the positioning system give to these places."""
        cos, sin = np.cos(self.angle_rad), np.sin(self.angle_rad)
        return ORIGIN_M[0] + cos * x_m - sin * y_m, ORIGIN_M[1] + sin * x_m + cos * y_m

    def along_corridors(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `in_files`."""
        cos, sin = np.cos(self.angle_rad), np.sin(self.angle_rad)
        east_m, north_m = x - ORIGIN_M[0], y - ORIGIN_M[1]
        return cos * east_m + sin * north_m, cos * north_m - sin * east_m


def build_mall(scale: Scale, seed: int, layout: Layout = SHOPPING_CENTRE) -> Mall:
    floor_count, shop_count = _FLOORS_AND_SHOPS[scale]
    random = np.random.default_rng([seed, 0])
    floor = np.arange(shop_count) * floor_count // shop_count + 1
    width_m = random.uniform(*layout.shop_widths_m, shop_count).round(1)
    depth_m = np.full(shop_count, layout.shop_depth_m)
    x_m, y_m = np.empty((2, shop_count))
    is_anchor = np.zeros(shop_count, np.bool_)
    rows = [(east, north, outer) for east in (1, -1) for north in (1, -1) for outer in (0, 1)]
    for level in range(1, floor_count + 1):
        on_floor = np.flatnonzero(floor == level)
        for number, (east, north, outer) in enumerate(rows):
            row = on_floor[number :: len(rows)]
            if outer and (number // 2 + level) % 4 < layout.anchors_per_floor:
                is_anchor[row[-1]] = True
                width_m[row[-1]], depth_m[row[-1]] = _ANCHOR_WIDTH_M, _ANCHOR_DEPTH_M
            x_m[row] = east * (ATRIUM_WIDTH_M / 2 + width_m[row].cumsum() - width_m[row] / 2)
            inner_edge_m = outer * (layout.shop_depth_m + layout.corridor_width_m)
            y_m[row] = north * (inner_edge_m + depth_m[row] / 2)

    # Half of a floor's shops follow its two themes.
    theme = (2 * floor + random.integers(0, 2, shop_count)) % len(CATEGORIES)
    any_category = random.integers(0, len(CATEGORIES), shop_count)
    category = np.where(random.random(shop_count) < 0.5, theme, any_category)
    popularity = random.lognormal(0.0, 0.7, shop_count)
    popularity[is_anchor] = _ANCHOR_POPULARITY
    return Mall(
        layout=layout,
        shop_ids=tuple(f"s_{number:03d}" for number in range(1, shop_count + 1)),
        names=_names(category),
        category=category,
        price=random.integers(30, 70, shop_count).astype(np.float64),
        angle_rad=random.uniform(0, 2 * np.pi),
        popularity=popularity / popularity.sum(),
        floor=floor,
        x_m=x_m,
        y_m=y_m,
        width_m=width_m,
        depth_m=depth_m,
        is_anchor=is_anchor,
    )


def _names(category: NDArray[np.int64]) -> tuple[str, ...]:
    names = []
    for shop, position in enumerate(category):
        choices = CATEGORY_NAMES[CATEGORIES[position]]
        branch, choice = divmod(int((category[:shop] == position).sum()), len(choices))
        names.append(f"{choices[choice]} {branch + 1}" if branch else choices[choice])
    return tuple(names)
