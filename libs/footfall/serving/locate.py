"""The registered locate model."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..locate.model import REQUIREMENTS, LocateModel
from ..reading import kinds
from ..tables import LOCATE_PREDICTIONS, SCANS
from .service import Service


class LocateService(Service):
    kinds = (kinds.SCANS,)
    predictions = LOCATE_PREDICTIONS
    requirements = (*Service.requirements, *REQUIREMENTS)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.model = LocateModel.load(folder / "model")

    @cached_property
    def shop_ids(self) -> frozenset[str]:
        paid_in = (self.model.history(mall_id).shop_ids for mall_id in self.model.mall_files)
        return frozenset(self.model.shops["shop_id"].to_pylist()).union(*paid_in)

    def rank(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
        return self.model.predict(rows.select(SCANS.names), top_k, **options)
