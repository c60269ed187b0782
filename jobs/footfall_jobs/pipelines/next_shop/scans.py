"""Stage: label each day's scans with the locate champion, and decode them into visits."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from footfall.clock import SiteClock, microseconds
from footfall.errors import FootfallError
from footfall.reading.ids import mixes_spellings, with_one_id_each
from footfall.settings import Settings
from footfall.trajectories.scan_visits import ScanDecoder

from ...engine.console import console, counted
from ...engine.job import Job
from ...engine.stage import Resource
from ...engine.state import PipelineState
from ...lake.deliveries.ledger import Piece
from ...lake.deliveries.pieces import read_piece
from ...lake.store import Lake, Partition
from ..common.daily import add_up, profile_rows
from ..common.inputs import CLOCK
from ..common.labeller import Labeller, NoChampionYetError
from .datasets import INGESTED_SCANS, VISITS
from .stays import describe_cleaning
from .track_tasks import TrackTask, TrackWork, merged
from .trial import try_trips
from .visits import visits_partition

log = logging.getLogger(__name__)
SCANS_PER_TASK = 100_000
_MOST_TRIED_SCANS = 50_000
# Low, since an app may scan all day wherever its user is.
_LEAST_PLACED_SHARE = 0.01
_HOW_TO_NAME_SCANS = (
    "Check the columns under [input.columns.scans] and input.wifi_layout, that APs are named as "
    "in the payments, and that scans have a mall_id if the payments are of several malls."
)


def label_scans(champion: Resource[Labeller], job: Job) -> None:
    labeller, decoder = job.load(champion), _decoder(job.settings, job.load(CLOCK))
    mixed = {day for day in job.units if _mixes_spellings(job.lake, job.ledger.pieces(day))}
    label, counts = partial(_label, job.lake, decoder, labeller), Counter[str]()
    work = TrackWork(INGESTED_SCANS, SCANS_PER_TASK, "Labelling scans")
    for day, parts in work.run(job.ledger, job.units, mixed, lambda _: label, job.map_tasks):
        found = merged(VISITS, parts)
        of_day = {**(found.counts or {}), "dropped_excluded": job.ledger.excluded_rows(day)}
        details = {**(found.details or {}), "locate_version": labeller.version}
        job.publish(VISITS, day, visits_partition(decoder.clock, found.rows, of_day, details))
        counts.update(of_day)
    job.notes.append(
        f"labelled {counted(len(job.units), 'day')} with {labeller.name} version {labeller.version}"
    )
    job.notes.append(describe_cleaning(counts, "scans"))
    if problem := _lack_of_signal(counts):
        log.warning("%s", problem)


def try_scans(
    champion: Resource[Labeller], state: PipelineState, scans: pa.Table
) -> tuple[None, str]:
    """For `footfall check`."""
    if scans["wifi_infos"].null_count == scans["longitude"].null_count == len(scans):
        return None, f"No scan in the sample has Wi-Fi or a GPS fix. {_HOW_TO_NAME_SCANS}"
    try:
        labeller = state.load(champion)
    except NoChampionYetError:
        console.print("  `footfall run all` trains locate first, and then labels them")
        return None, ""
    except FootfallError as error:
        return None, str(error)
    decoder = _decoder(state.settings, state.load(CLOCK))
    scans = with_one_id_each(scans).sort_by("user_id").slice(0, _MOST_TRIED_SCANS)
    days = decoder.clock.day_numbers(microseconds(scans["time_stamp"]))
    found = [
        decoder.find_visits(scans.filter(days == day), labeller.answer) for day in np.unique(days)
    ]
    counts = add_up([each.counts for each in found])
    visits = pa.concat_tables(each.visits for each in found)
    console.print(f"  {describe_cleaning(counts, 'scans')}")
    console.print(f"  {counted(len(visits), 'visit')}, by locate version {labeller.version}")
    return None, _lack_of_signal(counts) or try_trips(visits)


def _decoder(settings: Settings, clock: SiteClock) -> ScanDecoder:
    limits_s = settings.visits.max_silence_s, settings.matching.merge_gap_s
    return ScanDecoder(clock, settings.cleaning, *limits_s)


def _label(lake: Lake, decoder: ScanDecoder, labeller: Labeller, task: TrackTask) -> Partition:
    scans = with_one_id_each(task.read(lake))
    visits, counts = decoder.find_visits(scans, labeller.answer)
    return Partition(visits, counts, profile_rows(decoder.clock, scans["time_stamp"]))


def _mixes_spellings(lake: Lake, pieces: list[Piece]) -> bool:
    ids = (read_piece(lake, INGESTED_SCANS.input, each, ["user_id"])[0].unique() for each in pieces)
    return mixes_spellings(pa.chunked_array(ids, pa.string()))


def _lack_of_signal(counts: Mapping[str, int]) -> str:
    unplaced = counts["dropped_no_signal"] + counts["dropped_outside"]
    if counts["kept"] >= _LEAST_PLACED_SHARE * (counts["kept"] + unplaced):
        return ""
    return f"locate places next to none of the scans in the mall. {_HOW_TO_NAME_SCANS}"
