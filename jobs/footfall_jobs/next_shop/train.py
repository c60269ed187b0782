"""Trains and scores every method, and refits on all the trips."""

from footfall.next_shop.sequences import Sequences
from footfall.next_shop.sss import Groups
from footfall.next_shop.training import train_next_shop
from footfall.records import unpack

from ..candidate import publish_candidate
from ..run import Run
from ..work_files import WorkFiles


def run(run: Run) -> None:
    training = train_next_shop(
        Sequences(run.lake.read(run.work_table("sequences"), run.day)),
        unpack(Groups, WorkFiles.of(run)["groups"]),
        run.shops,
        run.clock,
        run.settings.next_shop,
        run.settings.seed,
    )
    publish_candidate(run, training.refitted, training.evaluation)
