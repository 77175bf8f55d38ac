import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sv_gmm.scoring import compact
from sv_gmm.scoring.backends import MAIN, FrameBackend, VectorBackend
from sv_gmm.scoring.cohort import CohortOptions
from sv_gmm.scoring.likelihood import Llr, LlrOptions
from sv_gmm.scoring.linear import linear_chain


@pytest.mark.parametrize("by_frame", [True, False])
@pytest.mark.parametrize("normalisation", ["z", "t", "s", "adaptive"])
def test_normalisations_follow_their_definitions(world, by_frame, normalisation):
    backend = VectorBackend(world.background, {MAIN: linear_chain(8.0)})
    if by_frame:
        backend = FrameBackend(Llr(LlrOptions(), world.background))
    speaker, test, *impostors = (world.recording(world.speaker(), 80) for _ in range(12))

    def raw(enrolled, tested):
        return world.scores(backend, [enrolled], [tested]).item()

    used = slice(-6, -2) if normalisation == "adaptive" else slice(None)
    score = raw(speaker, test)
    sides = [raw(speaker, each) for each in impostors], [raw(each, test) for each in impostors]
    z, t = ((score - np.mean(best)) / np.std(best) for best in np.sort(sides)[:, used])
    expected = {"z": z, "t": t}.get(normalisation, (z + t) / 2)

    backend = backend.with_cohort(impostors, CohortOptions(normalisation=normalisation, top=4))
    enrolled, tested = world.sides(backend, [speaker], [test])
    normalised = backend.cohort.normalise(np.array([[score]]), enrolled.impostors, tested.impostors)
    assert normalised.item() == pytest.approx(expected, abs=1e-3)


@given(arrays(np.float32, (3, 7), elements=st.floats(-1e6, 1e6, width=32)))
def test_storing_changes_nothing_and_coarse_rows_take_a_byte_each(rows):
    coarse = compact.coarsen(rows)
    assert np.abs(coarse - rows).max() <= np.abs(rows).max() / 127 + 1e-20
    encoded = compact.encode({"fine": rows, "coarse": coarse})
    decoded = compact.decode(encoded)
    assert encoded["coarse"].dtype == np.int8
    assert np.array_equal(decoded["fine"], rows)
    assert np.array_equal(decoded["coarse"], coarse)
