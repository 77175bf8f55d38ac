"""Random pieces of the training speech, each distorted afresh, for learning an embedding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.frontend.mfcc import Extractor, FrontEnd
from sv_gmm.training.shards import ShardFrames
from sv_gmm.training.spectral import SpectralDistorter


def invertible(front_end: FrontEnd) -> FrontEnd:
    """The front end whose frames can be turned back into this one's filter-bank energies."""
    filters = ("sample_rate", "window_seconds", "hop_seconds", "n_filters", "scale", "low_hz")
    shared = {name: getattr(front_end, name) for name in (*filters, "high_hz", "preemphasis")}
    plain = FrontEnd(n_deltas=0, n_double_deltas=0, n_cepstra=1, normalisation="energy", **shared)
    return replace(plain, n_cepstra=plain.n_filters)


class Pieces:
    """Draws from shards of `invertible` frames. A voice's share is the root of its speech."""

    def __init__(
        self, shards: Sequence[ShardFrames], front_end: FrontEnd, distort: SpectralDistorter
    ) -> None:
        self._extractor, self._distort = Extractor.of(front_end), distort
        self._inverse = Extractor.of(invertible(front_end)).cosines.T
        self._examples = [
            (shard, int(end) - length, length)
            for shard in shards
            for end, length in zip(np.cumsum(shard.lengths), shard.lengths, strict=True)
        ]
        voices = np.concatenate([shard.voices for shard in shards])
        self._voices = np.unique(voices, return_inverse=True)[1]
        lengths = np.concatenate([shard.lengths for shard in shards])
        totals = np.bincount(self._voices, lengths)
        shares = np.cumsum(lengths / np.sqrt(totals[self._voices]))
        self._shares = shares / shares[-1]
        self.n_frames, self.n_voices = int(lengths.sum()), len(totals)

    def draw(self, count: int, length: int, rng: Rng) -> tuple[Floats, Integers]:
        """Normalised frames (count, length, dimension), and the number of each piece's voice."""
        extractor, settings = self._extractor, self._extractor.front_end
        chosen = np.searchsorted(self._shares, rng.random(count))
        stored = [self._read(*pair, length) for pair in zip(chosen, rng.random(count), strict=True)]
        energies: Floats = np.exp(np.concatenate(stored) @ self._inverse).reshape(count, length, -1)
        energies = self._distort(energies, rng).reshape(count * length, -1)
        floor = np.full(settings.n_filters, settings.log_floor / settings.n_filters, np.float32)
        energies += (energies @ floor + np.float32(1e-30))[:, None]
        cepstra = extractor.cepstra(np.log(energies, out=energies))
        frames = extractor.frames(cepstra, np.arange(len(cepstra))).reshape(count, length, -1)
        # The deltas at a piece's ends have seen its neighbours.
        reach = settings.delta_width // 2
        normalised = [extractor.normalised(each[reach:-reach]) for each in frames]
        return np.array(normalised), self._voices[chosen]

    def _read(self, example: int, position: float, length: int) -> Floats:
        shard, start, available = self._examples[example]
        if available < length:
            return shard.read(start, available)[np.arange(length) % available]
        return shard.read(start + int(position * (available - length)), length)
