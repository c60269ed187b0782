"""Erasure, audit and pseudonyms through the command line, beside plain ingest."""

from collections.abc import Iterator

import numpy as np

from .commands import footfall
from .pipelines import Row, Site, row

_ERASED = 1000


def measure(quick: bool) -> Iterator[Row]:
    site = Site(quick)
    plain = ("--config", site.configure("plain"))
    ingest = footfall("run", "ingest", *plain)
    yield row(f"Ingesting {site.point_count:,} points", ingest)

    footfall("run", "traffic", *plain)
    before = site.visits("plain").to_pandas()
    # Shoppers from every day, so that nearly every stored file has to be rewritten.
    erased = np.random.default_rng(0).choice(before["user_id"].unique(), _ERASED, replace=False)
    (ids := site.folder / "erased.txt").write_text("\n".join(erased))
    timing = footfall("erase", "--ids", ids, *plain)
    others = before[~before["user_id"].isin(erased)].reset_index(drop=True)
    if not site.visits("plain").to_pandas().equals(others):
        raise RuntimeError("erasure changed other visitors' visits")
    beside = {"peer": ingest.seconds, "ratio": ingest.seconds / timing.seconds}
    yield row(f"Erasing {_ERASED:,} ids, beside that ingest", timing, **beside)
    yield row("An audit that finds them gone", footfall("audit", "--ids", ids, *plain))

    for name, work in (("plain", "Converting that lake to"), ("hashed", "Ingesting with")):
        path = site.folder / "plain.toml" if name == "plain" else site.configure(name)
        path.write_text(path.read_text() + "\n[privacy]\npseudonymise = true\n")
        yield row(f"{work} pseudonyms", footfall("run", "ingest", "--config", path))
