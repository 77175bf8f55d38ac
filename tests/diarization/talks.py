"""Short conversations of the demo voices."""

import numpy as np

from tests.speakers.voices import JOHN, LINDA, STRANGER, piece

RATE, TURN = 16000, 5.0
CLIPS = [LINDA[0], JOHN[0], STRANGER[0], LINDA[1], STRANGER[1], JOHN[1]]


def joined(*clips, seconds=TURN):
    return np.concatenate([piece(clip, 0, seconds)[0] for clip in clips]), RATE


def speakers_at(turns, count):
    """Who has the middle of each of `count` clips."""
    middles = TURN * (np.arange(count) + 0.5)
    return [next(t.speaker for t in turns if t.start <= at < t.end) for at in middles]
