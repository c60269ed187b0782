"""Settings of the next-shop model."""

from ..section import Section


class NextShopSettings(Section):
    alpha: float = 0.4
