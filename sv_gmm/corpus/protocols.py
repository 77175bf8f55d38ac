"""Making trials from labelled utterances."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from sv_gmm.corpus.types import Column, Protocol, Trials, Utterance
from sv_gmm.errors import DataError, SettingsError
from sv_gmm.frontend.audio import duration

K = TypeVar("K", bound=Hashable)

ENROLMENT_SECONDS = 15.0
LONGEST_ENROLMENT_CLIP = 16.0
SHORTEST_TEST, LONGEST_TEST = 2.0, 8.0
MAX_TESTED_SPEAKERS = 500
"""Trials grow with the square of this."""


def choose_from_session(
    utterances: Iterable[Utterance], *, max_tests: int
) -> tuple[list[Utterance], list[Utterance]]:
    """The enrolment and the tests of one session, by the rule of the corpus recipes.

    In id order, the enrolment is the first utterances of at most 16 s that together reach 15 s,
    and the tests are the first `max_tests` others of 2 to 8 s. A shorter session gives neither.
    """
    seconds = {each: duration(each.audio) for each in sorted(utterances, key=lambda each: each.id)}
    short = [each for each in seconds if seconds[each] <= LONGEST_ENROLMENT_CLIP]
    enrolment = _first_reaching(short, seconds.__getitem__)
    if sum(seconds[each] for each in enrolment) < ENROLMENT_SECONDS:
        return [], []
    tests = [
        each for each in short[len(enrolment) :] if SHORTEST_TEST <= seconds[each] <= LONGEST_TEST
    ]
    return enrolment, tests[:max_tests]


def session_protocol(
    sessions: Mapping[str, Sequence[Utterance]],
    sexes: Mapping[str, str],
    *,
    max_tests: int,
    across_sessions: bool,
) -> Protocol:
    """Trials with one model for each session, and nontargets of the model's own sex.

    With `across_sessions`, a target's test comes from another session than its model.
    """
    chosen = {name: choose_from_session(own, max_tests=max_tests) for name, own in sessions.items()}
    enrolments = {name: enrolment for name, (enrolment, _) in chosen.items() if enrolment}
    rows = [
        (model, test.id, test.speaker == first.speaker)
        for model, (first, *_) in enrolments.items()
        for session, (_, tests) in chosen.items()
        for test in tests
        if sexes[test.speaker] == sexes[first.speaker]
        and not (across_sessions and session == model)
    ]
    if not rows:
        raise DataError(f"these {len(sessions)} sessions hold too little speech to make a trial")
    trials = Trials.of(rows)
    audio = {test.id: test.audio for _, tests in chosen.values() for test in tests}
    sex = Column.of(sexes[enrolments[model][0].speaker] for model in trials.models)
    return Protocol(
        {model: [each.audio for each in enrolments[model]] for model in trials.models},
        {test: audio[test] for test in trials.tests},
        replace(trials, conditions={"sex": Column(sex.values, sex.index[trials.model_index])}),
    )


def split_speakers(
    utterances: Sequence[Utterance],
    *,
    held_out: float = 1 / 3,
    min_training: int = 2,
    max_tests: int = 20,
    seed: int = 0,
) -> tuple[list[Utterance], Protocol]:
    """Training utterances, and a `speaker_protocol` on the share `held_out` of the speakers."""
    if not 0 < held_out < 1:
        raise SettingsError(f"held_out must lie between 0 and 1, not {held_out}")
    sizes = Counter(each.speaker for each in utterances)
    testable = sum(size > 1 for size in sizes.values())
    count = min(max(2, round(held_out * len(sizes))), testable, len(sizes) - min_training)
    if count < 2:
        raise DataError(
            f"a split needs at least {min_training + 2} speakers, 2 of them with two or more "
            f"recordings; found {len(sizes)} and {testable}"
        )
    count = min(count, MAX_TESTED_SPEAKERS)
    protocol = speaker_protocol(utterances, max_speakers=count, max_tests=max_tests, seed=seed)
    return [each for each in utterances if each.speaker not in protocol.enrolments], protocol


def speaker_protocol(
    utterances: Sequence[Utterance],
    *,
    max_speakers: int = MAX_TESTED_SPEAKERS,
    max_tests: int = 20,
    seed: int = 0,
) -> Protocol:
    """Trials among the speakers who have two or more recordings. Every model meets every test.

    Each speaker enrols on about 15 s and is tested on up to `max_tests` recordings, from other
    sessions (subfolders) if there are any.
    """
    if max_tests < 1:
        raise SettingsError(f"max_tests must be at least 1, not {max_tests}")
    speakers = group_by(sorted(utterances, key=lambda each: each.id), lambda each: each.speaker)
    testable = [name for name, own in speakers.items() if len(own) > 1]
    if (count := min(len(testable), max_speakers)) < 2:
        raise DataError(f"trials need 2 speakers with two or more recordings; found {count}")
    rng = random.Random(seed)
    models = sorted(rng.sample(testable, count))
    chosen = {name: _split_speaker(speakers[name], max_tests, rng) for name in models}
    tests = [test for _, own in chosen.values() for test in own]
    owners = np.repeat(np.arange(count), [len(own) for _, own in chosen.values()])
    model_index, test_index = np.indices((count, len(tests)), dtype=np.int32).reshape(2, -1)
    is_target = owners[test_index] == model_index
    return Protocol(
        {name: [each.audio for each in enrolment] for name, (enrolment, _) in chosen.items()},
        {test.id: test.audio for test in tests},
        Trials(models, [test.id for test in tests], model_index, test_index, is_target),
    )


def group_by(
    utterances: Iterable[Utterance], key: Callable[[Utterance], K]
) -> dict[K, list[Utterance]]:
    """Utterances by `key`, in order of first appearance."""
    groups = defaultdict(list)
    for utterance in utterances:
        groups[key(utterance)].append(utterance)
    return dict(groups)


def _split_speaker(
    own: Sequence[Utterance], max_tests: int, rng: random.Random
) -> tuple[list[Utterance], list[Utterance]]:
    sessions = list(group_by(own, _session).values())
    pool = rng.choice(sessions) if len(sessions) > 1 else own[: (len(own) + 1) // 2]
    enrolment = _first_reaching(pool, lambda each: duration(each.audio))
    used = set(pool if len(sessions) > 1 else enrolment)
    others = [each for each in own if each not in used]
    return enrolment, rng.sample(others, min(max_tests, len(others)))


def _session(utterance: Utterance) -> Path:
    """A segment's recording, or a whole file's folder."""
    audio = utterance.audio
    return audio.path if audio.start or audio.end is not None else audio.path.parent


def _first_reaching(
    utterances: Iterable[Utterance], seconds: Callable[[Utterance], float]
) -> list[Utterance]:
    """The first utterances that fill an enrolment, or all of them."""
    taken, total = [], 0.0
    for utterance in utterances:
        if total >= ENROLMENT_SECONDS:
            break
        taken.append(utterance)
        total += seconds(utterance)
    return taken
