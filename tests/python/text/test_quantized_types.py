"""Quantized types. Expected values follow the specification's `quantize` and `dequantize`."""

import numpy as np
import pytest

import hlite
from stablehlo_texts import QUANTIZED, function

Q = "!quant.uniform<i8:f32, 0.5:-30>"
STORED = np.array([-128, -30, 1, 127], np.int8)


def quantize(x, scale, zero, low=-128, high=127):
    return np.rint(np.clip(np.float32(x) / np.float32(scale) + np.float32(zero), low, high))


def dequantize(stored, scale, zero):
    return np.float32(np.int64(stored) - zero) * np.float32(scale)


def run(body, result, *typed_arguments):
    module = hlite.parse(function(body, result, *typed_arguments[::2]))
    return hlite.compile(module)(*typed_arguments[1::2])


@pytest.mark.parametrize(
    ("storage", "low", "high"),
    [
        ("i8", -128, 127),
        ("u8", 0, 255),
        ("i8<-20:9>", -20, 9),
        ("i4", -8, 7),
        ("i32", -(2**31), 2**31 - 1),
    ],
)
def test_quantizing_rounds_to_even_and_saturates(storage, low, high):
    x = np.array([-1e6, -0.75, -0.25, 0.25, 0.75, 1.1, 1e6], np.float32)
    result = f"tensor<7x!quant.uniform<{storage}:f32, 0.5:3>>"
    stored = run("%r = stablehlo.uniform_quantize %a : ($A) -> $R", result, "tensor<7xf32>", x)
    np.testing.assert_array_equal(stored.astype(int), quantize(x, 0.5, 3, low, high))


@pytest.mark.parametrize("expressed", ["f32", "f16"])
def test_the_zero_point_is_taken_away_without_wrapping(expressed):
    quantized = f"tensor<4x!quant.uniform<i8:{expressed}:0, {{0.5:127, 2.0, 0.25:-3, 1.0:-128}}>>"
    body = "%r = stablehlo.uniform_dequantize %a : ($A) -> $R"
    assert run(body, f"tensor<4x{expressed}>", quantized, STORED).tolist() == [-127.5, -60, 1, 255]


def test_products_of_quantized_and_of_mixed_operands():
    x = np.array([[1, -2, 0.3], [0.1, 9, -0.6]], np.float32)
    weights = dequantize([[1, -8], [2, 16], [100, 3]], [0.5, 0.125], 0)
    whole, hybrid = hlite.compile(hlite.parse(QUANTIZED))(x)
    rounded = dequantize(quantize(x, 0.25, 100, 0, 255), 0.25, 100)
    np.testing.assert_array_equal(whole, quantize(rounded @ weights, 0.5, -3).ravel())
    np.testing.assert_allclose(hybrid, x @ weights, rtol=1e-6)


def test_arithmetic_and_comparisons_see_what_the_integers_stand_for():
    other = "tensor<4x!quant.uniform<i8:f32, 0.125:5>>"
    operands = f"tensor<4x{Q}>", STORED, other, STORED[::-1]
    a, b = dequantize(STORED, 0.5, -30), dequantize(STORED[::-1], 0.125, 5)
    product = run("%r = stablehlo.multiply %a, %b : ($A, $B) -> $R", other, *operands)
    np.testing.assert_array_equal(product, quantize(a * b, 0.125, 5))
    less = run("%r = stablehlo.compare LT, %a, %b : ($A, $B) -> $R", "tensor<4xi1>", *operands)
    np.testing.assert_array_equal(less, a < b)
    again = run("%r = stablehlo.uniform_quantize %a : ($A) -> $R", other, *operands[:2])
    np.testing.assert_array_equal(again, quantize(a, 0.125, 5))


def test_a_reduction_may_promote_to_a_wider_type():
    wide, operands = "tensor<!quant.uniform<i32:f32, 0.25:7>>", (f"tensor<4x{Q}>", STORED)
    start = f"tensor<{Q}>", np.int8(-30)
    body = f"""%r = stablehlo.reduce(%a init: %b) across dimensions = [0] : ($A, $B) -> $R
        reducer(%x: {wide}, %y: {wide}) {{
          %sum = stablehlo.add %x, %y : {wide}
          stablehlo.return %sum : {wide}
        }}"""
    assert run(body, wide, *operands, *start) == dequantize(STORED, 0.5, -30).sum() / 0.25 + 7
    short = """%r = stablehlo.reduce(%a init: %b) applies stablehlo.add across dimensions = [0]
        : ($A, $B) -> $R"""
    assert run(short, start[0], operands[0], np.int8([-28, -31, -20, -30]), *start) == -30 + 11


def test_calls_tuples_and_loops_carry_the_stored_integers():
    vector = f"tensor<4x{Q}>"
    text = function(
        """%t = stablehlo.tuple %a : tuple<$A>
        %g = stablehlo.get_tuple_element %t[0] : (tuple<$A>) -> $A
        %two:2 = call @twice(%g) : ($A) -> ($A, $A)
        %r = stablehlo.negate %two#1 : $A""",
        vector,
        vector,
    )
    text += f"""func.func @twice(%x: {vector}) -> ({vector}, {vector}) {{
        %y = stablehlo.reverse %x, dims = [0] : {vector}
        return %x, %y : {vector}, {vector}
    }}"""
    expected = quantize(-dequantize(STORED[::-1], 0.5, -30), 0.5, -30)
    np.testing.assert_array_equal(hlite.evaluate(hlite.parse(text), STORED), expected)


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ("i8:f32, 0.0", "positive and finite"),
        ("i8:f32, 1.0:300", "must fit in s8"),
        ("i8:f32, {1.0, 2.0}", "needs an axis"),
        ("i8:f32:0, {1.0, 2.0}", "each of 2 scales"),
        ("i8:f16, 1.0", "expresses f16"),
        ("i8:f32:{0:2}, {{1.0}, {2.0}}", "not supported"),
    ],
)
def test_a_faulty_type_is_refused(element, message):
    body = "%r = stablehlo.uniform_quantize %a : ($A) -> $R"
    with pytest.raises(hlite.Error, match=message):
        hlite.parse(function(body, f"tensor<4x!quant.uniform<{element}>>", "tensor<4xf32>"))
