"""A GMM-UBM experiment as one would write it with scikit-learn and librosa alone.

python -m benchmarks.peers.scikit_learn ROOT BACKGROUND ENROLL TRIALS SCORES COMPONENTS
"""

import copy
import sys
from collections import defaultdict
from pathlib import Path

import librosa
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve
from sklearn.mixture import GaussianMixture

RELEVANCE = 8
SPEECH_RANGE_DB = 30

Frames = NDArray[np.float32]


def features(path: Path) -> Frames:
    """13 + 13 + 13 normalised features of the loud frames."""
    samples, rate = librosa.load(path, sr=None)
    mfcc = librosa.feature.mfcc(
        y=librosa.effects.preemphasis(samples),
        sr=rate,
        n_mfcc=13,
        n_fft=512,
        win_length=400,
        hop_length=160,
        n_mels=40,
    )
    deltas = [librosa.feature.delta(mfcc, width=5, order=order) for order in (1, 2)]
    loudness = librosa.feature.rms(y=samples, frame_length=512, hop_length=160)[0]
    is_speech = librosa.amplitude_to_db(loudness, ref=np.max) > -SPEECH_RANGE_DB
    frames = np.vstack([mfcc, *deltas]).T[is_speech]
    return (frames - frames.mean(axis=0)) / frames.std(axis=0)


def adapt(background: GaussianMixture, frames: Frames) -> GaussianMixture:
    posteriors = background.predict_proba(frames)
    speaker = copy.copy(background)
    sums = posteriors.T @ frames + RELEVANCE * background.means_
    speaker.means_ = sums / (posteriors.sum(axis=0)[:, None] + RELEVANCE)
    return speaker


def read(path: str) -> list[list[str]]:
    return [line.split() for line in Path(path).read_text().splitlines()]


def main(root: str, training: str, enrolment: str, key: str, output: str, components: str) -> None:
    frames = np.vstack([features(Path(root, path)) for _, path in read(training)])
    background = GaussianMixture(int(components), covariance_type="diag", random_state=0)
    background.fit(frames)

    enrolled = defaultdict(list)
    for model, path in read(enrolment):
        enrolled[model].append(features(Path(root, path)))
    speakers = {model: adapt(background, np.vstack(own)) for model, own in enrolled.items()}

    trials = read(key)
    tests = {path: features(Path(root, path)) for path in {path for _, path, _ in trials}}
    baselines = {path: background.score(each) for path, each in tests.items()}
    scores = [speakers[model].score(tests[path]) - baselines[path] for model, path, _ in trials]
    with Path(output).open("w") as file:
        for (model, path, _), score in zip(trials, scores, strict=True):
            print(model, path, score, file=file)

    false_accepts, hits, _ = roc_curve([label == "target" for *_, label in trials], scores)
    print(f"EER {np.maximum(false_accepts, 1 - hits).min():.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
