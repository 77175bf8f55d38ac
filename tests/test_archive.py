import io

import numpy as np
import pytest

from sv_gmm.archive import pack, read_archive
from sv_gmm.errors import ModelError


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
def test_any_flipped_bit_in_an_array_header_is_refused():
    # Large enough that its header is parsed before zipfile reaches the checksum.
    pack(file := io.BytesIO(), "a thing", 1, {}, {"values": np.ones((40, 257), np.float32)})
    whole = file.getvalue()
    start = whole.index(b"\x93NUMPY")
    for place in range(start, whole.index(b"}", start) + 2):
        for bit in range(8):
            damaged = bytearray(whole)
            damaged[place] ^= 1 << bit
            with pytest.raises(ModelError, match="damaged"):
                read_archive(io.BytesIO(damaged), "a thing", 1)
