"""The `footfall` command. Each command imports what it needs, so that `--help` is instant."""

import os
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from footfall import __version__
from footfall.errors import FootfallError

if TYPE_CHECKING:
    from footfall.settings import Settings

MODELS = click.Choice(["next-shop", "locate"])
DAY = click.DateTime(["%Y-%m-%d"])
PATH = click.Path(path_type=Path)


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (FootfallError, OSError) as error:
            if os.environ.get("FOOTFALL_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            advice = (
                ""
                if isinstance(error, FootfallError)
                else "\nWhat was published is whole: mend this and run again."
            )
            raise click.ClickException(f"{error}{advice}") from None


def _load(_context: click.Context, _option: click.Parameter, path: Path) -> "Settings":
    from footfall.settings import load_settings

    from .console import show_our_logs

    show_our_logs()
    return load_settings(path)


def _to_date(
    _context: click.Context, _option: click.Parameter, moment: datetime | None
) -> date | None:
    return moment.date() if moment else None


config_option: Callable[..., Any] = click.option(
    "--config", "settings", type=PATH, metavar="FILE", default="footfall.toml", show_default=True,
    callback=_load, help="The site's configuration.",
)  # fmt: skip
date_option: Callable[..., Any] = click.option(
    "--date", "day", type=DAY, metavar="YYYY-MM-DD", callback=_to_date,
    help="The newest business day to use.  [default: the newest in the input]",
)  # fmt: skip


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Turn a mall's positioning data into next-shop and locate models."""


@main.command()
@click.option(
    "--home",
    type=PATH,
    metavar="DIR",
    default="var/demo",
    show_default=True,
    help="Where its data, lake and MLflow store go.",
)
def demo(home: Path) -> None:
    """Simulate a mall, and train and register both models."""
    from .demo import run_demo

    run_demo(home)


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option(
    "--scale", type=click.Choice(["tiny", "small", "paper"]), default="small", show_default=True
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--system",
    type=click.Choice(["paper", "uwb", "ble", "wifi", "cloud-wifi", "sparse", "ble-sleeping"]),
    default="paper",
    show_default=True,
    help="The positioning system.",
)
def simulate(folder: Path, scale: Any, seed: int, system: str) -> None:
    """Write a simulated mall's files and ground truth."""
    from .demo import simulate_into

    simulate_into(folder, scale, seed, system)


@main.command()
@click.argument("folder", type=PATH, metavar="DIR", default=".")
@click.option(
    "--timezone",
    prompt="The site's time zone, such as Asia/Shanghai",
    help="An IANA name, such as Asia/Shanghai.",
)
def init(folder: Path, timezone: str) -> None:
    """Write a commented footfall.toml for the files in a folder."""
    from .init import write_configuration

    click.echo(write_configuration(folder, timezone))


@main.command()
@config_option
@click.option(
    "--html", "page", type=PATH, metavar="FILE", help="Also draw the points on the floor plan."
)
def check(settings: "Settings", page: Path | None) -> None:
    """Try the configuration on a sample, without Spark.

    The exit status is 1 if the points don't fit the plan, or there is nothing to learn from.
    """
    from .check import check_site

    check_site(settings, page)


@main.command()
@click.argument("target")
@config_option
@date_option
def run(target: str, settings: "Settings", day: date | None) -> None:
    """Run TARGET, and whatever is stale before it.

    TARGET is next-shop, locate, all, or a stage such as visits.
    """
    from .runner import run_target
    from .summary import show_summary

    show_summary(settings, run_target(settings, target, day), day)


@main.command()
@click.argument("model", type=MODELS)
@config_option
@click.option(
    "--input",
    "source",
    type=PATH,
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
def predict(model: str, settings: "Settings", source: Path, output: Path, top_k: int) -> None:
    """Write the champion's predictions for a file."""
    from .predict import predict_file

    click.echo(predict_file(settings, model, source, output, top_k))


@main.command()
@config_option
@click.option(
    "--days",
    type=click.IntRange(min=1),
    default=21,
    show_default=True,
    help="How many of the newest days to list.",
)
def status(settings: "Settings", days: int) -> None:
    """Show each day's state, and each model's champion."""
    from .status import show_status

    show_status(settings, days)


@main.command()
@click.argument("day", type=DAY, metavar="YYYY-MM-DD", callback=_to_date)
@config_option
@click.option("--model", type=MODELS, help="[default: each model that left it out]")
def accept(day: date, settings: "Settings", model: str | None) -> None:
    """Let a day that failed its check into training."""
    from .operations import accept_day

    click.echo(accept_day(settings, day, model))


@main.command()
@click.argument("file", type=PATH)
@config_option
def forget(file: Path, settings: "Settings") -> None:
    """Withdraw the rows of a file that came by mistake."""
    from .operations import forget_file

    click.echo(forget_file(settings, file))


@main.command()
@click.argument("model", type=MODELS, required=False)
@config_option
def rollback(model: str | None, settings: "Settings") -> None:
    """Restore the previous champion."""
    from .operations import roll_back

    click.echo(roll_back(settings, model))


@main.command()
@click.argument("name")
@config_option
@date_option
def experiment(name: str, settings: "Settings", day: date | None) -> None:
    """Repeat one of the papers' experiments, as nested MLflow runs.

    NAME is window, alpha, hmm or routing for next-shop, and features, candidates, normalisation
    or timing for locate.
    """
    from .experiment import run_experiment

    result = run_experiment(settings, name, day)
    click.echo(f"\n{result.title}\n\n{result.trials.round(3).to_string(index=False)}")
