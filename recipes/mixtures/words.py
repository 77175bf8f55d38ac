"""Isolated-word recognition with left-to-right GMM-HMMs, tested on speakers that it never heard.

Each state's mixture is a `GaussianMixture`. hmmlearn runs the forward-backward recursions, and its
state posteriors are the sample weights of the next EM step: together they make Baum-Welch.
"""

import argparse
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from hmmlearn.base import BaseHMM
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GroupKFold

from sv_gmm import FrontEnd, GaussianMixture
from sv_gmm.errors import AudioError

SHAPES = {"1 state of 16 Gaussians": (1, 16), "8 states of 2 Gaussians": (8, 2)}
FOLDS = 5
ROUNDS = 6
VARIANCE_RIDGE = 0.05


@dataclass(frozen=True)
class Clip:
    word: str
    speaker: str
    frames: np.ndarray


class WordModel(BaseHMM):
    """An HMM that starts in its first state, ends in its last, and skips none."""

    def __init__(self, n_states: int, n_gaussians: int) -> None:
        super().__init__(n_states)
        self.n_states, self.n_gaussians = n_states, n_gaussians

    def train(self, clips: list[np.ndarray]) -> "WordModel":
        frames, lengths = np.concatenate(clips), [len(clip) for clip in clips]
        self.startprob_ = np.eye(self.n_states)[0]
        self.states_ = [
            GaussianMixture(
                self.n_gaussians,
                covariance_type="diag",
                reg_covar=VARIANCE_RIDGE,
                max_iter=3,
                warm_start=True,
                random_state=0,
            )
            for _ in range(self.n_states)
        ]
        equal_parts = np.concatenate([np.arange(n) * self.n_states // n for n in lengths])
        self._maximise(frames, np.eye(self.n_states)[equal_parts], len(clips))
        for _ in range(ROUNDS):
            self._maximise(frames, self.predict_proba(frames, lengths), len(clips))
        return self

    def _maximise(self, frames: np.ndarray, posteriors: np.ndarray, n_clips: int) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for state, weights in zip(self.states_, posteriors.T, strict=True):
                state.fit(frames, sample_weight=weights)
        # Every clip leaves every state but the last exactly once.
        leave = np.minimum(n_clips / posteriors.sum(axis=0)[:-1], 1)
        self.transmat_ = np.diag(np.append(1 - leave, 1)) + np.diag(leave, 1)

    def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
        """hmmlearn's hook for the emissions of one clip, (frames, states)."""
        scores = np.column_stack([state.score_samples(X) for state in self.states_])
        scores[-1, :-1] = -np.inf
        return scores


def read_clips(folder: Path, per_word: int) -> tuple[list[Clip], int]:
    """From WORD/SPEAKER[_anything].EXT. Also counts the files that gave too few frames."""
    front_end = FrontEnd()
    shortest = max(n_states for n_states, _ in SHAPES.values())
    clips, skipped = [], 0
    for word in sorted(path for path in folder.glob("[!_.]*") if path.is_dir()):
        for path in sorted(word.glob("[!.]*"))[:per_word]:
            try:
                frames = front_end.extract(path)
            except AudioError:
                frames = np.empty(0)
            if len(frames) < shortest:
                skipped += 1
            else:
                clips.append(Clip(word.name, path.stem.split("_")[0], frames))
    return clips, skipped


def recognise(clips: list[Clip], n_states: int, n_gaussians: int, folds: int = FOLDS) -> list[str]:
    """Each clip's word, according to models trained on the other folds' speakers."""
    answers = [""] * len(clips)
    for training, test in GroupKFold(folds).split(clips, groups=[clip.speaker for clip in clips]):
        examples: dict[str, list[np.ndarray]] = {}
        for index in training:
            examples.setdefault(clips[index].word, []).append(clips[index].frames)
        models = {w: WordModel(n_states, n_gaussians).train(each) for w, each in examples.items()}
        for index in test:
            scores = {word: model.score(clips[index].frames) for word, model in models.items()}
            answers[index] = max(scores, key=scores.__getitem__)
    return answers


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder for each word, as in Speech Commands")
    parser.add_argument("--per-word", type=int, default=70, help="the most clips of each to read")
    parser.add_argument("--picture", type=Path, default=Path("words.png"))
    options = parser.parse_args(arguments)
    clips, skipped = read_clips(options.folder, options.per_word)
    speakers = {clip.speaker for clip in clips}
    if len(speakers) < FOLDS:
        parser.error(f"{options.folder}: needs WORD/SPEAKER.wav from at least {FOLDS} speakers")
    print(f"{len(clips)} clips by {len(speakers)} speakers; {skipped} unusable files left out")
    truth = np.array([clip.word for clip in clips])
    figure = Figure(figsize=(8.5, 4), layout="constrained")
    for axes, (name, shape) in zip(figure.subplots(1, len(SHAPES)), SHAPES.items(), strict=True):
        answers = recognise(clips, *shape)
        title = f"{name}: {np.mean(truth == answers):.1%} right"
        print(title)
        ConfusionMatrixDisplay.from_predictions(
            truth, answers, ax=axes, colorbar=False, cmap="Blues", xticks_rotation="vertical"
        )
        axes.set(title=title, xlabel="heard", ylabel="said")
    figure.savefig(options.picture, dpi=80)


if __name__ == "__main__":
    main()
