"""All that a model keeps of enrolled speech."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.arrays import Floats
from sv_gmm.mixture.statistics import Statistics
from sv_gmm.scoring.backends import Summary
from sv_gmm.scoring.likelihood import Frames


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """Each subsystem's statistics, from one recording or several. It holds no audio."""

    summaries: Sequence[Summary]
    seconds: float
    speech_seconds: float
    conditions: Floats
    """The mean severities over the speech."""

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        """Several recordings as one. Their order and grouping make no difference."""
        by_subsystem = zip(*(part.summaries for part in parts), strict=True)
        speech = [part.speech_seconds for part in parts]
        return cls(
            [reduce(operator.add, each) for each in by_subsystem],
            sum(part.seconds for part in parts),
            sum(speech),
            np.average([part.conditions for part in parts], axis=0, weights=speech),
        )

    def arrays(self) -> Arrays:
        """For storing."""
        likelihoods = np.zeros(len(self.summaries))
        arrays: Arrays = {
            "durations": np.array([self.seconds, self.speech_seconds]),
            "conditions": self.conditions,
            "log_likelihoods": likelihoods,
        }
        for index, each in enumerate(self.summaries):
            if isinstance(each, Frames):
                arrays[f"{index}.frames"] = each.rows
            else:
                arrays[f"{index}.moments"] = each.moments
                likelihoods[index] = each.log_likelihood
        return arrays

    @classmethod
    def of(cls, arrays: Arrays, dimensions: Sequence[int]) -> Self:
        """Undo `arrays`, given the number of features in each subsystem."""
        summaries: list[Summary] = []
        likelihoods = arrays["log_likelihoods"].tolist()
        for index, (dimension, likelihood) in enumerate(zip(dimensions, likelihoods, strict=True)):
            if (moments := arrays.get(f"{index}.moments")) is None:
                summaries.append(Frames.of([arrays[f"{index}.frames"]]))
            else:
                summaries.append(Statistics(moments, dimension, likelihood))
        seconds, speech_seconds = arrays["durations"].tolist()
        return cls(summaries, seconds, speech_seconds, arrays["conditions"])
