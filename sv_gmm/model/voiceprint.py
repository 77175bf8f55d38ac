"""All that a model takes from audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.mixture.statistics import Statistics
from sv_gmm.scoring.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """Evidence for each subsystem, from one recording or several. It holds no audio."""

    evidence: Sequence[Evidence]
    seconds: float
    speech_seconds: float
    narrow_seconds: float
    """Of the speech, how much is telephone-band."""

    @property
    def telephone_band(self) -> bool:
        return 2 * self.narrow_seconds >= self.speech_seconds

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        """Several recordings as one. Their order makes no difference."""
        by_subsystem = zip(*(part.evidence for part in parts), strict=True)
        return cls(
            [Evidence.pool(each) for each in by_subsystem],
            sum(part.seconds for part in parts),
            sum(part.speech_seconds for part in parts),
            sum(part.narrow_seconds for part in parts),
        )

    def arrays(self) -> Arrays:
        """For storing."""
        durations = [self.seconds, self.speech_seconds, self.narrow_seconds]
        likelihoods = np.zeros(len(self.evidence))
        arrays: Arrays = {"durations": np.array(durations), "log_likelihoods": likelihoods}
        for index, each in enumerate(self.evidence):
            if each.statistics is None:
                arrays[f"{index}.frames"] = each.kept_frames()
            else:
                arrays[f"{index}.moments"] = each.statistics.moments
                likelihoods[index] = each.statistics.log_likelihood
        return arrays

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        """Undo `arrays`."""
        evidence = []
        for index, likelihood in enumerate(arrays["log_likelihoods"].tolist()):
            if (moments := arrays.get(f"{index}.moments")) is None:
                evidence.append(Evidence(None, arrays[f"{index}.frames"]))
            else:
                evidence.append(Evidence(Statistics(moments, moments.shape[1] // 2, likelihood)))
        return cls(evidence, *arrays["durations"].tolist())
