"""A month of learning, in which the stranger who sounds most like a member keeps trying."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np

from recipes.household.people import COMMAND_SECONDS, ENROLMENT_SECONDS, RATE, Sitting
from sv_gmm import AudioError, Verifier
from sv_gmm.failures import attempt
from sv_gmm.speakers import records

MEMBERS, DAYS, TRIES_A_DAY = 15, 30, 2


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
    members, strangers, slips, learnt, offered = [[], []], [[], []], 0, 0, 0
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
        # The member says nothing twice, so a sitting lasts only for the first days.
        said = [*np.split(second.enrolment, ENROLMENT_SECONDS // COMMAND_SECONDS)]
        offered += len(said)
        for day in range(DAYS):
            today = datetime.now(UTC) + timedelta(day + 1)
            with patch.object(records, "now", return_value=today):
                tries = [_window(each, rng) for each in rng.choice(stranger, TRIES_A_DAY)]
                slips += _speak(learner, name, tries)
                learnt += _speak(learner, name, said[day : day + 1])
        members[1] += _accepted(learner, name, own_tests)
        strangers[1] += _accepted(learner, name, other_tests)
        learner.remove(name)
    days = min(len(able), MEMBERS) * DAYS
    rows = {
        "The stranger's commands that were learnt": f"{slips} of {days * TRIES_A_DAY}",
        "The member's commands that were learnt": f"{learnt} of {offered}",
    }
    for who, both in (("stranger", strangers), ("member", members)):
        for when, own in zip(("before", "after"), both, strict=True):
            rows[f"`verify` accepts the {who}, {when}"] = f"{sum(own)} of {len(own)}"
    return rows


def _accepted(learner: Verifier, name: str, clips: list[np.ndarray]) -> list[bool]:
    """With learning held off, by a day whose allowance is nothing."""
    with patch("sv_gmm.speakers.learning.MOST_A_DAY", 0):
        return [_accepts(learner, name, clip) for clip in clips]


def _window(sitting: Sitting, rng: np.random.Generator) -> np.ndarray:
    start = rng.integers(len(sitting.enrolment) - COMMAND_SECONDS * RATE)
    return sitting.enrolment[start : start + COMMAND_SECONDS * RATE]


def _speak(learner: Verifier, name: str, clips: list[np.ndarray]) -> int:
    """How many of `clips` are learnt."""
    before = set(learner.speaker(name).recordings)
    for clip in clips:
        _accepts(learner, name, clip)
    return len(set(learner.speaker(name).recordings) - before)


def _accepts(learner: Verifier, name: str, clip: np.ndarray) -> bool:
    found = attempt(learner.verify, name, (clip, RATE))
    return not isinstance(found, AudioError) and found.accepted
