"""Applying the site's privacy policy to rows as they come, and to those that are stored."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np

from footfall.clock import SiteClock, date_of, microseconds
from footfall.privacy.pseudonyms import PREFIX, pseudonymised
from footfall.privacy.visitors import Visitors
from footfall.reading.conform import Rows
from footfall.reading.kinds import Kind
from footfall.settings import Settings

from ...engine.planner import is_configured
from ...engine.scopes import LISTED_SOURCES
from ...engine.state import PipelineState
from ...lake.deliveries.ledger import Ledger
from ...lake.privacy.key import find_user_key
from ...lake.privacy.policy import Policy
from ...lake.privacy.purge import Purge, Removed, applied
from .inputs import EXCLUDED_USER_IDS, POLICY, nobody_is_excluded

log = logging.getLogger(__name__)


class Admitted(NamedTuple):
    read: Rows
    excluded_rows: Counter[date]


def admit(read: Rows, policy: Policy, kind: Kind, clock: SiteClock) -> Admitted:
    """A batch as it may be stored."""
    rows, rejects = read.rows, read.rejects
    if policy.pseudonymises:
        # First, since someone may have been erased by their pseudonym alone.
        rows = pseudonymised(rows, policy.key)
    is_excluded = policy.excluded.among(rows["user_id"])
    days = clock.day_numbers(microseconds(rows[kind.time_column].filter(is_excluded)))
    excluded_rows = {
        date_of(day): int(n) for day, n in zip(*np.unique(days, return_counts=True), strict=True)
    }
    if (is_unwanted := is_excluded | policy.erased.among(rows["user_id"])).any():
        rows = rows.filter(~is_unwanted)

    rejects = policy.without_unwanted(rejects)
    if policy.pseudonymises:
        rejects = policy.without_unwanted(policy.masked_rejects(rejects))
    return Admitted(replace(read, rows=rows, rejects=rejects), Counter(excluded_rows))


def enforce_policy(state: PipelineState, again: Visitors | None = None) -> Removed:
    """Before anything is read, so that new rows are compared with stored ones of the same kind."""
    policy, before = state.load(POLICY), state.ledger.policy
    if before == applied(policy) and not again:
        return Removed()
    if state.ledger.deliveries:
        log.info("Applying the privacy settings to the stored %s…", state.ledger.table)
    draft, removed = Purge(state.lake, state.ledger, policy, again).run(state.pipeline.datasets)
    state.commit(draft)
    # Only now are the old pieces gone, so only now is the policy applied.
    draft = draft.model_copy(update={"policy": applied(policy)})
    state.commit(draft)
    if draft.deliveries and before.excluded != draft.policy.excluded:
        warn_of_idle_exclusion(state.settings, draft)
    return removed


def excluded_visitors(state: PipelineState) -> Visitors:
    """For a command that stores nothing, and so does without a key if the site has none yet."""
    return Visitors.of(state.load(EXCLUDED_USER_IDS), find_user_key(state.settings) or b"none")


def real_paths(state: PipelineState, names: Collection[str]) -> dict[str, str]:
    """Of those files that are still there, and whose name in the ledger hides an id."""
    masked = {name for name in names if PREFIX in name}
    if not (masked and is_configured(state.pipeline, state.settings)):
        return {}
    sources = state.load(LISTED_SOURCES).values()
    return {
        name: file.path for each in sources for name, file in each.files.items() if name in masked
    }


def warn_of_idle_exclusion(settings: Settings, ledger: Ledger) -> None:
    """A list of phones is no mistake if it matches no payment."""
    inputs = settings.input
    is_main_input = ledger.table != "payments" or not (
        inputs.points or inputs.visits or inputs.scans
    )
    has_matched = any(each.excluded_rows for each in ledger.deliveries.values())
    if ledger.policy.excluded and is_main_input and not has_matched:
        log.warning("%s", nobody_is_excluded(f"in input.{ledger.table}"))
