"""The StableHLO reader on written texts: constants, rare ops, locations and mistakes."""

import pickle
import random

import ml_dtypes
import numpy as np
import pytest

import hlite
from hlite import LimitError, ParseError, ShapeError, UnsupportedError
from stablehlo_texts import LOCATED, OPS, function, op_text, type_of

CONSTANTS = {
    # name: (elements, type, expected)
    "nested": ("[[1.5, -2.0], [3.0e+00, 4.0]]", "2x2xf32", np.float32([[1.5, -2], [3, 4]])),
    "splat": ("7", "3xi16", np.int16([7, 7, 7])),
    "bit_patterns": ("[0xFF800000, 0x00000001, -0.0]", "3xf32", np.float32([-np.inf, 1e-45, -0.0])),
    "booleans": ("[true, false]", "2xi1", np.array([True, False])),
    "complex": ("[(0x7F800000, -1.0)]", "1xcomplex<f32>", np.complex64([np.inf - 1j])),
    "complex_splat": ("(1.0,-2.0)", "2xcomplex<f64>", np.array([1 - 2j, 1 - 2j])),
    "signless": ("[255, -128]", "2xi8", np.int8([-1, -128])),
    "widest": ("18446744073709551615", "ui64", np.uint64(2**64 - 1)),
    "four_bits": ("[-8, 7]", "2xi4", np.array([-8, 7], ml_dtypes.int4)),
    "bfloat": ("[1.5, 0x7F80]", "2xbf16", np.array([1.5, np.inf], ml_dtypes.bfloat16)),
    "empty": ("", "0x3xf32", np.zeros((0, 3), np.float32)),
    "hex": ('"0x0000803F00000040"', "2xf32", np.float32([1, 2])),
    "hex_splat": ('"0x0201"', "3xui16", np.uint16([258] * 3)),
    "hex_boolean_bytes": ('"0x010001"', "3xi1", np.array([True, False, True])),
    "hex_boolean_bits": ('"0x0501"', "9xi1", np.array([1, 0, 1, 0, 0, 0, 0, 0, 1], bool)),
}  # fmt: skip


@pytest.mark.parametrize("name", CONSTANTS)
def test_constant(name):
    elements, spelled, expected = CONSTANTS[name]
    text = function(f"%r = stablehlo.constant dense<{elements}> : $R", f"tensor<{spelled}>")
    actual = hlite.evaluate(hlite.parse(text))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def test_resource_longer_than_a_decoding_chunk():
    values = np.arange(300_001, dtype=np.int32)
    text = function("%r = stablehlo.constant dense_resource<blob> : $R", type_of(values))
    blob = f'blob: "0x04000000{values.tobytes().hex()}"'
    module = hlite.parse(f"{text}{{-# dialect_resources: {{ builtin: {{ {blob} }} }} #-}}")
    np.testing.assert_array_equal(hlite.evaluate(module), values)


@pytest.mark.parametrize("name", OPS)
def test_op(name):
    _, arguments, expected = OPS[name]
    actual = hlite.evaluate(hlite.parse(op_text(name)), *arguments)
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_locations_give_sources_and_argument_names(line_end):
    module = pickle.loads(pickle.dumps(hlite.parse(LOCATED.replace("\n", line_end))))
    assert module.parameter_names == ('params["w"]', "arg1")
    sources = [module.entry[f"add.{number}"].source for number in range(3)]
    assert sources == [("jit(f)/add", "café.py", 3), ("", "inline.py", 9), ("", "", 0)]


VECTOR = "tensor<2xf32>"
MISTAKES = {
    # name: (body, error, what the message says)
    "undefined": ("%r = stablehlo.negate %q : $A", ParseError, "m.mlir:2:1: %q is not defined"),
    "redefined": ("%r = stablehlo.abs %a : $A\n%r = stablehlo.abs %a : $A", ParseError, ":3:1: %r"),
    "misspelled": ("%r = stablehlo.negat %a : $A", ParseError, "did you mean stablehlo.negate"),
    "no_colon": ("%r = stablehlo.negate %a $A", ParseError, ":2:26: expected"),
    "result_type": ("%r = stablehlo.negate %a : tensor<3xf32>", ShapeError, "declared as f32[3]"),
    "operand_type": ("%r = stablehlo.convert %a : (tensor<2xi8>) -> $R", ShapeError, "operand 0"),
    "shape_rule": ("%r = stablehlo.reverse %a, dims = [1] : $A", ShapeError, "reverse"),
    "no_attribute": ('%r = "stablehlo.reverse"(%a) : ($A) -> $R', ParseError, "dimensions"),
    "short_constant": ("%r = stablehlo.constant dense<[1.0]> : $R", ParseError, "f32[2]"),
    "odd_hex": ('%r = stablehlo.constant dense<"0x123"> : $R', ParseError, "pairs"),
    "overflow": ("%r = stablehlo.constant dense<256> : tensor<i8>", ParseError, "256"),
    "no_function": ("%r = call @f(%a) : ($A) -> $R", ParseError, "@f"),
    "recursion": ("%r = call @main(%a) : ($A) -> $R", LimitError, "calls itself"),
    "deep_type": ("%r = stablehlo.tuple : " + "tuple<" * 100_000, LimitError, "nest"),
    "hex_fraction": ("%r = stablehlo.abs %a {a.b = 0x1.8} : $A", ParseError, "not a number"),
    "axis_of_no_kernel": (
        '%r = "stablehlo.convolution"(%a, %a) {dimension_numbers = #stablehlo.conv<raw '
        "kernel_spatial_dimensions = [9]>} : ($A, $A) -> $R",
        ShapeError, "axis labels",
    ),
    "dialect": ("%r = arith.negf %a : $A", UnsupportedError, "dialect"),
    "size_from_data": (
        "%n = stablehlo.convert %a : ($A) -> tensor<2xi32>\n"
        "%r = stablehlo.dynamic_iota %n, dim = 0 : (tensor<2xi32>) -> tensor<?x?xf32>",
        UnsupportedError, "depends on the contents",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(name):
    body, error, message = MISTAKES[name]
    with pytest.raises(error) as caught:
        hlite.parse(function(body, VECTOR, VECTOR), filename="m.mlir")
    assert message in str(caught.value)


def test_elided_resource_loads_but_does_not_compile():
    module = hlite.parse(function("%r = stablehlo.constant dense_resource<gone> : $R", VECTOR))
    with pytest.raises(UnsupportedError):
        hlite.compile(module)


def test_every_truncation_is_an_error():
    text = op_text("capture_through_two_regions").rstrip()
    for length in range(len(text)):
        with pytest.raises(hlite.Error):
            hlite.parse(text[:length])


def test_mutated_texts_raise_only_hlite_errors():
    rng, refused = random.Random(0), 0
    texts = [op_text(name).replace("<", " < ").split(" ") for name in OPS]
    for _ in range(1000):
        words = list(rng.choice(texts))
        words[rng.randrange(len(words))] = rng.choice(rng.choice([words, *texts, ["", "-1", "?"]]))
        try:
            hlite.parse(" ".join(words).replace(" < ", "<"))
        except hlite.Error:
            refused += 1
    assert 500 < refused < 1000
