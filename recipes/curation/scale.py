"""Print the peak memory of auditing or grouping very many clips.

Reading so many files would take an hour, so clips are made up. Each has an embedding and a sketch
of the real size, and the scores follow from the embeddings. One full batch of real audio is
read, scored and held as well. The figure is right on Linux, which counts memory in kilobytes.
"""

import argparse
import resource
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from sv_gmm import Model
from sv_gmm.cli.demo import CLIPS
from sv_gmm.curation.auditing import audit_clips
from sv_gmm.curation.clips import AT_ONCE, Clip, Clips
from sv_gmm.curation.clustering import group
from sv_gmm.speakers.records import Recording


class MadeUp(Clips):
    def __init__(self, real, voices, rng):
        size, sketch = real.embeddings.shape[1], len(real.clips[0].recording.sketch)
        embeddings = rng.standard_normal((voices.max() + 1, size), np.float32)[voices]
        clips, common = [], {"enrolled": "", "seconds": 5, "speech_seconds": 4}
        for row, vector in enumerate(embeddings):
            vector += 0.6 * rng.standard_normal(size, np.float32)
            vector /= np.linalg.norm(vector)
            path = Path(f"corpus/speaker-{voices[row]}/clip-{row}.wav")
            clips.append(
                Clip(path, Recording(source=path.name, sketch=rng.bytes(sketch), **common), 0)
            )
        super().__init__(real.model, clips, embeddings)

    def scores(self, rows, wanted=None):
        return 18 * self.embeddings[rows] @ self.embeddings[rows].T - 6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=100_000)
    parser.add_argument("--speakers", type=int, default=5000)
    parser.add_argument("--model", help="a model file, in place of the bundled one")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    real, _ = Clips.read(Model.of(options.model), [CLIPS / "linda-1.flac"] * AT_ONCE)
    voices = rng.integers(options.speakers, size=options.clips)
    clips = MadeUp(real, voices, rng)
    real.scores(np.arange(AT_ONCE))

    def peak():
        return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB so far"

    groups = group(clips)
    found = np.repeat(range(len(groups)), list(map(len, groups)))
    index = adjusted_rand_score(voices[np.concatenate(groups)], found)
    print(f"cluster: {len(groups)} groups, adjusted Rand index {index:.3f}, {peak()}", flush=True)

    labels = np.where(rng.random(len(voices)) < 0.05, rng.permutation(voices), voices)
    flagged = audit_clips(clips, list(map(str, labels))).mislabelled
    print(f"audit: {len(flagged)} flagged, {np.sum(labels != voices)} wrong, {peak()}")


if __name__ == "__main__":
    main()
