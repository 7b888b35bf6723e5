"""Explicit SIMD for Numba: a vector type of any lane count, and its operations.

Everything lowers to portable LLVM, which splits a long vector over several registers.
Arithmetic and comparison operators work lane by lane, and broadcast a scalar on their right.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import lower_builtin, models, register_model, type_callable

from kentroid.kernels.compiler import VECTOR_BITS, step, variadic_intrinsic

LANES = VECTOR_BITS // 32
"""The 32-bit values in a register."""
DOUBLES = VECTOR_BITS // 64
"""The 64-bit values in a register."""

MASK = 64
"""The most lanes that `bits` can hold."""

Vector: TypeAlias = Any
_I32 = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


class _Emitter:
    """Writes the LLVM for one call of a primitive."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.result = signature.args, signature.return_type

    def llvm(self, numba_type: Any) -> Any:
        return self.context.get_value_type(numba_type)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def shuffle(self, first: Any, second: Any, lanes: Any) -> Any:
        lanes = list(lanes)
        return self.builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))

    def vector(self, value: Any, given: Any, wanted: VectorType) -> Any:
        """The value itself if it is a vector, else its broadcast."""
        if isinstance(given, VectorType):
            return value
        lane = self.context.cast(self.builder, value, given, wanted.dtype)
        first = self.builder.insert_element(self.llvm(wanted)(ir.Undefined), lane, _I32(0))
        return self.shuffle(first, first, [0] * wanted.lanes)

    def address(self, array: Any, index: Any, vector: VectorType) -> Any:
        """Where a vector starts, if the first two arguments are an array and an index."""
        array_type, index_type = self.types[:2]
        if isinstance(index_type, types.BaseTuple):
            parts = zip(cgutils.unpack_tuple(self.builder, index), index_type, strict=True)
        else:
            parts = zip([index], [index_type], strict=True)
        indices = [self.context.cast(self.builder, *part, types.intp) for part in parts]
        view = self.context.make_array(array_type)(self.context, self.builder, array)
        item = cgutils.get_item_pointer(self.context, self.builder, array_type, view, indices)
        return self.builder.bitcast(item, self.llvm(vector).as_pointer())

    def addresses(self, array: Any, rows: Any) -> list[Any]:
        """Where each row starts, if the first two arguments are an array and a vector of rows."""
        context, builder, array_type = self.context, self.builder, self.types[0]
        view, index = context.make_array(array_type)(context, builder, array), ir.IntType(64)
        lanes = [builder.extract_element(rows, _I32(lane)) for lane in range(rows.type.count)]
        corners = [[builder.zext(row, index)] + [index(0)] * (array_type.ndim - 1) for row in lanes]
        return [cgutils.get_item_pointer(context, builder, array_type, view, at) for at in corners]

    def masked_load(self, address: Any, vector: VectorType, count: Any) -> Any:
        limit = self.vector(count, types.intp, VectorType(types.int32, vector.lanes))
        mask = self.builder.icmp_signed("<", limit.type(list(range(vector.lanes))), limit)
        name, result = f"llvm.masked.load.{_suffix(vector)}.p0", self.llvm(vector)
        return self.call(name, result, address, _I32(1), mask, result(None))


def _primitive(result_type: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that writes LLVM callable from kernels."""

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(_Emitter(context, builder, signature), *values)
            return context.get_dummy_value() if value is None else value

        return variadic_intrinsic(
            emit.__name__, lambda *given: (result_type(*given)(*given), lower)
        )

    return define


def _like_first(first: VectorType, *others: Any) -> VectorType:
    return first


def _loaded(array: Any, index: Any, lanes: Any, *others: Any) -> VectorType:
    return VectorType(array.dtype, lanes.literal_value)


def _suffix(vector: VectorType) -> str:
    kind = "f" if isinstance(vector.dtype, types.Float) else "i"
    return f"v{vector.lanes}{kind}{vector.dtype.bitwidth}"


# Memory


@_primitive(_loaded)
def load(emit: _Emitter, array: Any, index: Any, lanes: Any) -> Any:
    return emit.builder.load(emit.address(array, index, emit.result), align=1)


@_primitive(_loaded)
def load_first(emit: _Emitter, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """Load `count` values and fill up with zeros. Memory beyond them is not touched."""
    return emit.masked_load(emit.address(array, index, emit.result), emit.result, count)


@_primitive(lambda array, index: array.dtype)
def item(emit: _Emitter, array: Any, index: Any) -> Any:
    """`array[index]`, without the cost of allowing for a negative index."""
    address = emit.address(array, index, VectorType(emit.result, 1))
    return emit.builder.extract_element(emit.builder.load(address, align=1), _I32(0))


@_primitive(lambda array, index, value: types.none)
def store(emit: _Emitter, array: Any, index: Any, value: Any) -> None:
    emit.builder.store(value, emit.address(array, index, emit.types[2]), align=1)


@_primitive(lambda array, index, value: types.none)
def add_to(emit: _Emitter, array: Any, index: Any, value: Any) -> None:
    """Add a float vector into memory."""
    builder, address = emit.builder, emit.address(array, index, emit.types[2])
    builder.store(builder.fadd(builder.load(address, align=1), value), address, align=1)


@_primitive(lambda table, indices: VectorType(table.dtype, indices.lanes))
def gather(emit: _Emitter, table: Any, indices: Any) -> Any:
    values = emit.llvm(emit.result)(ir.Undefined)
    for lane, address in enumerate(emit.addresses(table, indices)):
        values = emit.builder.insert_element(values, emit.builder.load(address), _I32(lane))
    return values


@_primitive(lambda table, indices, values: types.none)
def scatter(emit: _Emitter, table: Any, indices: Any, values: Any) -> None:
    for lane, address in enumerate(emit.addresses(table, indices)):
        emit.builder.store(emit.builder.extract_element(values, _I32(lane)), address)


@_primitive(lambda array, index: types.none)
def prefetch(emit: _Emitter, array: Any, index: Any) -> None:
    """Ask for an item's cache line. The index need not be valid."""
    address = emit.address(array, index, VectorType(types.uint8, 1))
    emit.call("llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@_primitive(lambda source, rows, target, width: types.none)
def transpose(emit: _Emitter, source: Any, rows: Any, target: Any, width: Any) -> None:
    """Copy the first `width` values of each of `rows`, a vector, into the columns of `target`.

    `target` has a column for each lane, and its length is padded to whole registers.
    The rows' bytes are read as values of its type.
    """
    builder, dtype = emit.builder, emit.types[2].dtype
    side = VECTOR_BITS // dtype.bitwidth
    register, lanes = VectorType(dtype, side), emit.types[1].lanes
    pointer = emit.llvm(register).as_pointer()
    output = emit.context.make_array(emit.types[2])(emit.context, builder, target).data
    starts = [builder.bitcast(row, output.type) for row in emit.addresses(source, rows)]

    def turn(first: int, column: Any, read: Callable[[Any], Any]) -> None:
        sources = starts[first : first + side]
        square = [read(builder.bitcast(builder.gep(row, [column]), pointer)) for row in sources]
        corner = builder.gep(output, [builder.mul(column, column.type(lanes))])
        for offset, values in enumerate(_turned(emit, square)):
            address = builder.gep(corner, [_I32(offset * lanes + first)])
            builder.store(values, builder.bitcast(address, pointer), align=1)

    whole = builder.and_(width, width.type(-side))
    rest = builder.sub(width, whole)
    for first in range(0, lanes, side):
        with cgutils.for_range_slice(builder, width.type(0), whole, width.type(side)) as (at, _):
            turn(first, at, lambda address: builder.load(address, align=1))
        with builder.if_then(builder.icmp_signed("!=", rest, rest.type(0))):
            turn(first, whole, lambda address: emit.masked_load(address, register, rest))


def _turned(emit: _Emitter, square: list[Any]) -> list[Any]:
    """Transpose a square of registers with the shuffles that hardware has.

    Off-diagonal blocks swap places down to 128 bits, and interleaving then turns each block.
    """
    side = len(square)
    block = side * 128 // VECTOR_BITS
    for size in (size for size in (8, 4, 2) if block <= size < side):
        left = [side + lane - size if lane & size else lane for lane in range(side)]
        right = [lane + size for lane in left]
        for top in (row for row in range(side) if not row & size):
            pair = square[top], square[top + size]
            square[top], square[top + size] = emit.shuffle(*pair, left), emit.shuffle(*pair, right)
    low = [lane - lane % block + lane % block // 2 + lane % 2 * side for lane in range(side)]
    high = [lane + block // 2 for lane in low]
    for _ in range(block // 2):
        tops = [row for row in range(side) if row % block < block // 2]
        pairs = [(square[top], square[top + block // 2]) for top in tops]
        square = [emit.shuffle(*pair, lanes) for pair in pairs for lanes in (low, high)]
    return square


# Lanes


@_primitive(lambda value, lanes: VectorType(types.unliteral(value), lanes.literal_value))
def broadcast(emit: _Emitter, value: Any, lanes: Any) -> Any:
    return emit.vector(value, emit.types[0], emit.result)


@_primitive(lambda array, lanes: VectorType(array.dtype, lanes.literal_value))
def zeros_like(emit: _Emitter, array: Any, lanes: Any) -> Any:
    return emit.llvm(emit.result)(None)


@_primitive(lambda vector, dtype: VectorType(dtype.instance_type, vector.lanes))
def convert(emit: _Emitter, vector: Any, dtype: Any) -> Any:
    """Convert floats or signed integers to floats."""
    source, builder = emit.types[0].dtype, emit.builder
    if source == emit.result.dtype:
        return vector
    widen = builder.fpext if source.bitwidth == 32 else builder.fptrunc
    cast = builder.sitofp if isinstance(source, types.Integer) else widen
    return cast(vector, emit.llvm(emit.result))


@_primitive(lambda vector, dtype: VectorType(dtype.instance_type, vector.lanes))
def reinterpret(emit: _Emitter, vector: Any, dtype: Any) -> Any:
    """The same bits as another type of the same size."""
    return emit.builder.bitcast(vector, emit.llvm(emit.result))


@_primitive(lambda mask, chosen, other: other)
def where(emit: _Emitter, mask: Any, chosen: Any, other: Any) -> Any:
    return emit.builder.select(mask, emit.vector(chosen, emit.types[1], emit.result), other)


@_primitive(lambda mask: types.uint64)
def bits(emit: _Emitter, mask: Any) -> Any:
    """A mask as an integer, with the first lane in the lowest bit."""
    packed = emit.builder.bitcast(mask, ir.IntType(emit.types[0].lanes))
    return emit.builder.zext(packed, ir.IntType(64))


@step
def low_bits(count: int) -> Any:
    """The mask of the first `count` lanes, for a count of one or more."""
    return ~np.uint64(0) >> np.uint64(max(MASK - count, 0))


@step
def next_bit(mask: Any) -> tuple[int, Any]:
    """The first lane of a mask, and the mask without it."""
    return int(np.uint32(trailing_zeros(mask))), mask & (mask - np.uint64(1))


@_primitive(lambda vector: vector.dtype)
def total(emit: _Emitter, vector: Any) -> Any:
    """The sum of the lanes of a float vector, in a fixed order."""
    while (half := vector.type.count // 2) > 0:
        low, high = (emit.shuffle(vector, vector, range(at, at + half)) for at in (0, half))
        vector = emit.builder.fadd(low, high)
    return emit.builder.extract_element(vector, _I32(0))


# Arithmetic


def _float_function(name: str) -> Any:
    def emit_call(emit: _Emitter, *arguments: Any) -> Any:
        vectors = [
            emit.vector(*pair, emit.result) for pair in zip(arguments, emit.types, strict=True)
        ]
        return emit.call(f"llvm.{name}.{_suffix(emit.result)}", emit.llvm(emit.result), *vectors)

    return _primitive(_like_first)(emit_call)


sqrt = _float_function("sqrt")
absolute = _float_function("fabs")
multiply_add = _float_function("fmuladd")


def _compare(emit: _Emitter, symbol: str, left: Any, right: Any) -> Any:
    dtype, builder = emit.types[0].dtype, emit.builder
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(symbol, left, right)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)


def _extreme(symbol: str) -> Any:
    def emit_choice(emit: _Emitter, left: Any, right: Any) -> Any:
        right = emit.vector(right, emit.types[1], emit.result)
        return emit.builder.select(_compare(emit, symbol, left, right), left, right)

    return _primitive(_like_first)(emit_choice)


# As in the hardware, a NaN on the left gives the right operand.
minimum = _extreme("<")
maximum = _extreme(">")


@_primitive(lambda array: types.boolean)
def holds_floats(emit: _Emitter, array: Any) -> Any:
    """A constant, so that a branch on it costs nothing."""
    return ir.IntType(1)(isinstance(emit.types[0].dtype, types.Float))


@_primitive(lambda vector: VectorType(types.int32, vector.lanes // 2))
def round_to_pairs(emit: _Emitter, vector: Any) -> Any:
    """Round float32 lanes to int16, two to a word."""
    builder, lanes = emit.builder, emit.types[0].lanes
    rounded = emit.call(f"llvm.rint.{_suffix(emit.types[0])}", vector.type, vector)
    whole = builder.fptosi(rounded, ir.VectorType(_I32, lanes))
    halves = builder.trunc(whole, ir.VectorType(ir.IntType(16), lanes))
    return builder.bitcast(halves, emit.llvm(emit.result))


@_primitive(_like_first)
def add_products(emit: _Emitter, dots: Any, words: Any, word: Any) -> Any:
    """Add `words * word`, where a word is a float32 or, as an int32, a pair of int16."""
    builder, lanes = emit.builder, emit.result.lanes
    word = emit.vector(word, emit.types[2], emit.result)
    if isinstance(emit.result.dtype, types.Float):
        return emit.call(f"llvm.fmuladd.{_suffix(emit.result)}", dots.type, words, word, dots)
    # LLVM turns this shape into one multiply-and-add-pairs instruction.
    halves, wide = ir.VectorType(ir.IntType(16), 2 * lanes), ir.VectorType(_I32, 2 * lanes)
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (words, word)))
    even, odd = (emit.shuffle(products, products, range(at, 2 * lanes, 2)) for at in (0, 1))
    return builder.add(dots, builder.add(even, odd))


@_primitive(_like_first)
def add_matches(emit: _Emitter, counts: Any, words: Any, word: Any, codes: Any) -> Any:
    """Split words into items of the array's type, and count in each item where they are equal."""
    builder, size = emit.builder, emit.types[3].dtype.bitwidth
    items = ir.VectorType(ir.IntType(size), emit.result.lanes * 32 // size)
    word = emit.vector(word, emit.types[2], emit.result)
    before, left, right = (builder.bitcast(vector, items) for vector in (counts, words, word))
    after = builder.sub(before, builder.sext(builder.icmp_unsigned("==", left, right), items))
    return builder.bitcast(after, counts.type)


@_primitive(_like_first)
def byte_sums(emit: _Emitter, words: Any) -> Any:
    """The sum of each word's four bytes, which must be under 256."""
    ones, shift = (words.type([value] * emit.result.lanes) for value in (0x01010101, 24))
    return emit.builder.lshr(emit.builder.mul(words, ones), shift)


def _define_operator(symbol: Any, result_type: Any, emit_operation: Callable[..., Any]) -> None:
    @type_callable(symbol)  # type: ignore[untyped-decorator]
    def typed(context: Any) -> Any:
        return lambda left, right: (
            result_type(left, right) if isinstance(left, VectorType) else None
        )

    @lower_builtin(symbol, VectorType, types.Any)  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = _Emitter(context, builder, signature)
        return emit_operation(emit, values[0], emit.vector(values[1], *emit.types[::-1]))


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit_operation(emit: _Emitter, left: Any, right: Any) -> Any:
        prefix = "f" if isinstance(emit.result.dtype, types.Float) else ""
        return getattr(emit.builder, prefix + name)(left, right)

    return emit_operation


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda emit, left, right: _compare(emit, symbol, left, right)


def _mask(left: VectorType, right: Any) -> VectorType:
    return VectorType(types.boolean, left.lanes)


for _name in ("add", "sub", "mul", "and_", "or_"):
    _define_operator(getattr(operator, _name), _like_first, _arithmetic(_name))
for _name, _symbol in (("lt", "<"), ("le", "<="), ("eq", "==")):
    _define_operator(getattr(operator, _name), _mask, _comparison(_symbol))
