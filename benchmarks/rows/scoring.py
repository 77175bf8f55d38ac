"""Top-5 likelihood ratios of the accent trials, from features and finished speaker models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.comparison import Check, Comparison
from benchmarks.peers.kaldi import Kaldi, jobs, key, write_matrices
from benchmarks.processes import Command, Measurement, Stage, call
from benchmarks.rows.em import rough_background
from benchmarks.speech import write_rows
from benchmarks.timing import best_of
from sv_gmm.arrays import Floats, Integers
from sv_gmm.corpus.types import Trials
from sv_gmm.mixture.adaptation import adapt
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.scoring.likelihood import Frames, Llr, LlrOptions

_OPTIONS = LlrOptions(top=5)
_TOLERANCE = 5e-3
"""Where a frame's fifth and sixth components tie, rounding decides which is scored."""


def compare(bench: Bench) -> Iterator[Comparison]:
    speech = bench.speech
    training = np.concatenate(speech.features(speech.background()))
    background = rough_background(training, bench.size(256, quick=32))
    enrolments, listed = speech.protocol("accent")
    trials = Trials.of((model, test, label == "target") for model, test, label in listed)
    tests = speech.features(list({row[1]: row for row in listed}.values()))
    scorer = Llr(_OPTIONS, background)
    enrolled = (speech.features([r for r in enrolments if r[0] == name]) for name in trials.models)
    voices = [scorer.summarise(np.concatenate(own)) for own in enrolled]
    np.save(file := bench.folder / "tests.npy", np.concatenate(tests))
    lengths, speakers = np.array([len(each) for each in tests]), scorer.speakers(voices)
    ours = call(partial(_product, background, speakers, file, lengths, trials, bench.runs))
    outcome = None
    if kaldi := bench.options.kaldi:
        models = [adapt(background, each, _OPTIONS) for each in voices]
        theirs = _kaldi(kaldi, bench, background, models, tests, trials)
        outcome = theirs, Check.close("scores", ours.result, theirs.result, _TOLERANCE)
    work = f"Top-5 LLR, {len(trials):,} trials, {background.n_components} components"
    yield Comparison(work, "Kaldi, Gaussian selection", 25, ours, outcome)


def _product(
    background: Mixture, speakers: Floats, file: Path, lengths: Integers, trials: Trials, runs: int
) -> tuple[float, Floats]:
    def score() -> Floats:
        # Kaldi reads its features from disk, so this side does too.
        scorer, tests = Llr(_OPTIONS, replace(background)), Frames(np.load(file), lengths)
        wanted = np.zeros((len(speakers), len(tests)), bool)
        wanted[trials.model_index, trials.test_index] = True
        return scorer.score(speakers, tests, wanted)[trials.model_index, trials.test_index]

    return best_of(runs, score)


def _kaldi(
    kaldi: Kaldi,
    bench: Bench,
    background: Mixture,
    models: Sequence[Mixture],
    tests: Sequence[Floats],
    trials: Trials,
) -> Measurement:
    ubm, selection = kaldi.write_model(bench.folder / "ubm", background), bench.folder / "top.scp"
    shares, places = jobs(bench.folder, tests), {}
    for job, share in shares.items():
        places |= write_matrices(job, share)
    speakers = [kaldi.write_model(bench.folder / key(i), each) for i, each in enumerate(models)]
    for index, speaker in enumerate(speakers):
        listed = map(key, np.sort(trials.test_index[trials.model_index == index]))
        write_rows(speaker.with_suffix(".scp"), ((name, places[name]) for name in listed))

    def select(job: Path) -> Command:
        output = f"ark,scp:{job}.top,{job}.scp"
        return kaldi("gmm-gselect", f"--n={_OPTIONS.top}", ubm, f"ark:{job}", output)

    def score(chosen: str) -> Stage:
        program = partial(kaldi, "gmm-global-get-frame-likes", "--average", f"--gselect={chosen}")
        return [[program(ubm, f"ark:{job}", f"ark,t:{job}.txt")] for job in shares] + [
            [program(each, f"scp:{each}.scp", f"ark,t:{each}.txt")] for each in speakers
        ]

    measured = kaldi.run(
        [[select(job)] for job in shares],
        [[["sort", "-o", selection, *(f"{job}.scp" for job in shares)]]],
        score(f"scp:{selection}"),
        runs=bench.runs,
    )
    kaldi.run(score(f"ark,s,cs:{_in_index_order(kaldi, selection)}"))
    baselines = {test: value for job in shares for test, value in _averages(job).items()}
    own = [_averages(each) for each in speakers]
    pairs = zip(trials.model_index, trials.test_index, strict=True)
    return replace(measured, result=[own[model][test] - baselines[test] for model, test in pairs])


def _in_index_order(kaldi: Kaldi, selection: Path) -> Path:
    """The same selection, with which Kaldi scores again, off the clock, for the check.

    `gmm-gselect` lists components best first, but `LogLikelihoodsPreselect` takes five whose last
    is four past the first for a consecutive range, and then scores the wrong ones.
    """
    text = kaldi.run([[kaldi("copy-gselect", f"scp:{selection}", "ark,t:-")]]).result
    rows = []
    for name, frames in (line.split(maxsplit=1) for line in text.splitlines()):
        ordered = (sorted(frame.split(), key=int) for frame in frames.split(";")[:-1])
        rows.append([name, *(" ".join([*frame, ";"]) for frame in ordered)])
    return write_rows(selection.with_suffix(".txt"), rows)


def _averages(stem: Path) -> dict[int, float]:
    return {int(test): value for test, value in np.loadtxt(f"{stem}.txt", ndmin=2)}
