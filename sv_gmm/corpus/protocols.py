"""Holding speakers out, and making trials from labelled utterances."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from sv_gmm.arrays import Mask
from sv_gmm.corpus.types import Column, Protocol, Trials, Utterance
from sv_gmm.errors import DataError, SettingsError
from sv_gmm.frontend.audio import Segment, duration

K = TypeVar("K", bound=Hashable)
Choice: TypeAlias = tuple[list[Utterance], list[Utterance]]
"""A model's enrolment, and the tests that go with it."""

ENROLMENT_SECONDS = 15.0
SEGMENT_SECONDS = 4.0
LONGEST_ENROLMENT_CLIP = 16.0
SHORTEST_TEST, LONGEST_TEST = 2.0, 8.0
MAX_TESTED_SPEAKERS = 500
"""Trials grow with the square of this."""


def hold_out(
    utterances: Sequence[Utterance],
    count: int,
    *,
    seed: int,
    eligible: Container[str] | None = None,
) -> tuple[list[Utterance], list[Utterance]]:
    """The utterances that are kept, and those of `count` speakers drawn from the `eligible` ones.

    If fewer are eligible, all of those are held out. The draw ignores the utterances' order.
    """
    speakers = sorted({each.speaker for each in utterances})
    speakers = [name for name in speakers if eligible is None or name in eligible]
    order = np.random.default_rng(seed).permutation(len(speakers))
    held = {speakers[place] for place in order[:count]}
    return (
        [each for each in utterances if each.speaker not in held],
        [each for each in utterances if each.speaker in held],
    )


def make_trials(
    choices: Mapping[str, Choice],
    *,
    sexes: Mapping[str, str] | None = None,
    own_tests: bool = True,
) -> Protocol:
    """Every model that has an enrolment against every test. All made trials come from here.

    With `sexes`, by speaker, a model meets only tests of its own sex. Without `own_tests` it
    does not meet the tests chosen with it, so its targets come from its speaker's other sessions.
    """
    models = {name: enrolment for name, (enrolment, _) in choices.items() if enrolment}
    tests = [test for _, own in choices.values() for test in own]
    enrolled, tested = [own[0].speaker for own in models.values()], [t.speaker for t in tests]
    wanted = np.ones((len(models), len(tests)), dtype=bool)
    if sexes:
        wanted &= _equal([sexes[name] for name in enrolled], [sexes[name] for name in tested])
    if not own_tests:
        wanted &= ~_equal(list(models), [name for name, (_, own) in choices.items() for _ in own])
    if not wanted.any():
        raise DataError(f"these {len(choices)} sessions hold too little speech to make a trial")

    rows, columns = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
    names = list(map(list(models).__getitem__, rows))
    audio = {tests[place].id: tests[place].audio for place in columns}
    if len(audio) < len(columns):
        raise DataError("two utterances have the same id")
    model_index, test_index = np.array(np.nonzero(wanted[rows][:, columns]), dtype=np.int32)
    trials = Trials(names, list(audio), model_index, test_index, _equal(enrolled, tested)[wanted])
    if sexes:
        sex = Column.of(sexes[models[name][0].speaker] for name in names)
        trials = replace(trials, conditions={"sex": Column(sex.values, sex.index[model_index])})
    return Protocol({name: [each.audio for each in models[name]] for name in names}, audio, trials)


def speaker_protocol(
    utterances: Sequence[Utterance],
    *,
    max_tests: int = 20,
    seed: int = 0,
    cut: bool = False,
    seconds: Mapping[Segment, float] | None = None,
    unusable: Callable[[list[Segment]], Container[Segment]] | None = None,
) -> Protocol:
    """Trials with a model for each speaker who has two or more recordings.

    Each enrols on about 15 s and gives up to `max_tests` tests: from other sessions (subfolders)
    if there are any, or else from other recordings. With `cut`, recordings are first cut into
    segments of about 4 s, so that one recording is enough; `unusable` is given the new segments
    and returns those to leave out, such as pauses. `seconds` holds lengths already measured.
    """
    if max_tests < 1:
        raise SettingsError(f"max_tests must be at least 1, not {max_tests}")
    lengths = dict(seconds or {})

    def length(audio: Segment) -> float:
        return lengths[audio] if audio in lengths else duration(audio)

    eligible = None if cut else _with_two_recordings(utterances)
    _, drawn = hold_out(utterances, MAX_TESTED_SPEAKERS, seed=seed, eligible=eligible)
    drawn.sort(key=lambda each: (each.speaker, each.id))
    sources = {each: each.audio for each in drawn}
    if cut:
        sources, new_lengths = _cut(drawn, length)
        lengths |= new_lengths
        dropped = unusable(list(new_lengths)) if unusable else ()
        sources = {each: source for each, source in sources.items() if each.audio not in dropped}
    speakers = group_by(sources, lambda each: each.speaker)
    choose = partial(_choose_from_speaker, sources, length, max_tests, random.Random(seed))
    choices = {name: choose(own) for name, own in speakers.items() if len(own) > 1}
    if len(choices) < 2:
        need = "enough speech" if cut else "two or more recordings"
        raise DataError(f"trials need 2 speakers with {need}; found {len(choices)}")
    return make_trials(choices)


def split_speakers(
    utterances: Sequence[Utterance],
    *,
    held_out: float = 1 / 3,
    min_training: int = 2,
    max_tests: int = 20,
    seed: int = 0,
) -> tuple[list[Utterance], Protocol]:
    """`hold_out` the share `held_out` of the speakers, and make their `speaker_protocol`."""
    if not 0 < held_out < 1:
        raise SettingsError(f"held_out must lie between 0 and 1, not {held_out}")
    total, eligible = len({each.speaker for each in utterances}), _with_two_recordings(utterances)
    count = min(max(2, round(held_out * total)), len(eligible), total - min_training)
    if count < 2:
        raise DataError(
            f"a split needs at least {min_training + 2} speakers, 2 of them with two or more "
            f"recordings; found {total} and {len(eligible)}"
        )
    kept, held = hold_out(utterances, min(count, MAX_TESTED_SPEAKERS), seed=seed, eligible=eligible)
    return kept, speaker_protocol(held, max_tests=max_tests, seed=seed)


def choose_from_session(utterances: Iterable[Utterance], *, max_tests: int) -> Choice:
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


def equal_parts(audio: Segment, seconds: float, count: int) -> list[Segment]:
    """`audio`, which lasts `seconds`, cut into `count` segments."""
    starts = [audio.start + seconds * part / count for part in range(count)]
    spans = zip(starts, [*starts[1:], audio.end], strict=True)
    return [replace(audio, start=start, end=end) for start, end in spans]


def group_by(
    utterances: Iterable[Utterance], key: Callable[[Utterance], K]
) -> dict[K, list[Utterance]]:
    """Utterances by `key`, in order of first appearance."""
    groups = defaultdict(list)
    for utterance in utterances:
        groups[key(utterance)].append(utterance)
    return dict(groups)


def _choose_from_speaker(
    sources: Mapping[Utterance, Segment],
    length: Callable[[Segment], float],
    max_tests: int,
    rng: random.Random,
    own: list[Utterance],
) -> Choice:
    sessions = list(group_by(own, lambda each: _session(sources[each])).values())
    pool = rng.choice(sessions) if len(sessions) > 1 else own[: (len(own) + 1) // 2]
    enrolment = _first_reaching(pool, lambda each: length(each.audio))
    heard = {sources[each] for each in (pool if len(sessions) > 1 else enrolment)}
    others = [each for each in own if sources[each] not in heard] or own[len(enrolment) :]
    return enrolment, rng.sample(others, min(max_tests, len(others)))


def _cut(
    utterances: Sequence[Utterance], length: Callable[[Segment], float]
) -> tuple[dict[Utterance, Segment], dict[Segment, float]]:
    """Each segment with the audio that it came from, and the lengths of the new segments."""
    sizes = Counter(each.speaker for each in utterances)
    sources: dict[Utterance, Segment] = {}
    lengths = {}
    for each in utterances:
        audio, seconds = each.audio, length(each.audio)
        count = max(2 if sizes[each.speaker] == 1 else 1, round(seconds / SEGMENT_SECONDS))
        for segment in equal_parts(audio, seconds, count):
            sources[Utterance(f"{each.id}#{len(sources)}", each.speaker, segment)] = audio
            if count > 1:
                lengths[segment] = seconds / count
    return sources, lengths


def _with_two_recordings(utterances: Iterable[Utterance]) -> set[str]:
    return {name for name, size in Counter(each.speaker for each in utterances).items() if size > 1}


def _session(audio: Segment) -> Path:
    """A segment's recording, or a whole file's folder."""
    return audio.path if audio.start or audio.end is not None else audio.path.parent


def _equal(rows: Sequence[str], columns: Sequence[str]) -> Mask:
    codes = Column.of([*rows, *columns]).index
    return np.equal.outer(codes[: len(rows)], codes[len(rows) :])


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
