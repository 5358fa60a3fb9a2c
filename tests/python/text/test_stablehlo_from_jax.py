"""What JAX emits, in both syntaxes and with symbolic sizes, gives JAX's results."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import sparse

import hlite
import hlite.jax

X = np.random.default_rng(0).standard_normal((4, 6)).astype(np.float32)


def image(x):
    return x[None, :, :, None]


def convolve(x):
    labels = ("NHWC", "HWIO", "NCHW")
    kernel = x[:2, :2, None, None]
    return lax.conv_general_dilated(image(x), kernel, (1, 2), "SAME", None, (2, 1), labels)


def pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME")


def sharded(x):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("a",))
    return lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P("a"))) + 1


PROGRAMS = {
    "elementwise": lambda x: jnp.where(x > 0, jnp.tanh(x) * x, lax.reduce_precision(x, 5, 3)),
    "movement": lambda x: jnp.pad(jnp.concatenate([x[::-1, 1::2].T, x.T]), ((1, 0), (0, 2))),
    "reshape": lambda x: x.reshape(-1)[1:] + jnp.arange(x.size - 1),
    "dot": lambda x: jnp.einsum("bi,bj->bij", x, x).sum(0) @ x.T,
    "convolution": convolve,
    "argmax": lambda x: (x.argmax(1), x.mean(0), jnp.cumsum(x, 0)),
    "pool_gradient": jax.grad(lambda x: pool(x).sum()),
    "sort": lambda x: (jnp.argsort(x, 0), lax.top_k(x.T, x.shape[0] - 1)),
    "approximate_top_k": lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, x.shape[0], 0)),
    "indexing": lambda x: x.at[x.argmin(0)].add(1.0)[jnp.array([2, 0])],
    "dynamic_slice": lambda x: lax.dynamic_slice(x, (x[:, 0].argmax(), 1), (x.shape[0] - 1, 2)),
    "scan": lambda x: lax.scan(lambda c, row: (c * row + x[0], c), x[1], x),
    "switch": lambda x: lax.switch(x.argmax() % 2, [lambda: x.ravel(), lambda: -x.T.ravel()]),
    "size_arithmetic": lambda x: jnp.zeros((x.shape[0] // 2 + x.shape[0] % 3,)) + x.shape[0],
    "random": lambda x: jax.random.normal(jax.random.key(1), x.shape),
    "random_bits": lambda x: lax.rng_bit_generator(jnp.ones(4, jnp.uint32), x.shape),
    "fft": lambda x: jnp.fft.rfft(x),
    "lapack": lambda x: jnp.linalg.cholesky(x[:, :, None] * x[:, None] + jnp.eye(6)),
    "composite": lambda x: lax.composite(lambda y, k: y * k, "test.scale")(x, k=3),
    "barrier": lambda x: lax.optimization_barrier((x, x + 1)),
    "sharding": sharded,
}  # fmt: skip


def assert_same_leaves(actual, expected):
    for got, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    lowered = jax.jit(PROGRAMS[name], keep_unused=True).lower(X)
    expected = lowered.compile()(X)
    generic = lowered.compiler_ir().operation.get_asm(
        print_generic_op_form=True, enable_debug_info=True, use_local_scope=True
    )
    pretty = lowered.as_text(debug_info=True)
    texts = [pretty, generic, str(hlite.parse(pretty))]
    if name != "composite":  # JAX cannot lower one with symbolic sizes.
        rows = jax.export.symbolic_shape("rows, 6", constraints=["rows >= 3"])
        texts.append(hlite.jax.export(PROGRAMS[name], jax.ShapeDtypeStruct(rows, X.dtype)))
    for text in texts:
        assert_same_leaves(hlite.compile(hlite.parse(text, shapes=[X]))(X), expected)


@pytest.mark.parametrize("dense", [X[0], X.T], ids=["vector", "matrix"])
def test_a_sparse_product_with_empty_rows_and_spare_entries(dense):
    matrix = np.where(X > 0, X, 0) * np.float32([[0], [1], [0], [1]])
    lowered = jax.jit(lambda a, b: sparse.BCSR.fromdense(a, nse=15) @ b).lower(matrix, dense)
    assert "cpu_csr_sparse_dense_ffi" in lowered.as_text()
    assert_same_leaves(hlite.compile(hlite.parse(lowered.as_text()))(matrix, dense), matrix @ dense)


@pytest.fixture(scope="module")
def pairs():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*n, 3"), np.float32)
    return hlite.jax.export(lambda points: points.reshape(-1, 6), shape)


def test_symbolic_module_keeps_argument_names(pairs):
    module = hlite.parse(pairs, shapes=["f32[8,3]"])
    assert (module.parameter_names, module.entry.root.shape.dims) == (("points",), (4, 6))


WRONG_SHAPES = {
    "variable": ({"n": 0}, "Expected value >= 1"),
    "assertion": (["f32[7,3]"], "remainder 1"),
    "fixed_axis": (["f32[8,4]"], r"declared as f32\[\?,3\]"),
    "type": (["f64[8,3]"], r"f64\[8,3\]"),
    "count": (["f32[8,3]"] * 2, "2, but 1"),
}


@pytest.mark.parametrize("name", WRONG_SHAPES)
def test_wrong_shapes(pairs, name):
    shapes, message = WRONG_SHAPES[name]
    with pytest.raises(hlite.ShapeError, match=message):
        hlite.parse(pairs, shapes=shapes)


def test_shapes_must_fit_a_static_module():
    with pytest.raises(hlite.ShapeError, match=r"takes \[f32\[4,6\]\]"):
        hlite.parse(hlite.jax.export(jnp.sin, X), shapes=["f32[5,6]"])


def test_python_callback_is_refused():
    text = hlite.jax.export(lambda x: jax.debug.print("{}", x), X)
    with pytest.raises(hlite.UnsupportedError, match="remove the callback"):
        hlite.compile(hlite.parse(text))
