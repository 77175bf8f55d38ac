"""Scoring a set in some condition, with every refusal counted as a rejection."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import sv_gmm
from sv_gmm import Model
from sv_gmm.arrays import Floats, Mask
from sv_gmm.corpus.types import Protocol
from sv_gmm.frontend.audio import Segment
from sv_gmm.frontend.batch import BatchAnalyser
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.model.trials import enrol_all, rate_all
from sv_gmm.training.simulation import Condition, Listener

AS_IT_IS = Condition()


@dataclass(frozen=True)
class Outcome:
    """For each trial. One that was refused has the lowest score."""

    scores: Floats
    accepted: Mask
    is_target: Mask
    refused: Mask

    def __getitem__(self, kept: Mask) -> "Outcome":
        return Outcome(*(each[kept] for each in vars(self).values()))

    @staticmethod
    def join(parts: list["Outcome"]) -> "Outcome":
        return Outcome(*map(np.concatenate, zip(*(vars(e).values() for e in parts), strict=True)))

    @property
    def false_accepts(self) -> float:
        return 100 * float(self.accepted[~self.is_target].mean())

    @property
    def rejections(self) -> float:
        return 100 - 100 * float(self.accepted[self.is_target].mean())

    @property
    def metrics(self):
        return sv_gmm.evaluate(self.scores, self.is_target)


def outcome(
    model: Model,
    protocol: Protocol,
    enrolment: Condition = AS_IT_IS,
    test: Condition = AS_IT_IS,
    sounds: Sounds | None = None,
) -> Outcome:
    first, second = (
        BatchAnalyser(Listener(model.system, each, sounds or Sounds()), admit=model.admit)
        for each in (enrolment, test)
    )
    enrolled = enrol_all(model.system, protocol, first)
    values, done, _ = rate_all(protocol, enrolled, second, partial(_margins, model))
    scores, margins = (values.get(name, np.zeros(len(done))) for name in ("score", "margin"))
    scores = np.where(done, scores, np.min(scores[done], initial=0))
    return Outcome(scores, done & (margins >= 0), protocol.trials.labels(), ~done)


def _margins(model: Model, speakers, tests, wanted: Mask) -> dict[str, Floats]:
    scored = model.score(speakers, tests, wanted)
    scores = scored.values[wanted]
    return {"score": scores, "margin": scores - model.thresholds(scored.regimes[wanted])}


def speaker_of(audio: Segment) -> str:
    """Only LibriSpeech has a folder, the chapter's, below the speaker's."""
    folder = audio.path.parent
    return folder.parent.name if folder.parent.name.isdigit() else folder.name


def same_sitting(protocol: Protocol, speakers: set[str] | None = None) -> Protocol:
    """One model for each speaker, against the tests of its own chapter and the same impostors."""
    trials = protocol.trials
    folders = {name: own[0].path.parent for name, own in protocol.enrolments.items()}
    by_speaker = {speaker_of(protocol.enrolments[name][0]): name for name in trials.models}
    chosen = {name for who, name in by_speaker.items() if speakers is None or who in speakers}
    owners = {folders[name]: name for name in chosen}
    tests = {name: each for name, each in protocol.tests.items() if each.path.parent in owners}
    rows = [(owners[each.path.parent], name, True) for name, each in tests.items()]
    rows += [
        (model, test, False)
        for (model, test), same in zip(trials.pairs(), trials.labels(), strict=True)
        if not same and model in chosen and test in tests
    ]
    return replace(protocol, trials=type(trials).of(rows))
