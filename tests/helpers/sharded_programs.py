"""Programs that JAX partitions for four host devices. XLA_FLAGS must ask for those devices."""

import pickle
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import hlite


def training_step(weights, x, y):
    def loss(weights):
        return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - y) ** 2)

    value, gradients = jax.value_and_grad(loss)(weights)
    return value, [w - 0.1 * g for w, g in zip(weights, gradients)]


def every_collective(x):
    return (
        jax.lax.pmax(x, "d"),
        jax.lax.all_gather(x, "d", tiled=True),
        jax.lax.psum_scatter(x, "d", tiled=True),
        jax.lax.all_to_all(x, "d", 0, 1, tiled=True),
        jax.lax.ppermute(x, "d", [(0, 1), (1, 2)]) + jax.lax.axis_index("d"),
    )


def descend(weights, x):
    def step(_, weights):
        gradient = jax.grad(lambda weights: jnp.tanh(x @ weights).sum())(weights)
        return weights - 0.1 * jax.lax.pmean(gradient, "d")

    return jax.lax.fori_loop(0, 3, step, weights)


def save(path):
    """Pickles (the cases as `collective_cases.cases` has them, the unpartitioned texts)."""
    devices = jax.devices()
    line, square = Mesh(np.array(devices), "d"), Mesh(np.reshape(devices, (2, 2)), ("a", "b"))
    random = np.random.default_rng(0)

    def array(mesh, dims, *axes):
        values = random.standard_normal(dims, np.float32)
        return jax.device_put(values, NamedSharding(mesh, P(*axes)))

    def shards(tree):
        arrays = [{s.device: s.data for s in x.addressable_shards} for x in jax.tree.leaves(tree)]
        return [[np.asarray(each[device]) for each in arrays] for device in devices]

    weights = [array(line, (8, 16)), array(line, (16, 2))]
    programs = {
        "data_parallel": (
            jax.jit(training_step),
            [weights, array(line, (32, 8), "d"), array(line, (32, 2), "d")],
        ),
        "tensor_parallel": (
            jax.jit(lambda x, up, down: jax.nn.relu(x @ up) @ down),
            [array(line, (4, 8)), array(line, (8, 32), None, "d"), array(line, (32, 8), "d")],
        ),
        "matmul_on_a_square": (
            jax.jit(jnp.matmul, out_shardings=NamedSharding(square, P())),
            [array(square, (8, 12), "b", "a"), array(square, (12, 6), "a")],
        ),
        "with_a_large_constant": (
            jax.jit(lambda x: (x * np.sin(np.arange(12, dtype=np.float32))).sum(0)),
            [array(line, (8, 12), "d")],
        ),
        "shard_map": (
            jax.jit(jax.shard_map(every_collective, mesh=line, in_specs=P("d"), out_specs=P("d"))),
            [array(line, (16, 4), "d")],
        ),
    }
    cases, unpartitioned = {}, {}
    for name, (function, arguments) in programs.items():
        lowered = function.lower(*arguments)
        compiled = lowered.compile()
        cases[name] = (
            hlite.jax.partition(function, *arguments),
            shards(arguments),
            shards(compiled(*arguments)),
        )
        unpartitioned[name] = [lowered.as_text(dialect=each) for each in ("hlo", "stablehlo")]
    _, arguments, expected = cases["shard_map"]
    mapped, (whole,) = programs["shard_map"]
    cases["exported_shard_map"] = hlite.jax.export(mapped, whole), arguments, expected
    pmapped, stacked = (
        jax.pmap(descend, "d"),
        [array(line, (4, 8, 2), "d"), array(line, (4, 3, 8), "d")],
    )
    cases["exported_pmap"] = (
        hlite.jax.export(pmapped, *stacked),
        shards(stacked),
        [[own[None]] for own in np.asarray(pmapped(*stacked))],
    )
    Path(path).write_bytes(pickle.dumps((cases, unpartitioned)))
