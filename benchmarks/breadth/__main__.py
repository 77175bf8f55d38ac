"""Each command on a small and a large input: time, peak memory, and how they grow."""

import sys
from collections.abc import Sequence
from functools import partial

from benchmarks.bench import make_parser, tabulate
from benchmarks.breadth import groups, models, recordings, trials
from benchmarks.breadth.growth import HEADINGS

CASES = {
    "length": recordings.length,
    "stereo": partial(
        recordings.encoded, label="48 kHz stereo", suffix=".wav", rate=48000, channels=2
    ),
    "flac": partial(recordings.encoded, label="FLAC", suffix=".flac"),
    "files": recordings.many_files,
    "meeting": groups.meeting,
    "folders": groups.folders,
    "sparse": trials.sparse,
    "dense": trials.dense,
    "evaluate": trials.evaluate,
    "calibrate": models.calibrate,
    "components": models.components,
    "isv": partial(models.subspace, kind="isv"),
    "ivector": partial(models.subspace, kind="ivector"),
    "default": models.default,
    "hours": models.hours,
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser("benchmarks.breadth", __doc__, list(CASES)).parse_args(arguments)
    return tabulate(CASES, HEADINGS, options)


if __name__ == "__main__":
    sys.exit(main())
