"""The training features on disk, in shards small enough that memory stays flat."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sv_gmm.arrays import Floats, Rng
from sv_gmm.cache import content_key
from sv_gmm.corpus.folders import find_audio
from sv_gmm.corpus.protocols import equal_parts, group_by
from sv_gmm.corpus.types import Utterance
from sv_gmm.errors import AudioError, NoSpeechError
from sv_gmm.failures import detached
from sv_gmm.files import atomic_write
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.audio import Segment, load
from sv_gmm.frontend.augment import change_speed, telephone
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.mfcc import Extractor, FrontEnd
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.model.config import Augmentation
from sv_gmm.parallel import distribute
from sv_gmm.progress import track

_SHARD_SECONDS = 600.0
"""Counting copies. A shard may run to twice this to keep a speaker's recordings together."""
_PIECE_SECONDS = 60.0
_MAX_SOUNDS = 200
_SOUND_SECONDS = 60
_COPY = np.dtype(
    [("piece", "i4"), ("speed", "i4"), ("telephone", "?"), ("speech", "i8"), ("frames", "i8")]
)
_SPEED_STEPS = 1000


@dataclass(frozen=True)
class Example:
    """One copy of one recording. Each speed of a speaker counts as another `voice`."""

    voice: int
    frames: Floats


@dataclass(frozen=True, eq=False)
class ShardFrames:
    """A handle on what one subsystem trains on in one shard: runs of frames in a file."""

    path: Path
    lengths: Sequence[int]
    voices: Sequence[int]

    @property
    def n_frames(self) -> int:
        return sum(self.lengths)

    def frames(self) -> Floats:
        """Mapped from the disk, so that only the frames in use take memory."""
        return np.asarray(np.load(self.path, mmap_mode="r")[: self.n_frames])

    def read(self, start: int, count: int) -> Floats:
        """A few frames. Unlike a mapping, this leaves nothing in the process's memory."""
        offset, width = self._layout
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset + 4 * width * start)
            return np.frombuffer(file.read(4 * width * count), np.float32).reshape(count, width)

    @cached_property
    def _layout(self) -> tuple[int, int]:
        mapped = np.load(self.path, mmap_mode="r")
        return mapped.offset, mapped.shape[1]

    def examples(self) -> list[Example]:
        runs = np.split(self.frames(), np.cumsum(self.lengths)[:-1])
        return [Example(voice, frames) for voice, frames in zip(self.voices, runs, strict=True)]


@dataclass(frozen=True, eq=False)
class Shard:
    """Some recordings' copies, with a file for each front end. Telephone copies come last."""

    stem: Path
    copies: NDArray[np.void]
    speakers: Sequence[int]

    def frames_of(self, front_end: FrontEnd, *, with_telephone: bool) -> ShardFrames:
        copies = self.copies[with_telephone | ~self.copies["telephone"]]
        speakers = np.array(self.speakers)[copies["piece"]]
        return ShardFrames(
            _features_path(self.stem, front_end),
            copies["speech" if front_end.speech_only else "frames"].tolist(),
            (speakers * 10 * _SPEED_STEPS + copies["speed"]).tolist(),
        )


@dataclass(frozen=True)
class _Piece:
    audio: Segment
    whole: Segment
    speaker: int
    seconds: float


@dataclass(frozen=True)
class _Plan:
    pieces: Sequence[_Piece]
    augmentation: Augmentation


def write_shards(
    utterances: Sequence[Utterance],
    seconds: Mapping[Segment, float],
    analyser: Analyser[Extractor],
    augmentation: Augmentation,
    sounds: Sounds,
    *,
    folder: Path,
    seed: int,
) -> tuple[list[Shard], list[AudioError]]:
    """Extract whatever `folder` lacks. Returns the shards, and why recordings failed."""
    plans = list(_plan(utterances, seconds, augmentation, np.random.default_rng(seed)))
    noises = [*sounds.noises, *sounds.music] if augmentation.copies else []
    key = content_key(noises, analyser.detector, seed)
    write = partial(_write, replace(analyser, estimator=None), noises, key, folder)
    shards, heard, failures = [], set(), {}
    results = track(distribute(write, plans, recordings=len(utterances)), "Features", len(plans))
    for plan, (shard, failed) in zip(plans, results, strict=True):
        shards.append(shard)
        heard |= {plan.pieces[index].whole for index in shard.copies["piece"]}
        for index, error in failed.items():
            failures[plan.pieces[index].whole, isinstance(error, NoSpeechError)] = error
    # A quiet minute is no fault in a long recording.
    faults = [error for (whole, quiet), error in failures.items() if not (quiet and whole in heard)]
    return [shard for shard in shards if len(shard.copies)], faults


def _plan(
    utterances: Sequence[Utterance],
    seconds: Mapping[Segment, float],
    augmentation: Augmentation,
    rng: Rng,
) -> Iterator[_Plan]:
    """Share the recordings among shards. Evenly spread ones, up to `max_hours`, get copies."""
    n_copies = len(augmentation.speeds) * (1 + augmentation.copies + augmentation.telephone_copies)
    to_augment = 3600 * augmentation.max_hours
    share = to_augment / sum(seconds[each.audio] for each in utterances)
    speakers = list(group_by(utterances, lambda each: each.speaker).values())
    pending: list[_Piece] = []
    filled = planned = augmented = 0.0
    for place, speaker in enumerate(rng.permutation(len(speakers)).tolist(), start=1):
        # Shuffled, so that a shard sees a speaker in different sessions.
        own = [speakers[speaker][index].audio for index in rng.permutation(len(speakers[speaker]))]
        pieces = [piece for audio in own for piece in _pieces(audio, speaker, seconds[audio])]
        for piece in pieces:
            pending.append(piece)
            filled += piece.seconds
            augment = share > 0 and augmented <= share * planned
            room = _SHARD_SECONDS / (n_copies if augment else 1)
            ends_speaker = piece is pieces[-1]
            if filled >= (room if ends_speaker else 2 * room) or (
                ends_speaker and place == len(speakers)
            ):
                yield _Plan(pending, augmentation if augment else Augmentation())
                planned, augmented = planned + filled, augmented + filled * augment
                pending, filled = [], 0.0


def _pieces(audio: Segment, speaker: int, seconds: float) -> list[_Piece]:
    """A long recording in equal parts, since augmentation holds its samples in memory."""
    parts = equal_parts(audio, seconds, max(1, round(seconds / _PIECE_SECONDS)))
    return [_Piece(part, audio, speaker, seconds / len(parts)) for part in parts]


def load_sounds(augmentation: Augmentation, rate: int) -> Sounds:
    """The recorded noise and music that the settings name."""

    def read(folder: str) -> list[Floats]:
        paths = find_audio(folder) if folder else []
        chosen = paths[:: math.ceil(len(paths) / _MAX_SOUNDS) or 1]
        return [load(path, rate).samples[: _SOUND_SECONDS * rate].copy() for path in chosen]

    return Sounds(read(augmentation.noise_folder), read(augmentation.music_folder))


def _write(
    analyser: Analyser[Extractor],
    noises: Sequence[Floats],
    common_key: str,
    folder: Path,
    plan: _Plan,
) -> tuple[Shard, dict[int, AudioError]]:
    extractors = analyser.extractors
    settings = replace(plan.augmentation, noise_folder="", music_folder="", max_hours=0.0)
    audio = [piece.audio for piece in plan.pieces]
    key = content_key(common_key, audio, settings, analyser.framing)
    stem, speakers = folder / f"features-{key}", [piece.speaker for piece in plan.pieces]
    index = stem.with_suffix(".npy")
    missing = [each for each in extractors if not _features_path(stem, each.front_end).exists()]
    if index.exists() and not missing:
        return Shard(stem, np.load(index), speakers), {}

    missing = missing or list(extractors[:1])
    analyse, rng = replace(analyser, extractors=missing), np.random.default_rng(int(key, 16))
    found, failures = [], {}
    for place, piece in enumerate(plan.pieces):
        try:
            for speed, by_telephone, each in _copies(piece.audio, analyse, settings, noises, rng):
                counts = np.count_nonzero(each.speech), len(each.speech)
                found.append(((place, round(_SPEED_STEPS * speed), by_telephone, *counts), each))
        except AudioError as error:
            failures[place] = detached(error)
    found.sort(key=lambda each: each[0][2])
    copies = np.array([row for row, _ in found], _COPY)
    if index.exists() and not np.array_equal(copies, np.load(index)):
        # An upgraded decoder found other frames, so the stored front ends no longer line up.
        for stale in folder.glob(f"{stem.name}*"):
            stale.unlink()
        return _write(analyser, noises, common_key, folder, plan)
    for place, extractor in enumerate(missing if found else ()):
        frames = [extractor.normalised(each.streams[place], each.speech) for _, each in found]
        _save(_features_path(stem, extractor.front_end), np.concatenate(frames))
    if not failures:  # With no index the shard is made again, so its failures are told again.
        _save(index, copies)
    return Shard(stem, copies, speakers), failures


def _copies(
    audio: Segment,
    analyse: Analyser[Extractor],
    augmentation: Augmentation,
    noises: Sequence[Floats],
    rng: Rng,
) -> Iterator[tuple[float, bool, Features]]:
    """The speed of each copy of a recording, whether it went by telephone, and its features."""
    rate = analyse.framing.rate
    signal = load(audio, rate)
    original = analyse(signal)
    for speed in augmentation.speeds:
        played = change_speed(signal.samples, speed)
        for copy in range(1 + augmentation.copies + augmentation.telephone_copies):
            samples = played
            if copy:
                samples = augmentation.conditions.simulate(samples, rate, noises, rng)
            if by_telephone := copy > augmentation.copies:
                samples = telephone(samples, rate)
            if samples is signal.samples:
                yield speed, False, original
                continue
            with suppress(NoSpeechError):  # Noise can drown a short recording.
                yield speed, by_telephone, analyse((samples, rate))


def _features_path(stem: Path, front_end: FrontEnd) -> Path:
    return stem.with_name(f"{stem.name}-{content_key(front_end)}.npy")


def _save(path: Path, array: NDArray[Any]) -> None:
    with atomic_write(path, private=True) as file:
        np.save(file, array)
