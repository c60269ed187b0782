"""The stages and their order, declared once for the command line and the DAGs."""

from dataclasses import dataclass

from footfall.errors import FootfallError
from footfall.section import suggest
from footfall.settings import Settings


@dataclass(frozen=True)
class Stage:
    name: str
    module: str
    """Under `footfall_jobs`, with a function `run(run: Run)`."""
    summary: str
    trains_with: tuple[str, ...] | None = None
    """The settings that a training stage reads, as dotted paths.

    Such a stage is skipped while these, the window and the training stages before it are
    unchanged. The other stages keep a fingerprint for each day themselves.
    """
    tables: tuple[str, ...] = ()
    """The tables that it publishes for others to read."""
    needs_points: bool = False


PIPELINES: dict[str, tuple[Stage, ...]] = {
    "next-shop": (
        Stage("ingest", "ingest", "Read new and changed files"),
        Stage("stays", "stays", "Clean points, detect stays", tables=("stays",), needs_points=True),
        Stage("visits", "visits", "Match stays to shops", tables=("visits",)),
        Stage("traffic", "traffic", "Count visitors", tables=("shop_traffic", "shop_flows")),
        Stage("window", "window", "Check each day, choose those to train on"),
        Stage(
            "sequences", "next_shop.sequences", "Split trips, embed shops", ("next_shop.sequences",)
        ),
        Stage("similarity", "next_shop.similarity", "Compare trips", ("next_shop.similarity",)),
        Stage("groups", "next_shop.groups", "Group trips", ("next_shop.groups",)),
        Stage("train", "next_shop.train", "Train, evaluate and refit", ("next_shop",)),
        Stage("promote", "promote", "Register the model, decide on the champion"),
        Stage("expire", "expire", "Delete what retention no longer keeps"),
    ),
    "locate": (
        Stage("locate-ingest", "ingest", "Read new and changed files"),
        Stage("payments", "payments", "Publish each day's payments", tables=("payments",)),
        Stage("locate-window", "window", "Check each day, choose those to train on"),
        Stage(
            "locate-features",
            "locate.features",
            "Find candidates and features",
            (
                "locate.split",
                "locate.stable_aps",
                "locate.top_layer",
                "locate.history",
                "locate.candidates",
            ),
        ),
        Stage(
            "locate-train", "locate.train", "Train, evaluate and refit", ("locate.bottom_layer",)
        ),
        Stage("locate-promote", "promote", "Register the model, decide on the champion"),
        Stage("locate-expire", "expire", "Delete what retention no longer keeps"),
    ),
}

# Each is a function of that name in its model's `experiments` module.
EXPERIMENTS = dict.fromkeys(("window", "alpha", "hmm", "routing"), "next-shop") | dict.fromkeys(
    ("features", "candidates", "normalisation", "timing"), "locate"
)


def stages_of(model: str, settings: Settings) -> tuple[Stage, ...]:
    has_points = settings.input.points is not None
    return tuple(stage for stage in PIPELINES[model] if has_points or not stage.needs_points)


def plan(target: str, settings: Settings) -> dict[str, tuple[Stage, ...]]:
    """For each model that `target` concerns, its stages up to and including the target."""
    if target == "all":
        return {model: stages_of(model, settings) for model in settings.models}
    model_of = {model: model for model in PIPELINES}
    model_of |= {stage.name: model for model, stages in PIPELINES.items() for stage in stages}
    if target not in model_of:
        raise FootfallError(f"Unknown target '{target}'; {suggest(target, [*model_of, 'all'])}")
    model = model_of[target]
    if model not in settings.models:
        needed = "input.payments" if model == "locate" else "input.points or input.visits"
        raise FootfallError(f"'{target}' needs {needed} in the configuration.")
    stages = stages_of(model, settings)
    if target == model:
        return {model: stages}
    names = [stage.name for stage in stages]
    if target not in names:
        raise FootfallError(f"'{target}' needs input.points, but this site has input.visits.")
    return {model: stages[: names.index(target) + 1]}
