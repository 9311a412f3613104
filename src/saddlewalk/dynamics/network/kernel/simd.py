"""Short vectors of float64 for Numba, which the compiler maps to the processor's registers.

The network's loops run over a dozen numbers, too few for automatic vectorisation. `load` takes
neighbouring entries along an array's last axis and `store` puts them back; between the two,
vectors and scalars mix under + - * /. Nothing is bounds-checked: arrays are padded instead.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 4  # one AVX2 register
WIDE = 16  # four of them, to hide the latency of a chain of multiply-adds


class Vector(types.Type):
    """Numba's type of a vector."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), vector.width))


def _pointer(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """The address of args[0][args[1]], as that of a vector."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    item = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(item, context.get_value_type(vector).as_pointer())


def _loader(vector: Vector) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_pointer(context, builder, signature, args, vector), align=8)

        return vector(array, index), emit

    return load


load = _loader(Vector(LANES))
load_wide = _loader(Vector(WIDE))


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args, vector), align=8)

    return types.void(array, index, vector), emit


store: Any = intrinsic(_store)


def _lanewise(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    """A function of two vectors, or of a vector and a scalar that is copied to every lane."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            def widen(value: Any, kind: Any) -> Any:
                if kind == vector:
                    return value
                empty, lane = context.get_value_type(vector)(None), ir.IntType(32)
                scalar = context.cast(builder, value, kind, types.float64)
                first = builder.insert_element(empty, scalar, lane(0))
                return builder.shuffle_vector(first, empty, ir.VectorType(lane, vector.width)(None))

            return instruction(builder, *map(widen, args, signature.args))

        return vector(left, right), emit

    return apply


def _define(name: str, *operators: Callable[..., Any]) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)

# Both pass on a NaN in their first argument.
at_most = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
at_least = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
