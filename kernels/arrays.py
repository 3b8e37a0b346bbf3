"""Short names for array types."""

from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Int8s = NDArray[np.int8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Keys = NDArray[np.uint64]
Float32s = NDArray[np.float32]
Floats = NDArray[np.float64]

Array = TypeVar("Array", bound=np.ndarray)


def read_only(values: Array) -> Array:
    """A contiguous, read-only view. Numba compiles a kernel anew for each mix of writable and read-only."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return cast(Array, view)
