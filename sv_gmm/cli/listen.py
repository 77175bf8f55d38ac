"""`sv-gmm listen`."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, cast

import typer

from sv_gmm.cli import options
from sv_gmm.cli.decisions import naming
from sv_gmm.cli.terminal import ACCEPT, REJECT, say, show, show_json
from sv_gmm.errors import SettingsError
from sv_gmm.frontend.audio import open_audio
from sv_gmm.frontend.live import Live, microphone, piped
from sv_gmm.speakers.listening import Heard
from sv_gmm.speakers.verifier import Verifier


def listen(
    audio: Annotated[
        str | None,
        typer.Argument(
            metavar="[AUDIO]",
            help="A recording, or - for WAV on standard input.",
            show_default="the microphone",
        ),
    ] = None,
    store: options.StoreFile = None,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="AUDIO is raw 16-bit little-endian mono PCM at this rate."),
    ] = None,
    claim: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Listen until it is clear whether this is NAME."),
    ] = None,
    closed: options.Closed = False,
    learn: options.Learn = False,
    device: options.Device = None,
    channel: options.Channel = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False,
    far: options.Far = None,
    threshold: options.Threshold = None,
    prior: options.Prior = None,
    miss_cost: options.MissCost = None,
    false_accept_cost: options.FalseAcceptCost = None,
) -> int:
    """Say who speaks each utterance, as soon as it ends.

    With --claim, exits with 0 to accept, 1 to reject and 2 on an error.

    \b
    Examples:
      sv-gmm listen
      sv-gmm listen --claim alice
      arecord -t raw -f S16_LE -r 16000 | sv-gmm listen - --rate 16000 --json
    """
    cost = options.cost(prior, miss_cost, false_accept_cost)
    verifier = Verifier(options.store_path(store), learn=learn)
    status = ACCEPT
    with _source(audio, rate, device, channel) as (live, channel):
        turns = verifier.listen(
            live.chunks,
            rate=live.rate,
            claim=claim,
            closed=closed,
            far=far,
            threshold=threshold,
            cost=cost,
            channel=channel,
        )
        if audio is None:
            say("listening; Ctrl-C stops")
        for turn in turns:
            if claim is not None:
                status = ACCEPT if turn else REJECT
            try:
                if as_json:
                    show_json(asdict(turn), indent=None)
                else:
                    show(_line(turn, claim))
            except BrokenPipeError:
                if claim is not None:
                    raise
                sys.stdout = None  # The reader has had enough, which is no failure.
                break
    return status


@contextmanager
def _source(
    audio: str | None, rate: int | None, device: str | None, channel: int | None
) -> Iterator[tuple[Live, int | None]]:
    """The stream, and the channel that is still to be picked from it."""
    if audio is None:
        if rate is not None:
            raise SettingsError("--rate is for raw PCM; give its file, or - for standard input")
        with microphone(device) as live:
            yield live, channel
        return
    if device is not None:
        raise SettingsError("give either AUDIO or --device")
    (source,) = options.sources([audio])
    if not isinstance(source, str):
        yield piped(cast(io.BufferedReader, source), "<stdin>", rate), channel
    elif rate is not None or Path(source).is_fifo():
        with Path(source).open("rb") as stream:
            yield piped(stream, source, rate), channel
    else:
        with open_audio(source) as reader:
            yield Live(reader.mono(reader.rate, channel), reader.rate), None


def _line(turn: Heard, claim: str | None) -> str:
    if claim is None:
        answer = naming(turn.speaker, turn.likely)
    else:
        answer = f"accept: {claim}" if turn else f"reject: not {claim}"
    why = turn.advice
    if turn.score is not None:
        why = f"score {turn.score:.2f}, threshold {turn.threshold:.2f}"
    return f"{turn.start:8.2f} {turn.end:8.2f}  {answer if turn.final else 'keep talking'} ({why})"
