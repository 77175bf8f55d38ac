"""Decisions on a stream: who speaks each utterance, or whether a claimed name is true."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from sv_gmm.errors import NoSpeechError, SettingsError, UncoveredError
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.utterances import LONGEST_SECONDS, Spoken, utterances
from sv_gmm.model.decision import Decision
from sv_gmm.speakers.identification import Candidate

LOOKS = (1.0, 3.0, 6.0, 12.0)
"""The seconds of speech at which a claim is judged. They share its false-accept rate equally."""

_CLAIM_STEP_SECONDS = 2.0
"""Someone who makes no pause is judged this often, as far as `LOOKS` allows."""
_HOPELESS_LLR = np.log(0.01)
"""Wald's bound: however often it is looked at, a true claim falls this low 1 time in 100."""

Judge: TypeAlias = Callable[[Audio], Decision]


@dataclass(frozen=True, kw_only=True)
class Heard:
    """What was made of some speech, from `start` to `end` in seconds into the stream.

    The other fields are those of an `Identification`. Speech that is too distorted to be judged
    has no score, and `advice` says why.
    """

    start: float
    end: float
    speaker: str | None = None
    likely: str | None = None
    score: float | None = None
    threshold: float | None = None
    far: float | None = None
    speech_seconds: float
    advice: str | None = None
    several_voices: bool = False
    ranking: Sequence[Candidate] = ()
    final: bool = True
    """False while a claim needs more speech."""

    def __bool__(self) -> bool:
        return self.speaker is not None


@dataclass(frozen=True, eq=False)
class Stream:
    """Chunks of samples at a rate or, with neither, the microphone."""

    chunks: Iterable[Any] | None
    rate: int | None
    detector: SpeechDetector

    def __post_init__(self) -> None:
        if (self.chunks is None) != (self.rate is None):
            raise SettingsError("give both chunks and their rate, or neither for the microphone")

    def utterances(self, longest: float = LONGEST_SECONDS) -> Generator[Spoken, None, None]:
        from sv_gmm.frontend.live import microphone

        given: Any = self.chunks, self.rate
        with microphone() if self.chunks is None else nullcontext(given) as (chunks, rate):
            yield from utterances(chunks, rate, self.detector, longest=longest)


def name_each(stream: Stream, identify: Judge) -> Iterator[Heard]:
    for each in stream.utterances():
        if (found := _judged([each], identify)) is not None:
            yield _heard([each], found)


def weigh_claim(stream: Stream, name: str, verify: Judge) -> Iterator[Heard]:
    """Judge all the speech so far at each of `LOOKS`, and stop once that settles it either way."""
    gathered: list[Spoken] = []
    looks, found, is_judged = list(LOOKS), None, True
    with closing(stream.utterances(_CLAIM_STEP_SECONDS)) as spoken:
        for each in spoken:
            gathered.append(each)
            seconds = sum(part.speech_seconds for part in gathered)
            if not (is_judged := seconds >= looks[0]):
                continue
            looks, found = [look for look in looks if look > seconds], _judged(gathered, verify)
            if not looks or _settles(found):
                break
            if found is not None:
                yield _heard(gathered, found, final=False)
    if not is_judged:  # The stream has ended, and the next look is still unspent.
        found = _judged(gathered, verify)
    if found is None:
        raise NoSpeechError("<stream>: no speech found")
    if isinstance(found, UncoveredError):
        raise UncoveredError(f"<stream>: {_cause(found)}")
    yield _heard(gathered, found, speaker=name if found else None)


def _settles(found: Decision | UncoveredError | None) -> bool:
    return isinstance(found, Decision) and (found.accepted or (found.llr or 0) < _HOPELESS_LLR)


def _cause(error: UncoveredError) -> str:
    """The message without the audio's name."""
    return str(error).partition(": ")[2]


def _judged(parts: Sequence[Spoken], judge: Judge) -> Decision | UncoveredError | None:
    try:
        return judge((np.concatenate([each.samples for each in parts]), parts[0].rate))
    except NoSpeechError:  # A cough or a click.
        return None
    except UncoveredError as error:
        return error


def _heard(parts: Sequence[Spoken], found: Decision | UncoveredError, **more: Any) -> Heard:
    known: dict[str, Any] = {"speech_seconds": sum(each.speech_seconds for each in parts)}
    if isinstance(found, Decision):
        known |= {f.name: getattr(found, f.name) for f in fields(Heard) if hasattr(found, f.name)}
    else:
        known["advice"] = _cause(found)
    return Heard(start=parts[0].start, end=parts[-1].end, **known, **more)
