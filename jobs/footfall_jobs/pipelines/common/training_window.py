"""The days that a training reads, and where its results go."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING

import pyarrow as pa

from footfall.errors import FootfallError

from ...engine.scopes import Days
from ...engine.stage import Resource
from ...engine.state import PipelineState
from ...lake.datasets import Blob, Retention, Table, work_name
from ...lake.store import Manifest

if TYPE_CHECKING:
    from footfall.evaluation.day_quality import DayProfile

TRIP_KEY = ["user_id", "trip_id"]
MAX_PAUSE_IN_TRIP = timedelta(days=7)


@dataclass(frozen=True)
class TrainingWindow:
    as_of: date
    published: dict[date, Manifest]
    """Every day of the table up to `as_of`, oldest first."""
    profiles: dict[date, "DayProfile"]
    """Of the same days."""
    days: list[date]
    """Those in the window, oldest first."""
    left_out: dict[date, str]
    """Those that failed their check and haven't been accepted, with the reason."""
    read_day: Callable[[date], pa.Table]

    @property
    def digests(self) -> dict[date, str]:
        return {day: self.published[day].digest for day in self.days}

    @property
    def rows(self) -> int:
        return sum(self.published[day].rows for day in self.days)

    @property
    def newest_day(self) -> date:
        """Under which the training stages store their results."""
        if not self.days:
            raise FootfallError(
                f"There is nothing to train on up to {self.as_of}. "
                "`footfall status` shows what became of each day's rows."
            )
        return self.days[-1]

    @property
    def gaps(self) -> dict[date, str]:
        """The days left out that the window would otherwise hold."""
        first_day = min(self.days, default=date.min)
        return {day: reason for day, reason in self.left_out.items() if day > first_day}

    def read(self) -> pa.Table:
        """The window's rows, with every trip whole."""
        rows = pa.concat_tables(map(self.read_day, self.days))
        if "trip_id" not in rows.column_names:
            return rows.combine_chunks()
        # A trip with its own id may have begun before the window, or run into a day left out.
        trips = rows.select(TRIP_KEY).group_by(TRIP_KEY).aggregate([])
        parts, reached = [rows], self.days[0]
        earlier_days = (day for day in self.published if day < self.days[0])
        for day in sorted({*earlier_days, *self.left_out}, reverse=True):
            if reached - day > MAX_PAUSE_IN_TRIP:
                break
            rest = self.read_day(day).join(trips, TRIP_KEY, join_type="left semi")
            if rest.num_rows:
                parts.append(rest)
                reached = min(reached, day)
        return pa.concat_tables(parts).combine_chunks()


@dataclass(frozen=True)
class TrainingData:
    """The table that a model is trained on, and the datasets that every training has."""

    model: str
    table: Table
    time_column: str

    def blob(self, name: str, retention: Retention = Retention.TRAINING) -> Blob:
        return Blob(work_name(self.model, name), retention=retention)

    @property
    def accepted(self) -> Blob:
        """The days that `footfall accept` let in."""
        return self.blob("accepted", Retention.DATA)

    @property
    def notified(self) -> Blob:
        """The days that an event was delivered about. The fingerprint is its message."""
        return self.blob("notified", Retention.DATA)

    @property
    def expired_profiles(self) -> Blob:
        """What expired days were like, so that later ones are judged as before."""
        return self.blob("expired_profiles", Retention.PROFILE)

    @property
    def checked(self) -> Blob:
        """The nights whose window was checked."""
        return self.blob("window", Retention.DATA)

    @property
    def candidate(self) -> Blob:
        """A trained model and its evaluation, between training and registration."""
        return self.blob("candidate")

    @property
    def registered(self) -> Blob:
        return self.blob("registered")

    @cached_property
    def window(self) -> Resource[TrainingWindow]:
        reads = self.table, self.accepted, self.checked, self.expired_profiles
        return Resource("window", self._choose_window, lambda window, _: window.digests, reads)

    @property
    def scope(self) -> Days:
        """One unit for the whole window."""

        def rows_by_day(state: PipelineState) -> dict[date, int]:
            window = state.load(self.window)
            return {window.newest_day: window.rows}

        return Days(rows_by_day)

    def _choose_window(self, state: PipelineState) -> TrainingWindow:
        published, limits = state.manifests(self.table), state.settings.window
        profiles = {day: _profile(state, day, manifest) for day, manifest in published.items()}
        left_out = self._left_out_days(state, profiles)
        usable = [day for day, each in published.items() if day not in left_out and each.rows]
        chosen, rows = [], 0
        for day in reversed(usable):
            if (usable[-1] - day).days >= limits.days and rows >= limits.min_rows:
                break
            chosen.append(day)
            rows += published[day].rows
        read_day = partial(state.lake.read, self.table)
        return TrainingWindow(state.as_of, published, profiles, chosen[::-1], left_out, read_day)

    def _left_out_days(
        self, state: PipelineState, profiles: dict[date, "DayProfile"]
    ) -> dict[date, str]:
        from footfall.evaluation.day_quality import DayProfile, judge_day

        expired = state.manifests(self.expired_profiles)
        known = {day: DayProfile(**each.details) for day, each in expired.items()} | profiles
        accepted = state.lake.days(self.accepted)
        reasons = {day: judge_day(day, known, state.settings.quality) for day in profiles}
        return {day: reason for day, reason in reasons.items() if reason and day not in accepted}


def _profile(state: PipelineState, day: date, manifest: Manifest) -> "DayProfile":
    from footfall.evaluation.day_quality import DayProfile

    return DayProfile(
        **manifest.details,
        rejected_rows=state.ledger.rejected_rows(day),
        stays=manifest.rows + manifest.counts.get("unmatched", 0),
        unmatched_stays=manifest.counts.get("unmatched", 0),
    )
