"""The parts of the compiler that are in C++ keep no object, whether a module is good or bad."""

import contextlib
import gc
import sys
import weakref

import pytest

import hlite

TEXT = """#place = loc("f.py":1:2)
!vector = tensor<{size}xf32>
func.func @main(%x: !vector loc("x"), %n: tensor<i32>) -> (!vector {{jax.result_info = "y"}}) {{
  %c = stablehlo.constant dense<1.5> : tensor<{size}xf32>
  %0:2 = stablehlo.while(%a = %x, %i = %n) : tensor<{size}xf32>, tensor<i32> cond {{
    %p = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %p : tensor<i1>
  }} do {{
    %s = stablehlo.add %a, %c : tensor<{size}xf32> loc(#place)
    stablehlo.return %s, %i : tensor<{size}xf32>, tensor<i32>
  }}
  %1 = "stablehlo.reverse"(%0#0) {{dimensions = array<i64: 0>, note = "é"}} : (!vector) -> !vector
  %2 = stablehlo.multiply %1, %x : tensor<{size}xf32>
  return %2 : tensor<{size}xf32>
}}
"""
MISTAKES = {
    "none": ("", ""),
    "syntax": ("%1, %x :", "%1, %x ;"),
    "unknown_name": ("%1, %x", "%1, %y"),
    "unsupported": ("stablehlo.multiply", "linalg.multiply"),
    "shape": ("array<i64: 0>", "array<i64: 1>"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_compiling_again_takes_no_more_objects(name):
    text = TEXT.format(size=5000).replace(*MISTAKES[name])

    def blocks_after(repeats):
        for _ in range(repeats):
            with contextlib.nullcontext() if name == "none" else pytest.raises(hlite.Error):
                hlite.compile(hlite.parse(text))
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return sys.getallocatedblocks()

    before = blocks_after(50)
    assert blocks_after(500) - before < 250


def test_a_shape_is_one_object_until_nothing_holds_it():
    dtype = hlite.parse(TEXT.format(size=3)).parameter_types[0].dtype
    shape = hlite.Shape(dtype, [7919, 13])
    assert hlite.Shape(dtype, (7919, 13)) is shape
    reference = weakref.ref(shape)
    del shape
    assert reference() is None
    assert hlite.Shape(dtype, (7919, 13)).size == 7919 * 13
