"""A warm `identify` among many speakers, beside the same among a few."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, islice
from math import isqrt
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.claim import NAME, Claim
from benchmarks.comparison import Check, Comparison
from benchmarks.processes import call
from benchmarks.timing import best_of
from sv_gmm import Model, Verifier
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.speakers.enrolment import Take, read_takes
from sv_gmm.speakers.store import Store
from sv_gmm.speakers.verifier import Candidate

_FEW = 10
_MOST_SLOWDOWN = 3


def compare(bench: Bench) -> Iterator[Comparison]:
    claim, count = Claim.of(bench), bench.size(10_000, quick=200)
    paths = bench.speech.paths(bench.speech.background()[: isqrt(2 * count) + 2])
    takes = read_takes(Model.bundled(), paths, None, None)
    sides = []
    for size in (count, _FEW):
        store = claim.enrol(bench.folder / f"{size}.db")
        _fill(store, takes, size - 1)
        sides.append(call(partial(_identify, store, claim.genuine, size, 10 * bench.runs)))
    many, few = sides
    found = many.result.speaker == few.result.speaker == NAME
    check = Check(found, f"ranked first: {many.result.speaker} / {few.result.speaker}")
    check &= Check.close("scores", many.result.score, few.result.score, 1e-3)
    work = f"Warm `identify` among {count:,}"
    yield Comparison(work, f"The same among {_FEW}", 1 / _MOST_SLOWDOWN, many, (few, check))


def _fill(store: Path, takes: Sequence[Take], count: int) -> None:
    """Store blends of two real voices: all differ, and no more audio has to be analysed."""
    with Store(store, None).open("write") as tables:
        for index, pair in enumerate(islice(combinations(takes, 2), count)):
            blend = Voiceprint.pool([take.voiceprint for take in pair])
            tables.add(f"blend {index}", [(pair[0].recording, blend)])


def _identify(store: Path, probe: Path, size: int, runs: int) -> tuple[float, Candidate]:
    with Verifier(store) as verifier:
        if (enrolled := len(verifier.speakers())) != size:
            raise ValueError(f"the speech gave {enrolled} speakers, where {size} are needed")
        seconds, found = best_of(runs, partial(verifier.identify, probe))
    return seconds, found.ranking[0]
