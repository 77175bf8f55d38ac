"""`sv-gmm diarize`: who spoke when."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli import options
from sv_gmm.cli.outputs import check_output, check_plot
from sv_gmm.cli.terminal import show, show_json
from sv_gmm.diarization import pipeline
from sv_gmm.diarization.timeline import Diarization, clock
from sv_gmm.errors import OutputError


def diarize(
    audio: options.AudioArgument,
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Name the people enrolled in this store.")
    ] = None,
    speakers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="How many people speak.", show_default="found"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the turns as RTTM."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a timeline, as .png, .svg or .pdf.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A model file, or bundled.",
            show_default="the store's, or the bundled one",
        ),
    ] = None,
    channel: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Use one channel, counted from 0.", show_default="all, mixed"
        ),
    ] = None,
    as_json: options.Json = False,
    far: options.Far = None,
) -> None:
    """Find who spoke when. Where people speak at once, one of them gets the time.

    \b
    Examples:
      sv-gmm diarize talk.wav
      sv-gmm diarize call.mp3 --speakers 2 -o call.rttm --plot call.png
      sv-gmm diarize meeting.m4a --store office.db --json
    """
    (source,) = options.sources([audio])
    if output:
        check_output(output, [audio, model])
    if plot:
        check_plot(plot, [audio, model])
    if output and plot and output.resolve() == plot.resolve():
        raise OutputError(f"{plot}: cannot hold both the turns and the plot")
    found = pipeline.diarize(
        source, store=store, speakers=speakers, model=model, far=far, channel=channel
    )
    if output:
        found.save_rttm(output)
    if plot:
        found.save_plot(plot)
    if as_json:
        show_json(asdict(found))
    else:
        show(*_tables(found))


def _tables(found: Diarization) -> Iterator[str]:
    yield f"{'Start':>9}  {'End':>9}  Speaker"
    for turn in found:
        yield f"{clock(turn.start):>9}  {clock(turn.end):>9}  {turn.speaker}"
    yield ""
    yield f"{'Talk time':>9}  Share  Turns  Speaker"
    total = sum(each.seconds for each in found.speakers)
    for each in found.speakers:
        line = f"{clock(each.seconds):>9}  {each.seconds / total:5.0%}  {each.turns:5}  {each.name}"
        if each.enrolled:
            line += f" (score {each.score:.2f}, threshold {each.threshold:.2f})"
        yield line
    if found.far is not None:
        yield ""
        yield f"Names are given at {100 * found.far:.3g}% false accepts."
