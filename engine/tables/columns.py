"""NumPy arrays to Arrow and back without a copy.

`pyarrow.array` and `Array.to_numpy` import pandas wherever it is installed, which would add half a
second to every run.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from copb.kernels.arrays import Bools


def from_numpy(values: NDArray[Any], valid: Bools | None = None, arrow_type: pa.DataType = None) -> pa.Array:
    """Numbers or timestamps as an Arrow array, with nulls where `valid` is False."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
    return pa.Array.from_buffers(
        arrow_type or pa.from_numpy_dtype(values.dtype), len(values), [validity, data]
    )


def from_texts(texts: Sequence[str]) -> pa.Array:
    """A short list of words as an Arrow array."""
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def to_numpy(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """A read-only view of a column of integers or floats that has no nulls."""
    return np.from_dlpack(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
