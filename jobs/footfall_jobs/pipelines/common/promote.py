"""Stage: log the training, register its model, and decide whether it is the champion.

Every step can be repeated, so a retry finishes an interrupted run and registers nothing twice.
"""

import tempfile
from datetime import date
from pathlib import Path

import pyarrow.compute as pc
from mlflow.entities.model_registry import ModelVersion

from footfall import __version__
from footfall.evaluation.promotion import decide
from footfall.evaluation.scores import reciprocal_ranks
from footfall.privacy.pseudonyms import key_check_of
from footfall.serving.site import SiteRules

from ...engine.job import Job
from ...lake.digests import fingerprint
from ...tracking.packaging import ModelPackage
from ...tracking.registry import CHALLENGER, CHAMPION, Registry, open_registry
from ...tracking.runs import register_training
from ...tracking.store import owner_id
from .candidate import fetch_candidate
from .champion import Serving, find_champion, served_model
from .contest import decided_without_contest, measure_champion
from .inputs import PLAN, POLICY
from .model import ModelSpec
from .repair import registry_fault
from .training_record import calibrations, record_training


def promote(model: ModelSpec, job: Job) -> None:
    training = fingerprint(job.manifest(model.training.candidate))
    excluded = job.load(POLICY).excluded.hints
    # One training gives several versions if the settings that travel with it change.
    identity = {"training": training, "fingerprint": fingerprint(training, job.recipe, excluded)}
    with open_registry(job.settings, model.name) as registry:
        serving = find_champion(model, job, registry)
        version = _judged_before(registry, serving, identity)
        version = version or _register(model, job, registry, serving, identity)
        registry.stamp(version)
        is_promoted = version.tags["promoted"] == "true" or str(version.version) == serving.number
        if is_promoted:
            registry.promote(version)
        else:
            registry.set_alias(CHALLENGER, version)
        recorded = registry.training_of(version)
        window = job.load(model.training.window)
        fault = registry_fault(registry, identity["fingerprint"], job.ledger, window)

    alias = CHAMPION if is_promoted else CHALLENGER
    outcome = f"{registry.name} version {version.version} is {alias}. {version.tags['reason']}"
    job.notes.append(outcome)
    if not is_promoted or version.tags["flags"]:
        job.notify("model_flagged" if is_promoted else "model_not_promoted", outcome, job.day)
    job.details |= {
        alias: str(version.version),
        "method": version.tags["method"],
        "metrics": dict(recorded.metrics) if recorded else {},
        "tags": dict(version.tags),
        "fingerprint": identity["fingerprint"],
        "lasting_fault": fault,
    }


def _judged_before(
    registry: Registry, serving: Serving, identity: dict[str, str]
) -> ModelVersion | None:
    """A verdict holds only while the champion that it was about does."""
    for version in registry.versions():
        is_current = serving.number in (str(version.version), version.tags.get("rival"))
        if is_current and identity.items() <= version.tags.items() and registry.has_files(version):
            return version
    return None


def _register(
    model: ModelSpec, job: Job, registry: Registry, serving: Serving, identity: dict[str, str]
) -> ModelVersion:
    window = job.load(model.training.window)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        evaluation = fetch_candidate(job.files(model.training.candidate), folder)
        plan = job.load(PLAN).with_geometry if model.carries_plan else None
        package = ModelPackage(model.name, model.service, folder / "served")
        rules = _site_rules(model, job)
        service = package.assemble(folder / "model", rules, plan, evaluation.queries)
        rows = window.read()
        rival = decided_without_contest(job, registry, serving, identity["training"]) or (
            measure_champion(
                model, job, serving, served_model(model, job, service), evaluation, rows
            )
        )
        verdict = decide(evaluation, rival, job.settings.promotion)
        changed_on = window.standing.changed_on
        tags = identity | {
            "owner": owner_id(job.settings),
            "rival": serving.number,
            "data.first_day": str(window.days[0]),
            "data.days": str(len(window.days)),
            "newest_day": str(job.day),
            "test_score": str(reciprocal_ranks(evaluation.ranks("as_stranger")).mean()),
            "changed_on": "" if changed_on == date.min else str(changed_on),
            "trained_until": pc.max(rows[model.training.time_column]).as_py().isoformat(),
            "method": evaluation.chosen,
            "promoted": str(verdict.promoted).lower(),
            "reason": verdict.reason,
            "flags": ",".join(verdict.flags),
            "footfall_version": __version__,
        }
        champion = serving.training if serving.model else None
        record = record_training(model, job, rows, evaluation, verdict, champion)
        return register_training(registry, record, package, tags)


def _site_rules(model: ModelSpec, job: Job) -> SiteRules:
    settings, plan, policy = job.settings, job.load(PLAN), job.load(POLICY)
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
        excluded_users=dict(policy.excluded.hints),
        key_check=key_check_of(policy.key),
    )
