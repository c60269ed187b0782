"""How long each table is kept, by `retention.tables` and by what is made from what."""

import itertools
import math
from collections.abc import Iterator, Mapping
from datetime import date

from footfall.errors import FootfallError
from footfall.settings import RetentionSettings

from ...engine.stage import Pipeline
from ...lake.datasets import IngestedTable, Retention, Table
from ...lake.deliveries.ledger import REJECTS

FOREVER = math.inf
_LONGEST_PAUSE_DAYS = 3
_STRAY_BELOW = 0.1


def present_day(rows_by_day: Mapping[date, int]) -> date:
    """From which ages are counted. It comes from the data, so a mistyped --date deletes nothing.

    Nor do misdated rows: a few don't make a day, and after a pause it takes three days to move on.
    """
    recent = sorted(list(rows_by_day.values())[-28:]) or [0]
    least_rows = _STRAY_BELOW * recent[len(recent) * 3 // 4]
    newest = [day for day, rows in rows_by_day.items() if rows >= least_rows][-3:] or [date.min]
    for day, following in itertools.pairwise(newest):
        if (following - day).days > _LONGEST_PAUSE_DAYS:
            return day
    return newest[-1]


def days_before(day: date, count: float) -> date:
    return date.fromordinal(int(max(day.toordinal() - count, 1)))


def age_of(table: Table, retention: RetentionSettings) -> float:
    """In days, as `retention.tables` gives it."""
    age = retention.tables.get(name_in_settings(table))
    return age if isinstance(age, int) else FOREVER


def name_in_settings(table: Table) -> str:
    return table.input if isinstance(table, IngestedTable) else table.name


def daily_tables(pipeline: Pipeline) -> list[Table]:
    """Those that `retention.tables` can name."""
    tables = (each for each in pipeline.datasets if isinstance(each, Table))
    return [table for table in tables if table.retention is Retention.DATA]


def derivations(pipeline: Pipeline) -> Iterator[tuple[Table, Table]]:
    """Each daily table with one that is made from it, in the order of the stages."""
    tables = daily_tables(pipeline)
    for stage in pipeline.stages:
        for source in (table for table in tables if table in stage.reads):
            yield from ((source, table) for table in tables if table in stage.writes)


def own_ages(pipeline: Pipeline, retention: RetentionSettings) -> dict[Table, float]:
    """In days, of the tables that don't go by `keep_days` alone."""
    named = [
        table for table in daily_tables(pipeline) if name_in_settings(table) in retention.tables
    ]
    ages = {table: age_of(table, retention) for table in named}
    for source, made in reversed(list(derivations(pipeline))):
        age = ages.get(made, FOREVER)
        # It would be pointless to drop ids from one table and keep them in the one before.
        if made.holds_visitors and source not in named and age < FOREVER:
            ages[source] = min(age, ages.get(source, FOREVER))
        if age < ages.get(source, FOREVER):
            raise FootfallError(
                f"retention.tables keeps {name_in_settings(made)} for {age} days, but it would be "
                f"made again from {name_in_settings(source)}. Give that {age} days or fewer."
            )
    # The same goes for a table that is written beside it, such as the trips' starts.
    others = set(daily_tables(pipeline)) - {*named, *dict(derivations(pipeline))}
    for stage in pipeline.stages:
        beside = [ages[each] for each in ages if each in stage.writes and each.holds_visitors]
        for table in (table for table in others if table in stage.writes and beside):
            ages |= {table: min(beside)} if table.holds_visitors else {}
    if REJECTS not in named and ages.get(pipeline.source, FOREVER) < FOREVER:
        ages[REJECTS] = ages[pipeline.source]
    return ages
