"""One pass over a recording: decode it, find the speech, and give each extractor's frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.errors import NoSpeechError, SettingsError
from sv_gmm.frontend.audio import Audio, Signal, open_audio
from sv_gmm.frontend.bandwidth import is_narrowband
from sv_gmm.frontend.features import Extractor, FrontEnd
from sv_gmm.frontend.speech import Detector
from sv_gmm.frontend.stft import Stft

MIN_SPEECH_SECONDS = 0.2
"""Low enough for one short word."""

_PLOT_RANGE = 1e-12


@dataclass(frozen=True, eq=False)
class Analysis:
    """What the front end found in one recording.

    `frames` has an (n, dimension) array for each extractor, and `speech` marks the speech among
    all frames of the recording.
    """

    name: str
    frames: tuple[Floats, ...]
    seconds: float
    speech_seconds: float
    speech: Mask
    narrowband: bool


def analyse(
    audio: Audio,
    extractors: Sequence[Extractor],
    *,
    channel: int | None = None,
    min_speech_seconds: float = MIN_SPEECH_SECONDS,
) -> Analysis:
    """Run extractors that share a rate, window and hop. Samples and spectra are never held whole.

    Raises `AudioError` for unusable audio, and its subclass `NoSpeechError` for too little speech.
    """
    framings = {extractor.front_end.framing for extractor in extractors}
    if len(framings) != 1:
        raise SettingsError("expected front ends that share one sample rate, window and hop")
    (framing,) = framings
    # Of extractors with the same filters, the one with the most cepstra computes them for all.
    by_size = sorted(extractors, key=lambda extractor: extractor.front_end.n_cepstra)
    widest = {extractor.filter_key: extractor for extractor in by_size}
    blocks: dict[bytes, list[Floats]] = {key: [] for key in widest}
    stft, detector = Stft(framing), Detector(framing)
    with open_audio(audio) as recording:
        for samples in recording.mono(framing.rate, channel):
            for spectra in stft.push(samples):
                detector.add(spectra)
                for key, extractor in widest.items():
                    blocks[key].append(extractor.cepstra(spectra.power))

    seconds = recording.seconds_read
    if seconds < min_speech_seconds:
        raise NoSpeechError(
            f"{recording.name}: too short: {seconds:.2f} s, "
            f"where {min_speech_seconds:g} s of speech is needed"
        )
    if (found := detector.decide()) is None:
        raise NoSpeechError(f"{recording.name}: no speech found, only silence, noise or tones")
    speech = np.flatnonzero(found.speech)
    speech_seconds = len(speech) * framing.hop / framing.rate
    if speech_seconds < min_speech_seconds:
        raise NoSpeechError(
            f"{recording.name}: too little speech: {speech_seconds:.2f} s, "
            f"where {min_speech_seconds:g} s is needed"
        )
    cepstra = {key: _fill_silence(np.concatenate(blocks.pop(key)), found.audible) for key in widest}
    return Analysis(
        name=recording.name,
        frames=tuple(each.frames(cepstra[each.filter_key], speech) for each in extractors),
        seconds=seconds,
        speech_seconds=speech_seconds,
        speech=found.speech,
        narrowband=is_narrowband(found, min(recording.rate, framing.rate)),
    )


def spectrogram(signal: Signal, front_end: FrontEnd) -> Floats:
    """(frames, bins) decibels under the peak, for a plot. Rows line up with `Analysis.speech`."""
    framing = front_end.framing
    stft = Stft(framing)
    with open_audio(signal) as recording:
        blocks = [each.power for part in recording.mono(framing.rate) for each in stft.push(part)]
    if not blocks:
        raise NoSpeechError(f"{signal.name}: shorter than one frame")
    power = np.concatenate(blocks)
    return np.asarray(10 * np.log10(np.maximum(power / (power.max() or 1), _PLOT_RANGE)))


def _fill_silence(cepstra: Floats, audible: Mask) -> Floats:
    """Digital silence has no spectrum. Repeat a frame over it, as deltas do past the ends."""
    if not audible.all():
        heard, silent = np.flatnonzero(audible), np.flatnonzero(~audible)
        cepstra[silent] = cepstra[heard.take(np.searchsorted(heard, silent) - 1, mode="clip")]
    return cepstra
