"""Which payments are held out, and from which history each one's features come.

Every payment is in one fold. The test fold's history is all the other folds; the validation
fold's is the training folds; a training fold's is the other training folds.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Flags, Integers, offsets_of, positions_in_runs
from ..clock import SiteClock, microseconds
from ..errors import FootfallError
from ..tables import PAYMENTS
from .settings import SplitSettings

TEST, VALIDATION, FIRST_TRAINING, FOLD_COUNT = 0, 1, 2, 10
Kind = Literal["dates", "sessions", "survey"]

_MIN_DAYS = 4
_MIN_SESSIONS = 50
_TEST_SHARE, _VALIDATION_SHARE = 0.08, 0.12
_MIN_SHOP_DAYS, _MIN_REGULAR_SHARE = 3, 0.7
_MAX_LONE_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    kind: Kind
    rows: pa.Table
    """PAYMENTS, mall after mall in an order that doesn't depend on the input's, with three more:

    - `fold`;
    - `is_example`: whether the row gets features, to be trained on or scored;
    - `is_lone_visit`: whether its history holds scans of the very same visit.
    """
    mall_offsets: Integers


def history_of(fold: int, folds: Integers) -> Flags:
    """Which of `folds` the features of `fold` come from."""
    return (folds != fold) & (folds > min(fold, VALIDATION))


def split_payments(
    payments: pa.Table, shops: pa.Table, clock: SiteClock, settings: SplitSettings, seed: int
) -> Split:
    order = ["mall_id", "time_stamp", "user_id", "shop_id", "longitude", "latitude", "wifi_infos"]
    rows = with_malls(payments.select(PAYMENTS.names), shops)
    rows = rows.sort_by([(name, "ascending") for name in order])
    if not len(rows):
        raise FootfallError("There are no payments to train locate on; see input.payments.")
    mall, shop = codes_of(rows["mall_id"]), codes_of(rows["shop_id"])
    day = clock.day_numbers(microseconds(rows["time_stamp"]))
    random = np.random.default_rng(seed)

    kind: Kind = "dates"
    fold, is_lone_visit = _folds_by_date(day, shop, settings), np.zeros(len(rows), np.bool_)
    if fold is None:
        session = _combine(codes_of(rows["user_id"]), day - day.min())
        kind, fold, is_lone_visit = _folds_by_session(session, shop, random)

    is_example = _choose_examples(fold, mall, settings, random)
    if len(np.unique(np.minimum(fold[is_example], FIRST_TRAINING))) <= FIRST_TRAINING:
        raise FootfallError(
            f"{len(rows)} payments are too few to train, validate and test locate. "
            "Give input.payments more days."
        )
    columns = {"fold": fold, "is_example": is_example, "is_lone_visit": is_lone_visit}
    for name, values in columns.items():
        rows = rows.append_column(name, pa.array(values))
    return Split(kind, rows, offsets_of(np.bincount(mall)))


def with_malls(payments: pa.Table, shops: pa.Table) -> pa.Table:
    """A payment with no mall takes its shop's; failing that the site's only one, or else ""."""
    known = pa.concat_tables(table.select(["shop_id", "mall_id"]) for table in (shops, payments))
    known = known.filter(pc.field("mall_id") != "")
    known = known.group_by("shop_id").aggregate([("mall_id", "min")])
    shops_mall = known["mall_id_min"].take(pc.index_in(payments["shop_id"], known["shop_id"]))
    is_given = pc.not_equal(payments["mall_id"], "").fill_null(False)
    malls = pc.if_else(is_given, payments["mall_id"], shops_mall)
    named = malls.drop_null().unique()
    malls = malls.fill_null(named[0] if len(named) == 1 else "")
    return payments.set_column(payments.column_names.index("mall_id"), "mall_id", malls)


def codes_of(column: pa.ChunkedArray) -> Integers:
    """0, 1, 2... for the distinct values, in the order of their first rows."""
    encoded = column.fill_null("").combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy().astype(np.int64)


def _folds_by_date(day: Integers, shop: Integers, settings: SplitSettings) -> Integers | None:
    """Blocks of whole days, newest first; None unless shops trade day after day."""
    _, age, day_rows = np.unique(-day, return_inverse=True, return_counts=True)
    shop_days = np.bincount(np.unique(shop * len(day_rows) + age) // len(day_rows))
    if len(day_rows) < _MIN_DAYS or (shop_days[shop] >= _MIN_SHOP_DAYS).mean() < _MIN_REGULAR_SHARE:
        return None

    def days_holding(first: int, share: float, max_rows: int) -> int:
        return int(np.searchsorted(day_rows[first:].cumsum(), min(share * len(day), max_rows))) + 1

    test_end = min(days_holding(0, _TEST_SHARE, settings.max_test_rows), len(day_rows) - 3)
    validation_days = days_holding(test_end, _VALIDATION_SHARE, settings.max_validation_rows)
    validation_end = min(test_end + validation_days, len(day_rows) - 2)
    is_held_out = age < validation_end
    training_days = len(day_rows) - validation_end
    block = (
        (age - validation_end) * min(FOLD_COUNT - FIRST_TRAINING, training_days) // training_days
    )
    return np.select([age < test_end, is_held_out], [TEST, VALIDATION], FIRST_TRAINING + block)


def _folds_by_session(
    session: Integers, shop: Integers, random: np.random.Generator
) -> tuple[Kind, Integers, Flags]:
    """Whole sessions (a user's day) or, in a survey, whole visits (a session in one shop)."""
    visit = _combine(shop, session)
    shop_of_visit = shop[np.unique(visit, return_index=True)[1]]
    is_lone_visit = np.bincount(shop_of_visit)[shop] == 1
    session_count = int(session.max()) + 1
    if session_count >= _MIN_SESSIONS and is_lone_visit.mean() <= _MAX_LONE_SHARE:
        fold = random.permutation(session_count)[session] % FOLD_COUNT
        return "sessions", fold, np.zeros(len(shop), np.bool_)

    # A shop's only visit is cut into blocks of time, since nothing else could stand for the shop.
    order = np.argsort(visit, kind="stable")
    position, size = np.empty(len(visit), np.int64), np.bincount(visit)[visit]
    position[order] = positions_in_runs(visit[order])
    block = position * np.minimum(size, FOLD_COUNT) // size
    return "survey", (visit + block * is_lone_visit) % FOLD_COUNT, is_lone_visit


def _choose_examples(
    fold: Integers, mall: Integers, settings: SplitSettings, random: np.random.Generator
) -> Flags:
    """A sample of each part, from as few training folds as fill it: each fold costs a history."""
    is_example = np.zeros(len(fold), np.bool_)
    room = [settings.max_test_rows, settings.max_validation_rows, settings.max_training_rows]
    for number in range(FOLD_COUNT):
        part = min(number, FIRST_TRAINING)
        has_history = np.isin(mall, np.unique(mall[history_of(number, fold)]))
        chosen = random.permutation(np.flatnonzero((fold == number) & has_history))[: room[part]]
        is_example[chosen] = True
        room[part] -= len(chosen)
    return is_example


def _combine(first: Integers, second: Integers) -> Integers:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
