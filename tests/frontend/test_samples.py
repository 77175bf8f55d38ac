import io
from pathlib import Path

import numpy as np
import pytest

from sv_gmm.errors import AudioError
from sv_gmm.frontend.audio import Segment, load, recordings
from sv_gmm.frontend.samples import as_samples
from tests.frontend.sounds import RATE
from tests.frontend.test_audio import PCM, SAMPLES, refusal

WIDE = PCM.astype(np.int64)
SIXTEEN_BITS = {
    "list": PCM.tolist(),
    "int32": WIDE.astype(np.int32),
    "big-endian": WIDE.astype(">i4"),
    "int64": WIDE,
    "wrapped uint32": WIDE.astype(np.uint32),
    "offset uint32": (WIDE + 2**15).astype(np.uint32),
    "memoryview": memoryview(PCM),
}
DEEPER = {
    "24 in int32": (WIDE << 8).astype(np.int32),
    "32 in a list": (WIDE << 16).tolist(),
    "uint32": ((WIDE << 16) + 2**31).astype(np.uint32),
    "int64": WIDE << 48,
}


class Tensor:
    """Like PyTorch's, it refuses NumPy while it tracks gradients, or if NumPy lacks its type."""

    def __init__(self, values, fault=None):
        self.values, self.fault = values, fault

    def detach(self):
        return Tensor(self.values, None if isinstance(self.fault, RuntimeError) else self.fault)

    def cpu(self):
        return self

    def __array__(self, dtype=None, copy=None):
        if self.fault:
            raise self.fault
        return self.values


@pytest.mark.parametrize("samples", [*SIXTEEN_BITS.values(), *DEEPER.values()])
def test_integers_of_any_type_give_the_same_samples(samples):
    np.testing.assert_array_equal(load((samples, RATE), RATE).samples, SAMPLES)


@pytest.mark.parametrize("kind", SIXTEEN_BITS)
def test_chunk_by_chunk_equals_whole(kind):
    samples = SIXTEEN_BITS[kind]
    chunks = [as_samples(samples[i : i + 1600]) for i in range(0, len(PCM) + 1600, 1600)]
    assert {each.dtype for each in chunks} == {np.dtype(np.float32)}
    np.testing.assert_array_equal(np.concatenate(chunks), SAMPLES[:, None])


def test_loud_and_quiet_chunks_of_deep_integers_get_one_gain():
    quiet, loud = np.int32([-5, 5]), np.int32([-5, 2**30])
    assert as_samples(quiet)[0] == as_samples(loud)[0]
    with pytest.raises(AudioError, match=r"^microphone: .*NaN"):
        as_samples([0.0, np.nan], "microphone")


def test_a_tensor_is_read_or_refused_with_the_cause():
    tracked = Tensor(SAMPLES[None], RuntimeError("requires grad"))
    np.testing.assert_array_equal(load((tracked, np.array(RATE)), RATE).samples, SAMPLES)
    assert "BFloat16" in refusal((Tensor(SAMPLES, TypeError("unsupported BFloat16")), RATE))


@pytest.mark.parametrize("shape", [(2, -1), (4, -1), (100, -1), (4, -1, 1)])
def test_chunks_are_not_taken_for_channels(shape):
    assert "concatenate" in refusal((list(PCM[: 4 * RATE].reshape(shape)), RATE))


def test_a_list_of_channels_is_read():
    for other in (0 * SAMPLES, -0.5 * SAMPLES):
        np.testing.assert_array_equal(
            load(([SAMPLES, other], RATE), RATE, channel=0).samples, SAMPLES
        )
        assert len(load(([other, SAMPLES], RATE), RATE).samples) == len(SAMPLES)
    call = ([SAMPLES[::-1], SAMPLES], RATE)
    np.testing.assert_array_equal(load(call, RATE, channel=1).samples, SAMPLES)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, lambda data: [data, data]])
def test_raw_bytes_are_not_taken_for_8_bit_samples(kind):
    assert "frombuffer" in refusal((kind(PCM.tobytes()), RATE))


def test_one_recording_is_told_from_several():
    singles = ["a.wav", Path("a.wav"), Segment(Path("a.wav")), io.BytesIO(b"a\nb"), bytearray(9)]
    singles += [(PCM, RATE), [PCM, np.array(RATE)], (RATE, PCM), PCM, PCM[None], {"array": PCM}]
    for audio in singles:
        (found,) = recordings(audio)
        assert found is audio
    for several in (singles, tuple(singles), iter(singles)):
        assert list(map(id, recordings(several))) == list(map(id, singles))
    assert recordings(np.array(["a.wav", "b.wav"])) == ["a.wav", "b.wav"]
    assert recordings([]) == []
