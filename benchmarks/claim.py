"""One real speaker to enrol, with probes of them and of someone else."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from benchmarks.bench import Bench
from benchmarks.processes import CHECKOUT, product, run
from benchmarks.speech import RATE, read_samples, write_wav

NAME = "claimed"
PROBE_SECONDS = 5


@dataclass(frozen=True)
class Claim:
    enrolment: list[Path]
    genuine: Path
    impostor: Path

    @classmethod
    def of(cls, bench: Bench) -> Self:
        """The first speaker of the accent trials."""
        enrolments, trials = bench.speech.protocol("accent")
        model = trials[0][0]

        def probe(label: str) -> Path:
            rows = [row for row in trials if (row[0], row[2]) == (model, label)]
            samples = np.concatenate([read_samples(p) for p in bench.speech.paths(rows[:3])])
            return write_wav(bench.folder / f"{label}.wav", samples[: PROBE_SECONDS * RATE])

        own = bench.speech.paths([row for row in enrolments if row[0] == model])
        return cls(own, probe("target"), probe("nontarget"))

    def enrol(self, store: Path, checkout: Path = CHECKOUT) -> Path:
        run(product("enroll", NAME, *self.enrolment, "--store", store, checkout=checkout))
        return store
