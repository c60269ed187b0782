"""Stage: log the training, register its model, and decide whether it is the champion.

Every step can be repeated, so a retry finishes an interrupted run and registers nothing twice.
"""

import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import COMPARED_RANKS, Champion, decide, ranks_of_answers
from footfall.shops import valid_on

from .candidate import fetch_candidate
from .fingerprint import fingerprint
from .notify import notify
from .registry import (
    CHALLENGER,
    CHAMPION,
    Registry,
    newest_day,
    open_registry,
    store_identity,
)
from .run import Run
from .runner import training_fingerprint

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

RECEIPT = pa.schema({"version": pa.string(), "promoted": pa.bool_(), "reason": pa.string()})


def run(run: Run) -> None:
    trained = training_fingerprint(run)
    receipt = run.lake.manifest(run.work_table("registered"), run.day)
    if receipt and receipt.fingerprint == fingerprint(trained, store_identity(run.settings)):
        return

    with open_registry(run.settings, run.model) as registry:
        known = (each for each in registry.versions() if each.tags.get("fingerprint") == trained)
        version = next(known, None) or _register(run, registry, trained)
        is_promoted = _set_aliases(registry, version)
        metrics = registry.metrics(version)

    reason = version.tags["reason"]
    outcome = (
        f"{registry.name} version {version.version} is {CHAMPION if is_promoted else CHALLENGER}"
    )
    run.notes.append(f"{outcome}. {reason}")
    if not is_promoted or version.tags["flags"]:
        event = "model_flagged" if is_promoted else "model_not_promoted"
        notify(run.settings, event, f"{outcome}. {reason}", model=run.model, day=str(run.day))
    row = {"version": str(version.version), "promoted": is_promoted, "reason": reason}
    details = {"method": version.tags["method"], "metrics": metrics}
    rows = pa.Table.from_pylist([row], RECEIPT)
    done = fingerprint(trained, store_identity(run.settings))
    run.lake.publish(run.work_table("registered"), run.day, rows, done, details=details)


def _register(run: Run, registry: Registry, trained: str) -> "ModelVersion":
    from .training_log import log_training

    with tempfile.TemporaryDirectory() as scratch:
        model_folder, evaluation = fetch_candidate(run, Path(scratch) / "candidate")
        champion = registry.aliased(CHAMPION)
        rival = _face(run, registry, champion, evaluation) if champion else None
        verdict = decide(evaluation, rival, run.settings.promotion)
        return log_training(
            run,
            registry,
            evaluation,
            verdict,
            model_folder,
            champion,
            tags={"fingerprint": trained, "closed_shops": _closed_shops(run)},
        )


def _face(
    run: Run, registry: Registry, champion: "ModelVersion", evaluation: Evaluation
) -> Champion:
    """Asks the champion those test questions that are later than both models' data."""
    seen_until = datetime.fromisoformat(champion.tags["trained_until"])
    cases = evaluation.cases[evaluation.cases["time"] > max(seen_until, evaluation.trained_until)]
    days_older = (run.day - newest_day(champion)).days
    unasked = Champion(days_older, cases["unit"][:0])
    if champion.tags["closed_shops"] != _closed_shops(run):
        return replace(
            unasked, unfit_because="shops have opened or closed since the champion was trained"
        )
    if cases.empty or days_older > run.settings.promotion.max_champion_age_days:
        return unasked
    try:
        service = registry.load(champion)
    except Exception as error:
        # An outage is worth a retry, but a champion whose files are gone can't stay.
        if "API request" in str(error) or isinstance(error, ConnectionError | TimeoutError):
            raise
        return replace(
            unasked, unfit_because=f"the champion can't be loaded ({type(error).__name__})"
        )

    key = "row_id" if run.model == "locate" else "trip_id"
    is_asked = pc.is_in(evaluation.queries[key], pa.array(cases["key"], pa.string()))
    options = {"user_key": run.user_key()} if run.model == "locate" else {}
    answers = service.answer(evaluation.queries.filter(is_asked), COMPARED_RANKS, **options)
    return Champion(days_older, ranks_of_answers(cases, answers.to_pandas(), key))


def _closed_shops(run: Run) -> str:
    """A champion that doesn't know of a closure would go on predicting the shop."""
    open_ids = set(valid_on(run.shops, run.as_of)["shop_id"].to_pylist())
    return fingerprint(sorted(set(run.shops["shop_id"].to_pylist()) - open_ids))


def _set_aliases(registry: Registry, version: "ModelVersion") -> bool:
    from .training_log import stamp_version

    stamp_version(registry, version)
    champion = registry.aliased(CHAMPION)
    # Asked again, since a newer night may have ended between a first try and this one.
    is_outdated = champion is not None and newest_day(champion) > newest_day(version)
    if version.tags["promoted"] == "true" and not is_outdated and "rolled_back" not in version.tags:
        registry.crown(version)
        return True
    registry.set_alias(CHALLENGER, version)
    return False
