"""Made-up trials, as the one subsystem of the classic preset would measure them."""

import numpy as np

from sv_gmm.frontend.quality import CONDITIONS
from sv_gmm.model.system import ENROLMENT, TEST
from sv_gmm.training.samples import Sample


def everyone_against_everyone(n_speakers, repeats, *, impostors=0.0, other_sex=0.0, **conditions):
    """Impostors score around `impostors`, plus `other_sex` for half of them; targets 6 more."""
    enrolled, tested = np.tile(np.indices((n_speakers, n_speakers)).reshape(2, -1), repeats)
    scores = np.random.default_rng(0).normal(impostors, size=len(tested))
    scores += 6 * (enrolled == tested) + other_sex * ((enrolled - tested) % 2)
    measures = {
        side + name: np.full(len(scores), conditions.get(name, 0.0))
        for side in (ENROLMENT, TEST)
        for name in CONDITIONS
    }
    return Sample({"0.main": scores, **measures}, enrolled, tested)
