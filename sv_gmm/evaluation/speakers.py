"""Who speaks in each trial, worked out from a key that names only models and tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.corpus.types import Trials
from sv_gmm.graphs import linked

N_WORST = 10
"""How many of the worst speakers or trials a report lists."""


@dataclass(frozen=True, eq=False)
class TrialSpeakers:
    """The speaker of each trial's model and of its test, as places in `names`.

    A speaker goes by the id of their first model or, if they have none, of their first test.
    """

    names: Sequence[str]
    model: Integers
    test: Integers

    @classmethod
    def of(cls, trials: Trials) -> Self:
        """Join models and tests that a chain of target trials connects."""
        is_target = trials.labels()
        ids = [*trials.models, *trials.tests]
        sides = np.stack([trials.model_index, trials.test_index + len(trials.models)])
        proven = linked(len(ids), sides[:, is_target].T)
        hinted = linked(len(ids), np.vstack([sides[:, is_target].T, _hints(trials)]))
        nontargets = sides[:, ~is_target]
        contradictions = [np.count_nonzero(np.equal(*by[nontargets])) for by in (proven, hinted)]
        speakers = hinted if contradictions[1] == contradictions[0] else proven
        _, firsts = np.unique(speakers, return_index=True)
        return cls([ids[first] for first in firsts], *speakers[sides])


@dataclass(frozen=True)
class SpeakerErrors:
    """How often a speaker's models err at some threshold."""

    speaker: str
    misses: int
    targets: int
    false_accepts: int
    nontargets: int


def worst_speakers(trials: Trials, scores: Floats, threshold: float) -> list[SpeakerErrors]:
    """The speakers whose models add most to the miss rate plus the false-accept rate."""
    speakers, is_target = TrialSpeakers.of(trials), trials.labels()
    accepted = scores >= np.float64(threshold)
    kinds = (is_target & ~accepted, is_target, ~is_target & accepted, ~is_target)
    counts = np.array(
        [np.bincount(speakers.model[kind], minlength=len(speakers.names)) for kind in kinds]
    )
    share = counts[0] / counts[1].sum() + counts[2] / counts[3].sum()
    worst = np.argsort(-share, kind="stable")[:N_WORST]
    return [SpeakerErrors(speakers.names[i], *counts[:, i].tolist()) for i in worst if share[i]]


def _hints(trials: Trials) -> Integers:
    """Links from a model to tests that bear its name, shape (links, 2).

    A VoxCeleb recording is both model and test. A LibriSpeech test `reader-chapter-n` belongs to
    the model `reader-chapter`, which it never meets: trials alone would split many readers in two.
    """
    models = {name: place for place, name in enumerate(trials.models)}
    links = [
        (models[name], place)
        for place, test in enumerate(trials.tests, start=len(models))
        for name in (test, test.rpartition("/")[2].rpartition("-")[0])
        if name in models
    ]
    return np.array(links, dtype=np.int64).reshape(-1, 2)
