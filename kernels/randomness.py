"""Keyed random numbers (SplitMix64).

A key is derived from the seed, a purpose, the person and the day, never from what ran before, so
threads, batch sizes, shards and resuming cannot change a draw.
"""

from hashlib import blake2b

import numpy as np

from copb.kernels.arrays import Floats, Int64s, Keys
from copb.kernels.compiling import kernel, step

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def root_key(seed: int, purpose: str) -> np.uint64:
    """The key of one kind of draw, such as "home", which is independent of every other kind."""
    return np.uint64(int.from_bytes(blake2b(f"{seed} {purpose}".encode(), digest_size=8).digest()))


@step
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@step
def child_key(key: np.uint64, number: int) -> np.uint64:
    """The key for one numbered person, day or step under `key`."""
    return _scramble(key ^ _scramble(np.uint64(number) * _STRIDE + _STRIDE))


@step
def uniform(key: np.uint64) -> tuple[float, np.uint64]:
    """A number in [0, 1), and the key for the next one."""
    key += _STRIDE
    return np.int64(_scramble(key) >> np.uint64(11)) * 2.0**-53, key


@kernel
def _fill_child_keys(key: np.uint64, numbers: Int64s, keys: Keys) -> None:
    for i in range(len(numbers)):
        keys[i] = child_key(key, numbers[i])


def child_keys(key: np.uint64, numbers: Int64s) -> Keys:
    """`child_key` for each of `numbers`."""
    keys = np.empty(len(numbers), np.uint64)
    _fill_child_keys(key, np.require(numbers, np.int64, ["C", "W"]), keys)
    return keys


def uniforms(key: np.uint64, numbers: Int64s) -> Floats:
    """One number in [0, 1) for each of `numbers`."""
    return (child_keys(key, numbers) >> np.uint64(11)) * 2.0**-53
