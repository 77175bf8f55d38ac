"""One front end, background model, back end and cohort: from frames to normalised scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.arrays import Floats, Mask
from sv_gmm.frontend.features import Extractor
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.model.config import BACKENDS, SubsystemOptions
from sv_gmm.scoring.backend import Backend
from sv_gmm.scoring.calibration import Measures
from sv_gmm.scoring.cohort import Cohort
from sv_gmm.scoring.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Subsystem:
    options: SubsystemOptions
    extractor: Extractor
    backend: Backend[Any]
    cohort: Cohort

    @property
    def background(self) -> Mixture:
        return self.backend.background

    def speaker_evidence(self, frames: Floats) -> Evidence:
        """What must be kept of an enrolment recording."""
        if self.backend.speakers_need_frames:
            return Evidence(None, frames)
        statistics = accumulate(self.background, frames)
        # Rounded as a store keeps it, so that scores do not depend on having passed through one.
        return Evidence(replace(statistics, moments=statistics.moments.astype(np.float32)))

    def templates(self, voices: Sequence[Evidence]) -> Floats:
        """The back end's templates, each followed by its two cohort statistics."""
        templates = self.backend.templates(voices)
        summaries = self.cohort.summarise_speakers(self.backend, templates)
        return np.column_stack([templates, summaries.astype(np.float32)])

    def measure(
        self, templates: Floats, tests: Sequence[Evidence], wanted: Mask | None
    ) -> Measures:
        """What this subsystem says of each pair of a template and a test."""
        probes = self.backend.probes(tests)
        raw = self.backend.score(templates[:, :-2], probes, wanted)
        speakers, tested = templates[:, -2:], self.cohort.summarise_tests(self.backend, probes)
        return {
            "score": self.cohort.normalise(raw, speakers, tested),
            "raw_score": raw,
            "cohort_mean": speakers[:, :1] + tested[:, 0],
        }

    @property
    def template_width(self) -> int:
        return self.backend.template_width + 2

    def arrays(self) -> Arrays:
        background = self.background
        return {
            "filter_bank": self.extractor.filter_bank,
            "weights": background.weights,
            "means": background.means,
            "variances": background.covariances,
            **{f"backend.{key}": array for key, array in self.backend.learnt.items()},
            **{f"cohort.{key}": array for key, array in self.cohort.learnt.items()},
        }

    @classmethod
    def of(cls, options: SubsystemOptions, arrays: Arrays) -> Self:
        """Undo `arrays`."""
        background = Mixture(arrays["weights"], arrays["means"], arrays["variances"])
        shape = (options.background.n_components, options.front_end.dimension)
        shapes = (background.weights.shape, background.means.shape, background.covariances.shape)
        if shapes != (shape[:1], shape, shape):
            raise ValueError("the background model does not fit its settings")
        if min(background.weights.min(), background.covariances.min()) <= 0:
            raise ValueError("the background model has weights or variances that are not positive")
        backend = BACKENDS[options.backend.kind]
        return cls(
            options,
            Extractor(options.front_end, arrays["filter_bank"]),
            backend(options.backend, background, under("backend.", arrays)),
            Cohort(options.cohort, under("cohort.", arrays)),
        )


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names begin with `prefix`, without it."""
    return {key[len(prefix) :]: each for key, each in arrays.items() if key.startswith(prefix)}
