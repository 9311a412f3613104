"""Two BLAS updates for compiled code, on the first `rows` rows of C-ordered blocks.

NumPy's operators in Numba would allocate, and would not use the symmetric routine.
"""

import sys
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from saddlewalk.arrays import Array
from saddlewalk.dynamics.jit import inner

_UPPER, _PLAIN, _TRANSPOSED = ord("U"), ord("N"), ord("T")
# SciPy may be built with BLAS integers of 32 or 64 bits. A 64-bit one serves both where the low
# half comes first in memory, as it does on every processor that Numba has wheels for.
_INTEGER = types.int64 if sys.byteorder == "little" else types.int32


def _routine(name: str) -> Any:
    """SciPy's BLAS routine as a function of one tuple, whose items it passes by reference."""
    symbol = f"saddlewalk_{name}"  # Linked by name: code that held an address could not be cached.
    binding.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_blas", name))

    def reference(context: Any, builder: Any, value: Any, kind: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Integer):
            value = context.cast(builder, value, kind, _INTEGER)
        return cgutils.alloca_once_value(builder, value)

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            items = zip(cgutils.unpack_tuple(builder, args[0]), arguments, strict=True)
            pointers = [reference(context, builder, *item) for item in items]
            kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)

        return types.void(arguments), emit

    return call


_dsyrk, _dgemm = _routine("dsyrk"), _routine("dgemm")


@inner
def add_gram(total: Array, block: Array, rows: int) -> None:
    """The lower triangle of total += block^T block."""
    size = len(total)
    _dsyrk((_UPPER, _PLAIN, size, rows, 1.0, block, block.shape[1], 1.0, total, size))


@inner
def add_product(total: Array, left: Array, right: Array, rows: int) -> None:
    """total += left^T right."""
    height, width = total.shape
    operands = (1.0, right, right.shape[1], left, left.shape[1], 1.0, total, width)
    _dgemm((_PLAIN, _TRANSPOSED, width, height, rows) + operands)  # noqa: RUF005
