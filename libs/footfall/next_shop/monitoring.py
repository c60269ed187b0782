"""What the gate asks a served next-shop model, and what it reads from one."""

from dataclasses import replace

import pyarrow as pa

from ..evaluation.questions import Knowledge, Questions, sample_of
from .model import NextShopModel
from .predictor import BASELINE
from .scoring import EvaluationSet
from .sequences import sequences_to_test


def questions_of(visits: pa.Table, most: int) -> Questions:
    """One for each move between shops."""
    sequences = sequences_to_test(visits)
    moves = sequences.trips.moves
    questions = EvaluationSet(sequences, moves[sample_of(len(moves), most)]).questions()
    return replace(questions, cases=questions.cases.assign(context=questions.cases["last_shop_id"]))


def knowledge_of(model: NextShopModel) -> Knowledge:
    """The model may be of any release."""
    remembers_nobody = getattr(model, "key_check", None) is None
    shop_ids = frozenset(model.shop_ids.to_pylist())
    return Knowledge(shop_ids, BASELINE, treats_all_as_strangers=remembers_nobody)
