"""`footfall simulate` and `footfall demo`."""

import re
from pathlib import Path

from footfall.errors import FootfallError
from footfall.settings import load_settings
from footfall.simulate.mall import Scale
from footfall.simulate.positioning import SYSTEMS
from footfall.simulate.site import simulate_site

from .console import console, progress_bar, show_our_logs
from .runner import run_target
from .summary import show_summary

_MARK = ".simulated"


def simulate_into(folder: Path, scale: Scale, seed: int, system: str = "paper") -> None:
    """Only into a folder with no real site's files, since those would be overwritten."""
    show_our_logs()
    mark, recipe = folder / _MARK, f"{scale} {seed} {system}"
    is_taken = any((folder / name).exists() for name in ("raw", "footfall.toml"))
    if is_taken and not (mark.exists() and mark.read_text().startswith(recipe + "\n")):
        raise FootfallError(f"{folder} already holds another site. Choose an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    mark.write_text(f"{recipe}\n")
    with progress_bar("Simulating") as show:
        counts = simulate_site(
            folder, scale, seed, lambda _, done, total: show(done, total), SYSTEMS[system]
        )
    mark.write_text(f"{recipe}\ncomplete\n")
    written = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())
    console.print(f"Simulated {written}.\nConfiguration: {folder / 'footfall.toml'}")


def run_demo(home: Path) -> None:
    show_our_logs()
    if not (home / _MARK).exists() or "complete" not in (home / _MARK).read_text():
        simulate_into(home, "small", 0)
    configuration = home / "footfall.toml"
    text = configuration.read_text()
    configuration.write_text(re.sub(r'(?m)^home = "var"', 'home = "."', text))
    settings = load_settings(configuration)
    show_summary(settings, run_target(settings, "all"), None)
    console.print("These figures are from simulated data.")
