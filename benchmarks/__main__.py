"""sv-gmm beside its peers, on the same speech and cores: time, peak memory and agreement."""

import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.bench import compile_package, make_parser, tabulate
from benchmarks.comparison import HEADINGS
from benchmarks.peers.kaldi import Kaldi
from benchmarks.rows import diarize, em, experiment, features, identify, protocol, scoring, verify

ROWS = {
    "em": em.compare,
    "scoring": scoring.compare,
    "features": partial(features.compare, copies=1),
    "features-long": partial(features.compare, copies=10),
    "experiment": experiment.compare,
    "score": protocol.compare,
    "cold": verify.compare_cold,
    "warm": verify.compare_warm,
    "identify": identify.compare,
    "diarize": diarize.compare,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser("benchmarks", __doc__, list(ROWS))
    parser.add_argument("--kaldi", metavar="BINDIR", help="Kaldi's programs, if not on the PATH")
    parser.add_argument("--resemblyzer", metavar="PYTHON", help="an interpreter that has it")
    parser.add_argument("--release", type=Path, metavar="DIR", help="the last release's source")
    options = parser.parse_args(arguments)
    kaldi = Kaldi.find(options.kaldi)
    if options.kaldi and not kaldi:
        parser.error(f"{options.kaldi} does not hold Kaldi's programs")
    options.kaldi = kaldi
    if options.resemblyzer:
        if not (python := shutil.which(options.resemblyzer)):
            parser.error(f"{options.resemblyzer} is not a program")
        options.resemblyzer = str(Path(python).absolute())  # Resolved, it would leave its venv.
    if options.release:
        if not (options.release / "sv_gmm" / "__main__.py").is_file():
            parser.error(f"{options.release} is not a checkout of sv-gmm")
        options.release = options.release.resolve()
        compile_package(options.release)
    return tabulate(ROWS, HEADINGS, options)


if __name__ == "__main__":
    sys.exit(main())
