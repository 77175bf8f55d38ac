"""The background's WAV files to 39-dimensional features on disk."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from benchmarks.bench import Bench
from benchmarks.comparison import Check, Comparison
from benchmarks.peers.kaldi import Kaldi, jobs, read_matrices
from benchmarks.processes import Measurement, product, quickest, run
from benchmarks.speech import default_analyser, write_rows
from sv_gmm import FrontEnd
from sv_gmm.arrays import Floats
from sv_gmm.frontend.features import Features
from sv_gmm.parallel import thread_map

Peer: TypeAlias = tuple[Measurement, Mapping[int, Floats]]

_FRONT_END = FrontEnd()
_MFCC = (
    "--dither=0",  # The product adds none, and it would take much of Kaldi's time.
    "--window-type=hanning",
    f"--num-mel-bins={_FRONT_END.n_filters}",
    f"--low-freq={_FRONT_END.low_hz}",
    f"--high-freq={_FRONT_END.top_hz}",
)
_CEPSTRA = slice(1, _FRONT_END.n_cepstra)
"""Without the first, where Kaldi puts the energy that its speech detector reads."""
_LEAST_CORRELATION = 0.95
_KEPT_FRAMES_TOLERANCE = 0.25


def compare(bench: Bench, *, copies: int) -> Iterator[Comparison]:
    """The background, `copies` times over. The first copy is the one that is checked."""
    originals, corpus = bench.speech.paths(bench.speech.background()), bench.folder / "corpus"
    # This also brings the files into the page cache, for whichever side goes first.
    analyses = list(thread_map(default_analyser(), originals))
    paths = []
    for copy in range(copies):
        (corpus / str(copy)).mkdir(parents=True)
        for index, original in enumerate(originals):
            paths.append(corpus / str(copy) / f"{index}.wav")
            paths[-1].symlink_to(original)
    runs = bench.runs if copies == 1 else 1
    outputs = [bench.folder / f"features{number}" for number in range(runs)]
    ours = quickest(run(product("features", corpus, "-o", output)) for output in outputs)
    written = [np.load(outputs[0] / "0" / f"{index}.npy") for index in range(len(originals))]
    plain = whole = None
    if kaldi := bench.options.kaldi:
        (cost, every), (whole_cost, kept) = _kaldi(kaldi, bench.folder, paths, len(written), runs)
        plain = cost, _same_cepstra(written, analyses, every)
        whole = whole_cost, _similar_speech(written, kept)
    hours = copies * sum(each.seconds for each in analyses) / 3600
    work = f"`features`, {hours:.2g} h of WAV, whole process"
    yield Comparison(work, "Kaldi, MFCCs and deltas only", 2 if copies == 1 else 3, ours, plain)
    yield Comparison(work, "Kaldi, also detecting speech and normalising", None, ours, whole)


def _kaldi(
    kaldi: Kaldi, folder: Path, paths: Sequence[Path], checked: int, runs: int
) -> tuple[Peer, Peer]:
    """Cepstra and deltas, and then the product's whole job, with the first `checked` results."""
    shares = jobs(folder, paths)
    extract, select, normalise = [], [], []
    for job, share in shares.items():
        every, voiced, final = (f"ark:{job}.{part}" for part in ("every", "voiced", "final"))
        extract.append(
            [
                kaldi("compute-mfcc-feats", *_MFCC, f"scp:{write_rows(job, share)}", "ark:-"),
                kaldi("add-deltas", "ark:-", every),
            ]
        )
        select.append(
            [
                kaldi("compute-vad", every, "ark:-"),
                kaldi("select-voiced-frames", every, "ark,s,cs:-", voiced),
            ]
        )
        normalise.append(
            [
                kaldi("compute-cmvn-stats", voiced, "ark:-"),
                kaldi("apply-cmvn", "--norm-vars=true", "ark,s,cs:-", voiced, final),
            ]
        )

    def written(suffix: str) -> dict[int, Floats]:
        archives = (read_matrices(job.with_suffix(suffix)) for job in shares)
        pairs = ((int(name), frames) for archive in archives for name, frames in archive)
        return {index: frames.copy() for index, frames in pairs if index < checked}

    plain, rest = kaldi.run(extract, runs=runs), kaldi.run(select, normalise, runs=runs)
    whole = Measurement(plain.seconds + rest.seconds, max(plain.megabytes, rest.megabytes), None)
    return (plain, written(".every")), (whole, written(".final"))


def _same_cepstra(
    ours: Sequence[Floats], analyses: Sequence[Features], theirs: Mapping[int, Floats]
) -> Check:
    """The product writes only the speech, so its analysis says which of Kaldi's rows those are."""
    shapes = {i: (len(each.speech), ours[i].shape[1]) for i, each in enumerate(analyses)}
    if shapes != {index: frames.shape for index, frames in theirs.items()}:
        return Check(False, "the frame counts differ")
    correlations = [
        np.mean(_standard(ours[i]) * _standard(theirs[i][each.speech]), axis=0)
        for i, each in enumerate(analyses)
    ]
    least = float(np.mean(correlations, axis=0).min())
    return Check(least >= _LEAST_CORRELATION, f"equal frame counts, cepstra correlate {least:.3f}")


def _standard(frames: Floats) -> Floats:
    cepstra = frames[:, _CEPSTRA]
    return (cepstra - cepstra.mean(axis=0)) / cepstra.std(axis=0)


def _similar_speech(ours: Sequence[Floats], theirs: Mapping[int, Floats]) -> Check:
    """The detectors differ, so only the amounts that they keep can be compared."""
    kept, peer = sum(map(len, ours)), sum(map(len, theirs.values()))
    return Check(abs(kept / peer - 1) <= _KEPT_FRAMES_TOLERANCE, f"{kept:,} / {peer:,} frames kept")
