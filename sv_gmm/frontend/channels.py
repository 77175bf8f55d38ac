"""Judging how much clear speech one channel of a recording holds."""

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.stft import Framing, Stft

_NOISE_QUANTILE = 0.05


class ChannelSurvey:
    """Keeps each frame's power, and whether it is speech."""

    def __init__(self, detector: SpeechDetector, framing: Framing) -> None:
        self._stft, self._detection = Stft(framing), detector.stream(framing)
        self._levels: list[Floats] = [np.empty(0)]
        self._speech: list[Mask] = []

    def push(self, samples: Floats) -> None:
        for power in self._stft.push(samples):
            self._levels.append(np.einsum("nb->n", power))
            self._speech.append(self._detection.push(power))

    def clarity(self) -> float:
        """Grows with the amount of speech and its height over the noise. It ends the survey."""
        levels = np.concatenate(self._levels)
        speech = np.concatenate([*self._speech, self._detection.finish()])
        if not speech.any():
            return 0.0
        noise = np.quantile(levels[levels > 0], _NOISE_QUANTILE)
        return float(np.log1p(levels[speech] / noise).sum())
