"""Reading HLO text: as XLA prints it, as people edit it, and as it should not be."""

import random
import re

import numpy as np
import pytest

import hlite
from hlite.testing import assert_equal
from modules import array, entry, ramp

PLAIN = """HloModule sums, entry_computation_layout={(f32[2,3]{1,0})->f32[2]{0}}

%plus (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %c = f32[] add(%a, %b)
}

ENTRY %main (x: f32[2,3]) -> f32[2] {
  %x = f32[2,3]{1,0} parameter(0), metadata={op_name="x"}
  %zero = f32[] constant(0)
  ROOT %r = f32[2]{0} reduce(%x, %zero), dimensions={1}, to_apply=%plus
}
"""

SPELLINGS = {
    "as_printed": PLAIN,
    "windows_line_ends": PLAIN.replace("\n", "\r\n"),
    "byte_order_mark": "\ufeff" + PLAIN,
    "utf_8_bytes": ("\ufeff" + PLAIN).encode(),
    "utf_16_bytes": PLAIN.encode("utf-16"),
    "no_percent_signs": PLAIN.replace("%", ""),
    "one_line": PLAIN.replace("\n", " "),
    "a_line_an_attribute": PLAIN.replace(", ", ",\n    "),
    "commas_lead": PLAIN.replace(", to_apply", "\n  , to_apply"),
    "line_comments": "// { before\n" + PLAIN.replace("\n", ' // say, "what(\n'),
    "block_comments": PLAIN.replace(", ", ", /*index=5, }*/").replace(" = ", " /* x\n */ = "),
    "operand_shapes": PLAIN.replace("(%x, %zero)", "(f32[2,3]{1,0} %x, f32[] %zero)"),
    "inferred_shape": PLAIN.replace("f32[2]{0} reduce", "reduce"),
    "no_header_or_keywords": PLAIN.partition("\n")[2].replace("ROOT", "").replace("ENTRY", ""),
    "non_ascii_names": PLAIN.replace("zero", "零").replace("plus", "сумма"),
    "hints": PLAIN.replace(
        'metadata={op_name="x"}',
        'sharding={devices=[2,1]<=[2]}, frontend_attributes={k="a, metadata={b}"}, '
        'metadata={op_name="}" profile_type={1}}, backend_config={"a":[{"b":"]"}]}',
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name):
    assert_equal(hlite.evaluate(hlite.parse(SPELLINGS[name]), ramp(2, 3)), [6, 15])


# name: (instructions after `x = f32[3] parameter(0)`, expected)
OLD_FORMS = {
    "comparison_opcodes": (["y = pred[3] less-than-or-equal-to(x, x)"], [True] * 3),
    "shape_inside_a_constant": (["y = s32[2,1] constant(s32[2,1] { {4}, {5} })"], [[4], [5]]),
    "shapes_inside_a_tuple": (
        ["y = (s32[], f32[1]) constant((s32[], f32[1]) ( 1, f32[1] {2} ))"],
        (1, [2]),
    ),
    "scalar_clamp_bounds": (["c = f32[] constant(2)", "y = f32[3] clamp(c, x, c)"], [2] * 3),
    "vector_of_starts": (
        ["i = s32[1] constant({1})", "y = f32[2] dynamic-slice(x, i), dynamic_slice_sizes={2}"],
        [2, 3],
    ),
    "gather_attribute_names": (
        [
            "i = s32[2] constant({2, 0})",
            "y = f32[2] gather(x, i), output_window_dims={}, elided_window_dims={0},",
            "  gather_dims_to_operand_dims={0}, index_vector_dim=1, window_bounds={1}",
        ],
        [3, 1],
    ),
    "operands_defined_in_place": (
        ["y = add(negate(x), f32[3] multiply(x, f32[3] broadcast(f32[] constant(3))))"],
        [2, 4, 6],
    ),
    "computation_defined_in_place": (
        [
            "y = f32[] reduce(x, f32[] constant(1)), dimensions={0}, to_apply={",
            "  x = f32[] parameter(0)",
            "  ROOT y = f32[] multiply(x, f32[] parameter(1))",
            "}",
        ],
        6,
    ),
    "select_between_tuples": (
        [
            "a = tuple(x, tuple(x))",
            "b = tuple(negate(x), tuple(add(x, x)))",
            "y = (f32[3], (f32[3])) tuple-select(pred[] constant(false), a, b)",
        ],
        ([-1, -2, -3], ([2, 4, 6],)),
    ),
    "sort_without_comparator": (
        ["k = f32[3] constant({nan, 0, -0})", "y = (f32[3], f32[3]) sort(k, x), dimensions={0}"],
        ([-0.0, 0, np.nan], [3, 2, 1]),
    ),
    "order_of_a_comparison": (
        ["y = compare(x, f32[3] constant({nan, -nan, 3})), direction=LT, order=TOTAL"],
        [True, False, False],
    ),
    "reduction_in_mixed_precision": (
        [
            "y = bf16[]{:T(256)} reduce(bf16[3] convert(x), f32[] constant(0)), dimensions={0},",
            "  to_apply={ sum = add(f32[] parameter(0), f32[] parameter(1)) }",
        ],
        array(6, "bf16"),
    ),
    "unstable_top_k": (["y = topk(x), k=1, largest=true, is_stable=false"], ([3], [2])),
    "abbreviated_async": (
        ["s = ((f32[3]), f32[3], u32[]) negate-start(x)", "y = f32[3] negate-done(s)"],
        [-1, -2, -3],
    ),
}


@pytest.mark.parametrize("name", OLD_FORMS)
def test_old_forms(name):
    lines, expected = OLD_FORMS[name]
    assert_equal(hlite.evaluate(entry("x = f32[3] parameter(0)", *lines), ramp(3)), expected)


@pytest.mark.parametrize(
    "shape, text, expected",
    [
        ("u64[]", "18446744073709551615", array(2**64 - 1, "u64")),
        ("s4[2]", "{-8, 7}", array([-8, 7], "s4")),
        ("pred[3]", "{1, false, true,}", np.array([True, False, True])),
        ("f64[2]", "{4.94065645841247e-324, -0}", np.array([5e-324, -0.0])),
        ("c64[]", "(-nan(0x1), 0)", np.array(0xFF800001, np.uint64).view(np.complex64)),
        ("f32[]", "-nan(0x1)", np.array(0xFF800001, np.uint32).view(np.float32)),
        (
            "c64[2]",
            "{(1, -inf), (nan(0x400000), 2)}",
            array([complex(1, -np.inf), np.nan + 2j], "c64"),
        ),
        ("f32[1,1,2]", "{ { /*i0=0*/ {1, 2} } }", ramp(1, 1, 2)),
    ],
)
def test_constants(shape, text, expected):
    value = entry(f"c = {shape} constant({text})").entry.root.op.value
    assert hlite.Literal(value) == hlite.Literal(expected)


@pytest.mark.parametrize("dtype", ["s32", "c64"])
def test_a_long_constant(dtype):
    literal = hlite.Literal(ramp(100, 300, dtype=dtype))
    assert hlite.Literal.parse(str(literal)) == literal


ACCELERATOR_DUMP = r"""HloModule step, is_scheduled=true, num_partitions=2, input_output_alias={ {}: (0, {}, may-alias) }

FileNames
1 "caf\303\251.py"

FunctionNames
1 "step"

FileLocations
1 {file_name_id=1 function_name_id=1 line=12 end_line=12 column=4 end_column=9}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%fused (p: bf16[8,128], q: f32[8,128]) -> f32[8,128] {
  %p = bf16[8,128]{1,0:T(8,128)(2,1)} parameter(0)
  %q = f32[8,128]{1,0:T(8,128)S(1)} parameter(1)
  ROOT %mixed = f32[8,128]{1,0:T(8,128)} add(bf16[8,128]{1,0:T(8,128)(2,1)} %p, %q), metadata={op_name="jit(step)/add" stack_frame_id=1}
}, execution_thread="main"

ENTRY %main {
  %x = bf16[8,128]{1,0:T(8,128)(2,1)} parameter(0), metadata={source_file="old.py" source_line=3}
  %w = f32[8,128]{1,0:T(8,128)} constant({...})
  %n = s32[]{:T(128)} constant(1)
  %moving = (f32[8,128]{1,0:T(8,128)S(1)}, f32[8,128]{1,0:T(8,128)}, u32[]{:S(2)}) copy-start(%w), cross_program_prefetch_index=0
  %moved = f32[8,128]{1,0:T(8,128)S(1)} copy-done(%moving)
  %sum = f32[8,128]{1,0:T(8,128)} fusion(%x, %moved), kind=kLoop, calls=%fused, backend_config={"flag_configs":[]}
  %flat = f32[1024]{0:T(1024)} bitcast(%sum), control-predecessors={%n}
  ROOT %gemm = (f32[8,8]{1,0}, s8[64]{0}) custom-call(%flat), custom_call_target="__cublas$gemm", backend_config="{\"alpha\":1}\377"
}
"""  # noqa: E501


def test_an_accelerators_dump_loads_prints_and_keeps_its_sources():
    module = hlite.parse(str(hlite.parse(ACCELERATOR_DUMP)))
    assert module.partition_count == 2
    assert module["fused"].root.source == ("jit(step)/add", "café.py", 12)
    assert module.entry["x"].source == ("", "old.py", 3)
    assert module.entry.root.op.backend_config == '{"alpha":1}\udcff'
    assert "bf16[8,128]{1,0:T(8,128)(2,1)}" in str(module)
    with pytest.raises(hlite.UnsupportedError, match="cublas"):
        hlite.compile(hlite.fill_constants(module))


# The faulty line: (error, column, phrase). It is line 5, after `x = f32[2,3] parameter(0)`.
MISTAKES = {
    "y = f32[2,3] exponental(x)": (hlite.ParseError, 14, "(?s)'exponental'.*mean exponential"),
    "y = f32[2,3] add(x, z)": (hlite.ParseError, 21, "%z is not defined"),
    "y = f32[2,3] add(x, y)": (hlite.ParseError, 21, "%y is not defined"),
    "x = f32[2,3] negate(x)": (hlite.ParseError, 1, "defined twice"),
    "y = f33[2] negate(x)": (hlite.ParseError, 5, "unknown element type 'f33'"),
    "y = f32[-2] negate(x)": (hlite.ParseError, 5, "not the size of an axis"),
    f"y = f32[{' ' * 1_000_000}x] negate(x)": (hlite.ParseError, 5, "not the size"),
    "y = f32[?] negate(x)": (hlite.UnsupportedError, 5, "unbounded"),
    "y = f32[2,3]{1,1} negate(x)": (hlite.ShapeError, 5, "layout"),
    "y = f32[3,2] negate(x)": (hlite.ShapeError, 14, r"is f32\[2,3\], but is declared"),
    "y = f32[2,3] negate(s32[] x)": (hlite.ShapeError, 27, "is written as"),
    "y = f32[2,3] add(x)": (hlite.ShapeError, 14, "takes 2 operand"),
    "y = f32[2,3] add(x x)": (hlite.ParseError, 20, "expected ','"),
    "y = f32[2,3] reverse(x), dimension={0}": (hlite.ParseError, 14, "no attribute dimension"),
    "y = f32[2,3] reverse(x), dimensions={a}": (hlite.ParseError, 14, "cannot read dimensions"),
    "y = f32[2,3] slice(x)": (hlite.ParseError, 14, "needs the attribute slice"),
    'y = f32[2,3] copy(x), metadata={op_name="a}': (hlite.ParseError, 41, "closing quote"),
    "y = f32[2] constant({1, 2, 3})": (hlite.ParseError, 12, "needs 2 number"),
    "y = f32[2,2] constant({{1}, {2, 3, 4}})": (hlite.ParseError, 14, "do not nest"),
    "y = u8[] constant(256)": (hlite.ParseError, 10, "256 is out of range for u8"),
    "y = f16[] constant(1e9)": (hlite.ParseError, 11, "out of range for f16"),
    "y = s32[] constant(1.5)": (hlite.ParseError, 11, "'1.5' is not a value of type s32"),
    "y = f32[] call(), to_apply=nowhere": (hlite.ParseError, 11, "nowhere is not defined"),
    "y = f32[] call(x), to_apply=main": (hlite.LimitError, 11, "calls itself"),
    "y = f32[4294967296,4294967296] iota(), iota_dimension=0": (hlite.LimitError, 5, "elements"),
    "y = " + "(" * 100_000: (hlite.LimitError, 69, "tuples nest"),
    "y = " + "f(" * 100_000: (hlite.LimitError, 71, "definitions nest"),
    "y = " + "call(), to_apply={y = " * 999 + "}" * 999: (hlite.LimitError, 5, "definitions nest"),
    f"y = f32[{'1,' * 64}1] reshape(x)": (hlite.LimitError, 5, "65 axes"),
}


@pytest.mark.parametrize("line", MISTAKES, ids=lambda line: line[:50])
def test_mistakes_have_a_place_and_a_caret(line):
    error, column, phrase = MISTAKES[line]
    with pytest.raises(error, match=phrase) as caught:
        entry("x = f32[2,3] parameter(0)", line)
    assert caught.value.place == f"<text>:5:{column}"
    assert f"\n  {' ' * (column - 1)}^" in str(caught.value)


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("", "expected a computation"),
        ("HloModule m\nENTRY e {}", "has no instructions"),
        ("e { x = f32[] parameter(1) }", "are numbered"),
        ("e { ROOT x = f32[] constant(1) ROOT y = f32[] constant(1) }", "second ROOT"),
        (PLAIN[:-3], "end of the text"),
        (b"\x0a\x04main\x00\x01", "binary file"),
    ],
)
def test_texts_that_are_no_module(text, phrase):
    with pytest.raises(hlite.ParseError, match=phrase):
        hlite.parse(text)


def test_load_names_the_file(tmp_path):
    path = tmp_path / "模型.anything"
    with pytest.raises(hlite.ParseError, match=r"模型\.anything: cannot read"):
        hlite.load(path)
    path.write_text(PLAIN.replace("reduce", "reduse"), encoding="utf-8")
    with pytest.raises(hlite.ParseError, match=r"模型\.anything:12:23: unknown op"):
        hlite.load(path)


@pytest.mark.parametrize("text", [PLAIN, ACCELERATOR_DUMP], ids=["plain", "accelerator"])
def test_damaged_text_is_refused_or_prints_as_text_that_reads_back(text):
    generator, tokens = random.Random(0), re.findall(r"\w+|.", text, re.DOTALL)
    read = 0
    for _ in range(500):
        damaged = list(tokens)
        damaged[generator.randrange(len(tokens))] = generator.choice([*tokens, "", "-1", "9" * 30])
        try:
            printed = str(hlite.parse("".join(damaged)))
        except hlite.Error:
            continue
        assert str(hlite.parse(printed)) == printed
        read += 1
    assert 0 < read < 500
