"""`sv-gmm verify`, `identify` and `compare`: status 0 to accept, and 1 to reject."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli import options
from sv_gmm.cli.outputs import check_plot
from sv_gmm.cli.terminal import ACCEPT, REJECT, show, show_json
from sv_gmm.errors import AudioError
from sv_gmm.failures import attempt, settle
from sv_gmm.frontend.audio import Audio
from sv_gmm.model.decision import Decision
from sv_gmm.model.model import Model
from sv_gmm.speakers.enrolment import with_folders_opened
from sv_gmm.speakers.identification import Identification
from sv_gmm.speakers.verifier import Verifier

_SEVERAL = "several voices seem to be present, and `sv-gmm diarize` shows who speaks when"


def verify(
    name: options.Name,
    audio: options.AudioArgument,
    store: options.StoreFile = None,
    model: options.StoreModel = None,
    channel: options.Channel = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the evidence, as .png, .svg or .pdf."),
    ] = None,
    learn: options.Learn = False,
    as_json: options.Json = False,
    far: options.Far = None,
    threshold: options.Threshold = None,
    prior: options.Prior = None,
    miss_cost: options.MissCost = None,
    false_accept_cost: options.FalseAcceptCost = None,
) -> int:
    """Decide whether a recording is of an enrolled speaker.

    Exits with 0 to accept, 1 to reject and 2 on an error.

    \b
    Examples:
      sv-gmm verify alice probe.wav
      sv-gmm verify alice probe.wav --far 0.001 --json --plot why.png
      arecord -d 5 -f S16_LE -r 16000 | sv-gmm verify alice -
    """
    cost = options.cost(prior, miss_cost, false_accept_cost)
    (source,) = options.sources([audio])
    verifier = Verifier(options.store_path(store), model, learn=learn)
    if plot is None:
        decision = verifier.verify(
            name, source, far=far, threshold=threshold, cost=cost, channel=channel
        )
    else:
        check_plot(plot, [audio, model])
        explanation = verifier.explain(
            name, source, far=far, threshold=threshold, cost=cost, channel=channel
        )
        explanation.save(plot)
        decision = explanation.decision
    return _report(decision, name if decision else f"not {name}", as_json)


def identify(
    audio: options.AudioArguments,
    store: options.StoreFile = None,
    model: options.StoreModel = None,
    channel: options.Channel = None,
    closed: options.Closed = False,
    learn: options.Learn = False,
    skip_bad: options.SkipBad = False,
    as_json: options.Json = False,
    far: options.Far = None,
    threshold: options.Threshold = None,
    prior: options.Prior = None,
    miss_cost: options.MissCost = None,
    false_accept_cost: options.FalseAcceptCost = None,
) -> int:
    """Find which enrolled speaker each recording is of, if any.

    Exits with 0 if each is of a speaker, 1 if any is of nobody and 2 on an error.

    \b
    Examples:
      sv-gmm identify probe.wav
      sv-gmm identify commands/ --closed --store home.db --json
    """
    cost = options.cost(prior, miss_cost, false_accept_cost)
    sources = options.sources(audio)
    verifier = Verifier(options.store_path(store), model, learn=learn)
    judge = partial(
        verifier.identify, closed=closed, far=far, threshold=threshold, cost=cost, channel=channel
    )
    if len(audio) > 1 or os.path.isdir(audio[0]):  # noqa: PTH112 (never raises)
        return _identify_each(judge, with_folders_opened(sources), skip_bad, as_json)
    found = judge(sources[0])
    status = _report(found, naming(found.speaker, found.likely), as_json)
    for each in () if as_json else found.ranking:
        chance = "" if each.probability is None else f"  ({each.probability:.0%})"
        show(f"{each.score:8.2f}  {each.speaker}{chance}")
    return status


def _identify_each(
    judge: Callable[[Audio], Identification], sources: list[Audio], skip_bad: bool, as_json: bool
) -> int:
    """Print one line for each recording, as soon as it is judged."""
    statuses, failures = [], []
    for source in sources:
        if isinstance(found := attempt(judge, source), AudioError):
            failures.append(found)
            continue
        path = str(source) if isinstance(source, str | Path) else "-"
        statuses.append(ACCEPT if found else REJECT)
        if as_json:
            show_json({"path": path, **asdict(found)}, indent=None)
        else:
            numbers = f"score {found.score:.2f}, threshold {found.threshold:.2f}"
            if (chance_of_first := found.ranking[0].probability) and (found or found.likely):
                numbers = f"{chance_of_first:.0%}, {numbers}"
            numbers += f"; {_SEVERAL}" * found.several_voices
            show(f"{path}: {naming(found.speaker, found.likely)} ({numbers})")
    settle(failures, options.on_bad(skip_bad and bool(statuses)))
    return max(statuses)


def naming(speaker: str | None, likely: str | None) -> str:
    return speaker or (f"nobody for sure, but probably {likely}" if likely else "nobody")


def compare(
    first: options.AudioArgument,
    second: options.AudioArgument,
    model: options.ModelFile = None,
    channel: options.Channel = None,
    as_json: options.Json = False,
    far: options.Far = None,
    threshold: options.Threshold = None,
    prior: options.Prior = None,
    miss_cost: options.MissCost = None,
    false_accept_cost: options.FalseAcceptCost = None,
) -> int:
    """Decide whether two recordings are of one speaker. Nothing is stored.

    Exits with 0 for the same speaker, 1 for different ones and 2 on an error.

    \b
    Examples:
      sv-gmm compare monday.wav friday.mp3
      sv-gmm compare a.wav b.wav --prior 0.5 --json
    """
    cost = options.cost(prior, miss_cost, false_accept_cost)
    one, other = options.sources([first, second])
    decision = Model.of(model).compare(
        one, other, far=far, threshold=threshold, cost=cost, channel=channel
    )
    return _report(decision, "the same speaker" if decision else "different speakers", as_json)


def _report(decision: Decision, answer: str, as_json: bool) -> int:
    if as_json:
        show_json(asdict(decision))
    else:
        show(
            f"{'accept' if decision else 'reject'}: {answer} (score {decision.score:.2f}, "
            f"threshold {decision.threshold:.2f} for {100 * decision.far:.3g}% false accepts, "
            f"{decision.speech_seconds:.1f} s of speech"
            f"{', telephone band' * decision.telephone_band})"
        )
        if decision.several_voices:
            show(f"Take care: {_SEVERAL}.")
        if decision.advice:
            show(f"This may be why: {decision.advice}.")
    return ACCEPT if decision else REJECT
