"""Background subtraction: a colour mixture for each patch of a scene finds a moving object.

The video is simulated from the two photographs that scikit-learn ships, so the true mask is known.
"""

import argparse
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image
from sklearn.metrics import f1_score, jaccard_score

from sv_gmm import GaussianMixture

PATCH = 6
SENSOR_NOISE = 4.0
FALSE_ALARM_RATE = 0.002
RADIUS = 11
MODELS = {"one Gaussian": 1, "four components": 4}


@dataclass(frozen=True)
class Video:
    """Frames are (time, height, width, 3); `truth` marks the object in `test`."""

    training: np.ndarray
    held_out: np.ndarray
    test: np.ndarray
    truth: np.ndarray


def film(n_frames: int, rng: np.random.Generator) -> np.ndarray:
    """The empty scene, from a shaking camera, under passing clouds."""
    photograph = load_sample_image("china.jpg")
    frames = [
        photograph[down : down + 420 : 5, right : right + 630 : 5]
        for down, right in rng.integers(0, 6, (n_frames, 2))
    ]
    return np.array(frames) * rng.choice([0.7, 1.0], (n_frames, 1, 1, 1))


def simulate(seed: int = 0) -> Video:
    """A disc cut from a photograph of a flower crosses the scene in the test frames."""
    rng = np.random.default_rng(seed)
    training, held_out, test = film(60, rng), film(40, rng), film(20, rng)
    flower = load_sample_image("flower.jpg")
    down, right = np.indices(test.shape[1:3])
    path = np.linspace((20, 14), (66, 112), len(test), dtype=int)
    truth = np.array([np.hypot(down - y, right - x) < RADIUS for y, x in path])
    for frame, mask, (y, x) in zip(test, truth, path, strict=True):
        frame[mask] = flower[220 + 8 * (down[mask] - y), 310 + 8 * (right[mask] - x)]
    clips = (clip + rng.normal(0, SENSOR_NOISE, clip.shape) for clip in (training, held_out, test))
    return Video(*clips, truth)


def subtract(video: Video, n_components: int) -> np.ndarray:
    """The mask of the test pixels whose colours their patch has not shown before."""
    mask = np.zeros_like(video.truth)
    _, height, width = mask.shape
    for top, left in product(range(0, height, PATCH), range(0, width, PATCH)):
        patch = np.s_[:, top : top + PATCH, left : left + PATCH]
        gmm = GaussianMixture(n_components, tol=1e-2, random_state=0)
        gmm.fit(video.training[patch].reshape(-1, 3))
        gmm.fit_threshold(video.held_out[patch].reshape(-1, 3), false_alarm_rate=FALSE_ALARM_RATE)
        mask[patch] = gmm.is_anomaly(video.test[patch].reshape(-1, 3)).reshape(mask[patch].shape)
    return mask


def draw(video: Video, masks: dict[str, np.ndarray], frame: int = 9) -> Figure:
    panels = {"a test frame": video.test.clip(0, 255) / 255, "the truth": video.truth, **masks}
    figure = Figure(figsize=(11, 2.2), layout="constrained")
    for axes, (title, clip) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(clip[frame], cmap="gray", interpolation="nearest")
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("background.png"))
    options = parser.parse_args(arguments)
    video = simulate()
    masks = {name: subtract(video, size) for name, size in MODELS.items()}
    for name, mask in masks.items():
        pixels = video.truth.ravel(), mask.ravel()
        print(f"{name}: F1 {f1_score(*pixels):.3f}, IoU {jaccard_score(*pixels):.3f}")
    draw(video, masks).savefig(options.picture, dpi=80)


if __name__ == "__main__":
    main()
