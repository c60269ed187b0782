"""The floor plan of the simulated mall.

Every floor has two corridors along x, with a row of shops on each side. An atrium at x = 0 joins
them and holds the escalators and the benches.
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

SHOP_DEPTH_M = 6.3
CORRIDOR_WIDTH_M = 5.0
ATRIUM_WIDTH_M = 18.0
CORRIDOR_Y_M = SHOP_DEPTH_M + CORRIDOR_WIDTH_M / 2
"""The corridors' centre lines are at plus and minus this."""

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
class Mall:
    """An entry for each shop. Lengths are metres from the atrium's centre."""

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
    """A shop is a rectangle of this by `SHOP_DEPTH_M`, centred on `x_m`, `y_m`."""

    @property
    def floor_count(self) -> int:
        return int(self.floor.max())


def build_mall(scale: Scale, seed: int) -> Mall:
    floor_count, shop_count = _FLOORS_AND_SHOPS[scale]
    random = np.random.default_rng([seed, 0])
    floor = np.arange(shop_count) * floor_count // shop_count + 1
    width_m = random.uniform(5.0, 7.7, shop_count).round(1)
    x_m, y_m = np.empty(shop_count), np.empty(shop_count)
    row_y_m = (SHOP_DEPTH_M / 2, CORRIDOR_Y_M + (CORRIDOR_WIDTH_M + SHOP_DEPTH_M) / 2)
    rows = [(east, north * y) for east in (1, -1) for north in (1, -1) for y in row_y_m]
    for level in range(1, floor_count + 1):
        on_floor = np.flatnonzero(floor == level)
        for number, (east, y) in enumerate(rows):
            row = on_floor[number :: len(rows)]
            x_m[row] = east * (ATRIUM_WIDTH_M / 2 + width_m[row].cumsum() - width_m[row] / 2)
            y_m[row] = y

    # Half of a floor's shops follow its two themes.
    theme = (2 * floor + random.integers(0, 2, shop_count)) % len(CATEGORIES)
    any_category = random.integers(0, len(CATEGORIES), shop_count)
    category = np.where(random.random(shop_count) < 0.5, theme, any_category)
    popularity = random.lognormal(0.0, 0.7, shop_count)
    return Mall(
        shop_ids=tuple(f"s_{number:03d}" for number in range(1, shop_count + 1)),
        names=_names(category),
        category=category,
        price=random.integers(30, 70, shop_count).astype(np.float64),
        popularity=popularity / popularity.sum(),
        floor=floor,
        x_m=x_m,
        y_m=y_m,
        width_m=width_m,
    )


def _names(category: NDArray[np.int64]) -> tuple[str, ...]:
    names = []
    for shop, position in enumerate(category):
        choices = CATEGORY_NAMES[CATEGORIES[position]]
        branch, choice = divmod(int((category[:shop] == position).sum()), len(choices))
        names.append(f"{choices[choice]} {branch + 1}" if branch else choices[choice])
    return tuple(names)
