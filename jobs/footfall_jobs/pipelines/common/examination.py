"""Asking the champion a day's questions, and keeping the figures for `model_scores`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from footfall.evaluation.changes import DayRecord
from footfall.evaluation.degradation import Score
from footfall.evaluation.judging import Arrival
from footfall.evaluation.questions import Answers, Questions, ServedModel
from footfall.evaluation.scores import hits_at, reciprocal_ranks
from footfall.shops import closed_on
from footfall.tables import MODEL_SCORES

from ...engine.job import Job
from .inputs import PLAN
from .model import ModelSpec

# A score's standard error is then under 0.01.
_MOST_QUESTIONS = 5000


@dataclass(frozen=True)
class Examination:
    model: ModelSpec
    job: Job
    champion: ServedModel
    version: str
    arrivals: Mapping[date, Arrival]
    _figures: dict[date, dict[str, float]] = field(default_factory=dict)

    def questions(self, day: date) -> Questions:
        rows = self.job.reader(self.model.training.table)(day)
        return self.model.questions_of(rows, _MOST_QUESTIONS)

    def score(self, day: date) -> Score | None:
        questions, shops = self.questions(day), self.job.load(PLAN).shops
        if questions.cases.empty:
            return None
        answers, listed = self.champion.answer(questions), shops["shop_id"].to_pylist()
        score = Score.of(answers, self.champion.knowledge, listed, closed_on(shops, day))
        if self.arrivals.get(day) == "new":
            self._figures[day] = self._figures_of(answers, score)
        return score

    def rows(self, records: Mapping[date, DayRecord]) -> dict[date, pa.Table]:
        """MODEL_SCORES, for each new day that it has scored."""
        names = {"model": self.model.name, "model_version": self.version}
        return {
            day: pa.Table.from_pylist(
                [names | figures | {"is_degraded": records[day].level == "fallen"}], MODEL_SCORES
            )
            for day, figures in self._figures.items()
        }

    def _figures_of(self, answers: Answers, score: Score) -> dict[str, float]:
        """As downstream jobs met them, with no allowance for shops that opened or closed."""
        if (asked := answers.questions.as_in_production) is not answers.questions:
            answers = self.champion.answer(asked)
        ranks = answers.ranks()
        figures = {
            "questions": len(ranks),
            "accuracy_at_1": hits_at(ranks, 1).mean(),
            "accuracy_at_5": hits_at(ranks, 5).mean(),
            "mrr": reciprocal_ranks(ranks).mean(),
            **{f"{name}_share": share for name, share in score.shares.items()},
        }
        if (baseline := self.champion.baseline_ranks(answers.questions)) is not None:
            figures["baseline_accuracy_at_1"] = hits_at(baseline, 1).mean()
            figures["baseline_mrr"] = reciprocal_ranks(baseline).mean()
        return figures
