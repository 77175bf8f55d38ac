"""Finding the unusable recordings of a corpus before any long work starts."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from os import PathLike as OsPathLike
from typing import TypeAlias

from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.types import Utterance
from sv_gmm.errors import AudioError, DataError, NoSpeechError
from sv_gmm.failures import OnBad, attempt, settle
from sv_gmm.files import PathLike
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.audio import Segment, duration
from sv_gmm.frontend.mfcc import Extractor
from sv_gmm.parallel import batched, distribute
from sv_gmm.progress import track

_log = logging.getLogger(__name__)

_HEADERS_PER_TASK, _RECORDINGS_PER_TASK = 64, 8
_TOLERATED_SHARE = 0.01

Corpus: TypeAlias = PathLike | Sequence[PathLike] | Sequence[Utterance]
"""Folders that hold one subfolder for each speaker, or utterances."""


def read_corpus(corpus: Corpus) -> list[Utterance]:
    items = [corpus] if isinstance(corpus, str | OsPathLike) else list(corpus)
    if not items:
        raise DataError("the corpus is empty")
    folders = [each for each in items if not isinstance(each, Utterance)]
    utterances = [each for each in items if isinstance(each, Utterance)]
    return utterances + (read_folders(folders) if folders else [])


def measure_lengths(
    utterances: Sequence[Utterance],
) -> tuple[dict[Segment, float], list[AudioError]]:
    """The seconds of each recording whose header can be read, and why the others cannot."""
    seconds, failures = {}, []
    batches = list(batched((each.audio for each in utterances), _HEADERS_PER_TASK))
    for batch, results in zip(batches, distribute(_lengths, batches), strict=True):
        for audio, result in zip(batch, results, strict=True):
            if isinstance(result, AudioError):
                failures.append(result)
            else:
                seconds[audio] = result
    return seconds, failures


def settle_corpus(failures: Sequence[AudioError], n_recordings: int, on_bad: OnBad | None) -> None:
    """Like `settle`, but a few recordings with no speech, as any real corpus has, only warn."""
    few = len(failures) <= _TOLERATED_SHARE * n_recordings
    tolerated = few and all(isinstance(each, NoSpeechError) for each in failures)
    settle(failures, on_bad or (partial(_log.warning, "left out %s") if tolerated else None))


def _lengths(batch: Sequence[Segment]) -> list[float | AudioError]:
    return [attempt(duration, audio) for audio in batch]


def find_failures(
    recordings: Iterable[Segment], analyser: Analyser[Extractor]
) -> dict[Segment, AudioError]:
    """Why each unusable recording is so, found by analysing all of them."""
    batches = list(batched(recordings, _RECORDINGS_PER_TASK))
    lean = Analyser(analyser.extractors[:1], analyser.detector)
    checked = distribute(partial(_failures, lean), batches, recordings=sum(map(len, batches)))
    results = track(checked, "Checking", len(batches))
    pairs = zip(chain.from_iterable(batches), chain.from_iterable(results), strict=True)
    return {audio: error for audio, error in pairs if error}


def _failures(analyser: Analyser[Extractor], batch: Sequence[Segment]) -> list[AudioError | None]:
    results = (attempt(analyser, audio) for audio in batch)
    return [result if isinstance(result, AudioError) else None for result in results]
