"""A warm `verify` by whichever release is on the path: its seconds, and each probe's score.

python warm.py STORE NAME RUNS PROBE...
"""

import json
import sys
from timeit import repeat

from sv_gmm import Verifier

if __name__ == "__main__":
    store, name, runs, *probes = sys.argv[1:]
    with Verifier(store) as verifier:
        times = repeat(lambda: verifier.verify(name, probes[0]), number=1, repeat=int(runs))
        json.dump([min(times), [verifier.verify(name, each).score for each in probes]], sys.stdout)
