"""The settings of a front end, and its steps from power spectra to cepstra and deltas."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import SettingsError
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.bands import BandSums
from sv_gmm.frontend.filters import Filters
from sv_gmm.frontend.normalisation import Normalisation, normalise
from sv_gmm.frontend.stft import Framing
from sv_gmm.settings import check_range, check_types

_BLOCK_FRAMES = 2048
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    """How audio becomes frames; docs/frontend.md explains each setting.

    The default gives 13 MFCCs with deltas and delta-deltas: `FrontEnd().extract("a.wav")`.
    """

    sample_rate: int = 16000
    window_seconds: float = 0.025
    hop_seconds: float = 0.010
    n_filters: int = 40
    scale: Literal["mel", "linear"] = "mel"
    low_hz: float = 100.0
    high_hz: float | None = None
    preemphasis: float = 0.97
    log_floor: float = 1e-8
    """The share of a frame's mean filter energy that is added to each filter before the log."""
    n_cepstra: int = 13
    n_deltas: int = 13
    n_double_deltas: int = 13
    delta_width: int = 5
    normalisation: Normalisation = "mean-variance"
    sliding_seconds: float = 3.0
    speech_only: bool = True

    def __post_init__(self) -> None:
        check_types(self)
        check_range(self, "sample_rate", 8000, 48000)
        check_range(self, "window_seconds", 0.02, 0.064)
        check_range(self, "hop_seconds", 0.004, 0.02)
        check_range(self, "n_filters", 2, 256)
        if self.high_hz is not None:
            check_range(self, "high_hz", 100, self.sample_rate / 2)
        check_range(self, "low_hz", 0, self.top_hz - 100)
        check_range(self, "preemphasis", 0, 1)
        check_range(self, "log_floor", 1e-12, 1)
        check_range(self, "n_cepstra", 1, self.n_filters)
        check_range(self, "n_deltas", 0, self.n_cepstra)
        check_range(self, "n_double_deltas", 0, self.n_cepstra)
        check_range(self, "delta_width", 3, 31)
        if self.delta_width % 2 == 0:
            raise SettingsError(f"delta_width must be odd, not {self.delta_width}")
        check_range(self, "sliding_seconds", 0.1, 60)

    @property
    def dimension(self) -> int:
        """The number of features in a frame."""
        return self.n_cepstra + self.n_deltas + self.n_double_deltas

    @property
    def top_hz(self) -> float:
        """The upper edge of the filter bank. By default it stays under resamplers' roll-off."""
        return 0.95 * self.sample_rate / 2 if self.high_hz is None else self.high_hz

    @property
    def framing(self) -> Framing:
        """The window and the hop, in samples."""
        rate = self.sample_rate
        return Framing(rate, round(self.window_seconds * rate), round(self.hop_seconds * rate))

    @property
    def filters(self) -> Filters:
        return Filters(self.framing, self.n_filters, self.low_hz, self.top_hz)

    def extract(self, audio: Audio, *, channel: int | None = None) -> Floats:
        """The (n, dimension) float32 features of a recording."""
        extractor = Extractor.of(self)
        features = Analyser([extractor])(audio, channel=channel)
        return extractor.normalised(features.streams[0], features.speech)

    def filter_bank(self) -> Floats:
        """(n_filters, bins) float32 weights on a power spectrum, with the pre-emphasis in them."""
        framing = self.framing
        triangles = self.filters.mel() if self.scale == "mel" else self.filters.linear()
        if not triangles.any(axis=1).all():
            raise SettingsError(
                f"n_filters = {self.n_filters} leaves filters with no frequency bin; "
                "use fewer, a wider band or a longer window"
            )
        delay = np.exp(-2j * np.pi * framing.hertz / framing.rate)
        return np.asarray(triangles * np.abs(1 - self.preemphasis * delay) ** 2, np.float32)


@dataclass(frozen=True, eq=False)
class Extractor:
    """A front end with its filter bank, as a model file stores it. Needs only NumPy."""

    front_end: FrontEnd
    filter_bank: Floats

    def __post_init__(self) -> None:
        bank = self.filter_bank
        shape = (self.front_end.n_filters, len(self.front_end.framing.hertz))
        if bank.shape != shape:
            raise SettingsError(f"the filter bank must have shape {shape}, not {bank.shape}")
        if not (np.isfinite(bank).all() and (bank >= 0).all()):
            raise SettingsError("the filter bank must be finite and not negative")

    @staticmethod
    @cache
    def of(front_end: FrontEnd) -> "Extractor":
        """The extractor with the filter bank that the settings describe."""
        return Extractor(front_end, front_end.filter_bank())

    @property
    def framing(self) -> Framing:
        return self.front_end.framing

    @property
    def n_cepstra(self) -> int:
        return self.front_end.n_cepstra

    @cached_property
    def filter_key(self) -> bytes:
        """Equal for extractors that have the same log energies."""
        return self.filter_bank.tobytes() + self._floor.tobytes()

    def log_energies(self, power: Floats) -> Floats:
        """(n, bins) power spectra to (n, n_filters)."""
        energies = self._filter_sums(power)
        energies += (energies @ self._floor + _TINY)[:, None]
        return np.asarray(np.log(energies, out=energies))

    def cepstra(self, log_energies: Floats) -> Floats:
        return np.asarray(log_energies @ self.cosines)

    def frames(self, cepstra: Floats, speech: Integers) -> Floats:
        """The first of a whole recording's cepstra, with their deltas. `speech` lists rows."""
        settings = self.front_end
        rows = speech if settings.speech_only else np.arange(len(cepstra))
        reach = settings.delta_width // 2
        offsets = np.arange(-reach, reach + 1)[:, None]
        counts = settings.n_deltas, settings.n_double_deltas
        moving = np.ascontiguousarray(cepstra[:, : max(counts)])
        frames = np.empty((len(rows), settings.dimension), np.float32)
        for first in range(0, len(rows), _BLOCK_FRAMES):
            some = rows[block := slice(first, first + _BLOCK_FRAMES)]
            neighbours = moving.take(some + offsets, axis=0, mode="clip").reshape(len(offsets), -1)
            deltas = [
                (taps @ neighbours).reshape(len(some), -1)[:, :count]
                for taps, count in zip(self._delta_taps, counts, strict=True)
                if count
            ]
            own = cepstra.take(some, axis=0)[:, : settings.n_cepstra]
            np.concatenate([own, *deltas], axis=1, out=frames[block])
        return frames

    def normalised(self, frames: Floats, speech: Mask | None = None) -> Floats:
        """A normalised copy of `frames`. If they include the pauses, `speech` tells which."""
        settings, frames = self.front_end, frames.copy()
        rows = np.flatnonzero(speech) if speech is not None and len(speech) == len(frames) else None
        width = self.framing.count(settings.sliding_seconds)
        normalise(frames, rows, settings.normalisation, width)
        return frames

    @cached_property
    def _filter_sums(self) -> BandSums:
        return BandSums(self.filter_bank.T)

    @cached_property
    def _floor(self) -> Floats:
        """Times a frame's filter energies, their floor."""
        count = self.front_end.n_filters
        return np.full(count, self.front_end.log_floor / count, np.float32)

    @cached_property
    def cosines(self) -> Floats:
        """The orthonormal DCT-II, (n_filters, n_cepstra)."""
        count = self.front_end.n_filters
        angles = np.outer(np.arange(count) + 0.5, np.arange(self.front_end.n_cepstra))
        cosines = np.cos(np.pi * angles / count)
        return np.asarray(cosines / np.linalg.norm(cosines, axis=0), np.float32)

    @cached_property
    def _delta_taps(self) -> Floats:
        """(2, delta_width): the derivatives of a fitted line and parabola."""
        time = np.arange(self.front_end.delta_width) - self.front_end.delta_width // 2
        bowl = time**2 - np.mean(time**2)
        return np.array([time / (time @ time), 2 * bowl / (bowl @ bowl)], np.float32)
