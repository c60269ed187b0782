"""What the two served models share: their folder, their input rules and their version."""

import json
import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from mlflow.pyfunc import PythonModel, PythonModelContext

from ..clock import SiteClock
from ..errors import FootfallError
from ..formats import FORMAT_VERSION, check_format
from ..privacy.pseudonyms import key_check_of
from ..privacy.visitors import Visitors
from ..reading.conform import describe_rejects
from ..reading.frames import Frame
from ..reading.header import fit_of
from ..reading.ids import spell_shops
from ..reading.kinds import Kind
from ..reading.reader import read_frame
from ..shop_filter import EVERY_SHOP, ShopFilter
from . import errors
from .signature import ANY_SHOP, DEFAULT_TOP_K
from .site import SiteRules
from .user_key import KEY_FILE_NAME, KEY_FILE_VARIABLE, key_from_environment

# Not `__name__`, which differs in each model's copy of the library.
log = logging.getLogger("footfall.serving")
VERSION_FILE_NAME = "registered_version.json"


class Service(PythonModel):
    """A model with the site's rules for reading its input."""

    kinds: tuple[Kind, ...]
    """The kinds of input that it takes, in order of preference."""
    predictions: pa.Schema
    requirements: tuple[str, ...] = (
        "mlflow",
        "numba",
        "numpy",
        "pandas",
        "pyarrow",
        "pydantic",
        "shapely",
        "tzdata",
    )
    switches: tuple[str, ...] = ()
    """Its own parameters that are true or false."""
    model: Any

    def load_context(self, context: PythonModelContext) -> None:
        self.load(Path(context.artifacts["served"]))

    def load(self, folder: Path) -> None:
        site = json.loads((folder / "site.json").read_text())
        check_format(site["format_version"], "The model")
        self.site = SiteRules(**site["rules"])
        self.clock = SiteClock(self.site.timezone, self.site.hours)
        self._key, self._has_warned = key_from_environment(), False
        stamp = folder / VERSION_FILE_NAME
        self.version = (
            json.loads(stamp.read_text())["version"] if stamp.exists() else "unregistered"
        )

    def answer(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
        """Predictions for rows that the reader has already been over."""
        if top_k < 1:
            raise FootfallError("top_k must be 1 or more.")
        # A trial of the packaging names no key, and has no need of one.
        if "user_key" in options and not self._has_warned:
            self._warn_unless_users_are_known(options["user_key"])
        if (shop_filter := options.get("shop_filter", EVERY_SHOP)).listed:
            self._warn_of_unknown_shops(shop_filter)
        options.setdefault("user_key", self._key)
        ranked = (
            self.rank(rows, top_k, **options) if rows.num_rows else self.predictions.empty_table()
        )
        return ranked.append_column("model_version", pa.repeat(self.version, ranked.num_rows))

    def rank(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
        raise NotImplementedError

    @property
    def shop_ids(self) -> frozenset[str]:
        """Those that it can name."""
        raise NotImplementedError

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        try:
            return self._predict(_as_frame(model_input), params or {})
        except FootfallError as error:
            raise errors.FootfallError(str(error)) from None

    def _predict(self, frame: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
        reading = self.site.reading
        kind = max(self.kinds, key=lambda kind: fit_of(Frame(frame).header(kind, reading)))
        read = read_frame(frame, kind, reading, self.clock)
        if read.rejects.num_rows and not params.get("skip_bad_rows"):
            raise FootfallError(
                f"Rows can't be read: {describe_rejects(read.reject_counts)}. "
                "Mend them, or pass the parameter skip_bad_rows."
            )
        top_k = DEFAULT_TOP_K if params.get("top_k") is None else params["top_k"]
        is_excluded = self._excluded.among(read.rows["user_id"])
        rows = read.rows.filter(~is_excluded) if is_excluded.any() else read.rows
        options = {name: bool(params.get(name)) for name in self.switches}
        shop_filter = _shop_filter(params)
        return self.answer(
            rows, top_k, user_key=self._key, shop_filter=shop_filter, **options
        ).to_pandas()

    def _warn_of_unknown_shops(self, shop_filter: ShopFilter) -> None:
        if unknown := sorted(shop_filter.listed - self.shop_ids):
            log.warning(
                "The model (version %s) knows no shop for %d of the filters' %d ids, such as %s.",
                *(self.version, len(unknown), len(shop_filter.listed), str(unknown[:3])[1:-1]),
            )

    def _warn_unless_users_are_known(self, key: bytes | None) -> None:
        if self.model.key_check not in (None, key_check_of(key)):
            self._has_warned = True
            log.warning(
                "The model (version %s) has users' past shops, but %s, so every user counts "
                "as unseen and it answers less well. Set %s to the %s that it was trained with.",
                self.version,
                "was given another key than theirs" if key else "no key to them",
                KEY_FILE_VARIABLE,
                KEY_FILE_NAME,
            )

    @cached_property
    def _excluded(self) -> Visitors:
        listed = self.site.excluded_users
        if listed and (key := self._key) and key_check_of(key) == self.site.key_check:
            return Visitors(key, listed)
        if listed:
            log.warning(
                "The model (version %s) can't tell who is on the site's exclusion list, and "
                "answers for everyone. Set %s to the site's %s.",
                *(self.version, KEY_FILE_VARIABLE, KEY_FILE_NAME),
            )
        return Visitors(b"", {})


def _shop_filter(params: dict[str, Any]) -> ShopFilter:
    only, excluded = params.get("only_shops", [ANY_SHOP]), params.get("exclude_shops", [])
    only_shops = None if ANY_SHOP in only else tuple(spell_shops(only))
    return ShopFilter(only_shops, tuple(spell_shops(excluded)))


def _as_frame(rows: Any) -> pd.DataFrame:
    """With no input schema, MLflow passes on records, columns or one record as they came."""
    is_record = isinstance(rows, dict) and not any(map(pd.api.types.is_list_like, rows.values()))
    try:
        return pd.DataFrame([rows] if is_record else rows)
    except ValueError, TypeError, AttributeError:
        raise FootfallError(
            "The input is no table. Give records, or columns that are all of one length."
        ) from None


def save_site(folder: Path, rules: SiteRules) -> None:
    site = {"format_version": FORMAT_VERSION, "rules": rules.model_dump(mode="json")}
    (folder / "site.json").write_text(json.dumps(site, indent=1))
