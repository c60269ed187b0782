"""`footfall predict`: the champion's answers for a file."""

import logging
from pathlib import Path
from typing import Any

import click
import pyarrow.compute as pc

from footfall.errors import FootfallError
from footfall.privacy.texts import rejects_of
from footfall.privacy.visitors import Visitors
from footfall.reading.conform import Rows, describe_rejects
from footfall.reading.header import MissingColumnsError
from footfall.reading.listing import list_sources
from footfall.reading.plan_fit import check_fit
from footfall.reading.reader import naming, read_table
from footfall.settings import Settings
from footfall.shop_filter import ShopFilter
from footfall.storage import Location

from ..engine.console import counted
from ..engine.state import PipelineState
from ..pipelines.common.champion import key_option, takes_option
from ..pipelines.common.inputs import CLOCK, PLAN, read_id_list
from ..pipelines.common.model import ModelSpec
from ..pipelines.common.privacy import excluded_visitors
from ..pipelines.models import model_named
from ..tracking.packaging import load_service
from ..tracking.registry import CHAMPION, by_hand, open_registry
from ..tracking.store import has_store
from .options import LOCATION, MODEL, PATH, config_option
from .output import write_table

log = logging.getLogger(__name__)


@click.command()
@click.argument("name", metavar="MODEL", type=MODEL)
@config_option
@click.option(
    "--input",
    "source",
    type=LOCATION,
    metavar="FILE",
    required=True,
    help="Visits or points for next-shop; scans for locate.",
)
@click.option(
    "--output", type=PATH, metavar="FILE", required=True, help="CSV or Parquet, by its name."
)
@click.option(
    "--top-k",
    type=click.IntRange(min=1),
    metavar="K",
    default=5,
    show_default=True,
    help="Shops in each answer.",
)
@click.option(
    "--only-shops", type=LOCATION, metavar="FILE", help="Name only these shops; an id a line."
)
@click.option(
    "--exclude-shops", type=LOCATION, metavar="FILE", help="Never name these; an id a line."
)
@click.option(
    "--exclude-visited", is_flag=True, help="Never name a shop that the trip has been to."
)
def predict(
    name: str,
    settings: Settings,
    source: Location,
    output: Path,
    top_k: int,
    only_shops: Location | None,
    exclude_shops: Location | None,
    exclude_visited: bool,
) -> None:
    filters: dict[str, Any] = {"exclude_visited": True} if exclude_visited else {}
    if only_shops or exclude_shops:
        filters["shop_filter"] = ShopFilter(
            _read_shops(only_shops, "--only-shops"),
            _read_shops(exclude_shops, "--exclude-shops") or (),
        )
    click.echo(predict_file(settings, name, source, output, top_k, **filters))


def _read_shops(path: Location | None, option: str) -> tuple[str, ...] | None:
    return tuple(read_id_list(path, option, of_shops=True)) if path else None


def predict_file(
    settings: Settings, name: str, source: Location, output: Path, top_k: int, **filters: Any
) -> str:
    """Writes `output`, and returns a line that says what was done."""
    inputs = (Path(file.path).resolve() for each in list_sources(source) for file in each.files)
    if output.resolve() in inputs:
        raise FootfallError(f"The output {output} would replace the input.")
    model, pipeline = model_named(settings, name)
    state = PipelineState(settings, pipeline)
    read = _without_excluded(_read_queries(model, state, source), excluded_visitors(state))
    missing = FootfallError(
        f"{settings.registered_name(name)} has no champion yet: run `footfall run {name}`."
    )
    if not has_store(settings):
        raise missing
    with open_registry(settings, name) as registry:
        if (champion := registry.aliased(CHAMPION)) is None:
            raise missing
        if registry.training_of(champion) is None:
            raise FootfallError(f"{registry.name} can't be asked here, as {by_hand(champion)}.")
        if not registry.has_files(champion):
            raise FootfallError(
                f"The files of {registry.name} version {champion.version} are missing. "
                f"Bring them back, or run `footfall run {name}`."
            )
        service = load_service(registry, champion, model.service)
    if not all(takes_option(service.model, option) for option in filters):
        raise FootfallError(
            f"{registry.name} version {champion.version} can't filter its answer in this way. "
            "Filters need a model trained by footfall 0.2.0 or later, and --exclude-visited is "
            "for next-shop."
        )
    try:
        answers = service.answer(read.rows, top_k, **filters, **key_option(service.model, settings))
    except Exception as error:
        # The model runs its own copy of the library, with its own class of error.
        if type(error).__name__ == FootfallError.__name__:
            raise FootfallError(f"{source}: {error}") from None
        raise

    write_table(answers, output)
    rejects = output.with_name(f"{output.name}.rejects.csv")
    rejects.unlink(missing_ok=True)
    if read.rejects.num_rows:
        write_table(read.rejects, rejects)
        log.warning("Rows were set aside in %s: %s.", rejects, describe_rejects(read.reject_counts))
    firsts = answers.filter(pc.equal(answers["rank"], 1))
    fallbacks = firsts.filter(firsts["is_fallback"])
    return (
        f"Wrote {output}: {firsts.num_rows:,} answers from {registry.name} version "
        f"{champion.version}, {fallbacks.num_rows:,} of them fallbacks."
    )


def _without_excluded(read: Rows, excluded: Visitors) -> Rows:
    """By the list as it is now, which may be newer than the champion's."""
    is_excluded = excluded.among(read.rows["user_id"])
    if count := int(is_excluded.sum()):
        log.info("input.excluded_users leaves %s unanswered.", counted(count, "row"))
    rejects = read.rejects.filter(~rejects_of(read.rejects, excluded))
    return Rows(read.rows.filter(~is_excluded) if count else read.rows, rejects)


def _read_queries(model: ModelSpec, state: PipelineState, source: Location) -> Rows:
    """As the first kind whose columns the file has."""
    failures = {}
    for kind in model.query_kinds:
        try:
            read = read_table(source, kind, state.settings.input.reading, state.load(CLOCK))
        except MissingColumnsError as error:
            failures[kind.table] = error
            continue
        if kind.table == "points":
            with naming(source):
                check_fit(read.rows, state.load(PLAN))
        return read
    if len(failures) == 1:
        raise failures.popitem()[1]
    raise FootfallError("\n".join(f"As {table}: {error}" for table, error in failures.items()))
