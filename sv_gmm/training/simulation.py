"""Trials among a few speakers at a time, repeated in simulated conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sv_gmm.arrays import Floats, Rng
from sv_gmm.corpus.types import Protocol
from sv_gmm.failures import attempt
from sv_gmm.frontend.audio import Segment, Signal, load
from sv_gmm.frontend.augment import Conditions, change_speed, telephone
from sv_gmm.frontend.distortions import Distortion, random_chain
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.quality import NARROWBAND
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.model.system import System
from sv_gmm.model.trials import Enrolled
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.parallel import distribute
from sv_gmm.progress import track
from sv_gmm.scoring.backends import MAIN
from sv_gmm.scoring.calibration import CalibrationOptions
from sv_gmm.training.samples import Sample, measure, speakers_of

_ROOMS = Conditions(snr_db=(15.0, 45.0), direct_db=(3.0, 18.0))
_SPEAKERS, _TESTS = 8, 3
_ALIKE_SHARE = 0.2
_LONG_SHARE, _LONG_TESTS = 0.15, 10
_SHARED_SHARE = 0.75
_STRONGEST = 1.25
"""The estimator cannot tell severe from worse, so the curve must know both."""
_SHORT_SECONDS = (0.4, 3.0)


@dataclass(frozen=True)
class Condition:
    """What happens to every recording of one side. By default, nothing."""

    room: int | None = None
    """The seed of an ordinary room and microphone."""
    chain: tuple[Distortion, ...] = ()
    by_telephone: bool = False
    speed: float = 1.0

    @property
    def families(self) -> list[str]:
        return ["room"] * (self.room is not None) + [each.family for each in self.chain]

    def apply(self, samples: Floats, rate: int, sounds: Sounds, rng: Rng) -> Floats:
        samples = change_speed(samples, self.speed)
        if self.room is not None:
            samples = _ROOMS.simulate(samples, rate, [], np.random.default_rng(self.room))
        for distortion in self.chain:
            samples = distortion.apply(samples, rate, sounds, rng)
        return telephone(samples, rate) if self.by_telephone else samples


@dataclass(frozen=True, eq=False)
class Listener:
    """Analyses recordings as they would sound in one condition."""

    system: System
    condition: Condition
    sounds: Sounds
    seed: int = 0

    def __call__(self, audio: Segment) -> Features:
        analyser = self.system.analyser
        signal = load(audio, rate := analyser.framing.rate)
        rng = np.random.default_rng([self.seed, len(signal.samples), int(1000 * audio.start)])
        samples = self.condition.apply(signal.samples, rate, self.sounds, rng)
        features = analyser(Signal(samples, rate, signal.name))
        if self.condition.by_telephone:
            features.conditions[NARROWBAND] = max(features.conditions[NARROWBAND], 0.51)
        return features

    def usable(self, recordings: Sequence[Segment]) -> list[Features]:
        """The features of those that still hold speech."""
        results = (attempt(self, audio) for audio in recordings)
        return [each for each in results if isinstance(each, Features)]


@dataclass(frozen=True)
class Voice:
    speaker: int
    enrolment: Sequence[Segment]
    tests: Sequence[Segment]


@dataclass(frozen=True)
class Scene:
    """Some speakers of protocol number `protocol`, and the condition of each side."""

    protocol: int
    voices: Sequence[Voice]
    enrolment: Condition
    test: Condition
    seed: int

    @property
    def is_shared(self) -> bool:
        return self.enrolment == self.test


def with_alike_impostors(protocol: Protocol, enrolled: Enrolled) -> Protocol:
    """Each test against its own speaker's model, and the few that are most like that one.

    A scene's few voices must be hard to part. Drawn at random, they differ in sex and microphone.
    """
    likeness = sum(each.vectors[MAIN] @ each.vectors[MAIN].T for each in enrolled.speakers.sides)
    ranks = np.argsort(np.argsort(-np.asarray(likeness)))
    trials, same = protocol.trials, protocol.trials.labels()
    models, owners = enrolled.rows[trials.model_index], np.zeros(len(trials.tests), int)
    owners[trials.test_index[same]] = models[same]
    alike = ranks[owners[trials.test_index], models] < max(_SPEAKERS, _ALIKE_SHARE * len(ranks))
    return replace(protocol, trials=trials.subset(same | alike))


def plan_scenes(
    protocols: Sequence[Protocol], options: CalibrationOptions, rng: Rng
) -> list[Scene]:
    """The protocols take turns. Most conditions are shared by both sides; the rest hit one."""
    casts = [draw_voices(each, rng) for each in protocols]
    rooms = [Condition(room=int(seed)) for seed in rng.integers(1 << 31, size=options.rooms)]
    distorted = [
        Condition(chain=random_chain(rng, strongest=_STRONGEST)) for _ in range(options.distortions)
    ]
    scenes = []
    for number, test in enumerate([*rooms, *distorted]):
        protocol = number % len(protocols)
        enrolment = test if rng.random() < _SHARED_SHARE else Condition()
        voices = next(casts[protocol])
        scenes.append(Scene(protocol, voices, enrolment, test, int(rng.integers(1 << 31))))
    return scenes


def draw_voices(protocol: Protocol, rng: Rng) -> Iterator[list[Voice]]:
    """Endless small groups of speakers whom the protocol sets against each other."""
    trials, same = protocol.trials, protocol.trials.labels()
    speakers, _ = speakers_of(trials)
    testable = np.unique(trials.model_index[same])
    while True:
        first_test = rng.choice(trials.test_index[same])
        rivals = np.intersect1d(trials.model_index[trials.test_index == first_test], testable)
        one_each = {int(speakers[model]): model for model in rng.permutation(rivals)}
        n_tests = _LONG_TESTS if rng.random() < _LONG_SHARE else _TESTS
        voices = []
        for speaker in rng.permutation(list(one_each))[:_SPEAKERS].tolist():
            model = one_each[speaker]
            own = rng.permutation(trials.test_index[same & (trials.model_index == model)])
            tests = [protocol.tests[trials.tests[each]] for each in own[:n_tests]]
            voices.append(Voice(speaker, protocol.enrolments[trials.models[model]], tests))
        yield voices


def measure_scenes(
    system: System, scenes: Sequence[Scene], sounds: Sounds
) -> Iterator[tuple[Scene, Sample]]:
    """Each scene in which some speech is left on both sides, with its trials."""
    recordings = sum(len(v.enrolment) + len(v.tests) for each in scenes for v in each.voices)
    samples = distribute(partial(_measure, system, sounds), scenes, recordings=recordings)
    pairs = zip(scenes, track(samples, "Conditions", len(scenes)), strict=True)
    return ((scene, sample) for scene, sample in pairs if sample)


def _measure(system: System, sounds: Sounds, scene: Scene) -> Sample | None:
    """Each side is also cut shorter, and the tests joined, which costs no more audio."""
    rng = np.random.default_rng(scene.seed)
    enrolling, testing = (
        Listener(system, each, sounds, scene.seed) for each in (scene.enrolment, scene.test)
    )

    def cut(features: Features, factor: float = 1) -> Features:
        return features.opening(factor * float(np.exp(rng.uniform(*np.log(_SHORT_SECONDS)))))

    enrolments: list[tuple[int, Voiceprint]] = []
    tests: list[tuple[int, Features]] = []
    for voice in scene.voices:
        if heard := enrolling.usable(voice.enrolment):
            whole = Voiceprint.pool([system.voiceprint(each) for each in heard])
            brief = system.voiceprint(cut(Features.join(heard), 3))
            enrolments += [(voice.speaker, whole), (voice.speaker, brief)]
        if heard := testing.usable(voice.tests):
            versions = [*heard[:_TESTS], cut(heard[-1]), *[Features.join(heard)] * (len(heard) > 1)]
            tests += [(voice.speaker, each) for each in versions]
    if not (enrolments and tests):
        return None
    (enrolled, voiceprints), (tested, features) = (
        zip(*e, strict=True) for e in (enrolments, tests)
    )
    wanted = np.ones((len(enrolled), len(tested)), bool)
    measures = measure(system, system.speakers(voiceprints), features, wanted)
    return Sample(measures, np.repeat(enrolled, len(tested)), np.tile(tested, len(enrolled)))
