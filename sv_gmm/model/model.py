"""The trained system: the one path from audio to a decision."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from functools import cache, cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from sv_gmm.archive import Arrays, pack, read_archive
from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.cache import content_key
from sv_gmm.errors import ModelError, SettingsError
from sv_gmm.evaluation.metrics import Cost
from sv_gmm.files import PathLike, atomic_write
from sv_gmm.frontend.analysis import Analysis, analyse
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.features import Extractor
from sv_gmm.model.config import Config
from sv_gmm.model.decision import DEFAULT_POINT, Decision, OperatingPoint
from sv_gmm.model.subsystem import Subsystem, under
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.scoring import compact
from sv_gmm.scoring.backend import VectorBackend
from sv_gmm.scoring.calibration import Calibration, Measures
from sv_gmm.scoring.evidence import Evidence
from sv_gmm.settings import from_table

KIND = "an sv-gmm model"
FORMAT_VERSION = 1
BUNDLED = Path(__file__).parents[1] / "data" / "model.npz"

_TRAITS = 2
"""A template ends with whether it is telephone-band, and its seconds of speech."""


class Band(IntEnum):
    """How many sides of a trial are telephone-band. Each has its own calibration."""

    WIDE = 0
    MIXED = 1
    TELEPHONE = 2


@dataclass(frozen=True, eq=False)
class Model:
    """Front ends, background models, back ends, cohorts and calibration. Never mutated."""

    config: Config
    subsystems: Sequence[Subsystem] = field(repr=False)
    calibrations: Mapping[Band, Calibration] = field(repr=False)
    provenance: Mapping[str, Any]

    @property
    def extractors(self) -> list[Extractor]:
        return [each.extractor for each in self.subsystems]

    @cached_property
    def statistics_key(self) -> str:
        """Equal for models that can use each other's voiceprints, as after `calibrate`."""
        return content_key(
            [
                (each.extractor, each.backend.speakers_need_frames, _parameters(each))
                for each in self.subsystems
            ],
            release="",  # Exported speakers must outlive an upgrade.
        )

    @property
    def template_width(self) -> int:
        return sum(each.template_width for each in self.subsystems) + _TRAITS

    def analyse(self, audio: Audio, *, channel: int | None = None) -> Analysis:
        return analyse(audio, self.extractors, channel=channel)

    def voiceprint(self, analysis: Analysis) -> Voiceprint:
        """A recording as it is kept for enrolment."""
        pairs = zip(self.subsystems, analysis.frames, strict=True)
        evidence = [subsystem.speaker_evidence(frames) for subsystem, frames in pairs]
        narrow_seconds = analysis.speech_seconds * analysis.narrowband
        return Voiceprint(evidence, analysis.seconds, analysis.speech_seconds, narrow_seconds)

    def templates(self, speakers: Sequence[Voiceprint]) -> Floats:
        """One float32 row for each speaker, ready to score. Only this model can read them."""
        parts = [
            subsystem.templates([each.evidence[index] for each in speakers])
            for index, subsystem in enumerate(self.subsystems)
        ]
        traits = [(each.telephone_band, each.speech_seconds) for each in speakers]
        return np.column_stack([*parts, np.array(traits, np.float32)])

    def score(
        self, templates: Floats, tests: Sequence[Analysis], wanted: Mask | None = None
    ) -> tuple[Floats, Integers]:
        """Scores and each trial's `Band`, both (speakers, tests). Only `wanted` ones are valid."""
        scores = np.zeros((len(templates), len(tests)))
        bands = np.zeros(scores.shape, np.int8)
        for band, trials, measures in self.measure(templates, tests, wanted):
            np.copyto(scores, self.calibrations[band].curve.apply(measures), where=trials)
            bands[trials] = band
        return scores, bands

    def measure(
        self, templates: Floats, tests: Sequence[Analysis], wanted: Mask | None = None
    ) -> Iterator[tuple[Band, Mask, Measures]]:
        """For each band that occurs: its trials, and what calibration weighs, as matrices."""
        narrow, seconds = templates[:, -_TRAITS:].T[..., None]
        bands = self._bands(narrow, tests)
        traits = {
            "enrolment_seconds": np.log(seconds),
            "test_seconds": np.log([each.speech_seconds for each in tests]),
        }
        measured: dict[int, Measures] = {}
        for band in Band:
            trials = bands == band if wanted is None else (bands == band) & wanted
            if not trials.any():
                continue
            used = self.subsystems_for(band)
            for index in set(used) - set(measured):
                own, frames = templates[:, self._columns[index]], [t.frames[index] for t in tests]
                measured[index] = self.subsystems[index].measure(own, frames, wanted)
            weights = [self.subsystems[index].options.weight for index in used]
            yield band, trials, _fuse([measured[index] for index in used], weights) | traits

    def shortlist(self, templates: Floats, test: Analysis, count: int) -> Integers:
        """The indices of the `count` templates in each band that are most worth scoring."""
        if len(templates) <= count:
            return np.arange(len(templates))
        bands = self._bands(templates[:, -_TRAITS, None], [test])[:, 0]
        chosen = []
        for band in map(Band, np.unique(bands)):
            sketches = (
                self.subsystems[index].sketch(
                    templates[:, self._columns[index]], test.frames[index]
                )
                for index in self.subsystems_for(band)
            )
            members = np.flatnonzero(bands == band)
            chosen.append(members[np.argsort(np.sum([*sketches], axis=0)[members])[-count:]])
        return np.sort(np.concatenate(chosen))

    def threshold(
        self, point: OperatingPoint = DEFAULT_POINT, band: int = Band.WIDE, *, n_speakers: int = 1
    ) -> tuple[float, float]:
        """A threshold, and the share of strangers that pass it as any of `n_speakers`."""
        thresholds = self.calibrations[Band(max(band, min(self.calibrations)))].thresholds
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

    def decide(
        self,
        score: float,
        band: int,
        test: Analysis,
        point: OperatingPoint = DEFAULT_POINT,
        *,
        n_speakers: int = 1,
    ) -> Decision:
        threshold, far = self.threshold(point, band, n_speakers=n_speakers)
        return Decision(
            accepted=bool(score >= threshold),
            score=float(score),
            threshold=threshold,
            llr=float(score) if self.is_calibrated else None,
            far=far,
            seconds=test.seconds,
            speech_seconds=test.speech_seconds,
            telephone_band=bool(band),
        )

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
        scores, bands = self.score(self.templates([self.voiceprint(enrolment)]), [test])
        return self.decide(scores.item(), bands.item(), test, point)

    def vector(self, analysis: Analysis) -> Floats:
        """A recording's i-vectors or supervectors, from the wideband subsystems, end to end."""
        vectors = [
            backend.vectors([Evidence(None, analysis.frames[index])])[0]
            for index in self.subsystems_for(Band.WIDE)
            if isinstance(backend := self.subsystems[index].backend, VectorBackend)
        ]
        if not vectors:
            raise SettingsError("this model scores frames, so it has no vectors")
        return np.concatenate(vectors)

    @property
    def is_calibrated(self) -> bool:
        return self.config.calibration.method == "logistic"

    def _bands(self, narrow: Floats, tests: Sequence[Analysis]) -> Integers:
        bands = narrow.astype(np.int8) + np.array([each.narrowband for each in tests], np.int8)
        # A model that was trained on telephone speech treats all speech as such.
        return np.maximum(bands, min(self.calibrations, default=Band.WIDE))

    def subsystems_for(self, band: Band) -> list[int]:
        """The indices of the subsystems that score trials of a band."""
        everything = range(len(self.subsystems))
        wanted = "wide" if band is Band.WIDE else "telephone"
        return [i for i in everything if self.subsystems[i].options.band == wanted] or [*everything]

    @cached_property
    def _columns(self) -> list[slice]:
        edges = accumulate((each.template_width for each in self.subsystems), initial=0)
        return [slice(*pair) for pair in pairwise(edges)]

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            self._pack(file)

    def to_bytes(self) -> bytes:
        self._pack(buffer := io.BytesIO())
        return buffer.getvalue()

    @classmethod
    def load(cls, source: PathLike | BinaryIO, *, name: str | None = None) -> Self:
        """Read a model file. This runs no code from it."""
        header, arrays = read_archive(source, KIND, FORMAT_VERSION, name=name)
        try:
            if not all(np.isfinite(each).all() for each in arrays.values()):
                raise ValueError("it holds numbers that are not finite")
            config, arrays = from_table(Config, header["config"]), compact.decode(arrays)
            subsystems = [
                Subsystem.of(options, under(f"{index}.", arrays))
                for index, options in enumerate(config.subsystems)
            ]
            calibrations = {
                Band[band.upper()]: from_table(Calibration, each)
                for band, each in header["bands"].items()
            }
            if sorted(calibrations) != list(Band)[min(calibrations) :]:
                raise ValueError("a band has no thresholds")
            model = cls(config, subsystems, calibrations, dict(header["provenance"]))
            model._columns  # noqa: B018  It makes a template, which tries each back end's arrays.
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{name or source}: damaged model ({error})") from error
        return model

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

    def _pack(self, file: BinaryIO) -> None:
        bands = {band.name.lower(): asdict(each) for band, each in self.calibrations.items()}
        header = {"config": asdict(self.config), "bands": bands, "provenance": self.provenance}
        arrays: Arrays = {
            f"{index}.{key}": array
            for index, subsystem in enumerate(self.subsystems)
            for key, array in subsystem.arrays().items()
        }
        pack(file, KIND, FORMAT_VERSION, header, compact.encode(arrays))


def _fuse(subsystems: Sequence[Measures], weights: Sequence[float]) -> dict[str, Floats]:
    """The weighted mean of each measure, over the subsystems that have it."""
    fused = {}
    for name in dict.fromkeys(name for each in subsystems for name in each):
        pairs = [
            (each[name], w) for each, w in zip(subsystems, weights, strict=True) if name in each
        ]
        fused[name] = np.asarray(sum(each * w for each, w in pairs) / sum(w for _, w in pairs))
    return fused


def _parameters(subsystem: Subsystem) -> tuple[Floats, ...]:
    background = subsystem.background
    return background.weights, background.means, background.covariances
