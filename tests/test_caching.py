"""Entries of a ``memory=`` that were damaged on disk."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skspk._base.caching import open_cache


@pytest.mark.parametrize("damage", ["zeroed", "flipped", "cut"])
@pytest.mark.parametrize("at", [0, 40, 4096, -40, -6])
def test_a_damaged_entry_is_recomputed_once(tmp_path, damage, at):
    frames, calls = np.random.default_rng(0).normal(size=(500, 4)), []

    def work():
        calls.append(1)
        return frames

    recall = open_cache(tmp_path)
    recall("key", work)
    (entry,) = tmp_path.rglob("output.pkl")
    data = np.fromfile(entry, np.uint8)
    if damage == "zeroed":
        data[at:][:512] = 0
    elif damage == "flipped":
        data[at] ^= 4
    (data[:at] if damage == "cut" else data).tofile(entry)
    for _ in range(2):
        assert_array_equal(recall("key", work), frames)
    assert len(calls) == 2
