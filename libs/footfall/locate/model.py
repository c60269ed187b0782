"""The served locate model: one history for each mall, and one bottom layer for all."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Flags, Floats, Groups, Integers, Texts
from ..clock import SiteClock
from ..errors import FootfallError
from ..formats import FORMAT_VERSION, check_format
from ..hours import Hours
from ..records import pack, unpack
from ..section import suggest
from ..shops import open_mask
from ..tables import LOCATE_PREDICTIONS
from .bottom_layer import Combiner, Learner
from .history import MallHistory
from .observations import Observations
from .pairs import Pairs, pair_chunks
from .routing import MallFinder
from .settings import CandidateSettings

REQUIREMENTS = (
    "lightgbm",
    "numba",
    "numpy",
    "pyarrow",
    "pydantic",
    "rapidfuzz",
    "scipy",
    "tzdata",
    "xgboost",
)
"""The distributions that prediction needs. On Linux, XGBoost's may be named `xgboost-cpu`."""
SHOP_COLUMNS = ["shop_id", "mall_id", "valid_from", "valid_to"]

_BATCH_ROWS = 200_000
_LISTED_CHUNK_ROWS = 1000
_PREDICTIONS = LOCATE_PREDICTIONS.set(0, pa.field("row", pa.int64()))


@dataclass(frozen=True)
class LocateModel:
    method: str
    """The method used by default."""
    combiners: Mapping[str, Combiner]
    learners: Mapping[str, Learner]
    mall_files: Mapping[str, Callable[[], bytes]]
    """Gives each mall's packed history."""
    shops: pa.Table
    """The SHOP_COLUMNS of SHOPS."""
    last_day: int
    """The newest business day in the histories."""
    clock: SiteClock
    candidates: CandidateSettings
    _histories: dict[str, MallHistory] = field(default_factory=dict, repr=False)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        description = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "recipes": {name: asdict(combiner) for name, combiner in self.combiners.items()},
            "learners": list(self.learners),
            "mall_ids": list(self.mall_files),
            "last_day": self.last_day,
            "timezone": self.clock.timezone,
            "hours": self.clock.hours.model_dump(mode="json"),
            "candidates": self.candidates.model_dump(),
        }
        (folder / "locate.json").write_text(json.dumps(description, indent=1))
        with pa.ipc.new_file(str(folder / "shops.arrow"), self.shops.schema) as writer:
            writer.write_table(self.shops)
        for name, learner in self.learners.items():
            (folder / f"{name}.npz").write_bytes(pack(learner))
        for number, read in enumerate(self.mall_files.values()):
            (folder / f"mall-{number}.npz").write_bytes(read())

    @classmethod
    def load(cls, folder: Path) -> "LocateModel":
        """Reads every file now, and unpacks each mall when it is first needed."""
        saved = json.loads((folder / "locate.json").read_text())
        check_format(saved["format_version"], f"The model in {folder}")
        return cls(
            method=saved["method"],
            combiners={name: Combiner(**combiner) for name, combiner in saved["recipes"].items()},
            learners={
                name: unpack(Learner, (folder / f"{name}.npz").read_bytes())
                for name in saved["learners"]
            },
            mall_files={
                mall_id: partial(bytes, (folder / f"mall-{number}.npz").read_bytes())
                for number, mall_id in enumerate(saved["mall_ids"])
            },
            shops=pa.ipc.open_file((folder / "shops.arrow").read_bytes()).read_all(),
            last_day=saved["last_day"],
            clock=SiteClock(saved["timezone"], Hours(**saved["hours"])),
            candidates=CandidateSettings(**saved["candidates"]),
        )

    def predict(
        self, scans: pa.Table, top_k: int, user_key: bytes | None, method: str | None = None
    ) -> pa.Table:
        """Up to `top_k` of each row's candidate shops: SCANS in, LOCATE_PREDICTIONS out.

        A prediction is a fallback where the row has neither a stable AP nor a usable fix, or where
        its mall had to be guessed or has no payments.
        """
        method = method or self.method
        if method not in self.combiners:
            raise FootfallError(
                f"This model has no method '{method}'; {suggest(method, list(self.combiners))}. "
                "locate.bottom_layer.keep_all_methods keeps those that weren't chosen."
            )
        parts = [_PREDICTIONS.empty_table()]
        for start in range(0, len(scans), _BATCH_ROWS):
            batch = scans.slice(start, _BATCH_ROWS)
            for rows, ranking in self._rank(batch, user_key, self.combiners[method]):
                parts.append(ranking.top(top_k, start + rows))
        predictions = pa.concat_tables(parts).sort_by([("row", "ascending"), ("rank", "ascending")])
        row_ids = scans["row_id"].take(predictions["row"]).cast(pa.string())
        return predictions.set_column(0, "row_id", row_ids)

    def history(self, mall_id: str) -> MallHistory:
        if mall_id not in self._histories:
            self._histories[mall_id] = unpack(MallHistory, self.mall_files[mall_id]())
        return self._histories[mall_id]

    def _rank(
        self, scans: pa.Table, user_key: bytes | None, combiner: Combiner
    ) -> Iterator[tuple[Integers, "_Ranking"]]:
        """Rankings, each with the rows that it is for."""
        observations = Observations.of(scans, self.clock, user_key)
        malls, is_guessed = self._route(scans["mall_id"], observations)
        for number in np.unique(malls):
            mall_id, rows = self._mall_ids[int(number)].as_py(), np.flatnonzero(malls == number)
            is_answered, done = np.zeros(len(rows), np.bool_), 0
            for pairs in self._pairs(mall_id, observations.take(rows)):
                chunk = slice(done, done := done + len(pairs.sizes))
                scores = {name: self.learners[name].scores(pairs) for name in combiner.weights}
                probabilities = combiner.probabilities(scores, pairs.groups)
                is_fallback = is_guessed[rows[chunk]] | ~pairs.has_signal
                is_answered[chunk] = pairs.sizes > 0
                yield rows[chunk], _Ranking(pairs.groups, pairs.shop_id, probabilities, is_fallback)
            rest = rows[~is_answered]
            for start in range(0, len(rest), _LISTED_CHUNK_ROWS):
                some = rest[start : start + _LISTED_CHUNK_ROWS]
                yield some, self._listed_shops(mall_id, observations.day[some])

    def _pairs(self, mall_id: str, queries: Observations) -> Iterable[Pairs]:
        if mall_id not in self.mall_files:
            return ()
        return pair_chunks(
            self.history(mall_id), queries, self.shops, self.last_day, self.candidates
        )

    def _route(
        self, mall_ids: pa.ChunkedArray, observations: Observations
    ) -> tuple[Integers, Flags]:
        """Each row's position in `_mall_ids`, and whether that is a guess."""
        malls = pc.index_in(mall_ids, self._mall_ids).fill_null(-1).to_numpy().copy()
        is_unnamed = pc.equal(mall_ids, "").fill_null(True).to_numpy()
        is_guessed = (malls < 0) | is_unnamed
        if len(self.mall_files) == 1:
            malls[is_guessed] = 0
            return malls, is_guessed & ~is_unnamed & ("" not in self.mall_files)
        if is_guessed.any():
            malls[is_guessed] = self._finder.find(observations.take(np.flatnonzero(is_guessed)))
        return malls, is_guessed

    def _listed_shops(self, mall_id: str, days: Integers) -> "_Ranking":
        """With no payments to go by, the mall's open shops are all as likely."""
        is_here = pc.equal(self.shops["mall_id"], mall_id).fill_null(len(self.mall_files) == 1)
        shop_ids = self.shops["shop_id"].filter(is_here).unique().sort().to_pylist()
        row, shop = np.nonzero(open_mask(self.shops, shop_ids, np.maximum(days, self.last_day)))
        groups = Groups(row, len(days))
        even = groups.share(np.ones(len(row)))
        return _Ranking(groups, np.array(shop_ids, np.str_)[shop], even, np.ones(len(days), bool))

    @cached_property
    def _mall_ids(self) -> pa.Array:
        """The malls with a history, then those that are only listed."""
        listed = set(self.shops["mall_id"].drop_null().unique().to_pylist())
        return pa.array([*self.mall_files, *sorted(listed - set(self.mall_files))], pa.string())

    @cached_property
    def _finder(self) -> MallFinder:
        return MallFinder([self.history(mall_id) for mall_id in self.mall_files])


@dataclass(frozen=True)
class _Ranking:
    groups: Groups
    shop_id: Texts
    probabilities: Floats
    is_fallback: Flags

    def top(self, top_k: int, rows: Integers) -> pa.Table:
        ranks = self.groups.ranks(self.probabilities)
        kept = ranks <= top_k
        row, shop_ids = self.groups.row[kept], self.shop_id[kept].tolist()
        columns = [
            rows[row],
            ranks[kept],
            shop_ids,
            self.probabilities[kept],
            self.is_fallback[row],
        ]
        return pa.table(columns, schema=_PREDICTIONS)
