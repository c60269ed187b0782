"""Senders with every habit, at once, against a plain model of the rows that they mean."""

import gzip
import itertools
import shutil
import tempfile
import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from footfall_jobs.lake.files import Files
from support.sites import Site

START = datetime(2026, 2, 26)
ROWS_PER_HOUR, OPEN_HOURS = 25, range(10, 21)


class Killed(BaseException):
    pass


class Sender:
    """Has a database of shops by visitor and time, and means the rows that it has exported."""

    def __init__(self, name, folder, random):
        self.name, self.folder, self.random = name, folder, random
        self.database, self.meant = {}, {}

    def record(self, hour):
        for _ in range(ROWS_PER_HOUR if hour.hour in OPEN_HOURS else 0):
            self.add_row(hour + timedelta(minutes=self.random.randrange(60)))

    def add_row(self, time):
        self.database[f"{self.name}-{self.random.randrange(10**9)}", time] = "s1"

    def between(self, start, end):
        return [key for key in self.database if start <= key[1] < end]

    def correct(self, keys):
        """Changes some rows and removes others, though not among a period's first and last."""
        changed_share, removed_share = self.random.choice([(1, 0), (0.2, 0.1), (0, 0.3)])
        for key in sorted(keys, key=lambda key: key[1])[3:-3]:
            if self.random.random() < removed_share:
                del self.database[key]
                self.meant.pop(key, None)
            elif self.random.random() < changed_share:
                self.database[key] += "x"

    def export(self, path, keys):
        rows = {key: self.database[key] for key in keys if key in self.database}
        lines = [f"{visitor},{time},{shop}\n" for (visitor, time), shop in rows.items()]
        self.random.shuffle(lines)
        text = "".join(["user_id,arrived_at,shop_id\n", *lines]).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
        self.meant |= rows


def midnight(time):
    return time.replace(hour=0)


class Daily(Sender):
    """A file for each day that has ended. Files are later moved, corrected and deleted."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.paths, self.next_day = {}, START

    def send(self, now, corrects):
        while self.next_day < midnight(now):
            self.paths[self.next_day] = self.folder / f"{self.next_day:%F}.csv"
            self.export_day(self.next_day)
            self.next_day += timedelta(days=1)
        if corrects and self.paths:
            day = self.random.choice(list(self.paths))
            self.correct(self.between(day, day + timedelta(days=1)))
            self.export_day(day)

    def export_day(self, day):
        self.export(self.paths[day], self.between(day, day + timedelta(days=1)))

    def tidy(self, how):
        day = self.random.choice(list(self.paths))
        path, other = self.paths[day], f"{self.random.randrange(10**9)}.csv"
        if how == "delete":
            self.paths.pop(day).unlink()
        elif how == "send again":
            shutil.copy(path, path.with_name(other + "".join(path.suffixes[1:])))
        elif how == "rename":
            self.paths[day] = path.rename(path.with_name(other + "".join(path.suffixes[1:])))
        else:
            self.paths[day] = self.folder / "archive" / f"{other}.gz"
            self.export_day(day)
            path.unlink()


class Rolling(Sender):
    """One file with the last so many hours."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.window = timedelta(hours=self.random.choice([4, 12, 24, 36, 72]))

    def send(self, now, corrects):
        # A row at the very start that is dropped can't be told from one that the window has left.
        start = now - self.window
        if corrects and len(self.between(start, now)) > 100:
            self.correct(self.between(start + self.window / 2, now)[ROWS_PER_HOUR:])
        self.export(self.folder / "latest.csv", self.between(start, now))


class Cumulative(Sender):
    """One file with the month to date."""

    def send(self, now, corrects):
        first = midnight(now - timedelta(hours=1)).replace(day=1)
        if corrects:
            day = midnight(now) - timedelta(days=self.random.randrange(3))
            self.correct(self.between(max(day, first), day + timedelta(days=1)))
        self.export(self.folder / "month.csv", self.between(first, now))


class Overwriting(Sender):
    """One file with what is new since the last, and with some late and stray rows."""

    last_keys = ()

    def send(self, now, corrects):
        if corrects and len(self.last_keys) > ROWS_PER_HOUR:
            self.correct([key for key in self.last_keys if now - key[1] < timedelta(hours=3)])
        else:
            for _ in range(self.random.randrange(4)):
                self.add_row(now - timedelta(minutes=self.random.randrange(1, 3 * 24 * 60)))
            if self.random.random() < 0.2:
                self.add_row(now.replace(year=1999))
            self.last_keys = [key for key in self.database if key not in self.meant]
        self.export(self.folder / "new.csv", self.last_keys)
        self.last_keys = [key for key in self.last_keys if key in self.database]


class Spark(Sender):
    """Overwrites its folder with yesterday and today, in any number of parts."""

    def send(self, now, corrects):
        start = midnight(now) - timedelta(days=1)
        if corrects:
            self.correct(self.between(start, midnight(now)))
        shutil.rmtree(self.folder, ignore_errors=True)
        keys, count = self.between(start, now), self.random.randint(1, 3)
        job = uuid.UUID(int=self.random.getrandbits(128))
        for part in range(count):
            self.export(self.folder / f"part-{part:05}-{job}-c000.csv", keys[part::count])
        (self.folder / "_SUCCESS").touch()


SENDERS = Daily, Rolling, Cumulative, Overwriting, Spark


class Mall(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 2**32))
    def open(self, seed):
        self.scratch = tempfile.TemporaryDirectory()
        self.site, self.now = Site(Path(self.scratch.name)), START
        self.senders = [
            kind(kind.__name__, self.site.folder / "visits" / kind.__name__, Random(seed + number))
            for number, kind in enumerate(SENDERS)
        ]
        self.deliver(hours=37, correcting=set(), killed_at=None)

    @rule(
        hours=st.sampled_from([0, 1, 3, 7, 24]),
        correcting=st.sets(st.sampled_from(SENDERS)),
        killed_at=st.none() | st.integers(0, 30),
    )
    def deliver(self, hours, correcting, killed_at):
        for _ in range(hours):
            for sender in self.senders:
                sender.record(self.now)
            self.now += timedelta(hours=1)
        for sender in self.senders:
            sender.send(self.now, type(sender) in correcting)
        self.run(killed_at)

    @rule(
        how=st.sampled_from(["rename", "archive", "send again", "delete"]),
        killed_at=st.none() | st.integers(0, 3),
    )
    def tidy(self, how, killed_at):
        if self.senders[0].paths:
            self.senders[0].tidy(how)
            self.run(killed_at)

    def run(self, killed_at):
        steps = itertools.count()

        def mortal(method):
            def call(*arguments, **options):
                if next(steps) == killed_at:
                    raise Killed
                return method(*arguments, **options)

            return call

        changes = {name: mortal(getattr(Files, name)) for name in ("write", "delete")}
        with patch.multiple(Files, **changes), suppress(Killed):
            self.site.run("visits")
        self.site.run("visits")

        lake = self.site.table()
        times = lake["arrived_at"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
        held = sorted(zip(lake["user_id"], times, lake["shop_id"], strict=True))
        meant = sorted(
            (visitor, pd.Timestamp(time), shop)
            for sender in self.senders
            for (visitor, time), shop in sender.meant.items()
        )
        assert {*meant} - {*held} == set(), "lost"
        assert {*held} - {*meant} == set(), "stale"
        assert len(held) == len(meant), "doubled"

    def teardown(self):
        with suppress(AttributeError):
            self.scratch.cleanup()


@pytest.mark.parametrize(
    "malls", [pytest.param(6, marks=pytest.mark.slow), pytest.param(60, marks=pytest.mark.soak)]
)
def test_the_lake_always_holds_what_was_meant(malls):
    run_state_machine_as_test(Mall, settings=settings(max_examples=malls, stateful_step_count=14))
