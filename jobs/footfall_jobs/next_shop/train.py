"""Trains and scores every method, and refits on all the trips."""

from footfall.next_shop.sss import Groups
from footfall.next_shop.training import train_next_shop

from ..candidate import publish_candidate
from ..run import Run
from .work import read_arrays, read_sequences


def run(run: Run) -> None:
    training = train_next_shop(
        read_sequences(run),
        read_arrays(run, "groups", Groups),
        run.shops,
        run.clock,
        run.settings.next_shop,
        run.settings.seed,
    )
    publish_candidate(run, training.refitted, training.evaluation)
