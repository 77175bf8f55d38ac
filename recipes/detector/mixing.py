"""Random scenes of speech and other sounds. Band powers are mixed, which is quick."""

import numpy as np
from material import CUES, HANGOVER, near
from numpy.lib.stride_tricks import sliding_window_view
from synthetic import log_uniform

from sv_gmm.frontend.detector import BLOCK_STEPS, CueStream

STEPS = 512
HERTZ = (CUES.edges[1:] + CUES.edges[:-1]) / 2
RIPPLES = np.cos(np.pi * np.outer(np.arange(1, 9), np.log(HERTZ / 70) / np.log(110)))
SHARES = {
    "music": 0.3,
    "scores": 0.2,
    "tunes": 0.02,
    "effects": 0.18,
    "noises": 0.14,
    "tones": 0.11,
    "gusts": 0.05,
}


def _words(bands, labels):
    """Short, loud stretches of speech that stand alone, each with the pauses around it."""
    bounds = np.r_[0, np.flatnonzero(np.diff(labels, prepend=False, append=False)), len(labels)]
    for before, start, stop, after in sliding_window_view(bounds, 4)[::2]:
        if 28 <= stop - start <= 100 and bands[start:stop].sum() > 0.4 * (stop - start):
            yield bands[before:after], labels[before:after]


class Mixer:
    def __init__(self, material, rng):
        words = [word for spoken in material["speech"] for word in _words(*spoken)]
        self.material, self.rng = material | {"words": words}, rng
        # Two sounds add with a random phase, which matters less in a band of many bins.
        spread = np.minimum(1, np.sqrt(60 / np.diff(CUES.edges)))
        phases = rng.uniform(0, np.pi, (16 * STEPS, len(HERTZ)))
        self.beats = (1.6 * spread * np.cos(phases)).astype(np.float32)

    def batch(self, size):
        """Cues (blocks, size, cues), and labels (STEPS, size). Half the scenes have speech."""
        scenes = [self.spoken() if index % 2 else self.unspoken() for index in range(size)]
        blocks = [bands.reshape(-1, BLOCK_STEPS, len(HERTZ)) for bands, _ in scenes]
        labels = np.stack([labels for _, labels in scenes], axis=1)
        return CueStream(CUES).push(np.stack(blocks, axis=1)), labels

    def spoken(self):
        rng = self.rng
        bands, labels = self._word() if rng.random() < 0.25 else self._talk()
        if rng.random() < 0.2:
            bands, labels = self._slowed(bands, labels)
        at = int(rng.integers(300) if rng.random() < 0.3 else rng.integers(BLOCK_STEPS))
        spoken = slice(at, min(STEPS, at + len(labels)))
        voice, truth = np.zeros((STEPS, len(HERTZ)), np.float32), np.zeros(STEPS, bool)
        voice[spoken], truth[spoken] = bands[: STEPS - at], labels[: STEPS - at]
        if rng.random() < (0.55 if len(labels) > 150 else 0.35):
            other = self._sound() if rng.random() < 0.7 else self._looped("hiss")
            other = other * self._colour(4) * 10 ** -rng.uniform(0.1, rng.choice([1.5, 3.5]))
            if rng.random() < 0.5:
                other[: spoken.start] = other[spoken.stop :] = 0
            truth &= near((voice / (voice + other + 1e-20)).mean(axis=1) > 0.25, HANGOVER)
            voice = self._add(voice, other)
        if rng.random() < 0.2:  # A sound of any loudness just before, or just after.
            outside = slice(at) if at > 20 else slice(spoken.stop, STEPS)
            sound = self._looped("tones") if rng.random() < 0.5 else self._sound()
            voice[outside] += sound[outside] * 10 ** rng.uniform(-1, 3)
        return self._channel(voice), truth

    def unspoken(self):
        rng = self.rng
        bands = self._sound() * self._colour(4)
        if rng.random() < 0.2:
            bands = self._slowed(bands, np.zeros(STEPS, bool))[0][:STEPS]
        if rng.random() < 0.2:
            bands = self._add(bands, self._sound() * 10 ** -rng.uniform(0, 2))
        if rng.random() < 0.5:
            bands = self._add(bands, self._looped("hiss") * 10 ** -rng.uniform(1, 5))
        if rng.random() < 0.1:
            bands[rng.integers(40, 300) :] = 0
        return self._channel(bands), np.zeros(STEPS, bool)

    def _talk(self):
        bands, labels = self._pick("speech")
        start = self.rng.integers(len(labels) - 100) if len(labels) > 200 else 0
        start *= self.rng.random() < 0.6
        length = self.rng.integers(70, 200) if self.rng.random() < 0.1 else STEPS
        return bands[start:][:length], labels[start:][:length]

    def _word(self):
        bands, labels = self._pick("words")
        start = self.rng.integers(labels.argmax() + HANGOVER + 1) * (self.rng.random() < 0.4)
        return bands[start:], labels[start:]

    def _slowed(self, bands, labels):
        """Slower at the same pitch, as children and learners speak."""
        places = np.arange(0, len(bands) - 1, self.rng.uniform(0.55, 0.95))
        before = places.astype(int)
        share = (places - before).astype(np.float32)[:, None]
        return bands[before] * (1 - share) + bands[before + 1] * share, labels[before]

    def _pick(self, kind):
        return self.material[kind][self.rng.integers(len(self.material[kind]))]

    def _sound(self):
        return self._looped(self.rng.choice(list(SHARES), p=list(SHARES.values())))

    def _looped(self, kind):
        bands = self._pick(kind)
        if len(bands) >= STEPS:
            return bands[self.rng.integers(len(bands) - STEPS + 1) :][:STEPS]
        looped, at = np.zeros((STEPS, len(HERTZ)), np.float32), int(self.rng.integers(30))
        while at < STEPS:
            looped[at : at + len(bands)] += bands[: STEPS - at] * log_uniform(self.rng, 0.3, 2)
            at += int(len(bands) * self.rng.uniform(0.5, 1.5))
        return looped

    def _add(self, first, second):
        beats = self.beats[self.rng.integers(15 * STEPS) :][:STEPS]
        return first + second + beats * np.sqrt(first * second)

    def _colour(self, depth_db):
        orders = np.arange(1, len(RIPPLES) + 1)
        decibels = depth_db * (self.rng.normal(size=len(orders)) / orders) @ RIPPLES
        return (10 ** (decibels / 10)).astype(np.float32)

    def _channel(self, bands):
        """A microphone, and at times a telephone's band."""
        gains = self._colour(self.rng.choice([0, 4]))
        if self.rng.random() < 0.15:
            gains[self.rng.uniform(3400, 4200) < HERTZ] *= self.rng.choice([0, 1e-5])
            gains /= 1 + (self.rng.choice([0, 300]) / HERTZ) ** 8
        return bands * gains
