"""A model's whole pipeline: its own stages, between those that every model has."""

from dataclasses import replace
from datetime import date
from functools import partial

from ...engine.scopes import LISTED_SOURCES, Days, Sources, each_day_of
from ...engine.stage import Pipeline, Resource, Stage, lazy
from ...engine.state import PipelineState
from ...lake.deliveries.ledger import REJECTS
from .inputs import CLOCK, PIPELINE, PLAN, POLICY, reading_settings
from .model import ModelSpec
from .origins import origins_of
from .training_window import record_of
from .window import check_window, what_is_reported

_STORE_SETTINGS = ("site", "home", "tracking")
_SITE_RULES = ("input", "cleaning", "visits", "stays", "matching")


def pipeline_of(model: ModelSpec) -> Pipeline:
    stages = (
        _ingest(model),
        *model.daily_stages,
        _score(model),
        _window(model),
        *model.training_stages,
        _promote(model),
        _expire(model),
    )
    return Pipeline(model.name, model.source, stages, model.follows)


def _ingest(model: ModelSpec) -> Stage:
    return Stage(
        f"{model.stage_prefix}ingest",
        "Read new and changed files",
        partial(lazy(".ingest:ingest", __package__), model),
        Sources(),
        reads=(),
        also_uses=(LISTED_SOURCES, CLOCK, PLAN, POLICY, *filter(None, [model.row_check])),
        writes=(model.source, REJECTS),
        settings=reading_settings(model.source.input),
        also_sees=("home", "site", "input"),
        spark_from_rows=1,
        prepare=lazy(".privacy:enforce_policy", __package__),
    )


def _score(model: ModelSpec) -> Stage:
    training = model.training

    def is_waiting(state: PipelineState, day: date) -> bool:
        manifest = state.manifest(training.scores, day)
        return bool(manifest and record_of(manifest).waits_because)

    return Stage(
        f"{model.stage_prefix}score",
        "Score the champion on each new day",
        partial(lazy(".score:score_days", __package__), model),
        replace(each_day_of(training.table), needs_redoing=is_waiting),
        reads=(training.table, origins_of(model)),
        also_uses=(PLAN, model.source, training.accepted, training.candidate, training.registered),
        writes=(training.scores,),
        also_sees=(*_STORE_SETTINGS, "quality"),
    )


def _window(model: ModelSpec) -> Stage:
    training = model.training
    judged_by = training.table, training.scores, training.accepted
    news = replace(training.window, relevant_part=what_is_reported, reads=judged_by)
    return Stage(
        f"{model.stage_prefix}window",
        "Check each day, choose those to train on",
        partial(check_window, model),
        Days(lambda state: {state.as_of: 0}),
        reads=(news,),
        also_uses=(training.notified,),
        writes=(training.checked,),
        settings=("hours.closed_dates", "hours.closed_weekdays"),
    )


def _promote(model: ModelSpec) -> Stage:
    training = model.training
    reading = (path for kind in model.query_kinds for path in reading_settings(kind.table))
    return Stage(
        f"{model.stage_prefix}promote",
        "Register the model, decide on the champion",
        partial(lazy(".promote:promote", __package__), model),
        replace(
            training.scope, needs_redoing=partial(lazy(".repair:needs_repair", __package__), model)
        ),
        reads=(training.candidate, training.window, PLAN, POLICY),
        also_uses=(model.source, *model.daily_tables),
        writes=(training.registered,),
        # These travel with the model, so a change needs a new version though no new training.
        settings=(*reading, *model.serving_settings),
        also_sees=(*_STORE_SETTINGS, *_SITE_RULES, *model.logged_settings),
    )


def _expire(model: ModelSpec) -> Stage:
    training = model.training

    def newest_day_if_limited(state: PipelineState) -> dict[date, int]:
        retention = state.settings.retention
        is_limited = retention.keep_days or retention.keep_versions or retention.tables
        return dict(training.scope.rows_by_day(state)) if is_limited else {}

    # A late file may hold old days, which leave the window as it was.
    deliveries = Resource(
        "deliveries",
        lambda state: state.ledger.last_number,
        reads=(model.source,),
    )
    return Stage(
        f"{model.stage_prefix}expire",
        "Delete what retention no longer keeps",
        partial(lazy(".expire:expire", __package__), model),
        Days(newest_day_if_limited),
        reads=(training.registered, training.window, deliveries),
        also_uses=(PIPELINE,),
        writes=(training.blob("expired"),),
        settings=("retention",),
        also_sees=(*_STORE_SETTINGS, "window"),
    )
