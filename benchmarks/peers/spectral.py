"""Resemblyzer with spectral clustering, in its own interpreter.

    python -m benchmarks.peers.spectral AUDIO    prints the turns as JSON

The affinities are pruned, and the largest gap between eigenvalues gives the number of speakers
(Park, Han, Kumar and Narayanan, 2020). recipes/diarization chose the settings for least error.
"""

import json
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np

RATE = 16000
WINDOWS_PER_SECOND = 4
MOST_SPEAKERS = 8

_BLOCK = 480  # 30 ms, one of the lengths that WebRTC's detector takes.
_CHUNK_SECONDS = 120


@dataclass(frozen=True)
class Settings:
    stride: int = 1
    """Use one in so many windows."""
    neighbours: float = 0.2
    """The share of each window's affinities that is kept."""
    strictness: int = 3
    """The speech detector's, from 0 to 3."""
    pause: float = 1.0
    """Shorter pauses count as speech."""


def listen(path, stride=1):
    """Each window's embedding and centre, and the speech found at each strictness."""
    import soundfile
    import webrtcvad
    from resemblyzer.audio import normalize_volume

    samples, rate = soundfile.read(path, dtype="float32")
    assert rate == RATE
    samples = normalize_volume(samples, -30, increase_only=True)
    vectors, centres = [], []
    chunks = np.array_split(samples, max(1, len(samples) // (RATE * _CHUNK_SECONDS)))
    for start, chunk in zip(np.cumsum([0, *map(len, chunks)]), chunks, strict=False):
        _, partials, slices = _encoder().embed_utterance(
            chunk, return_partials=True, rate=WINDOWS_PER_SECOND / stride
        )
        vectors.append(partials)
        centres += [(start + (each.start + each.stop) / 2) / RATE for each in slices]
    pcm = (32767 * samples.clip(-1, 1)).astype(np.int16)
    blocks = pcm[: len(pcm) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)

    def speech(strictness):
        detector = webrtcvad.Vad(strictness)
        return np.array([detector.is_speech(each.tobytes(), RATE) for each in blocks])

    return np.concatenate(vectors), np.array(centres), speech


def turns(vectors, centres, speech, settings):
    """(start, end, speaker) for each turn."""
    from scipy.ndimage import binary_closing

    width = round(settings.pause * RATE / _BLOCK)
    speech = binary_closing(np.pad(speech, width), np.ones(width))[width:-width]
    spoken = speech.take((centres * RATE / _BLOCK).astype(int), mode="clip")
    if spoken.sum() < 3:
        return []
    labels, centres = _cluster(vectors[spoken], settings.neighbours), centres[spoken]
    times = np.arange(len(speech) + 1) * _BLOCK / RATE
    nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, times[:-1])
    owners = np.where(speech, labels[nearest], -1)
    edges = np.flatnonzero(np.diff(owners, prepend=-2, append=-2))
    found = zip(times[edges[:-1]], times[edges[1:]], owners[edges[:-1]], strict=True)
    return [(float(start), float(end), str(owner)) for start, end, owner in found if owner >= 0]


def _cluster(vectors, neighbours):
    from scipy.sparse.linalg import eigsh
    from sklearn.cluster import KMeans

    affinity = vectors @ vectors.T
    affinity *= affinity >= np.quantile(affinity, 1 - neighbours, axis=1, keepdims=True)
    affinity += affinity.T
    scales = affinity.sum(axis=1) ** -0.5
    affinity *= scales
    affinity *= scales[:, None]
    wanted = min(MOST_SPEAKERS + 1, len(vectors) - 1)
    values, axes = eigsh(affinity, wanted, which="LA", v0=np.ones(len(vectors), np.float32))
    count = 1 + int(np.diff(-values[::-1]).argmax())
    points = axes[:, -count:]
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    return KMeans(count, n_init=5, random_state=0).fit_predict(points)


@cache
def _encoder():
    from resemblyzer import VoiceEncoder

    return VoiceEncoder("cpu", verbose=False)


if __name__ == "__main__":
    chosen = Settings()
    embeddings, middles, detect = listen(sys.argv[1], chosen.stride)
    json.dump(turns(embeddings, middles, detect(chosen.strictness), chosen), sys.stdout)
