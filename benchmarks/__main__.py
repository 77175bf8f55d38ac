"""sv-gmm beside its peers, on the same speech and cores: time, peak memory and agreement."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.bench import make_parser, tabulate
from benchmarks.comparison import HEADINGS
from benchmarks.peers.kaldi import Kaldi
from benchmarks.rows import em, experiment, features, identify, scoring, verify

ROWS = {
    "em": em.compare,
    "scoring": scoring.compare,
    "features": features.compare,
    "experiment": experiment.compare,
    "cold": verify.compare_cold,
    "warm": verify.compare_warm,
    "identify": identify.compare,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser("benchmarks", __doc__, list(ROWS))
    parser.add_argument("--kaldi", metavar="BINDIR", help="Kaldi's programs, if not on the PATH")
    parser.add_argument("--resemblyzer", metavar="PYTHON", help="an interpreter that has it")
    options = parser.parse_args(arguments)
    kaldi = Kaldi.find(options.kaldi)
    if options.kaldi and not kaldi:
        parser.error(f"{options.kaldi} does not hold Kaldi's programs")
    options.kaldi = kaldi
    if options.resemblyzer:
        if not (python := shutil.which(options.resemblyzer)):
            parser.error(f"{options.resemblyzer} is not a program")
        options.resemblyzer = str(Path(python).absolute())  # Resolved, it would leave its venv.
    return tabulate(ROWS, HEADINGS, options)


if __name__ == "__main__":
    sys.exit(main())
