"""Writes a model-predictive controller, which swings a pendulum up and holds it, as StableHLO."""

import jax
import jax.numpy as jnp
import numpy as np

import hlite.jax

HORIZON, SECONDS, MOST_TORQUE = 40, 0.05, 4.0


def cost(torques, state):
    """Of a course of torques. The angle is 0 where the pendulum hangs."""

    def advance(state, torque):
        angle, speed = state
        speed += SECONDS * (torque - 9.81 * jnp.sin(angle) - 0.1 * speed)
        angle += SECONDS * speed
        return jnp.stack([angle, speed]), 1 + jnp.cos(angle) + 0.02 * speed**2 + 0.001 * torque**2

    return jax.lax.scan(advance, state, torques)[1].sum()


def control(torques, state):
    """Improves the planned torques by gradient descent, and takes the first."""

    def improve(_, torques):
        slope = jax.grad(cost)(torques, state)
        step = 0.5 * slope / jnp.maximum(jnp.abs(slope).max(), 0.5)
        return jnp.clip(torques - step, -MOST_TORQUE, MOST_TORQUE)

    torques = jax.lax.fori_loop(0, 30, improve, torques)
    return {"torque": torques[0], "torques": jnp.append(torques[1:], 0)}


arguments = np.zeros(HORIZON, np.float32), np.zeros(2, np.float32)
hlite.jax.export(control, *arguments, path="controller.mlir")
