"""What the two served models share: their folder, their input rules and their version."""

import json
import logging
from collections.abc import Mapping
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
from ..reading.kinds import Kind
from ..reading.reader import read_frame
from . import errors
from .signature import DEFAULT_TOP_K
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
    default_options: Mapping[str, Any] = {}
    """Those with which it answers through MLflow."""

    def load_context(self, context: PythonModelContext) -> None:
        self.load(Path(context.artifacts["served"]))

    def load(self, folder: Path) -> None:
        site = json.loads((folder / "site.json").read_text())
        check_format(site["format_version"], "The model")
        self.site = SiteRules(**site["rules"])
        self.clock = SiteClock(self.site.timezone, self.site.hours)
        self._key = key_from_environment() if self.site.excluded_users else None
        stamp = folder / VERSION_FILE_NAME
        self.version = (
            json.loads(stamp.read_text())["version"] if stamp.exists() else "unregistered"
        )

    def answer(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
        """Predictions for rows that the reader has already been over."""
        if top_k < 1:
            raise FootfallError("top_k must be 1 or more.")
        ranked = (
            self.rank(rows, top_k, **options) if rows.num_rows else self.predictions.empty_table()
        )
        return ranked.append_column("model_version", pa.repeat(self.version, ranked.num_rows))

    def rank(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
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
        return self.answer(rows, top_k, **self.default_options).to_pandas()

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
