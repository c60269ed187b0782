"""python -m benchmarks.gate [next-shop|locate] [--seed N]: prints each night, then the figures."""

import argparse
import itertools
import logging
import os
import tempfile
from pathlib import Path

from .nights import Night, play
from .worlds import Payers, Shoppers

WORLDS = {world.model: world for world in (Shoppers, Payers)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", choices=WORLDS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for model in [arguments.model] if arguments.model else WORLDS:
        print(f"\n{model}, simulated, seed {arguments.seed}\n")
        print("| Night | What | Champion | Acc@1 | Last night's champion | Events |")
        print("|---|---|---|---|---|---|")
        nights = []
        with tempfile.TemporaryDirectory() as folder:
            key = Path(folder, "user.key")
            key.write_text(f"{arguments.seed:064x}")
            os.environ["FOOTFALL_USER_KEY_FILE"] = str(key)
            for night in play(WORLDS[model](arguments.seed), Path(folder, "site")):
                nights.append(night)
                cells = night.number, night.what, night.version, f"{night.accuracy:.3f}"
                cells += f"{night.accuracy_before:.3f}", ", ".join(night.events)
                print(f"| {' | '.join(map(str, cells))} |", flush=True)
        print("", *summary(nights), sep="\n")


def summary(nights: list[Night]) -> list[str]:
    bad = [night for night in nights if night.kind == "bad"]
    clean = [night for night in nights if night.kind == "clean"]
    # A bad day might also do its harm a night late, so the next one counts too.
    harmed = [*bad, *(nights[night.number] for night in bad)]
    worst = max(night.accuracy_before - night.accuracy for night in harmed)
    lines = [
        f"Bad days: {len(bad)}, of which {sum(bool(night.events) for night in bad)} sent an event.",
        f"Largest loss of accuracy on such a night or the next: {100 * worst:.1f} points.",
        f"Clean nights: {len(clean)}, of which {sum(bool(n.events) for n in clean)} sent an event.",
    ]
    lasting = (night for night in nights if night.kind == "lasting")
    for what, group in itertools.groupby(lasting, lambda night: night.what):
        first, _, third = group
        lines.append(
            f"{what}: {first.accuracy_before:.3f} at first, {third.accuracy:.3f} after the third "
            f"night and {nights[third.number + 4].accuracy:.3f} after the eighth."
        )
    return lines


main()
