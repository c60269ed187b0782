"""What `footfall run` prints when it ends."""

from rich.table import Table

from footfall.settings import Settings

from ..engine.console import console, plain_table
from ..engine.runner import StageReport
from ..tracking.registry import CHAMPION
from ..tracking.store import tracking_uri

_HEADLINE_SCORES = ("accuracy_at_1", "accuracy_at_3", "accuracy_at_5", "mrr")


def show_summary(settings: Settings, reports: list[StageReport]) -> None:
    if not any(report.had_work for report in reports):
        console.print("Everything is up to date.")
        return
    times = plain_table("stage", "seconds")
    for report in reports:
        times.add_row(report.stage, f"{report.seconds:.1f}" if report.had_work else "up to date")
    console.print(times)
    for report in reports:
        if "metrics" in report.details:
            console.print(report.notes[0], style="bold")
            console.print(scores_table(report.details["metrics"], report.details["method"]))
            console.print(f"Model: models:/{settings.registered_name(report.pipeline)}@{CHAMPION}")
            console.print(f"Runs:  mlflow ui --backend-store-uri {tracking_uri(settings)}\n")
    console.print(f"Done in {sum(report.seconds for report in reports):.0f} s.")


def scores_table(metrics: dict[str, float], chosen: str) -> Table:
    """Each method's test scores, with the registered one marked."""
    scores = [score for score in _HEADLINE_SCORES if f"test/{chosen}/{score}" in metrics]
    methods = {
        name.split("/")[1]: value
        for name, value in metrics.items()
        if name.startswith("test/") and name.split("/")[2:] == ["accuracy_at_1"]
    }
    methods.pop("registered", None)
    table = plain_table(
        "on test rows",
        *(score.replace("accuracy_at_", "Acc@").replace("mrr", "MRR") for score in scores),
    )
    for method in sorted(methods, key=methods.__getitem__):
        values = (metrics.get(f"test/{method}/{score}") for score in scores)
        name = f"{method} (registered)" if method == chosen else method
        table.add_row(name, *("" if value is None else f"{value:.3f}" for value in values))
    return table
