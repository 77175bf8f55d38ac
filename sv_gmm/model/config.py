"""What `train` can be told, and the presets that fill in the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import Any, Literal, TypeAlias

from sv_gmm.errors import SettingsError
from sv_gmm.files import PathLike
from sv_gmm.frontend.augment import Conditions, check_speeds
from sv_gmm.frontend.mfcc import FrontEnd
from sv_gmm.mixture.em import EmOptions
from sv_gmm.scoring.calibration import CalibrationOptions, TrialKind
from sv_gmm.scoring.cohort import CohortOptions
from sv_gmm.scoring.embedding import MAX_SIZE, EmbeddingOptions
from sv_gmm.scoring.ivector import IvectorOptions
from sv_gmm.scoring.likelihood import IndependentOptions, LlrOptions
from sv_gmm.scoring.linear import IsvOptions, LinearOptions
from sv_gmm.scoring.supervector import SupervectorOptions
from sv_gmm.settings import Settings, check_range, from_table, merge, read_toml, suggest

MAX_COMPONENTS = 8192
MAX_SUBSYSTEMS = 16
PRESETS = ("default", "classic")

BackendOptions: TypeAlias = (
    SupervectorOptions
    | LlrOptions
    | IndependentOptions
    | LinearOptions
    | IsvOptions
    | IvectorOptions
    | EmbeddingOptions
)
_DEFAULT_BACKENDS: dict[str, Any] = {
    "supervector": SupervectorOptions,
    "embedding": EmbeddingOptions,
}
_SHARED_TABLES = ("front_end", "background", "backend", "cohort")


@dataclass(frozen=True, kw_only=True)
class BackgroundOptions(EmOptions):
    """The universal background model."""

    n_components: int = 128
    start: Literal["split", "kmeans"] = "split"
    max_iterations: int = 10
    max_frames: int = 0
    """Each pass takes at most this many frames, evenly spaced; 0 for all."""

    def __post_init__(self) -> None:
        check_range(self, "n_components", 1, MAX_COMPONENTS)
        check_range(self, "max_iterations", 1)
        check_range(self, "variance_floor", 1e-6, 1)
        for name in ("tolerance", "ridge", "min_occupancy", "max_frames"):
            check_range(self, name, 0)


@dataclass(frozen=True, kw_only=True)
class SubsystemOptions:
    """One front end, background model and back end. A model fuses one or more."""

    band: Literal["wide", "telephone"] = "wide"
    """If there are telephone subsystems, they alone score trials with telephone-band audio."""
    front_end: FrontEnd = field(default_factory=FrontEnd)
    background: BackgroundOptions = field(default_factory=BackgroundOptions)
    backend: BackendOptions = field(default_factory=SupervectorOptions)
    cohort: CohortOptions = field(default_factory=CohortOptions)
    segment_seconds: float = 2.0
    """The back end learns what varies within a speaker from pieces of this much speech."""
    weight: float = 1.0
    """In the mean of the subsystems' scores."""

    def __post_init__(self) -> None:
        check_range(self, "segment_seconds", 0.5)
        check_range(self, "weight", 1e-6)


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """The copies of the training speech: at each speed, the original and `copies` degraded."""

    speeds: tuple[float, ...] = (1.0,)
    copies: int = 0
    telephone_copies: int = 0
    """Further copies sent down a telephone line, for subsystems of that band alone."""
    conditions: Conditions = field(default_factory=Conditions)
    noise_folder: str = ""
    music_folder: str = ""
    max_hours: float = 4.0
    """Of a larger corpus, only this much is augmented."""

    def __post_init__(self) -> None:
        check_speeds(self.speeds)
        check_range(self, "copies", 0, 20)
        check_range(self, "telephone_copies", 0, 20)
        check_range(self, "max_hours", 0)


@dataclass(frozen=True, kw_only=True)
class Config:
    """Everything that decides what `train` makes. docs/training.md explains each setting."""

    subsystems: tuple[SubsystemOptions, ...]
    augmentation: Augmentation = field(default_factory=Augmentation)
    calibration: CalibrationOptions = field(default_factory=CalibrationOptions)
    max_segments: int = 60_000
    """Back ends train on at most this many pieces of speech."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= len(self.subsystems) <= MAX_SUBSYSTEMS:
            raise SettingsError(f"a model has 1 to {MAX_SUBSYSTEMS} subsystems")
        if len({each.front_end.framing for each in self.subsystems}) > 1:
            raise SettingsError("subsystems must share one sample rate, window and hop")
        check_range(self, "max_segments", 100)
        check_range(self, "seed", 0)
        backends = (each.backend for each in self.subsystems)
        if sum(each.size for each in backends if isinstance(each, EmbeddingOptions)) > MAX_SIZE:
            raise SettingsError(f"the sizes of the embeddings must add up to {MAX_SIZE} or less")

    def weights(self, kind: TrialKind) -> dict[int, float]:
        """The subsystems that score the trials of a kind, by index, with their weights."""
        wanted = "telephone" if kind.by_telephone else "wide"
        every = {index: each.weight for index, each in enumerate(self.subsystems)}
        return {i: each for i, each in every.items() if self.subsystems[i].band == wanted} or every

    @classmethod
    def of(cls, source: "Config | Settings | PathLike | None" = None, **changes: Any) -> "Config":
        """From a TOML file or a mapping like one, with top-level `changes` laid over it.

        Settings override those of `preset`. The tables `front_end`, `background`, `backend` and
        `cohort` apply to every subsystem.
        """
        if isinstance(source, Config):
            if changes:
                raise SettingsError("a Config is complete: give no other settings with it")
            return source
        if source is None or isinstance(source, Mapping):
            return cls._resolve(merge(source or {}, changes))
        table = read_toml(source)
        try:
            config = cls._resolve(merge(table, changes))
        except SettingsError as error:
            raise SettingsError(f"{source}: {error}") from error
        return config.with_folders(lambda folder: str(Path(source).parent / folder))

    def with_folders(self, change: Callable[[str], str]) -> "Config":
        """With the folders of noise and music, where there are any, renamed by `change`."""
        own = self.augmentation
        noise, music = (each and change(each) for each in (own.noise_folder, own.music_folder))
        return replace(self, augmentation=replace(own, noise_folder=noise, music_folder=music))

    @classmethod
    def _resolve(cls, table: dict[str, Any]) -> "Config":
        known = ["preset", *_SHARED_TABLES, *cls.__dataclass_fields__]
        for key in table:
            if key not in known:
                raise SettingsError(f"unknown setting {key}; {suggest(key, known)}")
        preset = table.pop("preset", PRESETS[0])
        if preset not in PRESETS:
            raise SettingsError(f"preset cannot be {preset!r}; {suggest(preset, PRESETS)}")
        shared = {key: table.pop(key) for key in _SHARED_TABLES if key in table}
        own_subsystems = "subsystems" in table
        with resources.as_file(resources.files(__package__) / f"{preset}.toml") as path:
            table = merge(read_toml(path), table)
        subsystems = table["subsystems"]
        if not isinstance(subsystems, list | tuple) or not all(
            isinstance(each, Mapping) for each in subsystems
        ):
            raise SettingsError("subsystems must be a list of tables: write [[subsystems]]")
        # The user's word is last: over the preset's subsystems, under the user's own.
        table["subsystems"] = [
            from_table(
                SubsystemOptions,
                merge(shared, each) if own_subsystems else _over_preset(each, shared),
            )
            for each in subsystems
        ]
        return from_table(cls, table)


def _over_preset(subsystem: Settings, shared: Settings) -> Settings:
    """A preset mixes back ends, so each leaves out the settings that are only the other's."""
    given, kind = shared.get("backend"), subsystem["backend"]["kind"]
    if isinstance(given, Mapping) and "kind" not in given and kind in _DEFAULT_BACKENDS:
        own = _DEFAULT_BACKENDS[kind].__dataclass_fields__
        known = {key for each in _DEFAULT_BACKENDS.values() for key in each.__dataclass_fields__}
        kept = {key: value for key, value in given.items() if key in own or key not in known}
        shared = {**shared, "backend": kept}
    return merge(subsystem, shared)
