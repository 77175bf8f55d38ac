import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sv_gmm.frontend.features import Features

HOP = 0.01
MASKS = st.lists(st.booleans(), min_size=1, max_size=30).filter(any).map(np.array)


def numbered(speech):
    """Each frame holds its own time. One front end keeps only the speech, and the other all."""
    every = HOP * np.arange(len(speech))[:, None]
    return Features(
        name="numbered",
        streams=(every[speech], every),
        speech=speech,
        hop_seconds=HOP,
        seconds=HOP * len(speech),
        conditions=np.zeros(1),
    )


def assert_speaks_at(features, times):
    spoken, every = (each[:, 0] for each in features.streams)
    every = every[features.speech] if len(every) == len(features.speech) else every
    for found in (features.times, spoken, every):
        assert found == pytest.approx(times)
    assert features.speech_seconds == pytest.approx(HOP * len(times))


@given(MASKS, st.lists(st.tuples(st.integers(-5, 35), st.integers(-5, 35)), min_size=1, max_size=3))
def test_a_crop_holds_the_frames_between_its_times_however_it_was_reached(speech, spans):
    part, rows = numbered(speech), np.arange(len(speech))
    for start, end in spans:
        part, rows = part.crop(HOP * start, HOP * end), rows[(start <= rows) & (rows < end)]
        assert_speaks_at(part, HOP * rows[speech[rows]])
        assert part.streams[1][:, 0] == pytest.approx(HOP * rows)
        assert part.seconds == pytest.approx(HOP * len(rows))


@given(MASKS, st.integers(1, 35))
def test_an_opening_is_the_first_speech(speech, count):
    whole = numbered(speech)
    for part in (whole, whole.crop(2 * HOP, 1)):
        assert_speaks_at(part.opening(HOP * count), part.times[:count])


@given(MASKS, st.randoms())
def test_only_keeps_the_chosen_frames_at_their_times(speech, random):
    whole = numbered(speech)
    kept = np.array([random.random() < 0.6 for _ in whole.times])
    assert_speaks_at(part := whole.only(kept), whole.times[kept])
    assert_speaks_at(part.crop(3 * HOP, 1), part.times[part.times > 2.5 * HOP])
    assert_speaks_at(whole, HOP * np.flatnonzero(speech))
