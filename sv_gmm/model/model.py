"""The trained system: the one path from audio to a decision."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, BinaryIO, Self

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.cache import content_key
from sv_gmm.errors import ModelError, SettingsError, UncoveredError
from sv_gmm.evaluation.metrics import Cost
from sv_gmm.files import PathLike, atomic_write
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.quality import ADVICE, worst_excess
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.model import BUNDLED, file, format_1
from sv_gmm.model.advice import advise
from sv_gmm.model.bisection import bisect, contrast_odds
from sv_gmm.model.config import Config, SubsystemOptions
from sv_gmm.model.decision import DEFAULT_POINT, Decision, OperatingPoint
from sv_gmm.model.system import System, subsystems_behind
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.model.voices import SpeakerModels, Voices
from sv_gmm.scoring.algebra import unit
from sv_gmm.scoring.backends import MAIN, SUBSPACE, VectorBackend
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.calibration import Calibrator, TrialKind
from sv_gmm.scoring.embedding import MAX_SIZE

_PLAUSIBLE = OperatingPoint(far=0.3)
"""A voice that scores below this is someone else's, and better audio would not help it."""
_TWO_VOICES = -5.0
"""Log odds of 1 to 150, since a flag stops an enrolment."""


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """The score and the regime of each trial, both (speakers, tests)."""

    values: Floats
    regimes: Integers


@dataclass(frozen=True, eq=False)
class Subsystem:
    options: SubsystemOptions
    background: Mixture


@dataclass(frozen=True, eq=False)
class Model:
    """A system and its calibration, with the settings that made them. Never mutated.

    Get one from `Model.bundled`, `Model.load`, `train` or `calibrate`. Most programs need only
    `compare` and `embed`, or pass it to a `Verifier`. `analyse`, `speakers`, `score` and `decide`
    are the steps of a decision, in that order. docs/how-it-works.md explains them.
    """

    config: Config
    system: System = field(repr=False)
    calibrator: Calibrator = field(repr=False)
    provenance: Mapping[str, Any]
    """What it was trained and calibrated on."""

    def analyse(self, audio: Audio, *, channel: int | None = None) -> Features:
        """The features of a recording. One that the calibration does not cover is refused."""
        return self.admit(self.system.analyser(audio, channel=channel))

    def admit(self, features: Features) -> Features:
        """`features`, unless they are too distorted for any score to be trusted."""
        limits = self.calibrator.limits(features.conditions)
        if condition := worst_excess(features.conditions, limits):
            cause, remedy = ADVICE[condition]
            if self.format_1_key:
                remedy += ", or enrol again with a newer model, which covers far more"
            raise UncoveredError(f"{features.name}: cannot be judged: it is {cause}; {remedy}")
        return features

    def speakers(self, voices: Sequence[Features]) -> SpeakerModels:
        """A speaker model from each recording, or part of one."""
        return self.system.speakers([self.system.voiceprint(each) for each in voices])

    def voiceprint_from(self, arrays: Arrays, version: int) -> Voiceprint:
        """Undo `Voiceprint.arrays`, as saved in a store or an export of that format."""
        if version == 1:
            arrays = format_1.voiceprint_arrays(arrays)
        return Voiceprint.of(arrays, [each.background.dimension for each in self.system.backends])

    def score(
        self, speakers: Voices, tests: Voices | Sequence[Features], wanted: Mask | None = None
    ) -> ScoreMatrix:
        """Every speaker against every test. Trials that are not `wanted` get NaN."""
        if not isinstance(tests, Voices):
            heard = np.array([each.conditions for each in tests], np.float32)
            met = set(self.calibrator.regimes(speakers.conditions, heard).ravel().tolist())
            tests = self.system.tests(tests, {i for each in met for i in self._weighed[each]})
        regimes = self.calibrator.regimes(speakers.conditions, tests.conditions)
        wanted = np.ones(regimes.shape, bool) if wanted is None else wanted
        scores = np.full(regimes.shape, np.nan)
        scores[wanted] = self.calibrator(
            self.system.measure(speakers, tests, wanted), regimes[wanted]
        )
        return ScoreMatrix(scores, regimes)

    @cached_property
    def _weighed(self) -> list[set[int]]:
        """The subsystems that count in each regime. A band may have some of its own."""
        curves = [each.curve for each in self.calibrator.calibrations]
        return [subsystems_behind(each.scores + each.qualities) for each in curves]

    def threshold(
        self,
        point: OperatingPoint = DEFAULT_POINT,
        regime: int | None = None,
        *,
        n_speakers: int = 1,
    ) -> tuple[float, float]:
        """A threshold, and the share of strangers that pass it as any of `n_speakers`."""
        regime = self.calibrator.usual_regime if regime is None else regime
        thresholds = self.calibrator.calibrations[regime].thresholds
        if point.threshold is not None:
            threshold = point.threshold
        elif point.cost is not None:
            if not self.is_calibrated:
                raise SettingsError("this model's scores are not calibrated, so costs do not apply")
            threshold = point.cost.threshold + float(np.log(n_speakers))
        else:
            far = point.far or self.config.calibration.far
            return thresholds.at(-np.expm1(np.log1p(-far) / n_speakers)), far
        return threshold, 1 - (1 - thresholds.rate_of(threshold)) ** n_speakers

    def thresholds(
        self, regimes: Integers, point: OperatingPoint = DEFAULT_POINT, *, n_speakers: int = 1
    ) -> Floats:
        """The threshold of each trial, given its regime."""
        every = range(len(self.calibrator.calibrations))
        values = [self.threshold(point, each, n_speakers=n_speakers)[0] for each in every]
        return np.array(values)[regimes]

    def decide(
        self,
        speaker: SpeakerModels,
        test: Features,
        point: OperatingPoint = DEFAULT_POINT,
        *,
        scored: ScoreMatrix | None = None,
        n_speakers: int = 1,
    ) -> Decision:
        """Is `test` spoken by the one `speaker`? Give `scored` if that trial is already scored."""
        scored = scored or self.score(speaker, [test])
        score, regime = scored.values.item(), scored.regimes.item()
        threshold, far = self.threshold(point, regime, n_speakers=n_speakers)
        doubtful = self.threshold(_PLAUSIBLE, regime)[0] <= score < threshold
        return Decision(
            accepted=score >= threshold,
            score=score,
            threshold=threshold,
            llr=score if self.is_calibrated else None,
            far=far,
            seconds=test.seconds,
            speech_seconds=test.speech_seconds,
            telephone_band=TrialKind(regime % len(TrialKind)).by_telephone,
            advice=advise(speaker, test) if doubtful else None,
            several_voices=self.has_several_voices(test),
        )

    def has_several_voices(self, features: Features) -> bool:
        """Whether the two most unlike parts of the speech score as different people."""
        if (split := bisect(features)) is None:
            return False
        return self.one_voice([split.one], [split.other], split.contrast).item() < _TWO_VOICES

    def one_voice(
        self, ones: Sequence[Features], others: Sequence[Features], contrasts: Floats | float
    ) -> Floats:
        """For each pair of parts of one recording, roughly the log odds that they are one voice."""
        system = self.system
        voiceprints = [system.voiceprint(each) for each in ones]
        are_gathered = others is ones and not system.scores_frames
        tests = system.stored_tests(voiceprints) if are_gathered else others
        scored = self.score(system.speakers(voiceprints), tests)
        even = 0 if self.is_calibrated else self.thresholds(scored.regimes, _PLAUSIBLE)
        return scored.values - even + contrast_odds(contrasts)

    def compare(
        self,
        first: Audio,
        second: Audio,
        *,
        far: float | None = None,
        threshold: float | None = None,
        cost: Cost | None = None,
        channel: int | None = None,
    ) -> Decision:
        """Is `second` spoken by the speaker of `first`?"""
        point = OperatingPoint(far=far, threshold=threshold, cost=cost)
        enrolment, test = (self.analyse(each, channel=channel) for each in (first, second))
        decision = self.decide(self.speakers([enrolment]), test, point)
        several = decision.several_voices or self.has_several_voices(enrolment)
        return replace(decision, several_voices=several)

    def embed(self, audio: Audio, *, channel: int | None = None) -> Floats:
        """A recording as a unit float32 vector of at most 512 numbers. Compare two by cosine."""
        vector: Floats = self.embeddings([self.system.analyser(audio, channel=channel)])[0]
        if len(vector) > MAX_SIZE:
            raise SettingsError("this model has no compact embedding; the default preset has one")
        return vector

    def embeddings(self, voices: Sequence[Features | Voiceprint]) -> Floats:
        """`embed` for each of some recordings, turns or windows, as rows."""
        parts = [unit(each) for each in self._vectors(voices, SUBSPACE)]
        return unit(np.hstack(parts)).astype(np.float32)

    def vector(self, features: Features) -> Floats:
        """The learnt embedding or, from a model without one, i-vectors or supervectors."""
        if self.learnt_subsystems:
            return np.asarray(self.embeddings([features])[0])
        parts = self._vectors([features], MAIN)
        return np.hstack([unit(each[0]) if each.size > MAX_SIZE else each[0] for each in parts])

    @property
    def learnt_subsystems(self) -> list[int]:
        """Those that are learnt embeddings."""
        options = self.config.subsystems
        return [index for index, each in enumerate(options) if each.backend.kind == "embedding"]

    @cached_property
    def embedding_subsystems(self) -> list[int]:
        """Those that stand for a voice in brief: the learnt embeddings, or else the wideband."""
        return self.learnt_subsystems or list(self.config.weights(TrialKind.WIDE))

    def _vectors(self, voices: Sequence[Features | Voiceprint], chain: str) -> list[Floats]:
        parts = []
        for index in self.embedding_subsystems:
            if isinstance(backend := self.system.backends[index], VectorBackend):
                gathered: list[Any] = [self.system.summary(each, index) for each in voices]
                embed = backend.chains.get(chain, backend.chains[MAIN]).embed
                parts.append(embed(BaumWelch.of(gathered, backend.background)).astype(np.float32))
        if not parts:
            raise SettingsError("this model scores frames, so it has no vectors")
        return parts

    @property
    def subsystems(self) -> list[Subsystem]:
        """The settings and the background model of each."""
        pairs = zip(self.config.subsystems, self.system.backends, strict=True)
        return [Subsystem(options, backend.background) for options, backend in pairs]

    @property
    def is_calibrated(self) -> bool:
        """Whether scores are natural-log likelihood ratios."""
        return self.config.calibration.method == "logistic"

    @cached_property
    def statistics_key(self) -> str:
        """Equal for models that make the same voiceprints of all audio, as after `calibrate`."""
        gatherers = [
            (each.background, each.rotation if isinstance(each, VectorBackend) else each.scorer)
            for each in self.system.backends
        ]
        # With no release in it, since exported speakers must outlive an upgrade.
        return content_key(*file.describe((self.system.analyser, gatherers)), release="")

    @property
    def format_1_key(self) -> str | None:
        """The `statistics_key` that this model had, if it was first written in format 1."""
        return self.provenance.get(file.FORMAT_1_KEY)

    def save(self, path: PathLike) -> None:
        """Write one .npz file, whole or not at all, for `load` to read."""
        with atomic_write(path) as output:
            output.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        """The contents of the file that `save` writes."""
        buffer = io.BytesIO()
        file.write_model(buffer, self.config, (self.system, self.calibrator), self.provenance)
        return buffer.getvalue()

    @classmethod
    def load(cls, source: PathLike | BinaryIO, *, name: str | None = None) -> Self:
        """Read a model file of any release. This runs no code from it."""
        try:
            model = cls(*file.read_model(source, name))
            model._try_out()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(f"{name or source}: damaged model ({error})") from error
        return model

    def _try_out(self) -> None:
        """Use every stage once, so that arrays which do not fit are found now."""
        system, calibrator = self.system, self.calibrator
        if len(calibrator.trained) != len(TrialKind):
            raise ValueError("a kind of trial has no thresholds")
        self.thresholds(calibrator.usual_regime + np.arange(len(TrialKind)))
        if estimator := system.analyser.estimator:
            framing = system.analyser.framing
            power = np.ones((8, len(framing.hertz)), np.float32)
            summary = estimator.summarise(power, np.ones(8, bool), framing)
            worst_excess(estimator.estimate(summary), calibrator.covered)
        speaker, tests = system.blank_speaker, system.tests([system.blank.opening(0.2)])
        calibrator.regimes(speaker.conditions, tests.conditions)
        measures = system.measure(speaker, tests, np.ones((1, 1), bool))
        if not all(np.isfinite(each.curve(measures)).all() for each in calibrator.calibrations):
            raise ValueError("its scores are not finite")

    @staticmethod
    @cache
    def bundled() -> "Model":
        """The model that comes with the package; see docs/model-card.md."""
        return Model.load(BUNDLED)

    @staticmethod
    def of(source: "Model | PathLike | None") -> "Model":
        """A model as given, from a file, or for None and "bundled" the bundled one."""
        if isinstance(source, Model):
            return source
        return Model.bundled() if source is None or source == "bundled" else Model.load(source)
