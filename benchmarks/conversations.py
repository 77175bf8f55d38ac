"""Conversations made by cutting and joining real speakers' recordings."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.speech import RATE, read_samples
from sv_gmm.arrays import Floats
from sv_gmm.corpus.rttm import Turn

TURN_SECONDS = 2, 8
MOST_GAP_SECONDS = 0.5

_BLOCK = RATE // 100
_QUIET = 10 ** (-30 / 10)
_LEVEL = 0.05


def monologue(paths: Sequence[Path]) -> Floats:
    """One speaker's recordings end to end, at a level that gives nobody away."""
    parts = [_trimmed(read_samples(path)) for path in paths]
    return np.concatenate([_LEVEL * each / each.std() for each in parts])


def converse(
    voices: dict[str, Floats], seconds: float, rng: np.random.Generator
) -> tuple[Floats, list[Turn]]:
    """Everyone speaks once, then anyone but the last speaker, until time or speech runs out."""
    left, parts, turns, now = dict(voices), [], [], 0
    for number in count():
        length = int(RATE * rng.uniform(*TURN_SECONDS))
        able = [name for name, own in left.items() if len(own) >= RATE * TURN_SECONDS[0]]
        if len(voices) > 1 and turns:
            able = [name for name in able if name != turns[-1].speaker]
        if not able or now >= RATE * seconds:
            break
        name = [*voices][number] if number < len(voices) else able[rng.integers(len(able))]
        said, left[name] = _trimmed(left[name][:length]), left[name][length:]
        gap = max(0, int(RATE * rng.uniform(-MOST_GAP_SECONDS, MOST_GAP_SECONDS)))  # Half are none.
        turns.append(Turn(now / RATE, (now + len(said)) / RATE, name))
        parts += [said, np.zeros(gap, np.float32)]
        now += len(said) + gap
    return np.concatenate(parts), turns


def _trimmed(samples: Floats) -> Floats:
    """Without the quiet at each end. This goes by level, so it favours no speech detector."""
    power = np.square(samples[: len(samples) // _BLOCK * _BLOCK]).reshape(-1, _BLOCK).mean(axis=1)
    loud = np.flatnonzero(power >= _QUIET * power.max())
    return samples[loud[0] * _BLOCK : (loud[-1] + 1) * _BLOCK]
