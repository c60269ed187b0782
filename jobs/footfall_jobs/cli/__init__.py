"""The `footfall` command. A module is imported only when its command runs, so `--help` is quick."""

import atexit
import gc
import importlib
import os
from typing import Any

import click

from footfall import __version__
from footfall.errors import FootfallError

_COMMANDS = {
    "accept": "Let days that are left out into training.",
    "audit": "Say where a visitor is held, and export their rows.",
    "check": "Try the configuration on a sample, without Spark.",
    "demo": "Simulate a mall, and train and register both models.",
    "erase": "Remove a visitor from the lake, for good.",
    "experiment": "Repeat one of the papers' experiments, as nested MLflow runs.",
    "forget": "Withdraw the rows of a file that came by mistake.",
    "init": "Write a commented footfall.toml for the files in a folder.",
    "predict": "Write the champion's predictions for a file.",
    "restore": "Bring back the rows that a file's latest version replaced.",
    "rollback": "Restore the previous champion.",
    "run": "Run TARGET, and whatever is stale before it.",
    "simulate": "Write a simulated mall's files and ground truth.",
    "status": "Show each day's state, and each model's champion.",
}


class _Commands(click.Group):
    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        if (name := arguments[0]) in _COMMANDS:
            command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
            command.help = f"{_COMMANDS[name]}\n\n{command.callback.__doc__ or ''}"
            return name, command, arguments[1:]
        return super().resolve_command(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        # Collecting garbage during large imports, and again at exit, costs a short stage a third.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        from ..engine.console import hide_secrets_in_output, show_our_logs
        from ..engine.supervision import end_with_the_task, report_error

        hide_secrets_in_output()
        show_our_logs()
        end_with_the_task()
        try:
            return super().invoke(context)
        except (FootfallError, OSError) as error:
            report_error(error)
            if os.environ.get("FOOTFALL_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            advice = (
                ""
                if isinstance(error, FootfallError)
                else "\nWhat was published is whole: mend this and run again."
            )
            raise click.ClickException(f"{error}{advice}") from None


@click.group(
    cls=_Commands,
    commands=[click.Command(name, short_help=summary) for name, summary in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="footfall")
def main() -> None:
    """Turn a mall's positioning data into next-shop and locate models."""
