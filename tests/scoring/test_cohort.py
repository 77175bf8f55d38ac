import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sv_gmm.scoring import compact
from sv_gmm.scoring.cohort import Cohort, CohortOptions
from sv_gmm.scoring.likelihood import Llr, LlrOptions
from sv_gmm.scoring.linear import Linear, LinearOptions


@pytest.mark.parametrize(("kind", "options"), [(Llr, LlrOptions()), (Linear, LinearOptions())])
@pytest.mark.parametrize("normalisation", ["none", "z", "t", "s", "adaptive"])
def test_normalisations_follow_their_definitions(world, kind, options, normalisation):
    backend = kind(options, world.background)
    speaker, test, *impostors = (world.recording(world.speaker(), 80) for _ in range(12))

    def raw(enrolled, tested):
        return backend.score(backend.templates([enrolled]), backend.probes([tested])).item()

    used = slice(-6, -2) if normalisation == "adaptive" else slice(None)
    score = raw(speaker, test)
    sides = [raw(speaker, each) for each in impostors], [raw(each, test) for each in impostors]
    z, t = ((score - np.mean(best)) / np.std(best) for best in np.sort(sides)[:, used])
    expected = {"none": score, "z": z, "t": t}.get(normalisation, (z + t) / 2)

    cohort = Cohort.of(impostors, backend, CohortOptions(normalisation=normalisation, top=4))
    normalised = cohort.normalise(
        np.array([[score]]),
        cohort.summarise_speakers(backend, backend.templates([speaker])),
        cohort.summarise_tests(backend, backend.probes([test])),
    )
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
