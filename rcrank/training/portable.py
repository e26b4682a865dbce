"""Arithmetic that gives the same bits on every processor, so that a seed gives the same trees.

The C library picks its `exp` and `log` by processor, and `fastmath` lets the compiler add in an
order that follows the vector width. Only +, -, × and ÷, in a fixed order, are the same everywhere.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rcrank.kernels import kernel

LANES = 8
_LN2 = 0.6931471805599453


@kernel
def exp(x: float) -> float:
    """e^x, to 11 digits from -50 to 50 and to 2 from -700 to 700. Loops over it vectorise."""
    small, grown = x * (1 / 1024), 0.0
    for term in (1 / 5040, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0):
        grown = (grown + term) * small
    grown += 1
    for _ in range(10):
        grown *= grown
    return grown


@kernel
def exp_each(values: np.ndarray) -> np.ndarray:
    return np.array([exp(max(value, -700.0)) for value in values])


@kernel
def log1p(x: float) -> float:
    """log(1 + x) for x of 0 or more, to 11 digits."""
    ratio, power = x / (2 + x), 0
    if x > 0.4:
        fraction, power = math.frexp((1 + x) * 0.7071067811865476)
        fraction *= 1.4142135623730951
        ratio = (fraction - 1) / (fraction + 1)
    series = 0.0
    for term in (1 / 13, 1 / 11, 1 / 9, 1 / 7, 1 / 5, 1 / 3, 1.0):
        series = series * ratio * ratio + term
    return 2 * ratio * series + power * _LN2


@intrinsic
def push_pairs(_: Any, count: Any, columns: Any, own: Any) -> Any:
    """Add one row's pairs to its first `count` rivals, and return its sums of `push` and `curve`.

    `columns` are the rivals' float32 (gain, discount, score, odds, gradient, hessian), and `own`
    is the row's (gain, discount, score, odds, weight, floor, slope). For each rival j:

        swap  = max(own gain - gain[j], 0) · |own discount - discount[j]|
        push  = swap · odds[j] / (own odds + odds[j]) / (floor + slope · |own score - score[j]|)
        curve = push · own odds / (own odds + odds[j])
        gradient[j] += weight · push;  hessian[j] += weight · curve

    It is spelled in vectors of LANES, of which `count` is a multiple, to fix the order of the sums.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, vector = ir.IntType(32), ir.VectorType(ir.FloatType(), LANES)
        add, subtract, times, zero = builder.fadd, builder.fsub, builder.fmul, vector(None)
        fabs = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{LANES}f32"
        )

        def shuffled(value: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(value, value, ir.VectorType(word, LANES)(lanes))

        def distance(a: Any, b: Any) -> Any:
            return builder.call(fabs, [subtract(a, b)])

        def total(value: Any) -> Any:
            for step in (4, 2, 1):
                value = add(value, shuffled(value, [lane ^ step for lane in range(LANES)]))
            return builder.extract_element(value, word(0))

        starts = [
            builder.bitcast(
                context.make_array(kind)(context, builder, array).data, vector.as_pointer()
            )
            for kind, array in zip(
                columns, cgutils.unpack_tuple(builder, arguments[1]), strict=True
            )
        ]
        gain, discount, score, odds, weight, floor, slope = (
            shuffled(builder.insert_element(zero, value, word(0)), [0] * LANES)
            for value in cgutils.unpack_tuple(builder, arguments[2])
        )
        sums = [cgutils.alloca_once_value(builder, zero) for _ in range(2)]
        blocks = builder.udiv(arguments[0], arguments[0].type(LANES))
        with cgutils.for_range(builder, blocks) as loop:
            places = [builder.gep(start, [loop.index]) for start in starts]
            rival = [builder.load(place, align=4) for place in places]
            lead = subtract(gain, rival[0])
            lead = builder.select(builder.fcmp_ordered(">", lead, zero), lead, zero)
            damping = add(floor, times(slope, distance(score, rival[2])))
            inverse = builder.fdiv(vector([1.0] * LANES), times(add(odds, rival[3]), damping))
            push = times(times(lead, distance(discount, rival[1])), times(rival[3], inverse))
            curve = times(push, times(odds, times(inverse, damping)))
            for value, so_far, old, place in zip(
                (push, curve), sums, rival[4:], places[4:], strict=True
            ):
                builder.store(add(old, times(weight, value)), place, align=4)
                builder.store(add(builder.load(so_far), value), so_far)
        totals = [total(builder.load(so_far)) for so_far in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.float32, 2)(types.intp, columns, own), generate
