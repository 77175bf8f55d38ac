"""Run by an interpreter that has Resemblyzer: keep what it hears of each file beside the file."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.peers.spectral import listen

for path in map(Path, sys.argv[1:]):
    vectors, centres, speech = listen(path)
    found = [speech(strictness) for strictness in range(4)]
    np.savez(path.with_suffix(".npz"), vectors=vectors, centres=centres, speech=found)
