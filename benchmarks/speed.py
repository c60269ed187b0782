"""python -m benchmarks.speed quick|full [PART…]: prints a Markdown table as it measures."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from . import deliveries, loaded_models, locate, next_shop, pipelines, privacy, stays

PARTS: dict[str, Callable[[bool], Iterable[dict[str, Any]]]] = {
    "points-to-visits": pipelines.points_to_visits,
    "next-shop": pipelines.next_shop,
    "locate": pipelines.locate,
    "loaded-models": loaded_models.measure,
    "small-work": pipelines.small_work,
    "deliveries": deliveries.measure,
    "privacy": privacy.measure,
    "stay-kernels": stays.measure,
    "next-shop-kernels": next_shop.measure,
    "locate-kernels": locate.measure,
}


def main(size: str = "quick", *parts: str) -> None:
    if size not in ("quick", "full") or not set(parts) <= set(PARTS):
        sys.exit(f"Give quick or full, then any of: {', '.join(PARTS)}")
    print("| Work (simulated data) | footfall | Peer | Ratio | Notes |\n|---|---|---|---|---|")
    for part in parts or PARTS:
        for row in PARTS[part](size == "quick"):
            ours, peer = (_figure(row.get(side), f" {row['unit']}") for side in ("ours", "peer"))
            cells = row["work"], ours, peer, _figure(row.get("ratio"), "x"), row.get("note") or ""
            print(f"| {' | '.join(cells)} |", flush=True)


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"


if __name__ == "__main__":
    main(*sys.argv[1:])
