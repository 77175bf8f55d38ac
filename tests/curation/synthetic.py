"""Clips without audio, whose scores follow from their embeddings."""

from pathlib import Path

import numpy as np

from sv_gmm.curation.clips import Clip, Clips
from sv_gmm.scoring.algebra import unit
from sv_gmm.speakers.records import Recording


class Synthetic(Clips):
    """Two clips of one voice score about 6, and others about -6. Clip i is the file "i"."""

    def __init__(self, voices, *, copies=(), size=128):
        rng, takes = np.random.default_rng(0), np.arange(len(voices))
        for copy, original in dict(copies).items():
            takes[copy] = original
        centres = rng.standard_normal((max(voices) + 1, size), np.float32)
        embeddings = centres[voices]
        embeddings += 0.5 * rng.standard_normal(embeddings.shape, np.float32)
        sketches = rng.choice(np.int8([-1, 1]), (len(voices), 256))
        common = {"source": "", "enrolled": "", "seconds": 3, "speech_seconds": 3}
        clips = [
            Clip(Path(str(row)), Recording(sketch=sketches[take].tobytes(), **common), 0)
            for row, take in enumerate(takes)
        ]
        super().__init__(None, clips, unit(embeddings[takes]))
        self.most_at_once = 0

    def scores(self, rows, wanted=None):
        self.most_at_once = max(self.most_at_once, len(rows))
        scores = 15 * self.embeddings[rows] @ self.embeddings[rows].T - 6
        return scores if wanted is None else np.where(wanted | wanted.T, scores, np.nan)
