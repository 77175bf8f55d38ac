"""Which of the enrolled speakers a voice is, if any."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.errors import SettingsError
from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import DEFAULT_POINT, Decision, OperatingPoint
from sv_gmm.model.model import Model, ScoreMatrix
from sv_gmm.speakers.gallery import Gallery

_RANKED = 5
_ENROLLED_PRIOR = 0.5
"""The chance that a voice is of anyone enrolled, unless the caller gives a prior."""
_LARGEST_LLR = 20  # Beside a larger ratio, the others would be lost in rounding.


@dataclass(frozen=True)
class Candidate:
    """How one enrolled speaker scored, and the threshold that they had to reach."""

    speaker: str
    score: float
    threshold: float
    probability: float | None
    """That the voice is this speaker's. None if the model is not calibrated."""


@dataclass(frozen=True, kw_only=True)
class Identification(Decision):
    """The decision on the first of `ranking`. `speaker` is None if the voice is nobody's."""

    speaker: str | None
    likely: str | None
    """If nobody is named: the speaker who is still more probable than not, if there is one."""
    ranking: Sequence[Candidate]
    """The best few: those over their threshold first, then by score."""


def open_set_point(point: OperatingPoint, closed: bool) -> OperatingPoint | None:
    """A closed set has no operating point."""
    if closed and point != DEFAULT_POINT:
        raise SettingsError("a closed set always names someone, so it takes no threshold or rate")
    return None if closed else point


def identify(
    gallery: Gallery, model: Model, features: Features, point: OperatingPoint | None
) -> Identification:
    """Without a `point`, the voice is taken to be enrolled, and has only the runner-up to beat."""
    closed = point is None
    found = gallery.shortlist(model, test := model.system.tests([features]))
    if found.model is not model:  # Another process has just switched the store's model.
        model, test = found.model, found.model.system.tests([features])
    scored = model.score(found.speakers, test)
    scores, count = scored.values[:, 0], found.n_enrolled
    if point is None:
        point = OperatingPoint(threshold=float(np.sort(scores)[-2:][0]))
    thresholds = open_set_thresholds(model, scores, scored.regimes[:, 0], point, count)
    prior = 1 if closed else point.cost.prior if point.cost else _ENROLLED_PRIOR
    chances = _posteriors(scores, prior, count).tolist() if model.is_calibrated else None
    order = np.lexsort((np.array(found.names), -scores, scores < thresholds))[:_RANKED]
    ranking = [
        Candidate(found.names[i], float(scores[i]), float(thresholds[i]), chances and chances[i])
        for i in order
    ]
    first = ScoreMatrix(scored.values[order[:1]], scored.regimes[order[:1]])
    own_point = OperatingPoint(threshold=ranking[0].threshold)
    best = model.decide(found.speakers[order[:1]], features, own_point, scored=first)
    far = 1.0 if closed else model.threshold(point, first.regimes.item(), n_speakers=count)[1]
    name, is_likely = ranking[0].speaker, (ranking[0].probability or 0) > 0.5
    return Identification(
        **asdict(replace(best, far=far)),
        speaker=name if best else None,
        likely=name if is_likely and not best else None,
        ranking=ranking,
    )


def open_set_thresholds(
    model: Model, scores: Floats, regimes: Integers, point: OperatingPoint, n_enrolled: int
) -> Floats:
    """Each speaker's threshold for a test, given what all of them scored on it (the last axis).

    A model's rates are those of impostors of the speaker's own sex, or the closer half of all, so
    a guest has a real chance against only half of the speakers. That fails if all of them sound
    alike, or if something that both sides share lifts every score. The rivals' scores show both,
    and raise the threshold as far as it would be if every speaker counted.
    """
    for_all = model.thresholds(regimes, point, n_speakers=n_enrolled)
    is_rate = point.threshold is None and point.cost is None
    # Format 1 calibrated without quality measures, so its ratios fail in poor conditions.
    if not (is_rate and model.is_calibrated) or model.format_1_key:
        return for_all
    for_half = model.thresholds(regimes, point, n_speakers=math.ceil(n_enrolled / 2))
    ratios = np.exp(np.minimum(scores, _LARGEST_LLR))
    rivals = ratios.sum(axis=-1, keepdims=True) - ratios
    return np.asarray(np.minimum(for_half + np.log1p(rivals / n_enrolled), for_all))


def _posteriors(llrs: Floats, prior: float, n_enrolled: int) -> Floats:
    """Bayes' rule. The enrolled share `prior` equally, and a guest has a ratio of 1."""
    guest = np.log(n_enrolled * (1 - prior) / prior) if prior < 1 else -np.inf
    return np.asarray(np.exp(llrs - np.logaddexp.reduce([guest, *llrs])))
