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

_EXTRAS = 3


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
        """The back end's templates, each followed by its two cohort statistics and its fit."""
        templates = self.backend.templates(voices)
        summaries = self.cohort.summarise_speakers(self.backend, templates)
        return np.column_stack([templates, summaries, self._fits(voices)]).astype(np.float32)

    @property
    def template_width(self) -> int:
        return self.backend.template_width + _EXTRAS

    def measure(self, templates: Floats, frames: Sequence[Floats], wanted: Mask | None) -> Measures:
        """What this subsystem says of each pair of a template and a test's frames."""
        backend, own = self.backend, templates[:, :-_EXTRAS]
        voices, traits = [Evidence(None, each) for each in frames], {}
        if not backend.tests_need_frames:
            voices = [Evidence(each.statistics_under(self.background)) for each in voices]
            traits["test_fit"] = np.array(self._fits(voices))
        probes = backend.probes(voices)
        speakers, tests = templates[:, -_EXTRAS:-1], self.cohort.summarise_tests(backend, probes)
        return {
            "score": self.cohort.normalise(backend.score(own, probes, wanted), speakers, tests),
            "enrolment_fit": templates[:, -1:],
            **traits,
            **backend.traits(own, probes),
        }

    def sketch(self, templates: Floats, frames: Floats) -> Floats:
        """A rough score of one test for each template, in standard deviations among them."""
        probes = self.backend.probes([Evidence(None, frames)])
        scores = self.backend.sketch(templates[:, :-_EXTRAS], probes)[:, 0]
        return scores / max(float(scores.std()), 1e-12)

    def _fits(self, voices: Sequence[Evidence]) -> list[float]:
        """Log-likelihoods per frame under the background: how near each is to the training data."""
        statistics = (each.statistics_under(self.background) for each in voices)
        return [each.log_likelihood / each.count for each in statistics]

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
