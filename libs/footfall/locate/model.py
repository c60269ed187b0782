"""The served locate model: one history for each mall, and one bottom layer for all."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Flags, Floats, Groups, Integers, Texts, ratio
from ..clock import SiteClock
from ..errors import FootfallError
from ..formats import FORMAT_VERSION, check_format
from ..hours import Hours
from ..records import pack, unpack
from ..section import suggest
from ..shop_filter import EVERY_SHOP, ShopFilter
from ..shops import open_mask
from .bottom_layer import Combiner, Learner
from .fallback import MallPrior, shop_odds
from .history import MallHistory
from .observations import Observations
from .outside import PRIOR_OUTSIDE, outside_all
from .pairs import Pairs, pair_chunks
from .ranking import RANKED_ROWS, Ranking, allowed, best_cells
from .routing import ANY_MALL, MallFinder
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
_FALLBACK_CELLS = 1_000_000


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
    _priors: dict[str, MallPrior] = field(default_factory=dict, repr=False)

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
    def load(cls, folder: Path) -> LocateModel:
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
        self,
        scans: pa.Table,
        top_k: int,
        user_key: bytes | None,
        method: str | None = None,
        shop_filter: ShopFilter = EVERY_SHOP,
    ) -> pa.Table:
        """Up to `top_k` of each row's likely shops: SCANS in, LOCATE_PREDICTIONS out.

        A prediction is a fallback where the row has neither a stable AP nor a usable fix, or where
        its mall had to be guessed or has no payments. A fallback ranks every open shop, with
        probabilities that add up to 1.

        The shops' probabilities are given that the phone is in a shop, whatever
        `probability_outside` is. Where `shop_filter` leaves a row too few candidates, its mall's
        other open shops follow them.
        """
        method = method or self.method
        if method not in self.combiners:
            raise FootfallError(
                f"This model has no method '{method}'; {suggest(method, list(self.combiners))}. "
                "locate.bottom_layer.keep_all_methods keeps those that weren't chosen."
            )
        parts = [RANKED_ROWS.empty_table()]
        request = _Request(self.combiners[method], top_k, shop_filter)
        for start in range(0, len(scans), _BATCH_ROWS):
            batch = scans.slice(start, _BATCH_ROWS)
            for rows, ranking in self._rank(batch, user_key, request):
                parts.append(ranking.top(top_k, start + rows))
        predictions = pa.concat_tables(parts).sort_by([("row", "ascending"), ("rank", "ascending")])
        row_ids = scans["row_id"].take(predictions["row"]).cast(pa.string())
        return predictions.set_column(0, "row_id", row_ids)

    def history(self, mall_id: str) -> MallHistory:
        if mall_id not in self._histories:
            self._histories[mall_id] = unpack(MallHistory, self.mall_files[mall_id]())
        return self._histories[mall_id]

    @cached_property
    def key_check(self) -> str | None:
        """That of the key to users' past shops. None if the model knows no user."""
        known = (self.history(mall_id).past_shops for mall_id in self.mall_files)
        return next((past.key_check for past in known if len(past.users)), None)

    def _rank(
        self, scans: pa.Table, user_key: bytes | None, request: _Request
    ) -> Iterator[tuple[Integers, Ranking]]:
        """Rankings, each with the rows that it is for."""
        observations = Observations.of(scans, self.clock, user_key)
        malls, is_guessed = self._route(scans["mall_id"], observations)
        for some in self._chunks(np.flatnonzero(malls == ANY_MALL)):
            queries = observations.take(some)
            found = Ranking.empty(self._outside_every_mall(queries))
            yield some, self._fallback(list(self.mall_files), queries, request, found)
        for number in np.unique(malls[malls != ANY_MALL]):
            mall_id, rows = self._mall_ids[int(number)].as_py(), np.flatnonzero(malls == number)
            queries = observations.take(rows)
            for some, ranking in self._rank_in(mall_id, queries, is_guessed[rows], request):
                yield rows[some], ranking

    def _rank_in(
        self, mall_id: str, queries: Observations, is_guessed: Flags, request: _Request
    ) -> Iterator[tuple[Integers, Ranking]]:
        has_candidates, done, combiner = np.zeros(len(queries), np.bool_), 0, request.combiner
        outside = np.full(len(queries), PRIOR_OUTSIDE)
        for pairs in self._pairs(mall_id, queries):
            rows = np.arange(done, done := done + len(pairs.sizes))
            has_candidates[rows] = pairs.sizes > 0
            calibration = self.history(mall_id).outside
            outside[rows] = calibration.probabilities(pairs.scan_match, pairs.fix_distance_m)
            scores = {name: self.learners[name].scores(pairs) for name in combiner.weights}
            # The learners have seen next to no row without a signal, so they get no say in one.
            probabilities = combiner.probabilities(scores, pairs.groups)
            probabilities *= pairs.has_signal[pairs.groups.row]
            found = Ranking(pairs.groups, pairs.shop_id, probabilities, outside[rows])
            is_fallback = (is_guessed[rows] | ~pairs.has_signal) & has_candidates[rows]
            is_ranked = ~is_fallback & has_candidates[rows]
            some, ranked = rows[is_ranked], found.of_rows(is_ranked)
            if request.shop_filter != EVERY_SHOP:
                ranked = self._filled_up(mall_id, queries.take(some), request, ranked)
            yield some, ranked
            if len(some := rows[is_fallback]):
                found = found.of_rows(is_fallback)
                yield some, self._fallback([mall_id], queries.take(some), request, found)
        for rest in self._chunks(np.flatnonzero(~has_candidates)):
            listed = self._listed_shops(mall_id, queries.day[rest], outside[rest])
            yield rest, listed.filtered(request.shop_filter)

    def _chunks(self, rows: Integers) -> list[Integers]:
        """So few at a time that rows x shops is small."""
        size = 1 + _FALLBACK_CELLS // max(len(self.shops), 1000)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _fallback(
        self, mall_ids: list[str], queries: Observations, request: _Request, found: Ranking
    ) -> Ranking:
        """Whatever probability isn't `found` goes to the open shops, by trade and habit."""
        shop_ids, odds = self._open_shop_odds(mall_ids, queries)
        probabilities = ratio(odds, odds.sum(axis=1, keepdims=True)) * found.leftover[:, None]
        probabilities[found.cells(shop_ids)] += found.probabilities
        is_wanted = (odds > 0) & allowed(shop_ids, request.shop_filter)
        row, shop = best_cells(probabilities, is_wanted, request.top_k)
        groups, kept = Groups(row, len(queries)), np.minimum(probabilities[row, shop], 1)
        return Ranking(groups, shop_ids[shop], kept, found.probability_outside, is_fallback=True)

    def _filled_up(
        self, mall_id: str, queries: Observations, request: _Request, found: Ranking
    ) -> Ranking:
        """The allowed candidates, then the allowed open shops that share what those leave over."""
        shop_ids, odds = self._open_shop_odds([mall_id], queries)
        odds[found.cells(shop_ids)] = 0
        shares = ratio(odds, odds.sum(axis=1, keepdims=True))
        row, shop = best_cells(
            shares, (odds > 0) & allowed(shop_ids, request.shop_filter), request.top_k
        )
        # No more than any candidate has, so that a filter never reorders the shops that it keeps.
        least = -found.groups.max(-found.probabilities)
        probabilities = np.minimum(shares[row, shop] * found.leftover[row], least[row])
        return found.filtered(request.shop_filter).followed_by(row, shop_ids[shop], probabilities)

    def _open_shop_odds(self, mall_ids: list[str], queries: Observations) -> tuple[Texts, Floats]:
        """As `shop_odds`, with 0 for a closed shop."""
        for mall_id in set(mall_ids) - self._priors.keys():
            self._priors[mall_id] = MallPrior.of(self.history(mall_id))
        shop_ids, odds = shop_odds([self._priors[mall_id] for mall_id in mall_ids], queries)
        days, day = np.unique(np.maximum(queries.day, self.last_day), return_inverse=True)
        return shop_ids, odds * open_mask(self.shops, shop_ids.tolist(), days)[day]

    def _outside_every_mall(self, queries: Observations) -> Floats:
        """For rows that no mall was found for: no mall knows their APs or can place their fix."""
        histories = [self.history(mall_id) for mall_id in self.mall_files]
        no_match, unknown = np.zeros(1), np.full(1, np.nan)
        each = [
            one.outside.probabilities(no_match if len(one.ap_names) else unknown, unknown)
            for one in histories
        ]
        payments = np.array([one.popularity.payments.sum() for one in histories])
        return np.where(queries.scans.lengths > 0, outside_all(each, payments), PRIOR_OUTSIDE)

    def _pairs(self, mall_id: str, queries: Observations) -> Iterable[Pairs]:
        if mall_id not in self.mall_files:
            return ()
        return pair_chunks(
            self.history(mall_id), queries, self.shops, self.last_day, self.candidates
        )

    def _route(
        self, mall_ids: pa.ChunkedArray, observations: Observations
    ) -> tuple[Integers, Flags]:
        """Each row's position in `_mall_ids` or ANY_MALL, and whether that is a guess."""
        malls = pc.index_in(mall_ids, self._mall_ids).fill_null(-1).to_numpy().copy()
        is_unnamed = pc.equal(mall_ids, "").fill_null(True).to_numpy()
        is_guessed = (malls < 0) | is_unnamed
        if len(self.mall_files) == 1:
            malls[is_guessed] = 0
            return malls, is_guessed & ~is_unnamed & ("" not in self.mall_files)
        if is_guessed.any():
            malls[is_guessed] = self._finder.find(observations.take(np.flatnonzero(is_guessed)))
        return malls, is_guessed

    def _listed_shops(self, mall_id: str, days: Integers, outside: Floats) -> Ranking:
        """With no payments to go by, the mall's open shops are all as likely."""
        is_here = pc.equal(self.shops["mall_id"], mall_id).fill_null(len(self.mall_files) == 1)
        shop_ids = self.shops["shop_id"].filter(is_here).unique().sort().to_pylist()
        row, shop = np.nonzero(open_mask(self.shops, shop_ids, np.maximum(days, self.last_day)))
        groups = Groups(row, len(days))
        even = groups.share(np.ones(len(row)))
        return Ranking(groups, np.array(shop_ids, np.str_)[shop], even, outside, is_fallback=True)

    @cached_property
    def _mall_ids(self) -> pa.Array:
        """The malls with a history, then those that are only listed."""
        listed = set(self.shops["mall_id"].drop_null().unique().to_pylist())
        return pa.array([*self.mall_files, *sorted(listed - set(self.mall_files))], pa.string())

    @cached_property
    def _finder(self) -> MallFinder:
        return MallFinder([self.history(mall_id) for mall_id in self.mall_files])


@dataclass(frozen=True)
class _Request:
    combiner: Combiner
    top_k: int
    shop_filter: ShopFilter
