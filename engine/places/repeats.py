"""Finds ids that occur twice. Nearly always there are none, so the work goes into proving that quickly."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.kernels.arrays import Int64s, Keys
from copb.tables.columns import from_numpy, to_numpy

_ODD_MIXER = np.uint64(0x9E3779B97F4A7C15)


def repeated_ids(ids: pa.Array) -> tuple[Int64s, Int64s]:
    """The rows whose id an earlier row has, and for each the first such row. `ids` has no nulls."""
    keys = to_numpy(ids) if pa.types.is_integer(ids.type) else _fingerprints(ids)
    none = np.zeros(0, np.int64)
    if (keys[1:] > keys[:-1]).all():
        return none, none
    ordered = np.sort(keys)
    doubled = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(doubled):
        return none, none
    suspects = to_numpy(pc.indices_nonzero(pc.is_in(from_numpy(keys), from_numpy(doubled)))).astype(np.int64)
    suspect_ids = ids.take(from_numpy(suspects))
    firsts = suspects[to_numpy(pc.index_in(suspect_ids, suspect_ids))]
    return suspects[firsts != suspects], firsts[firsts != suspects]


def _fingerprints(strings: pa.Array) -> Keys:
    """A number made from each string's first and last eight bytes: equal strings get equal numbers."""
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
    padded = np.concatenate([np.zeros(8, np.uint8), np.frombuffer(strings.buffers()[2], np.uint8)])
    ending_at = np.ndarray(len(padded) - 7, ">u8", padded, strides=(1,))
    lengths = np.diff(offsets)
    last: Keys = ending_at[offsets[1:]].astype(np.uint64)
    if lengths.min() < 8:
        last &= np.array([256**length - 1 for length in range(9)], np.uint64)[np.minimum(lengths, 8)]
    if lengths.max() > 8:
        first = ending_at[np.minimum(offsets[:-1] + 8, offsets[1:])]
        last += np.where(lengths > 8, first * _ODD_MIXER, np.uint64(0))
    return last
