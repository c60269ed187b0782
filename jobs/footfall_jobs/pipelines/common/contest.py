"""Measuring a candidate against the champion, for the gate to decide on."""

from collections.abc import Collection

import pyarrow as pa

from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import Champion, Comparison, Decision
from footfall.evaluation.questions import Questions, ServedModel
from footfall.report.content import visitors_by_shop
from footfall.shops import valid_on

from ...engine.job import Job
from ...tracking.registry import ROLLED_BACK, Registry
from ...tracking.training import Training
from .champion import Serving, is_withdrawn
from .inputs import PLAN
from .model import ModelSpec
from .training_record import champion_visitors
from .training_window import TrainingWindow

# Only a large loss counts there, which these many show.
_EARLIER_QUESTIONS = 1000


def decided_without_contest(
    job: Job, registry: Registry, serving: Serving, training_id: str
) -> Decision | None:
    champion = serving.training
    if not serving.number:
        return Decision(True, "There was no champion.")
    if registry.was_rolled_back(training_id):
        return Decision(False, ROLLED_BACK)
    if champion and champion.tags.get("training") == training_id:
        return Decision(True, "It is the champion's own training, registered anew.")
    if serving.obstacle:
        return Decision(False, f"It can't be compared with the champion, as {serving.obstacle}.")
    if champion and champion.newest_day > job.day and not is_withdrawn(champion, job.ledger):
        return Decision(False, "It is a backfill: the champion has newer data.")
    return None


def measure_champion(
    model: ModelSpec,
    job: Job,
    serving: Serving,
    candidate: ServedModel,
    evaluation: Evaluation,
    window_rows: pa.Table,
) -> Champion:
    """On the shops that both models know, unless a change may have renamed them all."""
    assert serving.training and serving.model
    window, training, champion = job.load(model.training.window), serving.training, serving.model
    has_changed = window.standing.changed_on > training.changed_on
    unknown = candidate.knowledge.shop_ids - champion.knowledge.shop_ids

    test = Questions(evaluation.queries, model.query_key, evaluation.cases)
    is_unseen = test.cases["time"] > training.trained_until
    test = test.keep(is_unseen & (has_changed | ~test.involving(unknown)))
    earlier = None
    if days := [day for day in window.days if day <= training.newest_day and not has_changed]:
        rows = pa.concat_tables(map(window.read_day, days))
        earlier = _compare(model.questions_of(rows, _EARLIER_QUESTIONS), candidate, champion)
    return Champion(
        ranks=champion.answer(test).ranks(),
        baseline_ranks=champion.baseline_ranks(test),
        unknown_shop_ids=frozenset() if has_changed else unknown,
        on_earlier_days=earlier,
        days_older=(job.day - training.newest_day).days,
        window_share=len(window.days) / training.day_count,
        lost_share=_lost_days(window, training) / training.day_count,
        forgotten_share=_forgotten_share(
            job, training, visitors_by_shop(window_rows), unknown, candidate
        ),
        score_before_change=window.standing.score_before_change if has_changed else None,
    )


def _compare(questions: Questions, ours: ServedModel, theirs: ServedModel) -> Comparison | None:
    unshared = ours.knowledge.shop_ids ^ theirs.knowledge.shop_ids
    # A candidate that is to remember nobody mustn't lose to a champion for that.
    asked = questions if ours.knowledge.treats_all_as_strangers else questions.as_in_production
    shared = asked.keep(~asked.involving(unshared))
    our_ranks, their_ranks = (each.answer(shared).ranks(unshared) for each in (ours, theirs))
    return Comparison.of("champion", our_ranks, their_ranks, shared.cases["unit"])


def _forgotten_share(
    job: Job,
    champion: Training,
    visitors: dict[str, int],
    new: frozenset[str],
    candidate: ServedModel,
) -> float:
    """As when a week is sent again without one of its malls. Renamed shops come out even."""
    shops, before = job.load(PLAN).shops, champion_visitors(champion) or {}
    lacking = before.keys() - candidate.knowledge.shop_ids
    if shops.num_rows:
        lacking &= set(valid_on(shops, job.day)["shop_id"].to_pylist())

    def share(counts: dict[str, int], shop_ids: Collection[str]) -> float:
        return sum(counts.get(shop_id, 0) for shop_id in shop_ids) / max(sum(counts.values()), 1)

    return share(before, lacking) - share(visitors, new)


def _lost_days(window: TrainingWindow, champion: Training) -> int:
    """Days that it was trained on, and that are now left out. Some never were let in."""
    its_days = {d for d in window.published if champion.first_day <= d <= champion.newest_day}
    usable = its_days - window.left_out.keys()
    return min(len(its_days), champion.day_count) - len(usable)
