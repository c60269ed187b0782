"""What `footfall check` makes of a sample of payments."""

import pyarrow as pa
import pyarrow.compute as pc

from ...engine.state import PipelineState
from .signals import has_signal, lacks_signal, warn_if_only_gps


def try_payments(state: PipelineState, payments: pa.Table) -> tuple[None, str]:
    if not has_signal(payments):
        return None, lacks_signal("in the sample")
    warn_if_only_gps(payments, state.settings.input, "in the sample")
    is_varied = pc.count_distinct(payments["shop_id"]).as_py() > 1
    return None, "" if is_varied else "All payments in the sample are at one shop. Check shop_id."
