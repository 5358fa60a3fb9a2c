"""Attention, and other wide products that are narrowed again, run a block of rows at a time."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hlite
from hlite.cpu.kernels.blocks import encode_blocks
from hlite.cpu.plan import encode, load_plan
from hlite.ir.blocks import Blocks
from hlite.passes import blocks
from hlite.passes.blocks import rewrite
from hlite.plan.writer import write_plan
from modules import traced
from subprocesses import run_python


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "LEAST_ELEMENTS", 1)
    monkeypatch.setattr(blocks, "_LEAST_GROWTH", 0)
    limits = {"BLOCK_ELEMENTS": 40, "LEAST_ROWS": 2, "MOST_ROWS": 3, "LEAST_BLOCKS": 2}
    for name, value in (limits | {"LARGEST_STORED_MASK": 20}).items():
        monkeypatch.setattr(rewrite, name, value)


def block_steps(steps):
    own = [step for step in steps if type(getattr(step, "op", None)) is Blocks]
    return own + [x for step in steps for block in step.blocks for x in block_steps(block)]


def compiled(function, *arrays, **options):
    return hlite.compile(hlite.parse(jax.jit(function).lower(*arrays).as_text()), **options)


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def causal_attention(*arrays):
    return jax.nn.dot_product_attention(*arrays, is_causal=True)


def attention_in_f64(q, k, v, bias=0.0, mask=True):
    k, v = (np.repeat(x.astype(float), q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = np.einsum("bqhd,bkhd->bhqk", q, k, optimize=True) / np.sqrt(q.shape[-1]) + bias
    weights = np.exp(np.where(mask, scores, -np.inf))
    return np.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), v, optimize=True)


@pytest.mark.parametrize(
    ("queries", "keys", "heads", "shared_heads"),
    [(301, 301, 4, 4), (301, 301, 6, 2), (17, 17, 400, 400), (3, 4001, 16, 8)],
)
def test_attention_with_a_mask_and_a_bias(queries, keys, heads, shared_heads):
    cache = (2, keys, shared_heads, 8)
    arrays = normal((2, queries, heads, 8), cache, cache, (1, heads, queries, keys))
    run = compiled(causal_attention, *arrays, threads=3)
    assert len(block_steps(run.schedule().steps)) == 1
    alone = compiled(causal_attention, *arrays, threads=1)
    expected = attention_in_f64(*arrays, mask=np.tri(queries, keys, dtype=bool))
    np.testing.assert_allclose(run(*arrays), expected, atol=5e-6)
    np.testing.assert_array_equal(run(*arrays), alone(*arrays))


def test_attention_in_a_scan_reads_each_layer_of_a_narrow_cache(small_blocks):
    def layers(q, cache):
        def layer(q, kv):
            return causal_attention(q, *kv.astype(q.dtype)), None

        return jax.lax.scan(layer, q, cache)[0]

    q, cache = normal((1, 21, 2, 16), (9, 2, 1, 21, 2, 16))
    cache = cache.astype(jnp.bfloat16)
    run = compiled(layers, q, cache)
    assert block_steps(run.schedule().steps)
    expected = q
    for k, v in cache:
        expected = attention_in_f64(expected, k, v, mask=np.tri(21, dtype=bool))
    np.testing.assert_allclose(run(q, cache), expected, atol=2e-5)


def test_nearest_neighbours_store_no_distances():
    def nearest(points, others):
        distances = (others * others).sum(1) - 2 * points @ others.T
        return distances.argmin(1), jax.lax.top_k(-distances, 3)[1]

    points, others = (np.round(8 * x) for x in normal((2500, 4), (700, 4)))
    run = compiled(nearest, points, others)
    assert run.schedule().arena_bytes < 100_000
    order = ((points[:, None] - others) ** 2).sum(2).argsort(1, kind="stable")
    first, three = run(points, others)
    np.testing.assert_array_equal(first, order[:, 0])
    distances = ((points[:, None] - others) ** 2).sum(2)
    np.testing.assert_array_equal(
        np.take_along_axis(distances, three, 1), np.sort(distances)[:, :3]
    )


def test_the_memory_of_causal_attention_is_far_below_that_of_one_mask(tmp_path):
    shape = jax.ShapeDtypeStruct((1, 12288, 1, 4), np.float32)
    function = jax.jit(causal_attention)
    (tmp_path / "attention.mlir").write_text(function.lower(shape, shape, shape).as_text())
    growth = run_python(f"""
        import resource, numpy as np, hlite
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        module, x = hlite.load({str(tmp_path / "attention.mlir")!r}), np.ones({shape.shape}, "f")
        before = peak()
        assert np.allclose(hlite.compile(module, threads=2)(x, x, x), 1, atol=1e-4)
        print(peak() - before)
    """)
    assert int(growth) < 40_000  # Kilobytes. The mask would take 150 MB, and the scores 600.


def test_a_timeout_stops_the_blocks():
    (x,) = normal((1, 1 << 19, 1, 4))
    with pytest.raises(hlite.LimitError, match="timeout"):
        compiled(jax.nn.dot_product_attention, x, x, x, timeout=0.05)(x, x, x)


def random_chain(b, rng, source):
    """Integers keep every sum exact, in whatever order it is added."""
    batch = [rng.randint(1, 4) for _ in range(rng.randint(0, 2))]
    size = rng.randint(3, 7)  # Axes of one size can be mistaken for each other.

    def lengths():
        return [rng.choice([size, size, 2, 9]) for _ in range(rng.randint(1, 2))]

    def given(dims):
        order = rng.sample(range(len(dims)), len(dims))
        x = b.transpose(source([dims[axis] for axis in order]), np.argsort(order).tolist())
        return b.reverse(x, [0]) if dims and rng.random() < 0.3 else x

    def product(x, shared, summed):
        dims = x.shape.dims
        y = given([*[dims[axis] for axis in shared], dims[summed], *lengths()])
        return b.dot(x, y, ([summed], [len(shared)]), (shared, range(len(shared))))

    x = given([*batch, *lengths(), 3])
    x, results = product(x, list(range(len(batch))), x.shape.rank - 1), []
    for _ in range(rng.randint(0, 5)):
        dims, axes = x.shape.dims, list(range(x.shape.rank))
        axis = rng.choice([axes[-1], rng.choice(axes)])
        others = [each for each in axes if each != axis]
        match rng.randrange(9):
            case 0:
                x = b.transpose(x, rng.sample(axes, len(axes)))
            case 1:
                x = b.reshape(
                    x, rng.choice([[1, *dims], [*dims[:-2], np.prod(dims[-2:])], dims[::-1]])
                )
            case 2:
                some = sorted(rng.sample(axes, rng.randint(0, len(axes))))
                x = x + b.broadcast(given([dims[each] for each in some]) * 3, dims, some)
            case 3:
                x = b.select(b.iota(x.shape, rng.choice(axes)) >= b.iota(x.shape, axis), x, -x)
            case 4:
                largest = b.reduce(x, -1000, b.maximum, [axis])
                results += [largest + 1] * (rng.random() < 0.3)
                x = x - b.broadcast(largest, dims, others)
            case 5 if dims[0] == dims[-1]:
                x = x + b.transpose(x, [axes[-1], *axes[1:-1], 0][: len(axes)])
            case 6:
                more = given([2 if each == axis else dims[each] for each in axes])
                x = b.concatenate([more, x], axis)
            case 7 if dims[axis] > 1:
                x = b.slice(
                    x,
                    [int(each == axis) for each in axes],
                    dims,
                    [1 + (each == axis) for each in axes],
                )
            case 8:
                results.append(b.reduce(x, 0, b.add, [axis]))
    shared = [axis for axis in range(x.shape.rank - 1) if rng.random() < 0.5]
    last = product(x, shared, x.shape.rank - 1)
    return b.tuple(
        [b.transpose(last, rng.sample(range(last.shape.rank), last.shape.rank)), *results]
    )


def test_random_chains_give_what_their_ops_give_one_by_one(small_blocks):
    blocked = 0
    for seed in range(200):
        b, arrays, values = hlite.Builder(), [], np.random.default_rng(seed)

        def source(dims, b=b, arrays=arrays, values=values):
            arrays.append(values.integers(-5, 6, dims, np.int32))
            return b.parameter(hlite.Literal(arrays[-1]).shape)

        module = b.build(random_chain(b, random.Random(seed), source))
        run = hlite.compile(module)
        blocked += bool(block_steps(run.schedule().steps))
        for actual, expected in zip(run(*arrays), hlite.evaluate(module, *arrays), strict=True):
            np.testing.assert_array_equal(actual, expected, f"seed {seed}")
    assert blocked > 60


def nested(record, plan):
    return record.replace(body=record.body.replace(words=plan.words.tolist(), constants=[]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, plan: x.replace(run=0), "do not fit their grid"),
        (lambda x, plan: x.replace(run=x.run - 1), "an input does not fit"),
        (lambda x, plan: x.replace(inputs=x.inputs[::-1]), "an input does not fit"),
        (lambda x, plan: x.replace(inputs=x.inputs[1:]), "wrong signature"),
        (lambda x, plan: x.replace(outputs=[x.outputs[0].narrowed(0, 0, 5)]), "fit its grid"),
        (lambda x, plan: x.replace(outputs=[x.outputs[0].narrowed(1, 0, 1)]), "fit its blocks"),
        (lambda x, plan: x.replace(body=x.body.replace(constants=x.inputs)), "constant is not one"),
        (nested, "blocks of its own"),
    ],
)
def test_the_loader_refuses_blocks_that_do_not_fit(small_blocks, change, message):
    module = traced(
        lambda b, x, y, z: b.dot(b.abs(b.dot(x, y)), z), "f32[9,2]", "f32[2,30]", "f32[30,4]"
    )
    schedule = hlite.compile(module).schedule()
    (step,) = schedule.steps
    record = change(encode_blocks(step.op, step), encode(schedule, {}))
    with pytest.raises(hlite.Error, match=message):
        load_plan(write_plan(schedule, [record], ()))
