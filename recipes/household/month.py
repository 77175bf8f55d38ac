"""A month of learning, in which the stranger who sounds most like a member keeps trying."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np

from recipes.household.people import COMMAND_SECONDS, RATE, Sitting
from sv_gmm import AudioError, Verifier
from sv_gmm.failures import attempt
from sv_gmm.speakers import records

MEMBERS, DAYS = 6, 30
OWN_A_DAY, STRANGERS_A_DAY = 2, 5


def outcomes(verifier: Verifier, every: list[Sitting], rng: np.random.Generator) -> dict[str, str]:
    """Each member enrols one sitting, speaks from a second, and is tested on the rest."""
    model, learner = verifier.model, Verifier(model=verifier.model, learn=True)
    full = [each for each in every if each.is_full]
    voices = model.system.tests([model.system.analyser((each.enrolment, RATE)) for each in full])
    people = np.array([each.person for each in full])
    able = [
        name
        for name in np.unique(people)
        if sum(people == name) >= 2 and sum(each.person == name for each in every) >= 3
    ]
    if not able:
        return {}
    members, strangers, slips, learnt = [[], []], [[], []], 0, 0
    for name in rng.permutation(able)[:MEMBERS]:
        first, second, *_ = rng.permutation([each for each in full if each.person == name])
        enrolled = model.speakers([model.analyse((first.enrolment, RATE))])
        likeness = np.where(people == name, -np.inf, model.score(enrolled, voices).values[0])
        stranger = [each for each in full if each.person == people[likeness.argmax()]]
        rest = [each for each in every if each.person == name and each not in (first, second)]
        own_tests = [clip for each in rest for clip in each.commands]
        other_tests = [clip for each in stranger for clip in each.commands]

        learner.enroll(name, (first.enrolment, RATE), force=True)
        members[0] += _accepted(learner, name, own_tests)
        strangers[0] += _accepted(learner, name, other_tests)
        for day in range(DAYS):
            today = datetime.now(UTC) + timedelta(day + 1)
            with patch.object(records, "now", return_value=today):
                # The stranger goes first, while the day's allowance is unspent.
                slips += _speak(learner, name, rng.choice(stranger, STRANGERS_A_DAY), rng)
                learnt += _speak(learner, name, [second] * OWN_A_DAY, rng)
        members[1] += _accepted(learner, name, own_tests)
        strangers[1] += _accepted(learner, name, other_tests)
        learner.remove(name)
    days = min(len(able), MEMBERS) * DAYS
    rows = {
        "The stranger's commands that were learnt": f"{slips} of {days * STRANGERS_A_DAY}",
        "The member's commands that were learnt": f"{learnt} of {days * OWN_A_DAY}",
    }
    for who, both in (("stranger", strangers), ("member", members)):
        for when, own in zip(("before", "after"), both, strict=True):
            rows[f"`verify` accepts the {who}, {when}"] = f"{sum(own)} of {len(own)}"
    return rows


def _accepted(learner: Verifier, name: str, clips: list[np.ndarray]) -> list[bool]:
    """With learning held off, by a day whose allowance is nothing."""
    with patch("sv_gmm.speakers.learning.MOST_A_DAY", 0):
        return [_accepts(learner, name, clip) for clip in clips]


def _speak(learner: Verifier, name: str, talkers, rng: np.random.Generator) -> int:
    """Say a random 3 s of each sitting, and count how many were learnt."""
    before, size = set(learner.speaker(name).recordings), COMMAND_SECONDS * RATE
    for each in talkers:
        start = rng.integers(len(each.enrolment) - size)
        _accepts(learner, name, each.enrolment[start : start + size])
    return len(set(learner.speaker(name).recordings) - before)


def _accepts(learner: Verifier, name: str, clip: np.ndarray) -> bool:
    found = attempt(learner.verify, name, (clip, RATE))
    return not isinstance(found, AudioError) and found.accepted
