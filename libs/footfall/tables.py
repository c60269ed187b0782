"""The schema of every table that passes between stages. `docs/tables.md` is the glossary.

Times are UTC instants, lengths are metres, and floors are whole numbers with B1 as -1.
"""

import pyarrow as pa

INSTANT = pa.timestamp("us", tz="UTC")


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items())


POINTS = _schema(
    user_id=pa.string(), time=INSTANT, x=pa.float64(), y=pa.float64(), floor=pa.int16()
)

STAYS = _schema(
    trip_id=pa.string(),
    user_id=pa.string(),
    arrived_at=INSTANT,
    left_at=INSTANT,
    x=pa.float64(),
    y=pa.float64(),
    floor=pa.int16(),
    point_count=pa.int32(),
)

# Where the phone was first seen, for each trip that has a stay.
TRIP_STARTS = POINTS.insert(0, pa.field("trip_id", pa.string()))

# A trip is identified by user_id and trip_id together. left_at is null where it isn't known.
VISITS = _schema(
    trip_id=pa.string(),
    user_id=pa.string(),
    shop_id=pa.string(),
    arrived_at=INSTANT,
    left_at=INSTANT,
)

# Visits in training order, with their trip's number, and the part of the split that it is in.
SEQUENCES = VISITS.append(pa.field("sequence", pa.int32())).append(pa.field("part", pa.string()))

SHOP_TRAFFIC = _schema(
    shop_id=pa.string(),
    hour=pa.int8(),  # of arrival, on the site's clock
    visitors=pa.int64(),
    visits=pa.int64(),
    mean_dwell_s=pa.float64(),  # both are null where no visit has a left_at
    total_dwell_s=pa.float64(),
)

SHOP_FLOWS = _schema(
    from_shop_id=pa.string(), to_shop_id=pa.string(), visitors=pa.int64(), moves=pa.int64()
)

# A shop has a row for each floor and period of validity. Only shop_id is never null.
SHOPS = _schema(
    shop_id=pa.string(),
    floor=pa.int16(),
    name=pa.string(),
    category=pa.string(),
    kind=pa.string(),  # what sort of unit it is, where the plan has more than shops
    price=pa.float64(),
    mall_id=pa.string(),
    longitude=pa.float64(),
    latitude=pa.float64(),
    valid_from=pa.date32(),
    valid_to=pa.date32(),
    geometry=pa.binary(),  # WKB, in metres
    x=pa.float64(),  # the centre in metres, from the geometry or else longitude and latitude
    y=pa.float64(),
)

PAYMENTS = _schema(
    user_id=pa.string(),
    shop_id=pa.string(),
    time_stamp=INSTANT,
    longitude=pa.float64(),
    latitude=pa.float64(),
    wifi_infos=pa.string(),
    mall_id=pa.string(),
)

# What an app reports as its user goes about: payments without their shop.
VISITOR_SCANS = PAYMENTS.remove(PAYMENTS.get_field_index("shop_id"))

# What locate is asked about.
SCANS = VISITOR_SCANS.insert(0, pa.field("row_id", pa.string()))

# The serving champion's answers on a day that it had not been trained on.
MODEL_SCORES = _schema(
    model=pa.string(),
    model_version=pa.string(),
    questions=pa.int64(),
    accuracy_at_1=pa.float64(),
    accuracy_at_5=pa.float64(),
    mrr=pa.float64(),
    baseline_accuracy_at_1=pa.float64(),  # both are null for a champion that lacks its baseline
    baseline_mrr=pa.float64(),
    fallback_share=pa.float64(),
    unknown_ap_share=pa.float64(),  # null where there are no Wi-Fi readings
    unknown_shop_share=pa.float64(),
    is_degraded=pa.bool_(),
)

# A row of an input file that can't be read. time is null where it isn't known.
REJECTS = _schema(file=pa.string(), time=INSTANT, reason=pa.string(), row=pa.string())

_RANKING = {
    "rank": pa.int32(),
    "shop_id": pa.string(),
    "probability": pa.float64(),
    "is_fallback": pa.bool_(),
}
NEXT_SHOP_PREDICTIONS = _schema(trip_id=pa.string(), user_id=pa.string(), **_RANKING)
LOCATE_PREDICTIONS = _schema(row_id=pa.string(), **_RANKING, probability_outside=pa.float64())
