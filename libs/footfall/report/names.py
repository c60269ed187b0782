"""What the page calls each shop."""

from collections import Counter

import pyarrow as pa


class ShopNames(dict[str, str]):
    """By shop id: the name, with the id where two shops share it, or else the id alone."""

    def __init__(self, shops: pa.Table) -> None:
        rows = shops.select(["shop_id", "valid_from", "name"]).to_pandas().dropna(subset="name")
        rows = rows.sort_values(["valid_from", "name"], na_position="first")
        newest = {shop_id: name for shop_id, _, name in rows.itertuples(index=False) if name}
        uses = Counter(newest.values())
        super().__init__(
            (shop_id, name if uses[name] == 1 else f"{name} ({shop_id})")
            for shop_id, name in newest.items()
        )

    def __missing__(self, shop_id: str) -> str:
        return shop_id
