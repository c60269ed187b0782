"""`footfall init`: a configuration for a folder of files, told apart by their columns."""

import glob
import json
import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click

from footfall.errors import FootfallError
from footfall.reading import kinds
from footfall.reading.batches import Slice
from footfall.reading.files import InputFile
from footfall.reading.listing import list_sources
from footfall.reading.reader import raw_batches
from footfall.reading.settings import ReadingSettings
from footfall.settings import load_settings

from .options import PATH

_TEMPLATE = """\
# Paths are relative to this file. `footfall check` tries these settings on a sample.
site = {site}  # the prefix of the models' names
home = "var"  # the lake and the embedded MLflow store
timezone = {timezone}  # of times that have no zone

[input]  # each a file, folder or glob
{inputs}
# encoding = "gbk"  # for CSV that isn't UTF-8
# excluded_users = "staff.txt"  # one user_id a line

[privacy]
pseudonymise = true  # store keyed hashes for visitors' ids; back up var/{name}/user.key

# Other column names, or positions from 1 for files without a header:
# [input.columns.points]
# user_id = "mac"

# Points outside opening hours are dropped. The hours may cross midnight.
# [hours]
# opens = "10:00"
# closes = "22:00"
"""
_KINDS = (kinds.POINTS, kinds.VISITS, kinds.PAYMENTS, kinds.VISITOR_SCANS, kinds.SHOPS)
# Payments with a GPS fix have all the columns of points but the floor.
_POINTS_ON_FLOORS = replace(kinds.POINTS, required=(*kinds.POINTS.required, "floor"))
_KINDS_IN_TURN = (
    *(_POINTS_ON_FLOORS, kinds.VISITS, kinds.PAYMENTS),
    *(kinds.VISITOR_SCANS, kinds.POINTS, kinds.SHOPS),
)


@click.command()
@click.argument("folder", type=PATH, metavar="DIR", default=".")
@click.option(
    "--timezone",
    prompt="The site's time zone, such as Asia/Shanghai",
    help="An IANA name, such as Asia/Shanghai.",
)
def init(folder: Path, timezone: str) -> None:
    path = folder / "footfall.toml"
    if path.exists():
        raise FootfallError(f"{path} exists already, and is left as it is.")
    folder = folder.absolute()
    found = _sort_by_table(folder)
    if not found.keys() - {"shops"}:
        raise FootfallError(
            f"No file under {folder} has the columns of points, visits or payments. "
            "Write footfall.toml by hand, naming your columns under [input.columns]."
        )
    if "points" in found:
        found.pop("visits", None)
    if found.keys() & {"points", "visits"}:
        found.pop("scans", None)
    patterns = {table: _pattern(table, paths, folder) for table, paths in found.items()}
    inputs = [
        f"{kind.table} = {_toml(patterns[kind.table])}"
        if kind.table in patterns
        else f'# {kind.table} = "…"'
        for kind in _KINDS
    ]
    site = re.sub(r"[^A-Za-z0-9]+", "-", folder.resolve().name).strip("-")[:64] or "site"
    text = _TEMPLATE.format(
        site=_toml(site), name=site, timezone=_toml(timezone), inputs="\n".join(inputs)
    )
    path.write_text(text, encoding="utf-8")

    lines = [f"Wrote {path}."]
    for table, pattern in patterns.items():
        used = _paths(folder / pattern)
        lines.append(f"  {table}: {pattern} ({len(used):,} of {len(found[table]):,} such files)")
    try:
        load_settings(path)
    except FootfallError as error:
        raise FootfallError("\n".join([*lines, f"It needs a change: {error}"])) from None
    click.echo("\n".join([*lines, f"Next: footfall check --config {path}"]))


def _sort_by_table(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    shop_lists = {}
    for file in _readable_files(folder):
        if (path := Path(file.path)).relative_to(folder).parts[0] == "var":
            continue
        for kind in _KINDS_IN_TURN:
            try:
                batch = next(raw_batches(Slice(file), kind, ReadingSettings()))
            except FootfallError, OSError, EOFError, ValueError, StopIteration:
                continue
            # Any table with a visitor and a time fits.
            if kind is kinds.VISITOR_SCANS and "wifi_infos" not in batch.columns.column_names:
                continue
            if kind is kinds.SHOPS:
                # Any table with a shop_id fits, so take the one that looks most like a plan.
                columns = batch.columns.column_names
                shop_lists[path] = ("geometry" in columns, len(columns), -batch.columns.num_rows)
            else:
                found[kind.table].append(path)
            break
    if shop_lists:
        found["shops"] = [max(shop_lists, key=shop_lists.__getitem__)]
    return found


def _pattern(table: str, files: list[Path], folder: Path) -> str:
    """A folder or glob that means just these files, so that tomorrow's is found too."""
    parent = Path(os.path.commonpath([file.parent for file in files]))
    prefix = re.split(r"[\d.]", files[0].name)[0]
    choices = [parent] if parent != folder and (len(files) > 1 or table != "shops") else []
    if len(files) > 1:
        choices += [parent / f"{glob.escape(prefix)}*", parent / "**" / f"{glob.escape(prefix)}*"]
    fitting = (choice for choice in choices if _paths(choice) == set(files))
    return next(fitting, files[0]).relative_to(folder).as_posix()


def _paths(pattern: Path) -> set[Path]:
    return {Path(file.path) for file in _readable_files(pattern)}


def _readable_files(pattern: Path) -> list[InputFile]:
    return [file for each in list_sources(pattern) if not each.why_unread for file in each.files]


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
