"""What `footfall run` prints when it ends."""

from datetime import date

from footfall.settings import Settings

from .console import console, plain_table
from .registry import CHAMPION, tracking_uri
from .run import Run
from .runner import StageReport
from .status import scores_table


def show_summary(settings: Settings, reports: list[StageReport], day: date | None) -> None:
    if not any(report.notes for report in reports):
        console.print("Everything is up to date.")
        return
    times = plain_table("stage", "seconds")
    for report in reports:
        times.add_row(report.stage, f"{report.seconds:.1f}" if report.notes else "up to date")
    console.print(times)
    for report in reports:
        if report.stage.endswith("promote") and report.notes:
            run = Run(settings, report.model, day)
            console.print(report.notes[0], style="bold")
            if receipt := run.lake.manifest(run.work_table("registered"), run.day):
                console.print(scores_table(receipt.details["metrics"], receipt.details["method"]))
            console.print(f"Model: models:/{settings.registered_name(report.model)}@{CHAMPION}")
            console.print(f"Runs:  mlflow ui --backend-store-uri {tracking_uri(settings)}\n")
    console.print(f"Done in {sum(report.seconds for report in reports):.0f} s.")
