"""Settings of the locate model."""

from ..section import Section


class LocateSettings(Section):
    top_layer_candidates: int = 15
