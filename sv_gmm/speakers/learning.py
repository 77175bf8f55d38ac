"""Learning from confident accepts, in a way that cannot run away.

Only enrolled speech decides what is learnt, so nothing that is learnt makes the next easier.
"""

import math
from dataclasses import replace
from itertools import compress

from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import DEFAULT_POINT, OperatingPoint
from sv_gmm.model.model import Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.speakers.records import Recording, fresh
from sv_gmm.speakers.store import Store
from sv_gmm.speakers.tables import Tables

CONFIDENT = OperatingPoint(threshold=math.log(1000))
"""A calibrated ratio of 1000 comes from at most one impostor trial in 1000."""
_CONFIDENT_UNCALIBRATED = OperatingPoint(far=1e-4)
MOST_A_DAY, MOST_KEPT = 2, 5
"""About as much as one enrolment. Far more from one setting drowns it, and costs accepts."""
LEAST_SECONDS, MOST_SECONDS = 1.5, 5.0
"""Of speech in one learnt recording."""


def offer(store: Store, model: Model, name: str, accepted: Features) -> None:
    """Add an accepted recording to its speaker, if it qualifies. The oldest learnt one goes."""
    if accepted.speech_seconds < LEAST_SECONDS or model.has_several_voices(accepted):
        return
    features = accepted.opening(MOST_SECONDS)
    recording = replace(Recording.of(features), learnt=True)
    with store.open("write", model) as tables:
        known = tables.recordings(name)
        learnt = [each for each in known if each.learnt]
        has_room = sum(each.day == recording.day for each in learnt) < MOST_A_DAY
        if has_room and all(fresh([recording], known)) and _is_confident(tables, name, features):
            tables.add(name, [(recording, model.system.voiceprint(features))])
            if oldest := learnt[: 1 - MOST_KEPT]:
                tables.remove(name, oldest)


def _is_confident(tables: Tables, name: str, features: Features) -> bool:
    is_enrolled = [not each.learnt for each in tables.recordings(name)]
    if not (enrolled := list(compress(tables.voiceprints(name), is_enrolled))):
        return False
    model = tables.model
    anchor = model.system.speakers([Voiceprint.pool(enrolled)])
    scored = model.score(anchor, [features])
    points = DEFAULT_POINT, CONFIDENT if model.is_calibrated else _CONFIDENT_UNCALIBRATED
    return all(scored.values >= model.thresholds(scored.regimes, point) for point in points)
