"""An ordinary script that meets the bug. Run it with JAX_PLATFORMS=hlite JAX_DEBUG_NANS=1."""

import jax.numpy as jnp
from tanks import simulate

print(*simulate(jnp.array([0.9, 2.0, 3.0])))
