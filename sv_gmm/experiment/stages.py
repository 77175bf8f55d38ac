"""Training and scoring, each skipped when the cache holds its result.

A stage that left recordings out is not kept, so the next run meets and names them again.
"""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.cache import content_key, save_arrays
from sv_gmm.corpus.folders import find_audio
from sv_gmm.errors import AudioError
from sv_gmm.experiment.data import Testing, Training, audio_key
from sv_gmm.failures import OnBad
from sv_gmm.files import atomic_write
from sv_gmm.frontend.audio import Segment
from sv_gmm.model.config import Config
from sv_gmm.model.model import Model
from sv_gmm.model.trials import score
from sv_gmm.training.pipeline import train


@dataclass(frozen=True, eq=False)
class Scored:
    """Each trial's score and default threshold, both NaN if the trial was left out."""

    values: Floats
    thresholds: Floats

    @property
    def done(self) -> Mask:
        return ~np.isnan(self.values)


def recipe_key(recipe: Config | str, training: Training) -> str:
    """Equal for recipes that give the same model, wherever their files are."""
    if isinstance(recipe, str):
        return _model_key(Model.of(recipe))
    folders = recipe.augmentation.noise_folder, recipe.augmentation.music_folder
    sounds = [audio_key([*map(Segment, find_audio(each))]) if each else "" for each in folders]
    return content_key(recipe.with_folders(lambda _: ""), sounds, training.key)


def obtain_model(
    recipe: Config | str, training: Training, cache: Path, on_bad: OnBad | None
) -> Model:
    """The model that `recipe` names or describes."""
    if isinstance(recipe, str):
        return Model.of(recipe)
    path = cache / f"model-{recipe_key(recipe, training)}.npz"
    if path.exists():
        return Model.load(path)
    skipped: list[AudioError] = []
    model = train(training.utterances, config=recipe, cache=cache, on_bad=_noting(skipped, on_bad))
    saved = model.to_bytes()
    if not skipped:
        with atomic_write(path, private=True) as file:
            file.write(saved)
    # A file rounds some arrays, and this run must score as one that finds the file would.
    return Model.load(io.BytesIO(saved), name=str(path))


def obtain_scores(model: Model, testing: Testing, cache: Path, on_bad: OnBad | None) -> Scored:
    path = cache / f"scores-{content_key(_model_key(model), testing.key)}.npz"
    if path.exists():
        with np.load(path) as saved:
            return Scored(saved["values"], saved["thresholds"])
    skipped: list[AudioError] = []
    scores = score(testing.protocol, model, on_bad=_noting(skipped, on_bad), cache=cache)
    done = np.isin(testing.protocol.trials.pair_codes(), scores.trials.pair_codes())
    values, thresholds = np.full((2, len(done)), np.nan)
    values[done], thresholds[done] = scores.values, scores.thresholds()
    if not skipped:
        save_arrays(path, values=values, thresholds=thresholds)
    return Scored(values, thresholds)


def _model_key(model: Model) -> str:
    return content_key(np.frombuffer(model.to_bytes(), np.uint8))


def _noting(skipped: list[AudioError], on_bad: OnBad | None) -> OnBad | None:
    """`on_bad`, which also adds to `skipped`."""
    if on_bad is None:
        return None

    def note(error: AudioError) -> None:
        skipped.append(error)
        on_bad(error)

    return note
