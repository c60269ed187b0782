"""A site whose sender delivers a day of 600 visits in any way."""

import shutil
import uuid

import pandas as pd
from deltalake import DeltaTable, write_deltalake

from support.sites import Site, visits_of

COLUMNS = ["user_id", "shop_id", "arrived_at", "left_at"]


class Sender(Site):
    def send(self, name, *parts):
        """Delivers a file, and runs."""
        path = self.deliver(pd.concat(parts), f"visits/{name}")
        self.run("visits")
        return path

    def write_as_spark(self, *parts, mode="overwrite", is_marked=True):
        folder, job = self.folder / "visits/out", uuid.uuid4()
        if mode == "overwrite":
            shutil.rmtree(folder, ignore_errors=True)
        for number, rows in enumerate(parts):
            self.deliver(rows, f"visits/out/part-{number:05}-{job}-c000.csv")
        if is_marked:
            (folder / "_SUCCESS").touch()
        self.run("visits")
        return folder

    def write_as_delta(self, *parts, **how):
        write_deltalake(self.folder / "visits", pd.concat(parts, ignore_index=True), **how)
        self.run("visits")

    def delete_in_delta(self, predicate):
        DeltaTable(self.folder / "visits").delete(predicate)
        self.run("visits")

    def then(self, *command):
        done = self.command(*command)
        assert done.exit_code == 0, done.output
        self.run("visits")
        return done.output

    def assert_holds(self, *parts):
        held = self.table()[COLUMNS]
        for name in ("arrived_at", "left_at"):
            held[name] = held[name].dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
        held, meant = (
            rows.sort_values(COLUMNS, ignore_index=True) for rows in (held, pd.concat(parts))
        )
        pd.testing.assert_frame_equal(held, meant, check_dtype=False)

    def told(self, event):
        return [each for each in self.events() if each["event"] == event]


def between(rows, first_hour, last_hour):
    return rows[rows["arrived_at"].dt.hour.between(first_hour, last_hour - 1)]


def late(number, count=3, name="late"):
    """Spread over the day."""
    return visits_of(number).sample(count, random_state=len(name)).assign(user_id=name)


def dated(year):
    row = visits_of(0)[:1]
    return row.assign(**{name: row[name].iloc[0].replace(year=year) for name in COLUMNS[2:]})


def shifted(rows, by):
    return rows.assign(**{name: rows[name] + pd.Timedelta(by) for name in COLUMNS[2:]})


def in_other_shops(rows):
    return rows.assign(shop_id=rows["shop_id"] + "x")
