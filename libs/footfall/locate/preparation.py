"""From payments to each mall's histories and held-out examples, a task for each mall."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Flags
from ..clock import SiteClock, microseconds
from ..parallel import MapTasks, map_serially
from ..records import pack, unpack
from .augmentation import as_on_another_visit, with_a_signal_hidden
from .history import MallHistory
from .history_building import build_history
from .observations import Observations
from .outside import OutsideCalibration
from .pairs import Pairs, pair_chunks
from .settings import LocateSettings
from .split import FIRST_TRAINING, TEST, Kind, history_of, split_payments

Part = Literal["test", "validation", "training"]
PARTS: tuple[Part, ...] = ("test", "validation", "training")


class Store(Protocol):
    """Where tasks leave large results, by name. Within one process a dict will do."""

    def __getitem__(self, name: str, /) -> bytes: ...
    def __setitem__(self, name: str, content: bytes, /) -> None: ...
    def __delitem__(self, name: str, /) -> None: ...


@dataclass(frozen=True)
class Site:
    """What training needs besides the payments."""

    shops: pa.Table
    clock: SiteClock
    settings: LocateSettings
    seed: int


@dataclass(frozen=True)
class Examples:
    """Held-out payments, with features from a history that doesn't hold them."""

    pairs: Pairs
    is_right: Flags
    """For each pair."""

    @classmethod
    def join(cls, parts: Sequence[Examples]) -> Examples:
        is_right = np.concatenate([part.is_right for part in parts])
        return cls(Pairs.join([part.pairs for part in parts]), is_right)

    def keep(self, is_kept: Flags) -> Examples:
        """Some of the pairs, and the rows that still have any."""
        pairs = self.pairs
        rows, sizes = np.unique(pairs.groups.row[is_kept], return_counts=True)
        columns = pairs.features[is_kept], pairs.shop_id[is_kept], pairs.sources[is_kept]
        of_rows = pairs.has_signal[rows], pairs.scan_match[rows], pairs.fix_distance_m[rows]
        kept = Pairs(pairs.names, *columns, sizes, *of_rows)
        return Examples(kept, self.is_right[is_kept])


@dataclass(frozen=True)
class Prepared:
    """The index of what `prepare` left in a store."""

    store: Store
    kind: Kind
    mall_ids: list[str]
    stored: list[str]
    last_days: dict[str, int]
    """The newest day in the "evaluated" and in the "refitted" histories."""
    counts: dict[str, float]

    @classmethod
    def load(cls, store: Store) -> Prepared:
        return cls(store, **json.loads(store["index"]))

    def names(self, what: str) -> dict[str, str]:
        """For each mall that has a `what`, its name in the store."""
        names = {mall_id: f"{what}-{number}" for number, mall_id in enumerate(self.mall_ids)}
        return {mall_id: name for mall_id, name in names.items() if name in self.stored}

    def examples(self, *parts: Part) -> Examples:
        names = [name for part in parts for name in self.names(part).values()]
        return Examples.join([unpack(Examples, self.store[name]) for name in names])

    def test_payments(self) -> pa.Table:
        """In the order of the test examples."""
        return _table_from(self.store["test-payments"])


def prepare(
    payments: pa.Table,
    site: Site,
    user_key: bytes,
    store: Store,
    map_tasks: MapTasks = map_serially,
) -> Prepared:
    split = split_payments(payments, site.shops, site.clock, site.settings.split, site.seed)
    rows, starts, sizes = split.rows, split.mall_offsets[:-1], np.diff(split.mall_offsets)
    is_test = rows["fold"].to_numpy() == TEST
    days = site.clock.day_numbers(microseconds(rows["time_stamp"]))
    last_days = {"evaluated": int(days[~is_test].max()), "refitted": int(days.max())}
    is_scored = is_test & rows["is_example"].to_numpy()
    store["test-payments"] = _bytes_of(rows.filter(is_scored))
    for number, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        store[f"payments-{number}"] = _bytes_of(rows.slice(start, size))

    task = partial(_prepare_mall, site, split.kind, last_days["evaluated"], user_key, store)
    largest_first = np.argsort(-sizes, kind="stable").tolist()
    results = map_tasks(task, largest_first, "Building malls' histories and features")
    for number in largest_first:
        del store[f"payments-{number}"]

    counts = {"payments": len(rows), "malls": len(sizes), "days": len(np.unique(days))}
    counts |= {name: sum(found[name] for _, found in results) for name in results[0][1]}
    index = {
        "kind": split.kind,
        "mall_ids": rows["mall_id"].take(starts).to_pylist(),
        "stored": sorted(name for names, _ in results for name in names),
        "last_days": last_days,
        "counts": counts,
    }
    store["index"] = json.dumps(index).encode()
    return Prepared.load(store)


def _prepare_mall(
    site: Site, kind: Kind, evaluated_day: int, user_key: bytes, store: Store, number: int
) -> tuple[list[str], dict[str, int]]:
    """Returns the names that it stored, and what it counted."""
    rows = _table_from(store[f"payments-{number}"])
    payments = Observations.of(rows, site.clock, user_key)
    paid_at = rows["shop_id"].to_numpy().astype(np.str_)
    fold, is_example = rows["fold"].to_numpy(), rows["is_example"].to_numpy()
    shops = site.shops.filter(pc.is_in(site.shops["shop_id"], rows["shop_id"].unique()))
    listed = shops.select(["shop_id", "category"]).drop_null().sort_by("category")
    categories = dict(zip(*listed.to_pydict().values(), strict=True))

    def history_from(is_past: Flags) -> MallHistory:
        past = np.flatnonzero(is_past)
        past_payments = payments.take(past), paid_at[past]
        return build_history(*past_payments, categories, site.settings, site.seed, kind != "survey")

    histories = {"refitted": (everything := history_from(np.ones_like(is_example)))}
    if (fold != TEST).any():
        histories["evaluated"] = evaluated = history_from(fold != TEST)
    is_lone_visit = rows["is_lone_visit"].to_numpy()

    found: dict[Part, list[Examples]] = {part: [] for part in PARTS}
    for held_out in np.unique(fold[is_example]):
        chosen = np.flatnonzero(is_example & (fold == held_out))
        queries, part = payments.take(chosen), PARTS[min(held_out, FIRST_TRAINING)]
        if part == "test":
            history, first_day = evaluated, evaluated_day
        else:
            history, first_day = history_from(history_of(held_out, fold)), int(queries.day.min())
            random = np.random.default_rng([site.seed, number, held_out])
            queries = as_on_another_visit(queries, is_lone_visit[chosen], random)
            queries = with_a_signal_hidden(queries, random) if part == "training" else queries
        chunks = pair_chunks(history, queries, shops, first_day, site.settings.candidates)
        pairs = Pairs.join(list(chunks))
        is_right = pairs.shop_id == np.repeat(paid_at[chosen], pairs.sizes)
        found[part].append(Examples(pairs, is_right))
    outside = _calibrate_outside([*found["training"], *found["validation"]])
    records: dict[str, object] = {
        name: replace(history, outside=outside) for name, history in histories.items()
    }
    records |= {part: Examples.join(parts) for part, parts in found.items() if parts}

    for name, record in records.items():
        store[f"{name}-{number}"] = pack(record)
    counts = {
        "shops": len(everything.shop_ids),
        "aps": len(np.unique(payments.scans.ap)),
        "stable_aps": len(everything.ap_names),
        "payments_without_wifi": int((payments.scans.lengths == 0).sum()),
        **{f"{part}_rows": sum(len(one.pairs.sizes) for one in found[part]) for part in PARTS},
    }
    return [f"{name}-{number}" for name in records], counts


def _calibrate_outside(held_out: Sequence[Examples]) -> OutsideCalibration:
    return OutsideCalibration.of(
        np.concatenate([[], *(examples.pairs.scan_match for examples in held_out)]),
        np.concatenate([[], *(examples.pairs.fix_distance_m for examples in held_out)]),
    )


def _bytes_of(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def _table_from(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(content).read_all()
