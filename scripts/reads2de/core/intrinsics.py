"""LLVM intrinsics that numba does not expose. NUMBA_BOUNDSCHECK covers their memory accesses."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

LANES = 64


def _get_pointer(
    context: Any, builder: Any, signature: Any, args: Any, llvm_type: Any, element_count: int
) -> Any:
    """Return a `llvm_type` pointer to `element_count` elements of array args[0] from args[1]."""
    array, offset = context.make_array(signature.args[0])(context, builder, args[0]), args[1]
    if context.enable_boundscheck:
        for index in (offset, builder.add(offset, offset.type(element_count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [offset]), llvm_type.as_pointer())


def _make_integer_load(size: int, signed: bool) -> Any:
    @intrinsic
    def load_integer(typing_context: Any, data: Any, offset: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = _get_pointer(context, builder, signature, args, ir.IntType(8 * size), size)
            extend = builder.sext if signed else builder.zext
            return extend(builder.load(pointer, align=1), ir.IntType(64))

        return types.int64(data, types.int64), generate_code

    return load_integer


# (data, offset): the unaligned little-endian integer in a byte array, as int64.
load_uint8 = _make_integer_load(1, signed=False)
load_uint16 = _make_integer_load(2, signed=False)
load_uint32 = _make_integer_load(4, signed=False)
load_int32 = _make_integer_load(4, signed=True)
load_int64 = _make_integer_load(8, signed=True)


@intrinsic
def _store_int32(typing_context: Any, data: Any, offset: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, args, cgutils.int32_t, 4)
        builder.store(builder.trunc(args[2], cgutils.int32_t), pointer, align=1)

    return types.none(data, types.int64, types.int64), generate_code


def _make_bit_operation(name: str) -> Any:
    @intrinsic
    def apply_operation(typing_context: Any, word: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, name)(args[0])

        return types.int64(types.int64), generate_code

    return apply_operation


@intrinsic
def _shift_pair(typing_context: Any, high: Any, low: Any, count: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(args[0].type, [args[0].type] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.fshr.i64")
        return builder.call(function, args)

    return types.int64(types.int64, types.int64, types.int64), generate_code


@intrinsic
def _select(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = builder.select(*args)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return types.int64(types.boolean, types.int64, types.int64), generate_code


@intrinsic
def _find_highest_bit(typing_context: Any, word: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), generate_code


def make_lane_comparison(operator: str, lane_count: int) -> Any:
    """Make (array, offset, value) -> mask, whose bit i is `array[offset + i] operator value`."""

    @intrinsic
    def compare_lanes(typing_context: Any, array: Any, offset: Any, value: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = ir.VectorType(ir.IntType(array.dtype.bitwidth), lane_count)
            pointer = _get_pointer(context, builder, signature, args, vector, lane_count)
            scalar = builder.trunc(args[2], vector.element)
            first_lane = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
            zeros = ir.VectorType(ir.IntType(32), lane_count)(None)
            broadcast = builder.shuffle_vector(first_lane, first_lane, zeros)
            mask = builder.icmp_signed(operator, builder.load(pointer, align=1), broadcast)
            return builder.zext(builder.bitcast(mask, ir.IntType(lane_count)), ir.IntType(64))

        return types.int64(array, types.int64, types.int64), generate_code

    return compare_lanes


def _compute_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.ptrtoint(builder.gep(data, [args[1]]), ir.IntType(64))


def _emit_prefetch(builder: Any, address: Any) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    read_access, max_locality, data_cache = map(cgutils.int32_t, (0, 3, 1))
    pointer = builder.inttoptr(address, cgutils.voidptr_t)
    builder.call(function, [pointer, read_access, max_locality, data_cache])


@intrinsic
def _get_address(typing_context: Any, array: Any, index: Any) -> Any:
    return types.int64(array, types.int64), _compute_address


@intrinsic
def _prefetch_address(typing_context: Any, address: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _emit_prefetch(builder, args[0])

    return types.none(types.int64), generate_code


@intrinsic
def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _emit_prefetch(builder, _compute_address(context, builder, signature, args))

    return types.none(array, types.int64), generate_code


match_lanes = make_lane_comparison("==", LANES)
find_lowest_bit: Any = trailing_zeros
find_highest_bit: Any = _find_highest_bit
prefetch: Any = _prefetch  # (array, index); never faults, so `index` may be out of bounds
get_address: Any = _get_address  # (array, index), for `prefetch_address`
prefetch_address: Any = _prefetch_address
store_int32: Any = _store_int32  # (data, offset, value), unaligned and little-endian
select: Any = _select  # (condition, if_true, if_false), without a branch to mispredict
count_bits = _make_bit_operation("ctpop")
reverse_bits = _make_bit_operation("bitreverse")
shift_pair: Any = _shift_pair  # (high, low, count): the low word of high:low >> count % 64
