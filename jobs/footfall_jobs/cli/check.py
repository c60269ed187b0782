"""`footfall check`: the first stages on a sample of each input."""

from pathlib import Path

import click
import pyarrow as pa
import pyarrow.compute as pc

from footfall.errors import FootfallError
from footfall.reading.listing import require_files
from footfall.reading.plan import Plan
from footfall.report.setup import render_setup
from footfall.settings import Settings

from ..engine.console import console, counted
from ..engine.state import PipelineState
from ..pipelines.common.inputs import PLAN
from ..pipelines.models import check_retention, models_of
from .options import PATH, config_option
from .sample import read_sample


@click.command()
@config_option
@click.option(
    "--html", "page", type=PATH, metavar="FILE", help="Also draw the points on the floor plan."
)
def check(settings: Settings, page: Path | None) -> None:
    """The exit status is 1 if the points don't fit the plan, or there is nothing to learn from."""
    check_retention(settings)
    problems: list[str] = []
    trial, plan = None, None
    for model, pipeline in models_of(settings):
        state, table = PipelineState(settings, pipeline), model.source.input
        if settings.input.shops and plan is None:
            plan = state.load(PLAN)
            _describe_shops(plan)
        files = require_files(getattr(settings.input, table))
        console.print(f"{table}: {counted(len(files), 'file')}", style="bold")
        rows = read_sample(state, files)
        if not rows.num_rows:
            problems.append(f"The sample of input.{table} has no rows.")
            continue
        if plan and "shop_id" in rows.column_names:
            _describe_listed_share(rows, plan)
        tried, problem = model.try_sample(state, rows)
        trial = trial or tried
        problems += filter(None, [problem])
    # The page is written even when the check fails, since it is then needed most.
    if page:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(render_setup(settings.site, problems, trial), encoding="utf-8")
        console.print(f"Wrote {page}.")
    if problems:
        raise FootfallError("\n".join(problems))
    console.print("The sample reads correctly, and a run would find something to learn from.")


def _describe_shops(plan: Plan) -> None:
    unit = "degrees" if plan.projection else "metres"
    console.print(f"shops: {pc.count_distinct(plan.shops['shop_id']).as_py():,}", style="bold")
    if plan.drawn.num_rows:
        console.print(f"  {plan.drawn.num_rows:,} shapes in {unit}, on floors {plan.floors}")


def _describe_listed_share(rows: pa.Table, plan: Plan) -> None:
    is_listed = pc.is_in(rows["shop_id"], plan.shops["shop_id"])
    console.print(f"  {pc.mean(is_listed).as_py():.0%} are at a listed shop")
