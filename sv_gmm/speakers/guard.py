"""Keeping other people out of a speaker's enrolment."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.errors import SpeakerError
from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.model import Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.model.voices import SpeakerModels, Voices
from sv_gmm.speakers.enrolment import MOST_JUDGED_SECONDS, Take

_ODDS = 4
"""Refuse when another person explains the speech this many times as well."""
_DOUBT = OperatingPoint(threshold=-float(np.log(_ODDS)))
_UNCALIBRATED_DOUBT = OperatingPoint(far=0.9)
_LEAST_JUDGED_SECONDS = 1
_MOST_VOTERS = 32


def refuse_strangers(
    model: Model, name: str, takes: Sequence[Take], speaker: SpeakerModels | None
) -> None:
    """Raise if some takes are of someone else. A new speaker is whoever speaks in most of them."""
    if mixed := [take.opening.name for take in takes if take.several_voices]:
        raise SpeakerError(
            f"{', '.join(mixed)}: more than one person seems to speak, so nothing was enrolled; "
            "`sv-gmm diarize` shows who speaks when, or force it if you are sure"
        )
    judged = [take for take in takes if take.recording.speech_seconds >= _LEAST_JUDGED_SECONDS]
    if len(judged) < (2 if speaker is None else 1):
        return
    system, is_new = model.system, speaker is None
    tests = system.tests([take.opening for take in judged])
    if speaker is None:
        speaker = system.speakers([judged[_most_typical(model, judged)].voiceprint])
    to_speaker = _plausibility(model, speaker, tests)[0]
    # The suspects are the worst take, and those that are more like it than like the speaker.
    worst = int(to_speaker.argmin())
    suspects = _plausibility(model, _pooled(model, [judged[worst]]), tests)[0] > to_speaker
    suspects[worst] = True
    if is_new:  # One take stood for the speaker; now all that agree with it do.
        suspects[to_speaker.argmax()] = False
        agreed = ~suspects & (to_speaker >= min(0, to_speaker.max()))
        speaker = _pooled(model, [*compress(judged, agreed)])
        to_speaker = _plausibility(model, speaker, tests)[0]

    together = system.tests([_joined([take.opening for take in compress(judged, suspects)])])
    # The worst of many takes looks bad by chance.
    allowance = np.log1p((len(judged) / suspects.sum() - 1) / _ODDS)
    if _plausibility(model, speaker, together).item() >= -allowance:
        return
    suspects |= to_speaker < -np.log1p((len(judged) - 1) / _ODDS)
    odd, rest = _names(judged, suspects), _names(judged, ~suspects)
    cause = f"{odd}: clearly not the same speaker as {name!r}"
    if is_new and 2 * suspects.sum() < len(judged):
        cause = f"{odd}: clearly not the same speaker as the other {np.sum(~suspects)} recordings"
    elif is_new:
        cause = f"{odd}: clearly not the same speaker as {rest}, and neither is the majority"
    raise SpeakerError(f"{cause}, so nothing was enrolled; force it if you are sure")


def _most_typical(model: Model, takes: Sequence[Take]) -> int:
    """The take that most others agree with. Each has one vote, however long it is."""
    voters = range(0, len(takes), len(takes) // (_MOST_VOTERS + 1) + 1)
    speakers = model.system.speakers([takes[each].voiceprint for each in voters])
    tests = model.system.tests([takes[each].opening for each in voters])
    agreement = np.tanh(_plausibility(model, speakers, tests) / 2)  # From -1, surely not, to 1.
    np.fill_diagonal(agreement, 0)
    return voters[int((agreement + agreement.T).sum(axis=1).argmax())]


def _plausibility(model: Model, speakers: SpeakerModels, tests: Voices) -> Floats:
    """How far each trial scores above a level that the true speaker seldom misses."""
    scored = model.score(speakers, tests)
    point = _DOUBT if model.is_calibrated else _UNCALIBRATED_DOUBT
    return np.asarray(scored.values - model.thresholds(scored.regimes, point))


def _pooled(model: Model, takes: Sequence[Take]) -> SpeakerModels:
    return model.system.speakers([Voiceprint.pool([take.voiceprint for take in takes])])


def _joined(parts: Sequence[Features]) -> Features:
    """An equal share of each, as one recording: short clips tell more together."""
    return Features.join([each.opening(MOST_JUDGED_SECONDS / len(parts)) for each in parts])


def _names(takes: Sequence[Take], chosen: Mask) -> str:
    return ", ".join(take.opening.name for take in compress(takes, chosen))
