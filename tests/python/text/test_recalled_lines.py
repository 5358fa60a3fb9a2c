"""A line whose form is recalled must read just as one that is parsed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hlite


def _model(x, indices):
    y = jax.lax.fori_loop(0, 3, lambda i, x: jnp.where(x > i, x, 1.5 * x), x)
    picked = jax.lax.conv_general_dilated(y[None, None], y[None, None, :2], (1,), "SAME")[0, 0]
    return {"a": picked[indices].sum(), "b": (jnp.fft.fft(y), jax.lax.top_k(y, 2))}


def _text(size, dtype=np.float32, **options):
    return jax.jit(_model).lower(np.ones(size, dtype), np.arange(size - 1)).as_text(**options)


def _facts(module):
    sources = [x.source for each in module.computations for x in each.instructions]
    return str(module), module.parameter_names, module.result_names, sources


@pytest.mark.parametrize("debug_info", [False, True])
def test_lines_of_other_sizes_and_types_are_recalled_rightly(debug_info):
    hlite.parse(_text(4, np.float16))
    text = _text(7, debug_info=debug_info)
    parsed = _facts(hlite.parse(text.replace("\n", "\n// No line before a comment is recalled.\n")))
    assert _facts(hlite.parse(text)) == parsed
    assert _facts(hlite.parse(text)) == parsed


def test_lines_that_differ_only_outside_ascii_are_told_apart():
    for target in "é", "è", "名":
        text = f"""func.func @main() -> tensor<i32> {{
  %0 = stablehlo.custom_call @"{target}"() : () -> tensor<i32>
  return %0 : tensor<i32>
}}"""
        assert hlite.parse(text).entry.root.op.target == target


def test_a_recalled_line_may_not_define_a_numbered_result():
    hlite.parse(_broadcast("[0]"))
    with pytest.raises(hlite.ParseError, match=r"<text>:2:3: expected a result's name"):
        hlite.parse(_broadcast("[0]").replace("%y =", "%y#1 ="))


def _broadcast(dims, operand="2"):
    return f"""func.func @main(%x: tensor<2xi32>) -> tensor<2x2xi32> {{
  %y = stablehlo.broadcast_in_dim %x, dims = {dims} : (tensor<{operand}xi32>) -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}}"""


def test_an_alias_means_what_its_own_text_says():
    for axis, expected in (0, [[1, 1], [2, 2]]), (1, [[1, 2], [1, 2]]):
        module = hlite.parse(f"#axes = array<i64: {axis}>\n{_broadcast('#axes')}")
        assert hlite.evaluate(module, np.int32([1, 2])).tolist() == expected


def test_a_recalled_line_is_checked():
    hlite.parse(_broadcast("[0]"))
    with pytest.raises(hlite.ShapeError, match=r"<text>:2:.*declared as s32\[3\]"):
        hlite.parse(_broadcast("[0]", operand="3"))


def test_names_do_not_depend_on_what_was_read_before():
    text = """func.func @main(%x: tensor<1x3xi8>) -> tensor<71x3xi8> {
  %0 = stablehlo.broadcast_in_dim %x, dims = [0, 1] : (tensor<1x3xi8>) -> tensor<71x3xi8>
  return %0 : tensor<71x3xi8>
}"""
    for _ in range(2):
        names = [each.name for each in hlite.parse(text).entry.instructions]
        assert names == ["x", "reshape.0.0", "broadcast.0"]


def test_like_lines_call_the_functions_of_their_own_modules():
    for op, expected in ("negate", -3), ("abs", 3):
        text = f"""func.func @main(%x: tensor<i32>) -> tensor<i32> {{
  %0 = call @f(%x) : (tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}}
func.func @f(%x: tensor<i32>) -> tensor<i32> {{
  %0 = stablehlo.{op} %x : tensor<i32>
  return %0 : tensor<i32>
}}"""
        assert hlite.evaluate(hlite.parse(text), np.int32(3)) == expected


def test_like_lines_of_hlo_call_the_computations_of_their_own_modules():
    for op, expected in ("add", 8), ("multiply", 12):
        text = f"""f {{
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT c = s32[] {op}(a, b)
}}
ENTRY main {{
  x = s32[2] parameter(0)
  one = s32[] constant(1)
  ROOT y = s32[] reduce(x, one), dimensions={{0}}, to_apply=f
}}
"""
        assert hlite.evaluate(hlite.parse(text), np.int32([3, 4])) == expected


@pytest.mark.parametrize(
    "line",
    [
        "%y = stablehlo.negate %x : tensor<2xi32>",
        "%y = stablehlo.constant dense<1> : tensor<2xi32>",
    ],
)
def test_a_recalled_line_may_not_define_a_name_twice(line):
    text = f"func.func @main(%x: tensor<2xi32>) {{\n{line}\n{line}\nreturn\n}}"
    with pytest.raises(hlite.ParseError, match=r"<text>:3:1: %y is defined twice"):
        hlite.parse(text)
