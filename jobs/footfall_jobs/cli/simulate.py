"""`footfall simulate`."""

from pathlib import Path
from typing import get_args

import click

from footfall.errors import FootfallError
from footfall.simulate.mall import Scale
from footfall.simulate.positioning import SYSTEMS
from footfall.simulate.scans import simulate_scan_site
from footfall.simulate.site import simulate_site

from ..engine.console import console, progress_bar
from .options import PATH

_MARK = ".simulated"


@click.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--scale", type=click.Choice(get_args(Scale)), default="small", show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--system",
    type=click.Choice(list(SYSTEMS)),
    default="paper",
    show_default=True,
    help="The positioning system.",
)
@click.option(
    "--scan-interval",
    "scan_interval_s",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="An app scans the Wi-Fi this often, in place of a positioning system.",
)
def simulate(
    folder: Path, scale: Scale, seed: int, system: str, scan_interval_s: int | None
) -> None:
    """A folder that holds another site's files is refused, since those would be overwritten."""
    mark, recipe = folder / _MARK, f"{scale} {seed} {scan_interval_s or system}"
    is_taken = any((folder / name).exists() for name in ("raw", "footfall.toml"))
    if is_taken and not (mark.exists() and mark.read_text().startswith(recipe + "\n")):
        raise FootfallError(f"{folder} already holds another site. Choose an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    mark.write_text(f"{recipe}\n")
    with progress_bar("Simulating") as show:

        def on_progress(_label: str, done: int, total: int) -> None:
            show(done, total)

        if scan_interval_s:
            counts = simulate_scan_site(folder, scale, seed, on_progress, scan_interval_s)
        else:
            counts = simulate_site(folder, scale, seed, on_progress, SYSTEMS[system])
    mark.write_text(f"{recipe}\ncomplete\n")
    written = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())
    console.print(f"Simulated {written}.\nConfiguration: {folder / 'footfall.toml'}")


def is_simulated(folder: Path) -> bool:
    return (folder / _MARK).exists() and "complete" in (folder / _MARK).read_text()
