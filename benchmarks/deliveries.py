"""How ingest grows with the number of files and of malformed lines, through the command line."""

import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from .commands import Timing, footfall
from .pipelines import Row, row

_HEADER = "user_id,shop_id,arrived_at\n"
_START = datetime(2026, 3, 2)


def measure(quick: bool) -> Iterator[Row]:
    for count in (500, 5_000) if quick else (5_000, 50_000):
        with tempfile.TemporaryDirectory() as folder:
            yield from _a_file_a_minute(Path(folder), count)
    for count in (10_000, 100_000) if quick else (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            lines = "".join(f"{_lines(number // 100, 1)}cut,short\n" for number in range(count))
            _write(Path(folder), "a.csv", lines)
            yield row(f"A file of {count:,} good and as many malformed lines", _run(Path(folder)))


def _a_file_a_minute(folder: Path, count: int) -> Iterator[Row]:
    for minute in range(count):
        _write(folder, f"{minute}.csv", _lines(minute, 5))
    yield row(f"{count:,} small files to visits", _run(folder))
    yield row("A run with nothing new", _run(folder))
    for minute in range(count, count + 1440):
        _write(folder, f"{minute}.csv", _lines(minute, 5))
    yield row("One more day, of 1,440 files", _run(folder))


def _lines(minute: int, count: int) -> str:
    time = _START + timedelta(minutes=minute)
    return "".join(f"u{minute % 997}-{number},s{number},{time}\n" for number in range(count))


def _write(folder: Path, name: str, lines: str) -> None:
    (folder / "visits").mkdir(exist_ok=True)
    (folder / "visits" / name).write_text(_HEADER + lines)


def _run(folder: Path) -> Timing:
    config = folder / "footfall.toml"
    config.write_text(
        'site = "mall"\ntimezone = "UTC"\ninput = {visits = "visits", max_reject_share = 1}\n'
    )
    return footfall("run", "visits", "--config", config)
