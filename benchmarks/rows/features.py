"""The background's WAV files to 39-dimensional features on disk."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from benchmarks.bench import Bench
from benchmarks.comparison import Check, Comparison
from benchmarks.peers.kaldi import Kaldi, jobs, read_matrices
from benchmarks.processes import Measurement, call, product, run
from benchmarks.speech import write_rows
from benchmarks.timing import best_of
from sv_gmm import FrontEnd
from sv_gmm.arrays import Floats
from sv_gmm.cli.features import features, output_names
from sv_gmm.frontend.analysis import Analysis, analyse
from sv_gmm.frontend.mfcc import Extractor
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


def compare(bench: Bench) -> Iterator[Comparison]:
    paths = bench.speech.paths(bench.speech.background())
    # This also brings the files into the page cache, for whichever side goes first.
    analyses = list(thread_map(partial(analyse, extractors=[Extractor.of(_FRONT_END)]), paths))
    names = output_names(list(map(str, paths)), os.path.commonpath([p.parent for p in paths]))
    cold, warm = bench.folder / "cold", bench.folder / "warm"
    command = run(product("features", *paths, "-o", cold), runs=bench.runs)
    function = call(partial(best_of, bench.runs, partial(features, list(map(str, paths)), warm)))
    plain, whole = _kaldi(bench.options.kaldi, bench, paths) if bench.options.kaldi else (None,) * 2
    hours = sum(each.seconds for each in analyses) / 3600
    for work, ours, output in (
        (f"`features`, {hours:.1f} h of WAV, whole process", command, cold),
        ("The same without start-up", function, warm),
    ):
        written = [np.load(output / name) for name in names]
        outcome = plain and (plain[0], _same_cepstra(written, analyses, plain[1]))
        yield Comparison(work, "Kaldi, MFCCs and deltas only", 2, ours, outcome)
        outcome = whole and (whole[0], _similar_speech(written, whole[1]))
        yield Comparison(work, "Kaldi, also detecting speech and normalising", None, ours, outcome)


def _kaldi(kaldi: Kaldi, bench: Bench, paths: Sequence[Path]) -> tuple[Peer, Peer]:
    """Cepstra and deltas, and then the product's whole job."""
    shares = jobs(bench.folder, paths)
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
        return {int(name): frames for archive in archives for name, frames in archive}

    plain = kaldi.run(extract, runs=bench.runs), written(".every")
    return plain, (kaldi.run(extract, select, normalise, runs=bench.runs), written(".final"))


def _same_cepstra(
    ours: Sequence[Floats], analyses: Sequence[Analysis], theirs: Mapping[int, Floats]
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
