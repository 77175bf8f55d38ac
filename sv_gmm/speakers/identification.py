"""Which of the enrolled speakers a voice is, if any."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import NormalDist

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.errors import SettingsError
from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import Decision, OperatingPoint
from sv_gmm.model.model import Model, ScoreMatrix
from sv_gmm.scoring.calibration import Band
from sv_gmm.speakers.gallery import Gallery

_RANKED = 5
_ENROLLED_PRIOR = 0.5
"""The chance that a voice is of anyone enrolled, unless the caller gives a prior."""
_MOST_RELAXATION = 10
"""However the rivals score, a threshold stands for at most this many times its measured rate."""


@dataclass(frozen=True)
class Candidate:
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
    if closed and point != OperatingPoint():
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

    The model's own thresholds must hold in the worst conditions, where something that both sides
    share lifts every impostor's score. Here the rivals' scores show whether that is so. Ratios are
    therefore judged against a guest and the rivals together, and held to a limit that needs no
    worst case: if calibrated ratios are normal, an impostor's have mean -m and variance 2m, so for
    any m they pass z^2 / 2 no more often than a standard normal passes z.
    """
    alone = model.thresholds(regimes, point, n_speakers=n_enrolled)
    is_rate = point.threshold is None and point.cost is None
    # Format 1 calibrated without quality measures, so its ratios fail in poor conditions.
    if not (is_rate and model.is_calibrated) or model.format_1_key:
        return alone
    far = model.threshold(point)[1]
    limit = min(NormalDist().inv_cdf(far / n_enrolled), 0) ** 2 / 2
    by_calibrate = model.thresholds(regimes, point) - model.thresholds(regimes % len(Band), point)
    is_own = np.eye(scores.shape[-1], dtype=bool)  # The guest takes that place.
    rivals = np.where(is_own, 0, scores[..., None, :] - np.log(n_enrolled))
    least = model.thresholds(regimes, point, n_speakers=math.ceil(n_enrolled / _MOST_RELAXATION))
    # Twice, since a few rivals mostly understate the mean of so skewed a thing as a ratio.
    lift = 2 * np.logaddexp.reduce(rivals, axis=-1)
    return np.asarray(np.clip(limit + by_calibrate + lift, least, alone))


def _posteriors(llrs: Floats, prior: float, n_enrolled: int) -> Floats:
    """Bayes' rule. The enrolled share `prior` equally, and a guest has a ratio of 1."""
    guest = np.log(n_enrolled * (1 - prior) / prior) if prior < 1 else -np.inf
    return np.asarray(np.exp(llrs - np.logaddexp.reduce([guest, *llrs])))
