"""The commands, each loaded only when it is needed."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from sv_gmm.cli.bars import progress_bars
from sv_gmm.cli.terminal import ERROR, show
from sv_gmm.version import __version__

_SPEAKERS, _EXPERIMENTS, _FILES = "Speakers", "Models and experiments", "Files"
_DECIDING = ("decisions", "listen")
_COMMANDS = {
    "demo": ("demo", _SPEAKERS),
    "enroll": ("speakers", _SPEAKERS),
    "verify": ("decisions", _SPEAKERS),
    "identify": ("decisions", _SPEAKERS),
    "listen": ("listen", _SPEAKERS),
    "compare": ("decisions", _SPEAKERS),
    "diarize": ("diarize", _SPEAKERS),
    "speakers": ("speakers", _SPEAKERS),
    "audit": ("curation", _SPEAKERS),
    "cluster": ("curation", _SPEAKERS),
    "train": ("models", _EXPERIMENTS),
    "calibrate": ("models", _EXPERIMENTS),
    "score": ("score", _EXPERIMENTS),
    "evaluate": ("evaluate", _EXPERIMENTS),
    "run": ("run", _EXPERIMENTS),
    "features": ("features", _FILES),
    "info": ("info", _FILES),
}


def dispatch(arguments: Sequence[str]) -> int:
    """Run a command and return its status. Failures are raised."""
    chosen = [name for name in arguments[:1] if name in _COMMANDS]
    app = typer.Typer(add_completion=False, rich_markup_mode="rich")
    app.callback()(_root)
    for name in chosen or _COMMANDS:
        module, panel = _COMMANDS[name]
        command = getattr(import_module(f"{__package__}.{module}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)

    # Not app(), which turns a broken pipe into status 1.
    group = typer.main.get_command(app)
    try:
        with group.make_context("sv-gmm", [*arguments] or ["--help"]) as context, progress_bars():
            return int(group.invoke(context) or 0)
    except typer.Exit as stop:
        # `verify "$name" a.wav` must not pass for an accept when the name is --help.
        decides = chosen and _COMMANDS[chosen[0]][0] in _DECIDING and len(arguments) > 2
        return ERROR if decides or not arguments else stop.exit_code


def _print_version(wanted: bool) -> None:
    if wanted:
        show(f"sv-gmm {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Speaker verification with Gaussian mixtures.

    \b
    Examples:
      sv-gmm demo
      sv-gmm enroll alice a1.wav a2.wav
      sv-gmm verify alice probe.wav
    """
