"""Calling an executable: arguments, results, bind, donate and custom calls."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import hlite
from modules import traced

AXPY = traced(lambda b, x, y: 2 * x + y, "f32[3,4]", "f32[3,4]")
X = np.arange(12, dtype=np.float32).reshape(3, 4)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


ARRANGEMENTS = {
    "fortran": np.asfortranarray,
    "every_other": lambda x: np.repeat(x, 2, 1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read_only": read_only,
    "big_endian": lambda x: x.astype(">f4"),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
@pytest.mark.parametrize("donate", [(), (0,)])
def test_arguments_may_lie_anywhere(name, donate):
    result = hlite.compile(AXPY, donate=donate)(ARRANGEMENTS[name](X), X)
    np.testing.assert_array_equal(result, 3 * X, strict=True)
    assert result.flags.c_contiguous and result.flags.writeable


WRONG_ARGUMENTS = {
    "count": ((X,), "Expected 2 arguments, but got 1"),
    "dims": ((X, X.T), r"parameter 1.*f32\[3,4\].*f32\[4,3\]"),
    "dtype": ((X.astype(np.float64), X), r"(?s)parameter 0.*f64\[3,4\].*astype"),
    "list": ((X.tolist(), X), "a list"),
    "text": ((X, np.array(["a"])), "parameter 1"),
}


@pytest.mark.parametrize("name", WRONG_ARGUMENTS)
def test_wrong_arguments_are_named(name):
    arguments, message = WRONG_ARGUMENTS[name]
    with pytest.raises(hlite.ArgumentError, match=message):
        hlite.compile(AXPY)(*arguments)


@pytest.mark.parametrize(
    ("dtype", "number", "fits"),
    [
        ("f32", 0.1, True),
        ("f32", 3, True),
        ("f32", float("inf"), True),
        ("f16", 1e6, False),
        ("f32", 1j, False),
        ("f64", 10**400, False),
        ("u8", 255, True),
        ("u8", 256, False),
        ("u8", -1, False),
        ("s32", 1.5, False),
        ("s32", float("nan"), False),
        ("u64", 2**64 - 1, True),
        ("pred", True, True),
        ("c64", 1j, True),
        ("f32", np.float64(1), False),
    ],
)
def test_a_python_number_takes_its_parameters_type_if_it_fits(dtype, number, fits):
    module = traced(lambda b, x: x, f"{dtype}[]")
    if fits:
        expected = np.array(number, module.entry.root.shape.dtype.numpy)
        np.testing.assert_array_equal(hlite.evaluate(module, number), expected, strict=True)
    else:
        with pytest.raises(hlite.ArgumentError):
            hlite.evaluate(module, number)


def test_every_result_is_the_callers_own():
    module = traced(lambda b, x: (x, -x, -x, b.constant(X), (x[0], ())), "f32[3,4]")
    run = hlite.compile(module)
    same, first, second, constant, (row, nothing) = run(X)
    arrays = [X, same, first, second, constant, row]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    constant[...] = 0
    np.testing.assert_array_equal(run(X)[3], X)
    assert nothing == ()


def test_large_results_survive_later_calls():
    run = hlite.compile(traced(lambda b, x: b.broadcast(x, [1 << 18]), "s32[]"))
    results = [run(number)[5:] for number in range(4)]
    assert [set(result.tolist()) for result in results] == [{0}, {1}, {2}, {3}]


def test_tuple_arguments():
    module = traced(lambda b, x: x[0] + x[1][0], "(bf16[2], (bf16[2]))")
    ones = np.ones(2, ml_dtypes.bfloat16)
    np.testing.assert_array_equal(hlite.compile(module)((ones, (ones,))), ones + ones)


@pytest.mark.parametrize("key", [1, "y"])
def test_bind_fixes_a_copy(key):
    weights = X.copy()
    bound = hlite.compile(AXPY).bind({key: weights})
    weights[...] = 0
    np.testing.assert_array_equal(bound(X), 3 * X)
    np.testing.assert_array_equal(bound.bind({0: -X})(), -X)


CACHE_UPDATE = traced(
    lambda b, x, y, z: b.dynamic_update_slice(x, y, [z, 0]), "f32[64,32]", "f32[1,32]", "s32[]"
)


def test_a_donated_cache_is_updated_in_place():
    cache, row = np.zeros((64, 32), np.float32), np.ones((1, 32), np.float32)
    assert not np.shares_memory(hlite.compile(CACHE_UPDATE)(cache, row, 3), cache)
    assert not cache.any()
    updated = hlite.compile(CACHE_UPDATE, donate=["x"])(cache, row, 3)
    assert updated.ctypes.data == cache.ctypes.data
    np.testing.assert_array_equal(updated.sum(1), 32 * (np.arange(64) == 3))


def test_donating_an_array_that_is_also_another_argument_leaves_it_alone():
    module = traced(lambda b, x, y: x + b.reverse(y, [0]), "s32[5000]", "s32[5000]")
    x = np.arange(5000, dtype=np.int32)
    np.testing.assert_array_equal(hlite.compile(module, donate=[0])(x, x), np.full(5000, 4999))
    np.testing.assert_array_equal(x, np.arange(5000))


def test_executables_pickle_with_what_is_bound():
    restored = pickle.loads(pickle.dumps(hlite.compile(AXPY).bind({1: X})))
    np.testing.assert_array_equal(restored(X), 3 * X)


@pytest.mark.parametrize(
    "options",
    [
        {"threads": 0},
        {"threads": 1.5},
        {"timeout": -1},
        {"donate": [2]},
        {"donate": "q"},
        {"donate": 0.5},
        {"custom_calls": print},
    ],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(hlite.ArgumentError):
        hlite.compile(AXPY, **options)


@pytest.mark.parametrize(
    "options", [{"donate": None}, {"donate": np.int64(0)}, {"timeout": np.float32(60)}]
)
def test_options_may_be_none_or_numpy_numbers(options):
    np.testing.assert_array_equal(hlite.compile(AXPY, **options)(X.copy(), X), 3 * X)


def test_side_effects_run_in_order_on_every_trip_though_nothing_uses_them():
    module = hlite.parse("""
        test { i = s32[] parameter(0)  n = s32[] constant(2)
               ROOT p = pred[] compare(i, n), direction=LT }
        step {
          i = s32[] parameter(0)
          one = s32[] constant(1)
          a = () custom-call(i), custom_call_target="note", custom_call_has_side_effect=true
          b = () custom-call(one), custom_call_target="note", custom_call_has_side_effect=true
          ROOT j = s32[] add(i, one)
        }
        ENTRY main { ROOT zero = s32[] constant(0)
                     w = s32[] while(zero), condition=test, body=step }""")
    seen = []
    hlite.compile(module, custom_calls={"note": lambda instruction, x: seen.append(int(x))})()
    assert seen == [0, 1, 1, 1]


def test_a_handler_cannot_change_an_argument_or_return_another_shape():
    module = traced(lambda b, x: b.custom_call("mine", [x], "f32[3,4]"), "f32[3,4]")
    given = X.copy()
    hlite.evaluate(module, given, custom_calls={"mine": lambda _, x: np.negative(x, out=x)})
    np.testing.assert_array_equal(given, X)
    with pytest.raises(hlite.ExecutionError, match=r"float32\[4\] in place of f32\[3,4\]"):
        hlite.evaluate(module, X, custom_calls={"mine": lambda _, x: x[0]})


def test_an_elided_constant_is_refused_with_how_to_dump_it():
    module = hlite.parse("ENTRY main { ROOT c = f32[100] constant({...}) }")
    with pytest.raises(hlite.UnsupportedError, match="xla_dump_large_constants"):
        hlite.compile(module)
