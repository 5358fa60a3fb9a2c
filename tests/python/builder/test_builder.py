"""The builder, the shape rules behind it, and the text that its modules print as."""

import inspect
import operator
import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from jaxlib import _hlo

import hlite
from hlite.ir import ops
from hlite.ir.ops.compressed_dot import BlockScaling, Sparsity
from hlite.testing import assert_equal
from modules import array, ramp, traced

OPCODES = sorted({*ops.ELEMENTWISE, *ops.OPS})
NEWER_OPCODES = {"collective-reduce", "dot-general", "exp2", "fma", "log2", "shuffle"}
UNKNOWN_TO_XLA = set() if hasattr(_hlo.HloOpcode, "kShuffle") else NEWER_OPCODES


@pytest.mark.parametrize("opcode", OPCODES)
def test_each_opcode_has_a_documented_method(opcode):
    name = opcode.replace("-", "_") + "_" * (opcode in ("and", "or", "not", "while"))
    assert getattr(hlite.Builder, name).__doc__


def test_every_opcode_of_xla_is_known():
    dropped = set() if hasattr(_hlo.HloOpcode, "kDomain") else {"domain"}
    known = {*OPCODES, *ops.UNSUPPORTED_OPCODES} - UNKNOWN_TO_XLA - dropped
    assert len(_hlo.HloOpcode) == len(known)


def every_op():
    b = hlite.Builder("every op, naïvely")
    x, i = b.parameter("f32[4,4]{0,1}", "ROOT"), b.parameter("s32[4]", "ROOT")
    v, n, token = x[0], i[0], b.after_all()
    for opcode, row in ops.ELEMENTWISE.items():
        if opcode not in {"select", *UNKNOWN_TO_XLA}:
            b.elementwise(opcode, *[x if "float" in row.kinds else i] * row.arity)
    b.select(b.compare(x, x, "LT", total_order=True), x, b.reduce_precision(x, 5, 10))
    b.stochastic_convert(x, b.bitcast_convert(x, "u32"), "s8")
    b.constant([[1j, np.nan]]), b.constant([True]), b.convert(b.iota("s4[2,3]", 1), "bf16")
    b.pad(b.bitcast(b.copy(x, (1, 0)), "f32[2,8]{0,1}")[::-1, ::3].T, 0, [1, -1], [0, 2], [0, 3])
    b.concatenate([b.dynamic_update_slice(v, b.dynamic_slice(v, [n], [2]), [n]), v])

    b.emit(ops.Gather((), (1,), (1,), 1, (1, 1), (0,), (0,), True), x, i)
    b.scatter(
        *([v, i], i, [v, i], lambda *scalars: scalars[2:]),
        index_vector_dim=1,
        unique_indices=True,
        update_window_dims=[],
        inserted_window_dims=0,
        scatter_dims_to_operand_dims=0,
    )
    b.get_dimension_size(b.dynamic_reshape(b.set_dimension_size(v, n, 0), [n, 1], "f32[<=4,1]"), 0)
    pooled = b.reduce_window(x, b.reduce(x, 0, b.add, [0, 1]), b.maximum, 3, 2, "SAME")
    b.select_and_scatter(x, pooled, 0, operator.ge, b.add, 3, 2, "SAME")
    b.map([v, v], b.add), b.sort([v, i]), b.topk(x, 2, largest=False)
    b.scan(v, [0.0], lambda item, carry: (item, carry + item), reverse=True)
    b.ragged_dot(x @ x, b.broadcast(x, [4, 4, 4]), i), b.scaled_dot(x, x, x, x, (1, 0))
    b.convolution(x[None], x[:, :2, None], 2, [(1, -1)], reversal=True, feature_group_count=2)
    b.fft(x, "RFFT", [4]), b.triangular_solve(b.cholesky(x), x, transpose_a="ADJOINT")
    b.batch_norm_inference(x, v, v, v, v, 1e-5, 0), b.batch_norm_training(x, v, v, 0.5, 1)
    b.batch_norm_grad(x, v, v, v, x, 1, 1)
    b.rng("f32[2]", 0, 1, "rng_normal"), b.rng_bit_generator(b.rng_get_and_update_state(2), "u8[3]")
    if not UNKNOWN_TO_XLA:
        b.shuffle(x, [0, 1], [1, -1]), b.collective_reduce(x, b.add)
        stored = [x, x[:2], x, b.convert(x[:2], "s32")]
        scaling, sparsity = BlockScaling(2, None, (0, 1), (0, 1)), Sparsity(2, 0, 1, 3)
        b.dot_general(stored, (1, 0), scaling=(scaling, None), sparsity=(None, sparsity))
    b.call(b.negate, b.fusion(b.negate, x))
    b.async_done(b.async_update(b.async_start(b.negate, b.copy_done(b.copy_start(v)))))
    b.while_(lambda k: k < n, lambda k: k + 1, 0)
    b.conditional(n > 0, [lambda: v, lambda: -v]), b.conditional(n, [b.abs] * 3, [v] * 3)
    b.add_dependency(b.opt_barrier(b.domain(x)), token)
    b.outfeed(b.infeed(token, "f32[2]")[0], token)
    b.send_done(b.send(v, token, 1), 1), b.recv_done(b.recv(token, "f32[4]", 2), 2)
    return b.build(b.custom_call('a "b"\n', [x], "(f32[2,2]{0,1}, s32[])", "\\é", True))


def test_text_round_trips_and_xla_reads_it():
    module = every_op()
    text = str(module)
    assert str(hlite.parse(text)) == str(pickle.loads(pickle.dumps(module))) == text
    reprinted = hlite.parse(_hlo.hlo_module_from_text(text).to_string())

    def plain_ops(module):
        found = [each.op for c in module.computations for each in c.instructions]
        return {
            op for op in found if not (op.computations or isinstance(op, ops.Constant | ops.Domain))
        }

    assert plain_ops(reprinted) == plain_ops(module)


BINARY = "add sub mul pow and_ or_ xor lshift rshift lt le gt ge eq ne".split()


@pytest.mark.parametrize("name", BINARY)
def test_operators_with_numbers_arrays_and_scalars_on_either_side(name):
    apply, x = getattr(operator, name), ramp(3, dtype="s32")

    def function(b, v):
        return apply(v, 2), apply(2, v), apply(x[::-1], v), apply(v, v[1])

    assert_equal(hlite.evaluate(traced(function, x), x), function(None, x))


@pytest.mark.parametrize("left", [(3,), (3, 3), (3, 3, 3), (3, 3, 3, 3, 3)], ids=len)
@pytest.mark.parametrize("right", [(3,), (3, 3), (3, 3, 3), (3, 3, 3, 3)], ids=len)
def test_the_matrix_product_of_any_ranks_is_numpys(left, right):
    x, y = ramp(*left), ramp(*right, start=-9)
    assert_equal(hlite.evaluate(traced(lambda b, x, y: x @ y, x, y), x, y), x @ y)


def test_sizes_may_come_from_numpy_or_a_generator():
    def function(b):
        ones = b.full((size for size in [3]), 1.0)
        return b.reduce_window(ones, 0, b.add, np.array(2), padding=np.array([[1, 1]]))

    assert_equal(hlite.evaluate(traced(function)), [1, 2, 2, 1])


def test_division_and_remainder_are_xlas():
    x = array([-7, 7], "s32")
    result = hlite.evaluate(traced(lambda b, v: (v / 2, v % 2, -v, ~v), x), x)
    assert_equal(result, ([-3, 3], [-1, 1], [7, -7], [6, -8]))


@pytest.mark.parametrize(
    "key",
    [1, -1, np.s_[:, 1::2], np.s_[..., ::-3], np.s_[None, 0, :, None], np.s_[2:1], ()],
    ids=str,
)
def test_indexing_is_numpys(key):
    x = ramp(2, 3, 5)
    assert_equal(hlite.evaluate(traced(lambda b, v: v[key], x), x), x[key])


def test_bodies_capture_values_through_several_levels(engine):
    def function(b, x, limit):
        def step(count, total):
            return count + 1, b.conditional(count % 2 == 0, [lambda: total + x, lambda: total * x])

        return b.while_(lambda count, _: count < limit, step, (0, x))

    x = ramp(3)
    assert_equal(engine(traced(function, x, array(0, "s32")), x, 3), (3, 2 * x * x + x))


def test_padding_a_scalar_prints_as_a_copy():
    module = traced(lambda b: b.pad(3.0, 0, [], []))
    assert hlite.evaluate(hlite.parse(str(module))) == 3


@pytest.mark.parametrize("kind", [np.asarray, jnp.asarray, hlite.Literal])
def test_an_array_of_any_kind_is_one_operand_of_a_variadic_op(kind):
    x = array([[3, 1, 2], [0, 9, 4]])
    module = traced(lambda b: (b.sort(kind(x)), b.reduce(kind(x), 0, b.add, 0)))
    assert_equal(hlite.evaluate(module), (np.sort(x), x.sum(0)))


def test_a_constant_is_a_copy():
    x = ramp(2)
    module = traced(lambda b: b.constant(x))
    x[:] = 0
    assert_equal(hlite.evaluate(module), [1, 2])


def test_instructions_and_mistakes_know_their_line():
    b = hlite.Builder()
    x = b.parameter("f32[2]")
    y, line = 2 * x, inspect.currentframe().f_lineno
    assert y.instruction.source == ("", __file__, line)
    with pytest.raises(hlite.ShapeError) as caught:
        b.reshape(x, [3])
    assert caught.value.place == f"{__file__}:{line + 3}"


def gather(*attributes):
    return lambda b, x, i: b.emit(ops.Gather(*attributes), x, i)


def scatter(window, update):
    return lambda b, x, i: b.scatter(
        *(x, i, b.parameter(update), b.add),
        update_window_dims=window,
        inserted_window_dims=0,
        scatter_dims_to_operand_dims=0,
        index_vector_dim=1,
    )


# A phrase of the error, and the mistake on x: f32[2,3] and i: s32[2].
MISTAKES = {
    r"operands f32\[2,3\] and f32\[3,2\] differ": lambda b, x, i: x + x.T,
    "convert one": lambda b, x, i: x[:, 0] + i,
    "1.5 is not a value of type s32": lambda b, x, i: i * 1.5,
    "-1 is not a value of type u8": lambda b, x, i: i.astype("u8") + -1,
    "1e[+]39 is not a value of type f32": lambda b, x, i: x + 1e39,
    "'one' is not a value": lambda b, x, i: x + "one",
    "must be a float or complex array": lambda b, x, i: b.tanh(i),
    "the predicate": lambda b, x, i: b.select(x, x, x),
    "cannot branch": lambda b, x, i: bool(x[0, 0] > 0),
    "another builder": lambda b, x, i: x + hlite.Builder().constant(1.0),
    "computed outside": lambda b, x, i: b.reduce(i, 0, lambda p, q: p + i[0], 0),
    "returned None": lambda b, x, i: b.call(lambda: None),
    "index 2 does not fit": lambda b, x, i: x[2],
    "expected an integer": lambda b, x, i: b.reshape(x, [1.5, 4]),
    "6 elements": lambda b, x, i: b.reshape(x, [4, -1]),
    "negative size": lambda b, x, i: b.pad(x, 0, [-2, 0], [-1, 0]),
    "do not match operand": lambda b, x, i: b.broadcast(i, [2, 3]),
    "permutation": lambda b, x, i: b.transpose(x, [0, 0]),
    "an axis repeats": lambda b, x, i: b.reverse(x, [1, 1]),
    r"\[0:4:1\] does not fit axis 1": lambda b, x, i: b.slice(x, [0, 0], [2, 4]),
    "does not fit in": lambda b, x, i: b.dynamic_slice(x, [0, 0], [3, 1]),
    "a start index": lambda b, x, i: b.dynamic_update_slice(x, x, [i, i]),
    "number of bits": lambda b, x, i: b.bitcast(x, "f32[5]"),
    "last axis of size 2": lambda b, x, i: b.bitcast_convert(x, "f64"),
    "contracted axes differ in size": lambda b, x, i: x @ x,
    "differ in type": lambda b, x, i: i @ x,
    "2 features": lambda b, x, i: b.convolution(x[None], x[:, None]),
    "must be positive": lambda b, x, i: b.reduce_window(x, 0, b.add, 2, strides=0),
    "the initial value": lambda b, x, i: b.reduce(x, i[0], b.add, 0),
    "the result of": lambda b, x, i: b.reduce(x, 0, operator.lt, 0),
    "the source": lambda b, x, i: b.select_and_scatter(x, x, 0, operator.ge, b.add, 2),
    "comparator's result": lambda b, x, i: b.sort(x, 0, b.add),
    "at least one operand": lambda b, x, i: b.sort([]),
    "k=4": lambda b, x, i: b.topk(x, 4),
    "slice_sizes": gather((1,), (0,), (0,), 1, (1, 4)),
    "need slice size 1": gather((1,), (0,), (0,), 1, (2, 3)),
    "have length 2": gather((0,), (0,), (0,), 0, (1, 3)),
    "do not match": gather((), (0,), (0,), 1, (1, 1), (1,), (0,)),
    "outside window axes": scatter(1, "f32[3,3]"),
    r"window axes \[1\] of": scatter(1, "f32[2,4]"),
    "square matrix": lambda b, x, i: b.cholesky(x),
    "c64 or c128": lambda b, x, i: b.fft(x, "FFT", 3),
    "no tuple element 0": lambda b, x, i: b.get_tuple_element(x, 0),
    "the body's result": lambda b, x, i: b.while_(lambda s: True, lambda s: s.T, x),
    "the selector": lambda b, x, i: b.conditional(i, [lambda: x] * 2),
}


@pytest.mark.parametrize("phrase", MISTAKES)
def test_mistakes(phrase):
    b = hlite.Builder()
    with pytest.raises(hlite.ShapeError, match=phrase):
        MISTAKES[phrase](b, b.parameter("f32[2,3]"), b.parameter("s32[2]"))


@pytest.mark.parametrize("step", [lambda b, x: b.tuple(x), lambda b, x: b.tuple(x, x)])
def test_tuples_cannot_grow_without_bound(step):
    b = hlite.Builder()
    x = b.tuple()
    with pytest.raises(hlite.LimitError):
        for _ in range(100):
            x = step(b, x)
