"""Call stacks, from MLIR's locations and from HLO's tables."""

import pickle

import pytest

import hlite

STACK = ("inner", "a.py", 1), ("outer", "b.py", 2), ("<module>", "b.py", 3)
FRAMES = """
#inner = loc("inner"("a.py":1:4 to :9))
#line = loc("b.py":2:4)
#outer = loc("outer"(#line))
#top = loc("<module>"("b.py":3:0))
"""


def source_at(location, aliases=FRAMES):
    module = hlite.parse(f"""
func.func @main(%x: tensor<f32>) -> tensor<f32> {{
  %y = stablehlo.abs %x : tensor<f32> loc({location})
  return %y : tensor<f32>
}}{aliases}""")
    return pickle.loads(pickle.dumps(module.entry.root.source))


LOCATIONS = {
    "callers_nested": "callsite(#inner at callsite(#outer at #top))",
    "callees_nested": "callsite(callsite(#inner at #outer) at #top)",
    "fused": 'callsite(fused[#inner, "other.py":7:7] at callsite(#outer at #top))',
}


@pytest.mark.parametrize("name", LOCATIONS)
def test_a_location_gives_its_whole_stack(name):
    source = source_at(f'"abs:"("f/abs"({LOCATIONS[name]}))')
    assert (source, source.stack) == (("f/abs", "a.py", 1), STACK)


def test_aliases_that_double_or_go_round_end():
    doubling = [f"#d{n + 1} = loc(callsite(#d{n} at #d{n}))" for n in range(100)]
    aliases = "\n".join(["", '#d0 = loc("a.py":1:1)', *doubling, "#r = loc(callsite(#r at #r))\n"])
    assert 0 < len(source_at("#d100", aliases).stack) < 1000
    assert source_at("#r", aliases).stack == ()


@pytest.mark.parametrize("excess", [0, 1])
def test_hlo_tables_give_the_whole_stack(excess):
    module = hlite.parse(f"""HloModule m
FileNames
1 "a.py"
2 "b.py"
FunctionNames
1 "inner"
2 "outer"
3 "<module>"
FileLocations
1 {{file_name_id=2 function_name_id=3 line=3}}
2 {{file_name_id=2 function_name_id=2 line=2}}
3 {{file_name_id=1 function_name_id=1 line=1}}
StackFrames
1 {{file_location_id=1 parent_frame_id={excess}}}
2 {{file_location_id=2 parent_frame_id={1 + excess}}}
3 {{file_location_id=3 parent_frame_id={2 + excess}}}
ENTRY e {{ ROOT x = f32[] parameter(0), metadata={{stack_frame_id=3}} }}""")
    assert module.entry.root.source.stack == STACK
