"""What Numba lacks: prefetching, and atomic access to int32 arrays so that threads can share a cache."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Signature = tuple[Any, Callable[..., Any]]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _acquire(_: Any, array: Any, index: Any) -> Signature:
    """Read `array[index]`, and see everything that was written before it was released."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 4)

    return types.int32(array, types.intp), generate


def _release(_: Any, array: Any, index: Any, value: Any) -> Signature:
    """Write `array[index]` after everything that this thread wrote before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store_atomic(arguments[2], _address(context, builder, signature, arguments), "release", 4)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.int32), generate


def _fetch_add(_: Any, array: Any, index: Any, value: Any) -> Signature:
    """Add to `array[index]` and return what it held."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "monotonic")

    return types.int32(array, types.intp, types.int32), generate


def _prefetch(_: Any, array: Any, index: Any) -> Signature:
    """Start bringing `array[index]` into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        read, every_level, data = map(cgutils.int32_t, (0, 3, 1))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, read, every_level, data])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


prefetch = intrinsic(_prefetch)
acquire = intrinsic(_acquire)
release = intrinsic(_release)
fetch_add = intrinsic(_fetch_add)
