"""What a stage is given: one model of one site, as of one day."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import pyarrow as pa

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.parallel import MapTasks, map_serially
from footfall.reading.plan import Plan, read_plan
from footfall.reading.values import normalise_visitors
from footfall.settings import Settings
from footfall.trajectories.finder import VisitFinder

from .catalog import Catalog
from .lake import Lake, Manifest
from .stages import stages_of
from .training_window import TrainingWindow
from .user_key import make_user_key


@dataclass
class Run:
    settings: Settings
    model: str
    requested_day: date | None = None
    map_tasks: MapTasks = map_serially
    notes: list[str] = field(default_factory=list)
    """Lines for the closing summary."""
    _published: dict[str, dict[date, Manifest]] = field(default_factory=dict)

    @cached_property
    def lake(self) -> Lake:
        return Lake(f"{(self.settings.lake or '').rstrip('/')}/{self.settings.site}")

    @cached_property
    def clock(self) -> SiteClock:
        return SiteClock(self.settings.timezone, self.settings.hours)

    @property
    def source_table(self) -> str:
        return self.settings.source_table(self.model)

    @property
    def training_table(self) -> str:
        return "payments" if self.model == "locate" else "visits"

    def work_table(self, name: str) -> str:
        """The name of a table that only this model's stages read. Retention expires these too."""
        return f"_work/{self.model}/{name}"

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog.load(self.lake, self.source_table)

    def commit(self, catalog: Catalog) -> None:
        """A day that has lost all its rows leaves the tables first, as nothing would redo it."""
        for day in self.catalog.days.keys() - catalog.days.keys():
            for stage in stages_of(self.model, self.settings):
                for table in stage.tables:
                    self.lake.drop(table, day)
        catalog.commit(self.lake)
        self.catalog = catalog

    @property
    def clock_settings(self) -> tuple[str, int]:
        """What decides a row's business day and hour."""
        return self.settings.timezone, self.settings.hours.day_start_s

    @cached_property
    def as_of(self) -> date:
        """The newest day that this run may look at."""
        if day := self.requested_day or self.catalog.newest_day:
            return day
        raise FootfallError(f"input.{self.source_table} holds no rows.")

    @property
    def ingested_days(self) -> list[date]:
        return [day for day in self.catalog.days if day <= self.as_of]

    def published(self, table: str) -> dict[date, Manifest]:
        """A daily table's manifests up to `as_of`, read once. Who publishes keeps them current."""
        if table not in self._published:
            self._published[table] = self.lake.manifests(table, self.as_of)
        return self._published[table]

    @cached_property
    def window(self) -> TrainingWindow:
        return TrainingWindow.load(self.lake, self.work_table("window"), self.as_of)

    @property
    def day(self) -> date:
        """The newest day trained on, under which the training stages publish."""
        return self.window.days[-1]

    def training_rows(self) -> pa.Table:
        """The window's VISITS, every trip whole, or its PAYMENTS."""
        return self.window.read(self.lake, self.training_table)

    @cached_property
    def plan(self) -> Plan:
        return read_plan(self.settings.input.shops, self.settings.input.reading)

    @property
    def shops(self) -> pa.Table:
        return self.plan.shops

    @cached_property
    def finder(self) -> VisitFinder:
        settings = self.settings
        how = settings.cleaning, settings.visits, settings.stays, settings.matching
        return VisitFinder(self.plan.drawn, self.clock, *how)

    @cached_property
    def excluded_user_ids(self) -> list[str]:
        path = self.settings.input.excluded_users
        if path is None:
            return []
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise FootfallError(f"Can't read input.excluded_users, {path}: {error}.") from None
        user_ids = pa.array([line.strip().strip('"') for line in lines], pa.string())
        return sorted(set(normalise_visitors(user_ids).drop_null().to_pylist()))

    def user_key(self) -> bytes:
        """The secret that users' ids are hashed with, made on first use."""
        return make_user_key(self.settings)
