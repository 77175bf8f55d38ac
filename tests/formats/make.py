"""Write the files of the current format, once, when it is new: `python -m tests.formats.make DIR`.

A released folder is never made again. Every later release must give its scores.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import sv_gmm
from tests.experiment.voices import DEMO, write_corpus

SPEAKERS = ("linda", "john")
TESTS = ("linda-3", "john-3", "stranger-1")
BACKENDS = {
    "llr": {},
    "linear": {},
    "embedding": {"size": 4, "speeds": [1.0], "epochs": 100, "max_steps": 12},
    "supervector": {"nap_rank": 3, "speaker_rank": 3},
    "independent": {"n_components": 2},
    "isv": {"rank": 2},
    "ivector": {"rank": 4, "lda": 3, "wccn": True},
}


def enrol(verifier):
    for name in SPEAKERS:
        verifier.enroll(name, [DEMO / f"{name}-{take}.flac" for take in (1, 2)], force=True)


def decisions(verifier):
    """The score and threshold of every trial."""
    trials = ((name, test) for name in SPEAKERS for test in TESTS)
    found = {f"{a} {b}": verifier.verify(a, DEMO / f"{b}.flac") for a, b in trials}
    return {trial: [each.score, each.threshold] for trial, each in found.items()}


def make(folder):
    """A small calibrated model with every back end, a store, and its speakers exported."""
    config = {
        "preset": "classic",
        "calibration": {"method": "logistic", "held_out": 0.34},
        "front_end": {"n_filters": 8, "n_cepstra": 6, "n_deltas": 2, "n_double_deltas": 1},
        "background": {"n_components": 4},
        "cohort": {"size": 4},
        "subsystems": [{"backend": {"kind": kind, **sizes}} for kind, sizes in BACKENDS.items()],
    }
    with TemporaryDirectory() as corpus:
        model = sv_gmm.train(write_corpus(Path(corpus)), config=config)
        model = sv_gmm.calibrate(corpus, model, far=0.02)
    folder.mkdir()
    model.save(folder / "model.npz")
    with sv_gmm.Verifier(folder / "store.db", model) as verifier:
        enrol(verifier)
        verifier.export_speakers(folder / "speakers.npz")
        (folder / "decisions.json").write_text(json.dumps(decisions(verifier), indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
