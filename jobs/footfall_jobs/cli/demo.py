"""`footfall demo`."""

import re
from pathlib import Path

import click

from footfall.settings import load_settings

from ..engine.console import console
from ..engine.planner import EVERYTHING
from .options import PATH
from .run import run
from .simulate import is_simulated, simulate


@click.command()
@click.option(
    "--home",
    type=PATH,
    metavar="DIR",
    default="var/demo",
    show_default=True,
    help="Where its data, lake and MLflow store go.",
)
@click.pass_context
def demo(context: click.Context, home: Path) -> None:
    if not is_simulated(home):
        context.invoke(simulate, folder=home)
    configuration = home / "footfall.toml"
    text = configuration.read_text()
    configuration.write_text(re.sub(r'(?m)^home = "var"', 'home = "."', text))
    context.invoke(run, target=EVERYTHING, settings=load_settings(configuration), day=None)
    console.print("These figures are from simulated data.")
