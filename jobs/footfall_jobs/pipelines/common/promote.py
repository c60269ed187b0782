"""Stage: log the training, register its model, and decide whether it is the champion.

Every step can be repeated, so a retry finishes an interrupted run and registers nothing twice.
"""

import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from mlflow.entities.model_registry import ModelVersion

from footfall import __version__
from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import COMPARED_RANKS, Champion, decide, ranks_of_answers
from footfall.serving.site import SiteRules
from footfall.shops import valid_on

from ...engine.job import Job
from ...lake.digests import fingerprint
from ...tracking.packaging import ModelPackage
from ...tracking.registry import CHALLENGER, CHAMPION, Registry, newest_day, open_registry
from ...tracking.runs import register_training
from .candidate import fetch_candidate
from .inputs import PLAN
from .model import ModelSpec
from .training_record import calibrations, record_training


def promote(model: ModelSpec, job: Job) -> None:
    training = fingerprint(job.manifest(model.training.candidate))
    # One training gives several versions if the settings that travel with it change.
    identity = {"training": training, "fingerprint": fingerprint(training, job.recipe)}
    with open_registry(job.settings, model.name) as registry:
        known = (each for each in registry.versions() if identity.items() <= each.tags.items())
        version = next(known, None) or _register(model, job, registry, identity)
        is_promoted = _set_aliases(registry, version)
        metrics = registry.metrics(version)

    alias = CHAMPION if is_promoted else CHALLENGER
    outcome = f"{registry.name} version {version.version} is {alias}. {version.tags['reason']}"
    job.notes.append(outcome)
    if not is_promoted or version.tags["flags"]:
        job.notify("model_flagged" if is_promoted else "model_not_promoted", outcome, job.day)
    job.details |= {
        alias: str(version.version),
        "method": version.tags["method"],
        "metrics": metrics,
    }


def _register(
    model: ModelSpec, job: Job, registry: Registry, identity: dict[str, str]
) -> ModelVersion:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        evaluation = fetch_candidate(job.files(model.training.candidate), folder)
        champion = registry.aliased(CHAMPION)
        rival = _score_champion(model, job, registry, champion, evaluation) if champion else None
        verdict = decide(evaluation, rival, job.settings.promotion)
        rows = job.load(model.training.window).read()
        tags = identity | {
            "closed_shops": _closed_shops(job),
            "newest_day": str(job.day),
            "trained_until": pc.max(rows[model.training.time_column]).as_py().isoformat(),
            "method": evaluation.chosen,
            "promoted": str(verdict.promoted).lower(),
            "reason": verdict.reason,
            "flags": ",".join(verdict.flags),
            "footfall_version": __version__,
        }
        record = record_training(model, job, rows, evaluation, verdict, champion)
        plan = job.load(PLAN).with_geometry if model.carries_plan else None
        package = ModelPackage(model.name, model.service, folder / "served")
        package.assemble(folder / "model", _site_rules(model, job), plan, evaluation.queries)
        return register_training(registry, record, package, tags)


def _site_rules(model: ModelSpec, job: Job) -> SiteRules:
    settings, plan = job.settings, job.load(PLAN)
    return SiteRules(
        timezone=settings.timezone,
        hours=settings.hours,
        reading=settings.input.reading.by_name,
        cleaning=settings.cleaning,
        visits=settings.visits,
        stays=settings.stays,
        matching=settings.matching,
        calibration_of_days=calibrations(model, job),
        origin=(plan.projection.longitude, plan.projection.latitude) if plan.projection else None,
    )


def _score_champion(
    model: ModelSpec, job: Job, registry: Registry, champion: ModelVersion, evaluation: Evaluation
) -> Champion:
    """On those test questions that are later than both models' data."""
    seen_until = datetime.fromisoformat(champion.tags["trained_until"])
    cases = evaluation.cases[evaluation.cases["time"] > max(seen_until, evaluation.trained_until)]
    days_older = (job.day - newest_day(champion)).days
    unasked = Champion(days_older, cases["unit"][:0])
    if champion.tags["closed_shops"] != _closed_shops(job):
        return replace(
            unasked, unfit_because="shops have opened or closed since the champion was trained"
        )
    if cases.empty or days_older > job.settings.promotion.max_champion_age_days:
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

    key, options = model.query_key, model.answer_options(job.settings)
    is_asked = pc.is_in(evaluation.queries[key], pa.array(cases["key"], pa.string()))
    answers = service.answer(evaluation.queries.filter(is_asked), COMPARED_RANKS, **options)
    return Champion(days_older, ranks_of_answers(cases, answers.to_pandas(), key))


def _closed_shops(job: Job) -> str:
    """A champion that doesn't know of a closure would go on predicting the shop."""
    shops = job.load(PLAN).shops
    open_ids = set(valid_on(shops, job.as_of)["shop_id"].to_pylist())
    return fingerprint(sorted(set(shops["shop_id"].to_pylist()) - open_ids))


def _set_aliases(registry: Registry, version: ModelVersion) -> bool:
    registry.stamp(version)
    champion = registry.aliased(CHAMPION)
    # Asked again, since a newer night may have ended between a first try and this one.
    is_outdated = champion is not None and newest_day(champion) > newest_day(version)
    is_withdrawn = any(
        "rolled_back" in each.tags and each.tags.get("training") == version.tags["training"]
        for each in registry.versions()
    )
    if version.tags["promoted"] == "true" and not is_outdated and not is_withdrawn:
        registry.promote(version)
        return True
    registry.set_alias(CHALLENGER, version)
    return False
