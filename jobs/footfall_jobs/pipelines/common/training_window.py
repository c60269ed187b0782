"""The days that a training reads, and where its results go."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from datetime import date, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.settings import WindowSettings
from footfall.tables import MODEL_SCORES

from ...engine.scopes import Days
from ...engine.stage import Resource
from ...engine.state import PipelineState
from ...lake.datasets import Blob, Retention, Table, work_name
from ...lake.store import Manifest
from .ages import age_of, days_before, present_day

if TYPE_CHECKING:
    from footfall.evaluation.changes import DayRecord, Standing
    from footfall.evaluation.day_quality import DayProfile

TRIP_KEY = ["user_id", "trip_id"]
MAX_PAUSE_IN_TRIP = timedelta(days=7)


@dataclass(frozen=True)
class TrainingWindow:
    as_of: date
    published: dict[date, Manifest]
    """Every day of the table up to `as_of`, oldest first."""
    profiles: dict[date, DayProfile]
    """Of the same days."""
    days: list[date]
    """Those in the window, oldest first."""
    today: date
    """The day from which ages are counted."""
    reach: date
    """The first day that the window may hold, should left-out days or a change be taken back."""
    broken: dict[date, str]
    """Those that failed their check and haven't been accepted, with the reason."""
    standing: Standing
    """What the champion's scores say about the days."""
    read_day: Callable[[date], pa.Table]

    @property
    def left_out(self) -> dict[date, str]:
        return dict(sorted((self.standing.held | self.broken).items()))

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
        return {day: reason for day, reason in self.left_out.items() if day >= self.reach}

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

    def blob(
        self, name: str, retention: Retention = Retention.TRAINING, is_personal: bool = False
    ) -> Blob:
        return Blob(work_name(self.model, name), retention=retention, is_personal=is_personal)

    @property
    def scores(self) -> Table:
        return Table("model_scores", MODEL_SCORES, part=self.model)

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
        return self.blob("candidate", is_personal=True)

    @property
    def registered(self) -> Blob:
        return self.blob("registered")

    @cached_property
    def window(self) -> Resource[TrainingWindow]:
        reads = self.table, self.scores, self.accepted, self.checked, self.expired_profiles
        return Resource("window", self._choose_window, lambda window, _: window.digests, reads)

    @property
    def scope(self) -> Days:
        """One unit for the whole window, and none while every day is left out."""

        def rows_by_day(state: PipelineState) -> dict[date, int]:
            window = state.load(self.window)
            if not window.days and window.standing.held:
                return {}
            return {window.newest_day: window.rows}

        return Days(rows_by_day)

    def _choose_window(self, state: PipelineState) -> TrainingWindow:
        from footfall.evaluation.changes import Standing

        published, limits = state.manifests(self.table), state.settings.window
        profiles = {day: _profile(state, day, manifest) for day, manifest in published.items()}
        records = {day: record_of(each) for day, each in state.manifests(self.scores).items()}
        accepted = state.lake.days(self.accepted)
        standing = Standing.of(records, accepted, state.settings.quality)
        broken = self._broken_days(state, profiles, {*accepted, *standing.changed_days})

        # A day past its own age is about to expire, and mustn't live on in a training.
        age_days = age_of(self.table, state.settings.retention)
        today = present_day({day: profile.rows for day, profile in profiles.items()})
        first_day = days_before(today, age_days - 1)
        rows = {day: each.rows for day, each in published.items() if each.rows and day >= first_day}
        left_out = {*broken, *standing.held}
        recent = _recent_days({day: rows[day] for day in rows if day not in left_out}, limits)
        reach = min([*recent, *_recent_days(rows, limits)], default=date.min)
        days = _outweighed_by_change({day: rows[day] for day in recent}, standing)
        read_day = partial(state.lake.read, self.table)
        return TrainingWindow(
            state.as_of, published, profiles, days, today, reach, broken, standing, read_day
        )

    def _broken_days(
        self, state: PipelineState, profiles: dict[date, DayProfile], spared: Collection[date]
    ) -> dict[date, str]:
        from footfall.evaluation.day_quality import DayProfile, judge_day

        expired = state.manifests(self.expired_profiles)
        gone = expired.keys() - state.ledger.days.keys()
        known = profiles | {day: DayProfile(**expired[day].details) for day in gone}
        reasons = {day: judge_day(day, known, state.settings.quality) for day in profiles}
        return {day: reason for day, reason in reasons.items() if reason and day not in spared}


def record_of(manifest: Manifest) -> DayRecord:
    """From a day of `model_scores`."""
    from footfall.evaluation.changes import DayRecord

    return DayRecord(**manifest.details["record"])


def _recent_days(rows_by_day: Mapping[date, int], limits: WindowSettings) -> list[date]:
    chosen: list[date] = []
    rows = 0
    for day in reversed(list(rows_by_day)):
        if chosen and (chosen[0] - day).days >= limits.days and rows >= limits.min_rows:
            break
        chosen.append(day)
        rows += rows_by_day[day]
    return chosen[::-1]


def _outweighed_by_change(rows_by_day: Mapping[date, int], standing: Standing) -> list[date]:
    """The days since a change, and after a mild one as many before it as weigh less."""
    days = [day for day in rows_by_day if day >= standing.changed_on]
    room = sum(map(rows_by_day.__getitem__, days)) if standing.is_mild else 0
    for day in sorted(rows_by_day.keys() - set(days), reverse=True):
        room -= rows_by_day[day]
        if room <= 0:
            break
        days.insert(0, day)
    return days


def _profile(state: PipelineState, day: date, manifest: Manifest) -> DayProfile:
    from footfall.evaluation.day_quality import DayProfile

    # A manifest may also say how its day was made.
    names = manifest.details.keys() & {each.name for each in fields(DayProfile)}
    return DayProfile(
        **{name: manifest.details[name] for name in names},
        rejected_rows=state.ledger.rejected_rows(day),
        stays=manifest.rows + manifest.counts.get("unmatched", 0),
        unmatched_stays=manifest.counts.get("unmatched", 0),
    )
