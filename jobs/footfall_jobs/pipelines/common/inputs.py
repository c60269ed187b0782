"""What stages of any model read, beside their own tables."""

import logging
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from footfall import __version__
from footfall.errors import FootfallError
from footfall.reading.kinds import SOURCES
from footfall.storage import Location, read_bytes

from ...engine.stage import Resource
from ...engine.state import PipelineState
from ...lake.digests import digest_table

if TYPE_CHECKING:
    from footfall.clock import SiteClock
    from footfall.reading.plan import Plan

    from ...lake.privacy.policy import Policy

log = logging.getLogger(__name__)

CLOCK_SETTINGS = ("timezone", "hours.day_start_s")
"""What decides a row's business day and hour."""


def reading_settings(table: str) -> tuple[str, ...]:
    """What decides how one kind of input is read."""
    names = ["encoding", "day_first", "year_first", "decimal_comma", "visitor_per_file"]
    names += ["wifi_layout"] * ("wifi_infos" in SOURCES[table].columns)
    return (
        *(f"input.{name}" for name in (*names, f"columns.{table}", f"floors.{table}")),
        *CLOCK_SETTINGS,
    )


def _clock(state: PipelineState) -> SiteClock:
    from footfall.clock import SiteClock

    return SiteClock(state.settings.timezone, state.settings.hours)


def _plan(state: PipelineState) -> Plan:
    from footfall.reading.conform import describe_rejects
    from footfall.reading.plan import read_plan

    given = state.settings.input
    plan = read_plan(given.shops, given.reading)
    if plan.rejects.num_rows:
        reasons = describe_rejects(Counter(plan.rejects["reason"].to_pylist()))
        log.warning("%s: shops were set aside: %s.", given.shops, reasons)
    return plan


def read_id_list(path: Location, setting: str, of_shops: bool = False) -> list[str]:
    from footfall.reading.ids import listed_shops, listed_visitors

    try:
        content = read_bytes(path)
        # Excel's "Unicode text" and Windows PowerShell write UTF-16.
        encoding = "utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig"
        return (listed_shops if of_shops else listed_visitors)(
            content.decode(encoding).splitlines()
        )
    except (OSError, UnicodeDecodeError, FootfallError) as error:
        raise FootfallError(f"Can't read {setting}, {path}: {error}.") from None


def _excluded_user_ids(state: PipelineState) -> list[str]:
    path = state.settings.input.excluded_users
    return read_id_list(path, "input.excluded_users") if path else []


def _policy(state: PipelineState) -> Policy:
    from ...lake.privacy.policy import Policy

    return Policy.of(state.settings, state.load(EXCLUDED_USER_IDS))


def nobody_is_excluded(where: str) -> str:
    return (
        f"input.excluded_users matches nobody {where}, so nobody is excluded. "
        "Check that it has one user_id a line, of the sort that the data has."
    )


CLOCK = Resource("clock", _clock, lambda clock, _: (clock.timezone, clock.hours.day_start_s))
PLAN = Resource("plan", _plan, lambda plan, _: digest_table(plan.shops))
EXCLUDED_USER_IDS = Resource("excluded users", _excluded_user_ids)
# A model carries the exclusion list.
POLICY = Resource("privacy policy", _policy, lambda policy, _: policy.excluded.hints)
USER_KEY = replace(POLICY, relevant_part=lambda policy, _: policy.key.hex())
PIPELINE = Resource("pipeline", lambda state: state.pipeline)
# A registered model carries the library, which must be the one that trained it.
RELEASE = Resource("release", lambda _: __version__)
