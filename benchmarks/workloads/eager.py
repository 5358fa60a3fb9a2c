"""Single ops on small arrays, as eager code and most of JAX's own tests make them."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads.common import Suite, Workload, normal

WORKLOADS = Suite()


def add(name, function, *shapes):
    def make(rng):
        return function, tuple(normal(rng, *dims) for dims in shapes)

    WORKLOADS.add(Workload(name, "eager", make, 1e-5, False))


add("negate", lax.neg, (7,))
add("add", lax.add, (3, 4), (3, 4))
add("multiply_scalars", lax.mul, (), ())
add("compare", lax.lt, (100,), (100,))
add("exponential", lax.exp, (5, 6))
add("convert", lambda x: x.astype(np.int32), (2, 3, 4))
add("broadcast", lambda x: lax.broadcast(x, (8,)), (5,))
add("reshape", lambda x: x.reshape(6, 4), (2, 12))
add("transpose", jnp.transpose, (9, 4))
add("slice", lambda x: x[2:7], (10, 3))
add("concatenate", lambda x, y: lax.concatenate([x, y], 0), (4,), (9,))
add("sum", jnp.sum, (6, 7))
add("maximum_of_rows", lambda x: x.max(1), (8, 20))
add("dot", lax.dot, (4, 5), (5, 3))
