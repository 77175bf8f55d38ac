"""The interface of an open recording, and arrays of any number type as float32 samples."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError

MAX_CHANNELS = 32

_BLOCK_SAMPLES = 2**18
_MAX_AMPLITUDE = 1e15  # Its square still fits float32.
_MAX_UNSHARED_POWER = 0.1
_CHUNKS = "join chunks with numpy.concatenate, or stack channels of one length with numpy.stack"


class Decoder(ABC):
    """An open recording. `length` counts samples per channel, if that is known unread."""

    name: str
    rate: int
    channels: int
    length: int | None = None

    @abstractmethod
    def blocks(self, start: int) -> Iterator[Floats]:
        """Yield (n, channels) blocks from sample `start` on. Each call begins afresh."""

    def count(self, limit: int) -> int:
        """The exact samples per channel. Counting may stop once it has passed `limit`."""
        return self._count_from(0, limit)

    def is_known_to_pass(self, length: int) -> bool:
        """Whether it shows without decoding that there are more than `length` samples."""
        return (self.length or 0) > length

    def check_channels(self) -> None:  # noqa: B027
        """Raise if what look like channels may be something else, so that none may be picked."""

    def _count_from(self, position: int, limit: int) -> int:
        for block in self.blocks(position):
            if (position := position + len(block)) > limit:
                break
        return position

    @property
    def _block_length(self) -> int:
        return _BLOCK_SAMPLES // self.channels


class ArrayDecoder(Decoder):
    """Samples in memory. Integers are scaled to ±1 at the least depth that holds them."""

    length: int

    def __init__(self, samples: Any, rate: Any, name: str) -> None:
        if not (is_number(rate) and float(rate).is_integer()):
            raise AudioError(f"{name}: expected (samples, rate) with the rate in whole hertz")
        self._table = _table(samples, name)
        if not self._table.size:
            raise AudioError(f"{name}: holds no samples")
        self.name, self.rate = name, int(float(rate))
        self.length, self.channels = self._table.shape
        self._is_list_of_rows = isinstance(samples, list | tuple) and len(samples) < self.length
        self._coding = _coding(self._table, depths=(16, 24, 32, 64))

    def blocks(self, start: int) -> Iterator[Floats]:
        for first in range(start, self.length, self._block_length):
            yield _scaled(self._table[first : first + self._block_length], *self._coding)

    def count(self, limit: int) -> int:
        return self.length

    def check_channels(self) -> None:
        # Consecutive chunks look just like channels. Either way, little is lost by taking one
        # if the others are faint or copies of it.
        if self._is_list_of_rows and self.channels > 1:
            rows = check_finite(np.concatenate(list(self.blocks(0))), self.name).T
            covariance = np.cov(rows) + 1e-30
            powers, loudest = covariance.diagonal(), covariance.diagonal().argmax()
            unshared = powers - covariance[loudest] ** 2 / powers[loudest]
            if unshared.max() > _MAX_UNSHARED_POWER * powers[loudest]:
                raise AudioError(f"{self.name}: a list of {len(rows)} different parts; {_CHUNKS}")


def as_samples(chunk: Any, name: str = "<array>") -> Floats:
    """One chunk of a stream as finite (n, channels) float32 samples. It may be empty.

    Integers wider than 16 bits count in 16-bit steps, so that loud and quiet chunks get one gain.
    """
    table = _table(chunk, name)
    return check_finite(_scaled(table, *_coding(table, depths=(16,))), name)


def check_finite(block: Floats, name: str) -> Floats:
    low, high = float(block.min(initial=0)), float(block.max(initial=0))
    if not -_MAX_AMPLITUDE < low <= high < _MAX_AMPLITUDE:
        raise AudioError(f"{name}: holds samples that are NaN, infinite or absurdly large")
    return block


def is_number(value: Any) -> bool:
    """Whether it is one real number: Python's, NumPy's or a tensor's."""
    is_scalar = hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0
    return is_scalar and not isinstance(value, str | bytes | complex)


def _table(samples: Any, name: str) -> NDArray[Any]:
    """An (n, channels) array of numbers. The shorter axis holds the channels."""
    is_list = isinstance(samples, list | tuple)
    first = samples[0] if is_list and samples else samples
    if isinstance(first, bytes | bytearray) or (
        isinstance(first, memoryview) and first.itemsize == 1
    ):
        raise AudioError(
            f"{name}: bytes do not say how their samples are stored; "
            "for 16-bit PCM, pass numpy.frombuffer(data, 'int16')"
        )
    try:
        array = np.asarray(samples.detach().cpu() if hasattr(samples, "detach") else samples)
    except (TypeError, ValueError, RuntimeError) as error:
        if is_list and isinstance(error, ValueError):
            raise AudioError(f"{name}: the list's parts differ in length; {_CHUNKS}") from error
        cause = " ".join(str(error).split())
        raise AudioError(f"{name}: cannot be read as a NumPy array ({cause})") from error
    if is_list and array.ndim > 1 and (array.ndim > 2 or min(array.shape) > MAX_CHANNELS):
        raise AudioError(f"{name}: a list of {len(array)} parts; {_CHUNKS}")
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        raise AudioError(
            f"{name}: expected integer or float samples on one or two axes, "
            f"found {array.dtype.name} of shape {array.shape}"
        )
    if array.ndim == 1:
        return array[:, None]
    return array.T if 0 < len(array) < array.shape[1] else array


def _coding(table: NDArray[Any], depths: tuple[int, ...]) -> tuple[float, bool]:
    """The value of full scale, and whether silence lies there rather than at zero."""
    if table.dtype.kind == "f" or not table.size:
        return 1.0, False
    width, is_unsigned = 8 * table.itemsize, table.dtype.kind == "u"
    if width <= 16:
        return 2.0 ** (width - 1), is_unsigned
    # A wide type says little of the depth: Python's own integers become int64.
    signed = _signed(table)
    low, high = int(signed.min()), int(signed.max())
    if is_unsigned and low < -(2 ** (width - 2)):
        return 2.0 ** (width - 1), True
    depth = next((each for each in depths if max(-2 * low, high + 1) <= 2**each), depths[-1])
    full = 2.0 ** (depth - 1)
    return full, low >= 0 and bool(signed.mean() > full / 2)


def _scaled(table: NDArray[Any], full: float, is_offset: bool) -> Floats:
    with np.errstate(over="ignore"):  # `check_finite` refuses what overflows.
        samples = (table if is_offset else _signed(table)).astype(np.float32, copy=False)
    return samples if full == 1 else samples / np.float32(full) - is_offset


def _signed(table: NDArray[Any]) -> NDArray[Any]:
    """Negative samples that were cast to an unsigned type have wrapped round. Undo that."""
    return table.view(table.dtype.str.replace("u", "i"))
