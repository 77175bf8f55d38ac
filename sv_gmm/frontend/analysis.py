"""One pass over a recording: decode it, find the speech, and give each extractor's frames."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import NoSpeechError, SettingsError
from sv_gmm.frontend.audio import Audio, Channel, Signal, open_audio
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.quality import CONDITIONS, ConditionEstimator
from sv_gmm.frontend.stft import Framing, Stft

MIN_SPEECH_SECONDS = 0.2
"""Low enough for one short word."""

_BLOCK_SECONDS = 10
_SILENCE = 1e-12  # Of the loudest frame's power.


class FrameExtractor(Protocol):
    """What an analyser needs of `mfcc.Extractor`."""

    @property
    def framing(self) -> Framing: ...

    @property
    def filter_key(self) -> Hashable: ...

    @property
    def n_cepstra(self) -> int: ...

    def log_energies(self, power: Floats) -> Floats: ...

    def cepstra(self, log_energies: Floats) -> Floats: ...

    def frames(self, cepstra: Floats, speech: Integers) -> Floats: ...


E = TypeVar("E", bound=FrameExtractor, covariant=True)


@dataclass(frozen=True, eq=False)
class Analyser(Generic[E]):
    """All that shapes features. Without an `estimator`, every recording counts as undistorted."""

    extractors: Sequence[E]
    detector: SpeechDetector = field(default_factory=SpeechDetector.stock)
    estimator: ConditionEstimator | None = None

    def __post_init__(self) -> None:
        if len({each.framing for each in self.extractors}) != 1:
            raise SettingsError("expected front ends that share one sample rate, window and hop")

    @property
    def framing(self) -> Framing:
        return self.extractors[0].framing

    def __call__(self, audio: Audio, *, channel: Channel = None) -> Features:
        """Samples and spectra are never held whole.

        Unusable audio raises `AudioError`, and too little speech its subclass `NoSpeechError`.
        """
        framing, estimator = self.framing, self.estimator
        # Extractors with the same filters share the cepstra of the one that wants most.
        widest = {e.filter_key: e for e in sorted(self.extractors, key=lambda e: e.n_cepstra)}
        parts: dict[Hashable, list[Floats]] = {key: [] for key in widest}
        masks, levels, summaries = [np.empty(0, bool)], [], []
        with open_audio(audio) as reader:
            for power, speech in self._blocks(reader.mono(framing.rate, channel, self.detector)):
                for key, extractor in widest.items():
                    parts[key].append(extractor.cepstra(extractor.log_energies(power)))
                masks.append(speech)
                levels.append(np.einsum("nb->n", power))
                if estimator:
                    summaries.append(estimator.summarise(power, speech, framing))

        speech, hop_seconds = np.concatenate(masks), framing.hop / framing.rate
        rows = np.flatnonzero(speech)
        _check_speech(reader.name, reader.seconds_read, len(rows) * hop_seconds)
        level = np.concatenate(levels)
        audible = level > _SILENCE * level.max()
        cepstra = {key: _fill_silence(np.concatenate(parts.pop(key)), audible) for key in widest}
        return Features(
            name=reader.name,
            streams=tuple(each.frames(cepstra[each.filter_key], rows) for each in self.extractors),
            speech=speech,
            hop_seconds=hop_seconds,
            seconds=reader.seconds_read,
            conditions=(
                estimator.estimate(np.sum(summaries, axis=0))
                if estimator
                else np.zeros(len(CONDITIONS))
            ),
        )

    def _blocks(self, signal: Iterable[Floats]) -> Iterator[tuple[Floats, Mask]]:
        """Power spectra and which are speech, in blocks that do not depend on the decoder's."""
        size, detection = self.framing.count(_BLOCK_SECONDS), self.detector.stream(self.framing)
        power: Floats = np.empty((0, 0), np.float32)
        speech: Mask = np.empty(0, bool)
        # The last block takes the remainder, since a short one tells little of the conditions.
        enough, pushed = size * 3 // 2, 0
        for block in Stft(self.framing).spectra(signal):
            power = np.concatenate([power, block]) if len(power) else block
            if len(power) >= enough:  # So the detector runs just once on a short recording.
                speech = np.concatenate([speech, detection.push(power[pushed:])])
                while len(speech) >= enough:
                    yield power[:size], speech[:size]
                    power, speech = power[size:], speech[size:]
                pushed = len(power)
        if len(power):
            yield power, np.concatenate([speech, detection.finish(power[pushed:])])


def spectrogram(signal: Signal, framing: Framing) -> Floats:
    """(frames, bins) decibels under the peak, for a plot. Rows line up with `Features.speech`."""
    with open_audio(signal) as reader:
        power = np.concatenate(list(Stft(framing).spectra(reader.mono(framing.rate))))
    return np.asarray(10 * np.log10(np.maximum(power / (power.max() or 1), _SILENCE)))


def _check_speech(name: str, seconds: float, speech_seconds: float) -> None:
    least = f"{MIN_SPEECH_SECONDS:g} s"
    if seconds < MIN_SPEECH_SECONDS:
        raise NoSpeechError(
            f"{name}: too short: {seconds:.2f} s, where {least} of speech is needed"
        )
    if not speech_seconds:
        raise NoSpeechError(f"{name}: no speech found, only silence, noise, music or tones")
    if speech_seconds < MIN_SPEECH_SECONDS:
        raise NoSpeechError(
            f"{name}: too little speech: {speech_seconds:.2f} s, where {least} is needed"
        )


def _fill_silence(cepstra: Floats, audible: Mask) -> Floats:
    """Digital silence has no spectrum. Repeat a frame over it, as deltas do past the ends."""
    if not audible.all():
        heard, silent = np.flatnonzero(audible), np.flatnonzero(~audible)
        cepstra[silent] = cepstra[heard.take(np.searchsorted(heard, silent) - 1, mode="clip")]
    return cepstra
