"""Every failure that a caller can act on, under one root."""

from collections.abc import Sequence


class SvGmmError(Exception):
    """The root. The message is one line that names the input and the cause.

    Messages may be reworded; `kind` is for programs, and stays the same from release to release.
    """

    kind = "error"


class AudioError(SvGmmError):
    """A recording is missing, undecodable or past a limit."""

    kind = "audio"


class NoSpeechError(AudioError):
    """A recording decodes, but holds no speech or too little to score."""

    kind = "no_speech"


class UncoveredError(AudioError):
    """The recording is unlike anything that the model's calibration has covered."""

    kind = "uncovered"


class BadRecordingsError(AudioError):
    """Recordings of a batch are unusable. The message has one line for each."""

    kind = "bad_recordings"

    def __init__(self, failures: Sequence[AudioError]) -> None:
        super().__init__(failures)
        self.failures = list(failures)

    def __str__(self) -> str:
        return "\n".join(map(str, self.failures))


class ListError(SvGmmError):
    """A list, key, score file or corpus folder is unreadable or contradicts itself."""

    kind = "list"


class SettingsError(SvGmmError, ValueError):
    """A setting is unknown or out of range."""

    kind = "settings"


class DataError(SvGmmError, ValueError):
    """The data cannot support what was asked: too few rows or speakers, NaN, a wrong shape."""

    kind = "data"


class ModelError(SvGmmError):
    """A model file is missing, damaged, foreign or from a newer release."""

    kind = "model"


class StoreError(SvGmmError):
    """A speaker store is missing, damaged, foreign, from a newer release or cannot be written."""

    kind = "store"


class SpeakerError(SvGmmError):
    """A speaker's name is unknown, taken or unusable, or a recording is someone else's."""

    kind = "speaker"


class OutputError(SvGmmError):
    """A result cannot be written."""

    kind = "output"


class WorkerError(SvGmmError):
    """A worker process died or was stopped."""

    kind = "worker"


class ClusterError(SvGmmError):
    """A cluster cannot be reached, or cannot do the work."""

    kind = "cluster"
