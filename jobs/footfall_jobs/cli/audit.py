"""`footfall audit`."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import click
import pyarrow as pa

from footfall.privacy.pseudonyms import PREFIX
from footfall.privacy.texts import mentions
from footfall.privacy.visitors import Visitors
from footfall.settings import Settings
from footfall.storage import Location

from ..engine.console import counted
from ..engine.locks import locked_state
from ..engine.state import PipelineState
from ..lake.datasets import Blob, Table
from ..lake.privacy.search import counts_in_blob, stored_parts, their_rows
from ..pipelines.common.delivery_notices import span_of_days
from ..pipelines.models import stored_models
from ..tracking.registry import open_registry
from ..tracking.store import has_store
from .options import PATH, config_option
from .output import write_table
from .subject_request import Request, id_options


@click.command()
@id_options
@config_option
@click.option(
    "--export", "folder", type=PATH, metavar="DIR", help="Write their rows there, a CSV a table."
)
def audit(
    ids: tuple[str, ...], id_file: Location | None, settings: Settings, folder: Path | None
) -> None:
    """The exit status is 1 while footfall holds any of them."""
    request, models = Request.of(settings, ids, id_file), stored_models(settings)
    places: list[str] = []
    found: dict[str, dict[tuple[date, str], pa.Table]] = defaultdict(dict)
    for _, pipeline in models:
        with locked_state(settings, pipeline) as state:
            for day, part, rows in _rows_in_tables(state, request):
                found[part.name][day, part.part] = rows
            places += _other_places(state, request)
    for name, parts in found.items():
        rows, days = pa.concat_tables(parts.values()), {day for day, _ in parts}
        click.echo(f"{name}: {counted(rows.num_rows, 'row')}, of {span_of_days(days)}")
        if folder:
            write_table(rows, folder / f"{name.strip('_').replace('/', '_')}.csv")

    names = dict.fromkeys(model.name for model, _ in models)
    for name in names if has_store(settings) else ():
        with open_registry(settings, name) as registry:
            places += [f"{each.name}: their hashed history" for each in request.models(registry)]
    for place in dict.fromkeys(places):
        click.echo(place)
    if found or places:
        raise click.exceptions.Exit(1)
    click.echo("footfall holds nothing of theirs.")


def _rows_in_tables(
    state: PipelineState, request: Request
) -> Iterator[tuple[date, Table, pa.Table]]:
    lake, datasets = state.lake, state.pipeline.datasets
    tables = [each for each in datasets if isinstance(each, Table) and each.holds_visitors]
    parts = [part for table in tables for part in stored_parts(lake, table, state.ledger.table)]
    per_file = state.settings.input.visitor_per_file
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        found = threads.map(
            lambda at: their_rows(lake, at[1], at[0], request.visitors, per_file), parts
        )
        yield from ((*part, rows) for part, rows in zip(parts, found, strict=True) if rows.num_rows)


def _other_places(state: PipelineState, request: Request) -> Iterator[str]:
    lake, ledger = state.lake, state.ledger
    for blob in state.pipeline.datasets:
        if isinstance(blob, Blob) and blob.holds_visitors:
            searches = {
                day: counts_in_blob(lake, blob, day, request.visitors, request.hashes)
                for day in lake.days(blob)
            }
            if days := [day for day, counts in searches.items() if any(counts)]:
                yield f"{blob.name}: in the training of {span_of_days(days)}"
    # A pseudonym in a path is no more than the ledger needs to keep their file out.
    names = pa.array([name for name in ledger.names if PREFIX not in name], pa.string())
    # A number in a file's name is more likely its date.
    telling = Visitors.of(
        [each for each in request.ids if not each.isdigit()], request.visitors.key
    )
    if count := int(mentions(names, telling).sum()):
        yield f"{ledger.path}: in the names of {counted(count, 'raw file')}"
