"""Written StableHLO texts, for the reader's tests and as seeds of the fuzzer."""

import numpy as np

MLIR_TYPES = {"float32": "f32", "int32": "i32", "int64": "i64", "int8": "i8", "bool": "i1"}
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def type_of(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{MLIR_TYPES[array.dtype.name]}>"


def function(body, result, *arguments):
    """A main function of %a, %b, ... that returns %r. In the body, A, B, ... and R are types."""
    types = {"R": result} | dict(zip("ABC", arguments))
    for letter, spelled in types.items():
        body = body.replace(f"${letter}", spelled)
    listed = ", ".join(f"%{name}: {spelled}" for name, spelled in zip("abc", arguments))
    return f"func.func @main({listed}) -> {result} {{\n{body}\nreturn %r : {result}\n}}\n"


OPS = {
    # name: (body, arguments, expected)
    "broadcast": (
        "%r = stablehlo.broadcast %a, sizes = [2] : ($A) -> $R",
        [MATRIX], np.stack([MATRIX] * 2),
    ),
    "stretch_and_transpose": (
        "%r = stablehlo.broadcast_in_dim %a, dims = [1, 0] : ($A) -> $R",
        [MATRIX[:1]], np.tile(MATRIX[:1].T, 2),
    ),
    "dot": ("%r = stablehlo.dot %a, %b : ($A, $B) -> $R", [MATRIX, MATRIX[0]], MATRIX @ MATRIX[0]),
    "einsum": (
        '%r = stablehlo.einsum %a, %b, config = "ij,kj->k" : ($A, $B) -> $R',
        [MATRIX, MATRIX], np.einsum("ij,kj->k", MATRIX, MATRIX),
    ),
    "unary_einsum": (
        '%r = stablehlo.unary_einsum %a, config = "ij->ji" : ($A) -> $R', [MATRIX], MATRIX.T,
    ),
    "torch_index_select": (
        '%r = "stablehlo.torch_index_select"(%a, %b) {dim = 1 : i64, batch_dims = 1 : i64}'
        " : ($A, $B) -> $R",
        [MATRIX, np.int32([[2, 0], [1, 1]])], np.float32([[2, 0], [4, 4]]),
    ),
    "scalar_bounds": (
        "%r = stablehlo.clamp %b, %a, %c : ($B, $A, $C) -> $R",
        [MATRIX, np.float32(1), np.float32(4)], MATRIX.clip(1, 4),
    ),
    "no_mantissa": (
        "%r = stablehlo.reduce_precision %a, format = e5m0 : $A",
        [np.float32([1.25, np.nan])], np.float32([1, np.inf]),
    ),
    "promoting_reduction": (
        "%r = stablehlo.reduce(%a init: %b) applies stablehlo.add across dimensions = [0]"
        " : ($A, $B) -> $R",
        [np.int8([100, 100]), np.int8(0)], np.int32(200),
    ),
    "constant_captured_by_a_map": (
        """%two = stablehlo.constant dense<2.0> : tensor<f32>
        %r = "stablehlo.map"(%a) ({ ^bb0(%x: tensor<f32>):
          %y = stablehlo.multiply %x, %two : tensor<f32>
          stablehlo.return %y : tensor<f32>
        }) {dimensions = array<i64: 0, 1>} : ($A) -> $R""",
        [MATRIX], 2 * MATRIX,
    ),
    "capture_through_two_regions": (
        """%r = stablehlo.while(%x = %a) : $A cond {
          %go = stablehlo.compare LT, %x, %b : ($A, $A) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        } do {
          %next = "stablehlo.case"(%x) ({ stablehlo.return %c : $A }, {
            %sum = stablehlo.add %x, %c : $A  // Any index out of range comes here.
            stablehlo.return %sum : $A
          }) : ($A) -> $A
          stablehlo.return %next : $A
        }""",
        [np.int32(0), np.int32(10), np.int32(3)], np.int32(12),
    ),
    "bits_to_byte": (
        "%r = stablehlo.bitcast_convert %a : ($A) -> $R",
        [np.array([1, 0, 1, 0, 0, 0, 0, 0], bool)], np.int8(5),
    ),
    "byte_to_bits": (
        "%r = stablehlo.bitcast_convert %a : ($A) -> $R",
        [np.int8(-127)], np.array([1, 0, 0, 0, 0, 0, 0, 1], bool),
    ),
    "slice_from_a_computed_start": (
        """%one = stablehlo.constant dense<1> : $B
        %two = stablehlo.add %one, %one : $B
        %end = stablehlo.add %b, %two : $B
        %r = stablehlo.real_dynamic_slice %a, %b, %end, %one : ($A, $B, $B, $B) -> $R""",
        [MATRIX[1], np.int32([1])], MATRIX[1, 1:],
    ),
    "implicit_broadcast": (
        "%r = chlo.broadcast_subtract %a, %b : ($A, $B) -> $R",
        [MATRIX[:, :1], MATRIX[0]], MATRIX[:, :1] - MATRIX[0],
    ),
    "placed_broadcast": (
        "%r = chlo.broadcast_compare %a, %b {broadcast_dimensions = array<i64: 0>,"
        " comparison_direction = #chlo<comparison_direction GT>} : ($A, $B) -> $R",
        [MATRIX, np.float32([1, 3])], np.greater(MATRIX, [[1], [3]]),
    ),
    "constant_like": (
        '%r = "chlo.constant_like"(%a) <{value = 0x7F800000 : f32}> : ($A) -> $R',
        [MATRIX], np.full_like(MATRIX, np.inf),
    ),
    "scan": (
        """%r, %total = chlo.scan(%a) inits (%b) dimension=0 attributes {is_reverse = true} {
        ^bb0(%x: $B, %carry: $B):
          %sum = stablehlo.add %x, %carry : $B
          stablehlo.return %sum, %sum : $B, $B
        } : ($A, $B) -> ($R, $B)""",
        [MATRIX, MATRIX[0]], np.float32([[3, 6, 9], [3, 5, 7]]),
    ),
    "shardings": (
        """%x = stablehlo.custom_call @Sharding(%a) {mhlo.sharding = "{replicated}"} : ($A) -> $A
        %y = sdy.sharding_constraint %x <@mesh, [{"x"}, {?}]> : $A
        sdy.sharding_group %y group_id=0 : $A
        %r = sdy.manual_computation(%y) in_shardings=[<@mesh, [{"x"}, {}]>]
            out_shardings=[<@mesh, [{"x"}, {}]>] manual_axes={"x"} (%z: $A) {
          %n = stablehlo.negate %z : $A
          sdy.return %n : $A
        } : ($A) -> $R""",
        [MATRIX], -MATRIX,
    ),
}  # fmt: skip


def op_text(name):
    body, arguments, expected = OPS[name]
    return function(body, type_of(expected), *map(type_of, arguments))


LOCATED = """\
#first = loc("params[\\22w\\22]")
module @located {
  func.func @main(%arg0: tensor<f32> loc(#first), %arg1: tensor<f32> loc(unknown)) -> tensor<f32> {
    %0 = stablehlo.add %arg0, %arg1 : tensor<f32> loc(#named)
    %1 = stablehlo.add %0, %arg1 : tensor<f32> loc("inline.py":9:1)
    %2 = stablehlo.add %1, %1 : tensor<f32> loc(#cycle)
    return %2 : tensor<f32> loc(#named)
  } loc(unknown)
}
#inner = loc("caf\\C3\\A9.py":3:4 to :9)
#stack = loc(callsite(#inner at "outer.py":7:1))
#named = loc("jit(f)/add"(#stack))
#cycle = loc(fused[#cycle])
"""

QUANTIZED = """\
!x = tensor<2x3x!quant.uniform<u8:f32, 0.25:100>>
!w = tensor<3x2x!quant.uniform<i8<-127:127>:f32:1, {0.5, 0.125}>>
!y = tensor<2x2x!quant.uniform<i8:f32, 0.5:-3>>
!z = tensor<4x!quant.uniform<i8:f32, 0.5:-3>>
func.func @main(%a: tensor<2x3xf32>) -> (!z, tensor<2x2xf32>) {
  %w = stablehlo.constant() {value = dense<[[1, -8], [2, 16], [100, 3]]> : tensor<3x2xi8>}
      : () -> !w
  %x = stablehlo.uniform_quantize %a : (tensor<2x3xf32>) -> !x
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !w) -> !y
  %z = stablehlo.reshape %y : (!y) -> !z
  %h = stablehlo.dot_general %a, %w, contracting_dims = [1] x [0]
      : (tensor<2x3xf32>, !w) -> tensor<2x2xf32>
  return %z, %h : !z, tensor<2x2xf32>
}
"""
