"""Literals, the assertions on them, and made-up arguments."""

import pickle

import numpy as np
import pytest

import hlite
from hlite import Literal
from hlite.ir import DTYPES
from hlite.testing import assert_equal, assert_near
from modules import array, entry, ramp, traced

ARRAY_TYPES = [name for name, dtype in DTYPES.items() if dtype.bits]


@pytest.mark.parametrize("layout", [(2, 1, 0), (0, 1, 2), (1, 2, 0)])
def test_a_layout_orders_memory_and_not_values(layout):
    x = ramp(2, 3, 4)
    literal = Literal(x, layout)
    by_memory = sorted(np.ndindex(x.shape), key=lambda index: [index[a] for a in layout[::-1]])
    assert literal.data.tolist() == [x[index] for index in by_memory]
    assert_equal(np.asarray(literal), x)
    assert literal.relayout(None).tobytes() == x.tobytes()
    assert pickle.loads(pickle.dumps(literal)).layout == layout


def test_memory_is_shared_where_the_layout_allows():
    x = ramp(2, 3)
    assert np.shares_memory(np.asarray(Literal(x)), x)
    assert np.shares_memory(Literal(x.T, (0, 1)).to_numpy(), x)
    assert np.shares_memory(Literal(x.T).data, x)
    assert not np.shares_memory(Literal(x, (0, 1)).data, x)


@pytest.mark.parametrize("layout", [(0,), (0, 0), (1, 2)])
def test_a_layout_must_fit(layout):
    with pytest.raises(hlite.ShapeError, match="does not fit"):
        Literal(ramp(2, 3), layout)


TEXTS = {
    "f32[] 1.5": Literal(1.5),
    "pred[2] {true, false}": Literal([True, False]),
    "s8[2,2]{0,1} {{1, 2}, {3, 4}}": Literal([[1, 2], [3, 4]], (0, 1), dtype="s8"),
    "c64[1] {(1, -0.5)}": Literal([1 - 0.5j]),
    "f64[3] {-inf, -0, nan}": Literal(array([-np.inf, -0.0, np.nan], "f64")),
    "f32[2,0] {{}, {}}": Literal(ramp(2, 0)),
    "( s32[] 1, ( f32[1] {2}, s32[] 3 ) )": Literal((1, ([2.0], 3))),
}


@pytest.mark.parametrize("text", TEXTS)
def test_text_both_ways(text):
    assert str(TEXTS[text]) == text
    assert Literal.parse(text) == TEXTS[text]
    assert Literal.parse(text).layout == TEXTS[text].layout


@pytest.mark.parametrize("text", ["(\ns32[] 1,\nf32[1] {2}\n)", "(s32[], f32[1]) (1, {2})"])
def test_xlas_other_spellings_of_a_tuple(text):
    assert Literal.parse(text) == Literal((1, [2.0]))


@pytest.mark.parametrize("name", ARRAY_TYPES)
def test_any_bits_survive_as_text(name):
    dtype = DTYPES[name]
    raw = np.random.default_rng(0).integers(256, size=2048, dtype=np.uint8)
    raw &= 1 if name == "pred" else (1 << min(dtype.bits, 8)) - 1
    literal = Literal(raw.view(dtype.numpy))
    assert Literal.parse(str(literal)) == literal


def test_convert_follows_the_op():
    converted = Literal(array([[1.9, np.nan], [-1e9, 300]]), (0, 1)).convert("s8")
    assert_equal(converted, array([[1, 0], [-128, 127]], "s8"))
    assert converted.layout == (0, 1)


def test_a_tuple_literal_is_an_argument(engine):
    module = entry("t = (s32[], f32[2]) parameter(0)", "x = f32[2] get-tuple-element(t), index=1")
    assert_equal(engine(module, Literal((1, ramp(2)))), [1, 2])


@pytest.mark.parametrize(
    "actual, expected, phrase",
    [
        (array([0.0]), array([-0.0]), "1 of 1 elements"),
        (array([1 + 2j], "c64"), array([1 + 3j], "c64"), "1 of 1 elements"),
        (array([2**62], "s64"), array([2**62 + 1], "s64"), "1 of 1 elements"),
        (array([1]), array([1], "f64"), r"got f32\[1\], but expected f64\[1\]"),
        ((array(1), array(2)), (1, 3), "element 1: "),
        ((array(1),), array(1), "got a tuple of 1"),
        ({"a": [array(1), ramp(2)]}, {"a": [1, [1, 3]]}, "element 'a': element 1: 1 of 2"),
        ({"a": array(1)}, {"b": 1}, r"got the keys \['a'\], but expected the keys \['b'\]"),
        ((None, array(1)), (None, None), r"element 1: got f32\[\], but expected None"),
    ],
)
def test_assert_equal_fails(actual, expected, phrase):
    with pytest.raises(AssertionError, match=phrase):
        assert_equal(actual, expected)


def test_byte_order_is_no_difference():
    assert_equal(ramp(3).astype(">f4"), ramp(3))


def test_assert_near_lists_the_worst_first():
    expected = array([[1, np.nan, np.inf], [4, 5, 6]])
    assert_near(expected * np.float32(1.000001), expected)
    with pytest.raises(AssertionError, match=r"(?s)3 of 6.*\[1, 0\].*\[1, 2\].*\[0, 0\]"):
        assert_near(expected + array([[0.1, 0, 0], [np.nan, 0, 2]]), expected)


@pytest.mark.parametrize("name", ARRAY_TYPES)
def test_random_arguments_fit_and_repeat(name):
    module = entry(f"x = {name}[50] parameter(0)")
    first, again, other = (hlite.random_arguments(module, seed)[0] for seed in (0, 0, 1))
    assert (first.dtype, first.shape) == (DTYPES[name].numpy, (50,))
    assert np.isfinite(first.astype(np.complex128)).all()
    assert first.tobytes() == again.tobytes()
    assert first.tobytes() != other.tobytes() or name == "s1"


def test_random_arguments_suit_their_use():
    def function(b, table, indices, start, lowest, one, variance):
        wrapped = b.call(lambda i: b.select(i < 0, i + 3, i), indices)
        lookup = hlite.ir.ops.Gather((1,), (0,), (0,), 1, (1, 500))
        return (
            b.call(lambda i: b.emit(lookup, table, i[:, None]), wrapped),
            b.dynamic_slice(table, [start, start], [3, 1]),
            b.reduce(table, lowest, b.maximum, 0),
            b.reduce(table, one, b.multiply, 0),
            b.rsqrt(variance + 1e-5),
        )

    integers = ramp(100, dtype="s32"), array(0, "s32")
    module = traced(function, ramp(3, 500), *integers, array(0), array(0), ramp(100))
    _, indices, start, lowest, one, variance = hlite.random_arguments(module)
    assert set(indices.tolist()) == {0, 1, 2}
    assert (start, lowest, one) == (0, -np.inf, 1)
    assert variance.min() > 0


def test_filling_elided_constants(engine):
    inner = "inner { ROOT w = f32[100] constant({...}) }"
    filled = hlite.fill_constants(entry("y = f32[100] call(), to_apply=inner", before=inner))
    assert len(set(engine(filled).tolist())) == 100


def test_random_arguments_refuse_a_petabyte():
    with pytest.raises(hlite.LimitError):
        hlite.random_arguments(entry("x = f32[1000000,1000000,1000] parameter(0)"))
