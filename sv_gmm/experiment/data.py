"""The speech of an experiment: read, split if need be, checked, and named by its content."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sv_gmm.cache import content_key
from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.leakage import check_leakage, check_unheard
from sv_gmm.corpus.lists import read_protocol, read_utterances
from sv_gmm.corpus.protocols import speaker_protocol, split_speakers
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import ListError
from sv_gmm.evaluation.assessment import check_key
from sv_gmm.experiment.options import BUNDLED, Source, SplitOptions, TrialSet
from sv_gmm.failures import OnBad, settle
from sv_gmm.files import atomic_write
from sv_gmm.frontend.audio import Segment
from sv_gmm.parallel import batched, distribute
from sv_gmm.progress import track
from sv_gmm.training.screening import measure_lengths

HELD_OUT = "held-out"
_BATCH = 256
_log = logging.getLogger(__name__)
_MIN_TRAINING_SPEAKERS = 3
"""`train` keeps two of them to set the threshold on."""


@dataclass(frozen=True, eq=False)
class Training:
    utterances: Sequence[Utterance]

    @cached_property
    def key(self) -> str:
        speakers = [each.speaker for each in self.utterances]
        return content_key(speakers, audio_key([each.audio for each in self.utterances]))


@dataclass(frozen=True, eq=False)
class Testing:
    protocol: Protocol

    @cached_property
    def trials_key(self) -> str:
        """Equal for sets on which systems can be compared trial by trial."""
        trials = self.protocol.trials
        conditions = {name: (each.values, each.index) for name, each in trials.conditions.items()}
        ids = trials.models, trials.tests, trials.pair_codes()
        return content_key(ids, trials.is_target, conditions)

    @cached_property
    def key(self) -> str:
        counts = [(name, len(own)) for name, own in self.protocol.enrolments.items()]
        audio = audio_key(self.protocol.recordings())
        return content_key(self.trials_key, counts, [*self.protocol.tests], audio)


class Library:
    """Reads each source once, however many systems use it."""

    def __init__(self, cache: Path, on_bad: OnBad | None) -> None:
        self._cache, self._on_bad = cache, on_bad
        self._read: dict[object, tuple[Training, dict[str, Testing]]] = {}

    def speech(
        self,
        source: Source | None,
        tests: Mapping[str, TrialSet],
        split: SplitOptions,
        *,
        trains: bool,
    ) -> tuple[Training, dict[str, Testing]]:
        """What to train on and what to test on, with nothing on both sides."""
        request = source, tuple(tests.items()), split, trains
        if request not in self._read:
            protocols = {name: self._protocol(each, split) for name, each in tests.items()}
            utterances = _utterances(source) if source and (trains or not tests) else []
            if not tests and trains:
                utterances, protocols[HELD_OUT] = split_speakers(
                    self._readable(utterances),
                    held_out=split.held_out,
                    min_training=_MIN_TRAINING_SPEAKERS,
                    max_tests=split.max_tests,
                    seed=split.seed,
                )
            elif not tests:
                utterances, protocols[HELD_OUT] = [], self._all_tested(utterances, split)
            training = Training(utterances)
            testing = {name: Testing(protocol) for name, protocol in protocols.items()}
            for each in testing.values():
                self._check(training, each)
            self._read[request] = training, testing
        return self._read[request]

    def check_model(
        self, model: str, provenance: Mapping[str, Any], testing: Testing, source: Source | None
    ) -> None:
        """Refuse to test a finished model on what it was trained on.

        `source` is the `train` speech, if the trials were made from that.
        """
        if "recording_digests" in provenance:
            check_unheard(model, provenance, testing.protocol, self._readable_audio(testing))
        elif model != BUNDLED:
            unknown = f"{model} does not record what it was trained on"
            if source and _could_have_trained(_utterances(source), provenance):
                raise ListError(
                    f"{unknown}, and that could be this speech; if it has not heard these "
                    "speakers, name them as a test set, as in --set tests.new.folders=FOLDER"
                )
            _log.warning(
                "%s; if it heard the speakers tested, its error rates are too low", unknown
            )

    def _protocol(self, options: TrialSet, split: SplitOptions) -> Protocol:
        if options.trials is None:
            return self._all_tested(read_folders(options.folders), split)
        protocol = read_protocol(options.trials, options.enroll, options.root, options.test_data)
        check_key(protocol.trials, options.trials)
        return protocol

    def _all_tested(self, utterances: Sequence[Utterance], split: SplitOptions) -> Protocol:
        readable = self._readable(utterances)
        return speaker_protocol(readable, max_tests=split.max_tests, seed=split.seed)

    def _readable(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        seconds, failures = measure_lengths(utterances)
        settle(failures, self._on_bad)
        return [each for each in utterances if each.audio in seconds]

    def _readable_audio(self, testing: Testing) -> list[Segment]:
        distinct = dict.fromkeys(testing.protocol.recordings())
        return [each.audio for each in self._readable([Utterance("", "", x) for x in distinct])]

    def _check(self, training: Training, testing: Testing) -> None:
        """Find now what would otherwise spoil the run after hours of training."""
        self._readable_audio(testing)
        passed = self._cache / f"disjoint-{content_key(training.key, testing.key)}"
        if not passed.exists():
            check_leakage(training.utterances, testing.protocol)
            with atomic_write(passed):
                pass


def audio_key(audio: Sequence[Segment]) -> str:
    """A name for recordings that depends on their bytes, and not on where they are."""
    batches = list(batched(audio, _BATCH))
    return content_key(list(track(distribute(content_key, batches), "Reading", len(batches))))


def _could_have_trained(utterances: Sequence[Utterance], provenance: Mapping[str, Any]) -> bool:
    """Whether speech has as many speakers and hours as a model says that it was trained on."""
    hours = round(sum(measure_lengths(utterances)[0].values()) / 3600, 3)
    found = {"training_hours": hours, "training_speakers": len({u.speaker for u in utterances})}
    return all(amount >= provenance.get(name, 0) for name, amount in found.items())


def _utterances(source: Source) -> list[Utterance]:
    if source.list:
        return read_utterances(source.list, source.root)
    return read_folders(source.folders)
