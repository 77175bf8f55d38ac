"""The commands that sort out several voices: in one long recording, or in many clips."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from benchmarks.bench import Bench
from benchmarks.breadth.growth import Growth, grow
from benchmarks.breadth.inputs import joined
from benchmarks.processes import Measurement, product, run
from benchmarks.speech import RATE, read_samples
from sv_gmm import Verifier

_TALKERS = 6
_PAUSE = np.zeros(RATE // 2, np.float32)


def meeting(bench: Bench) -> Iterator[Growth]:
    """Enrolled people take turns. Their utterances come round again in a long meeting."""
    speech, store = bench.speech, bench.folder / "store.db"
    enrolments, trials = speech.protocol("dev")
    # A speaker has a model for each of several sittings.
    names = list({name.split("-")[0]: name for name, _ in enrolments}.values())[:_TALKERS]
    with Verifier(store) as verifier:
        for name in names:
            verifier.enroll(name, speech.paths([row for row in enrolments if row[0] == name]))
    turns = speech.paths([row for row in trials if row[0] in names and row[2] == "target"])
    turns = np.random.default_rng(0).permutation(turns)

    def costs(seconds: int) -> dict[str, Measurement]:
        pieces = (np.append(read_samples(path), _PAUSE) for path in cycle(turns))
        audio = joined(pieces, bench.folder / f"{seconds}.wav", seconds)
        return {
            "`listen`": run(product("listen", audio, "--store", store, "--json")),
            "`diarize`": run(product("diarize", audio, "--json")),
        }

    most = bench.size(3600, quick=100)
    return grow("s", ((seconds, costs(seconds)) for seconds in (most // 10, most)))


def folders(bench: Bench) -> Iterator[Growth]:
    rows = bench.speech.corpus("crowd")

    def costs(count: int) -> dict[str, Measurement]:
        folder, chosen = bench.folder / str(count), rows[:count]
        for index, path in enumerate(bench.speech.paths(chosen)):
            link = folder / chosen[index][0] / f"{index}.wav"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        return {
            f"`{command}`": run(product(command, folder, "--json", "--skip-bad"))
            for command in ("audit", "cluster")
        }

    counts = bench.size(300, quick=20), min(len(rows), 3000)
    return grow("clips", ((count, costs(count)) for count in counts))
