"""A small learnt estimator of how a recording is distorted. recipes/quality trains it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.frontend.cues import cues
from sv_gmm.frontend.stft import Framing

STOCK = Path(__file__).parents[1] / "data" / "quality.npz"


class Advice(NamedTuple):
    """`cause` completes "the speech is ...", and `remedy` says what would help."""

    cause: str
    remedy: str


ADVICE: Mapping[str, Advice] = {
    "noise": Advice("drowned in noise", "record somewhere quieter, or nearer the microphone"),
    "music": Advice("drowned in music", "turn the music off"),
    "hum": Advice("covered by hum or buzz", "move away from its source, or try another cable"),
    "reverberation": Advice("too echoey", "speak nearer the microphone, or in a smaller room"),
    "colouring": Advice("heavily filtered", "turn off any equaliser, or try another microphone"),
    "muffled": Advice("muffled", "uncover the microphone, or try another"),
    "thin": Advice("too thin, with its bass missing", "turn off any filter, or change microphone"),
    "clipping": Advice("clipped from being too loud", "lower the recording level"),
    "denoiser": Advice("damaged by noise removal", "turn noise removal off, or use the original"),
    "codec": Advice("too heavily compressed", "use the original, or a higher bit rate"),
    "narrowband": Advice("of telephone quality", "record at 16 kHz or more"),
}
CONDITIONS: tuple[str, ...] = tuple(ADVICE)
NARROWBAND = CONDITIONS.index("narrowband")


@dataclass(frozen=True, eq=False)
class ConditionEstimator:
    """A network from a block's cues to a severity for each of `CONDITIONS`.

    Severity is near 0 for ordinary speech, and 1 for the harm that a `Distortion` of strength 1
    typically does. `narrowband` is instead the probability that no speech shows above 5.5 kHz.
    Such speech is judged on 300 to 3400 Hz alone, so a telephone is neither muffled nor thin.
    `ordinary` holds the severities that ordinary real speech stays under.
    """

    input_weights: Floats
    input_bias: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats
    ordinary: Floats

    @staticmethod
    @cache
    def stock() -> "ConditionEstimator":
        """The estimator that comes with the package."""
        return ConditionEstimator.load(STOCK)

    @staticmethod
    def load(path: Path) -> "ConditionEstimator":
        with np.load(path) as arrays:
            return ConditionEstimator(**{name: arrays[name].astype(np.float32) for name in arrays})

    def summarise(self, power: Floats, speech: Mask, framing: Framing) -> Floats:
        """What one block of (n, bins) power spectra shows. Add the summaries of many blocks.

        A block should hold a few seconds where it can, since each is judged on its own.
        """
        if not speech.any():
            return np.zeros(len(self.output_bias) + 1)
        seconds = np.count_nonzero(speech) * framing.hop / framing.rate
        outputs = self.predict(cues(power, speech, framing))
        return np.asarray(seconds * np.concatenate([outputs, [1.0]], dtype=np.float64))

    def estimate(self, summary: Floats) -> Floats:
        """A severity for each of `CONDITIONS`. All are 0 if there was no speech."""
        if not summary[-1]:
            return np.zeros(len(CONDITIONS))
        means = summary[:-1] / summary[-1]
        wide, telephone = means[:-1].reshape(2, -1)
        narrowband = 0.5 + 0.5 * np.tanh(means[-1] / 2)
        return np.append(np.maximum(telephone if narrowband > 0.5 else wide, 0), narrowband)

    def predict(self, inputs: Floats) -> Floats:
        """Severities over the whole band, then the telephone band, then narrowband's log odds."""
        hidden = np.maximum(inputs @ self.input_weights + self.input_bias, 0)
        hidden = np.maximum(hidden @ self.hidden_weights + self.hidden_bias, 0)
        return np.asarray(hidden @ self.output_weights + self.output_bias)


def worst_excess(severities: Floats, limits: Floats) -> str | None:
    """The condition that is furthest over its limit, if any is over."""
    excess = severities - limits
    return CONDITIONS[int(excess.argmax())] if excess.max() > 0 else None
