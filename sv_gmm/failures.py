"""What becomes of the unusable recordings of a batch."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from sv_gmm.errors import AudioError, BadRecordingsError

R = TypeVar("R")
OnBad: TypeAlias = Callable[[AudioError], None]
"""Told of each unusable recording, which is then left out. Without one, the batch fails."""


def attempt(function: Callable[..., R], *arguments: Any, **options: Any) -> R | AudioError:
    """The result of a call, or else why its audio is unusable."""
    try:
        return function(*arguments, **options)
    except AudioError as error:
        return detached(error)


def detached(error: AudioError) -> AudioError:
    """A copy to keep: the traceback would keep the recording's arrays alive."""
    return type(error)(*error.args)


def settle(failures: Iterable[AudioError], on_bad: OnBad | None) -> None:
    """Pass `failures` to `on_bad`, or raise them all at once."""
    distinct = list({str(failure): failure for failure in failures}.values())
    if on_bad:
        for failure in distinct:
            on_bad(failure)
    elif distinct:
        raise distinct[0] if len(distinct) == 1 else BadRecordingsError(distinct)
