"""What the gate asks a served locate model, and what it reads from one."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..evaluation.questions import Knowledge, Questions, sample_of
from ..tables import SCANS
from .methods import BASELINE
from .model import LocateModel
from .scans import parse_scans
from .split import codes_of

_CELL_DECIMALS = 4  # about ten metres


def as_queries(payments: pa.Table) -> pa.Table:
    """SCANS, numbered from 0."""
    row_ids = pa.array(np.arange(len(payments))).cast(pa.string())
    return payments.append_column("row_id", row_ids).select(SCANS.names)


def questions_of(payments: pa.Table, most: int) -> Questions:
    """One for each payment."""
    payments = payments.take(sample_of(len(payments), most))
    queries, keys = as_queries(payments), np.arange(len(payments))
    # A survey has one user, whose scans are alike within a shop but not between shops.
    user = np.where(payments["user_id"].is_valid(), codes_of(payments["user_id"]), -1 - keys)
    cases = {
        "key": queries["row_id"].to_pandas(),
        "unit": user * len(payments) + codes_of(payments["shop_id"]),
        "shop_id": payments["shop_id"].to_pandas(),
        "context": _strongest_ap_or_cell(payments),
    }
    return Questions(queries, "row_id", pd.DataFrame(cases))


def knowledge_of(model: LocateModel) -> Knowledge:
    """Reads only what the models of every release have. Those of 0.1.0 lack their baseline."""
    histories = [model.history(mall_id) for mall_id in model.mall_files]
    shop_ids = frozenset(shop_id for each in histories for shop_id in each.shop_ids.tolist())
    ap_names = pa.array([ap for each in histories for ap in each.ap_names.tolist()], pa.string())
    baseline = BASELINE if BASELINE in getattr(model, "combiners", ()) else None
    return Knowledge(shop_ids, baseline, partial(_signal_shares, ap_names))


def _signal_shares(known_aps: pa.Array, queries: pa.Table) -> dict[str, float]:
    scans = parse_scans(queries["wifi_infos"])
    shares = {"no_wifi": float((scans.lengths == 0).mean())}
    if len(scans.ap):
        is_known = pc.is_in(scans.names, known_aps).to_numpy(zero_copy_only=False)
        shares["unknown_ap"] = 1 - float(is_known[scans.ap].mean())
    return shares


def _strongest_ap_or_cell(payments: pa.Table) -> pd.Series:
    fixes = payments.select(["longitude", "latitude"]).to_pandas().round(_CELL_DECIMALS)
    context = fixes["longitude"].map(str).str.cat(fixes["latitude"].map(str), ",")
    scans = parse_scans(payments["wifi_infos"])
    has_wifi = scans.lengths > 0
    context[has_wifi] = scans.names.take(scans.ap[scans.offsets[:-1][has_wifi]]).to_pylist()
    return context
