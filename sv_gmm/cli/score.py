"""`sv-gmm score`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli import options
from sv_gmm.cli.outputs import check_output
from sv_gmm.corpus.lists import read_protocol
from sv_gmm.corpus.scores import write_scores
from sv_gmm.errors import SettingsError
from sv_gmm.model import trials as scoring
from sv_gmm.model.decision import DEFAULT_POINT, OperatingPoint
from sv_gmm.model.model import Model

_log = logging.getLogger(__name__)


def score(
    trials: Annotated[
        Path, typer.Option(metavar="LIST", help="'model test' lines, with or without labels.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="SCORES", help="Write 'model test score' lines."),
    ],
    enroll: Annotated[
        Path | None,
        typer.Option(
            metavar="LIST",
            help="'model path' lines or a Kaldi data directory. Not needed if models are files.",
        ),
    ] = None,
    test_data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The Kaldi data directory of the tests.")
    ] = None,
    root: options.Root = None,
    model: options.ModelFile = None,
    decisions: Annotated[
        bool, typer.Option("--decisions", help="Add accept or reject to each line.")
    ] = False,
    skip_bad: options.SkipBad = False,
    far: options.Far = None,
    threshold: options.Threshold = None,
    prior: options.Prior = None,
    miss_cost: options.MissCost = None,
    false_accept_cost: options.FalseAcceptCost = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Score a list of trials.

    \b
    Examples:
      sv-gmm score --enroll dev.enroll --trials dev.trials -o dev.scores
      sv-gmm score --trials veri_test.txt --root wav/ --model ubm.npz -o vox.scores
    """
    cost = options.cost(prior, miss_cost, false_accept_cost)
    point = OperatingPoint(far=far, threshold=threshold, cost=cost)
    if point != DEFAULT_POINT and not decisions:
        raise SettingsError("a threshold has no effect without --decisions")
    scorer = Model.of(model)
    scorer.threshold(point)  # It may refuse, and should before the work.
    protocol = read_protocol(trials, enroll, root, test_data)
    recordings = {each.path for each in protocol.recordings()}
    check_output(output, [trials, enroll, test_data, model, *recordings])
    with options.workers(threads, scheduler):
        scores = scoring.score(protocol, scorer, on_bad=options.on_bad(skip_bad))
    accepted = scores.accepted(point) if decisions else None
    write_scores(output, scores.trials, scores.values, accepted)
    if missing := len(protocol.trials) - len(scores.trials):
        _log.warning("%d of %d trials have no score", missing, len(protocol.trials))
