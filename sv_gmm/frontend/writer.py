"""Saving the features of recordings, a .npy file for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError
from sv_gmm.failures import attempt
from sv_gmm.files import atomic_write
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.mfcc import Extractor


@dataclass(frozen=True)
class FeatureWriter:
    """It lives apart from the command, so that worker processes have little to import."""

    analyser: Analyser[Extractor]
    reduce: Callable[[Features], Floats] | None = None
    """What to save, if not the first extractor's normalised frames."""

    def __call__(
        self, jobs: Sequence[tuple[Audio, Path]], channel: int | None = None
    ) -> list[AudioError]:
        """Returns why any recordings were unusable."""
        failures = []
        for audio, path in jobs:
            if isinstance(result := attempt(self.analyser, audio, channel=channel), AudioError):
                failures.append(result)
            else:
                array = (self.reduce or self._frames)(result)
                with atomic_write(path, private=True, sync=False) as file:
                    np.save(file, array)
        return failures

    def _frames(self, found: Features) -> Floats:
        return self.analyser.extractors[0].normalised(found.streams[0], found.speech)
