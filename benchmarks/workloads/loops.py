"""Long loops of small values, as simulation and statistics write them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads.common import Suite, dense, normal

WORKLOADS = Suite()
workload = WORKLOADS.register


@workload("scalar")
def collatz(rng):
    def steps(n):
        halve_or_triple = lambda s: (jnp.where(s[0] % 2 == 0, s[0] // 2, 3 * s[0] + 1), s[1] + 1)
        return lax.while_loop(lambda s: s[0] != 1, halve_or_triple, (n, 0))[1]

    return lambda starts: lax.map(steps, starts), (np.arange(1, 5001, dtype=np.int32),)


@workload("scalar", rtol=1e-9, x64=True)
def garch_likelihood_gradient(rng):
    def loss(p, returns):
        def step(variance, r):
            return p[0] + p[1] * r * r + p[2] * variance, jnp.log(variance) + r * r / variance

        return lax.scan(step, 1.0, returns)[1].sum()

    return jax.grad(loss), (np.array([0.1, 0.1, 0.8]), rng.standard_normal(50_000))


@workload("scalar")
def edit_distance(rng):
    def distance(a, b):
        def row(above, x):
            def cell(left, column):
                y, up, diagonal = column
                best = jnp.minimum(jnp.minimum(left, up) + 1, diagonal + (x != y))
                return best, best

            first = above[0] + 1
            return jnp.append(first, lax.scan(cell, first, (b, above[1:], above[:-1]))[1]), None

        return lax.scan(row, jnp.arange(len(b) + 1), a)[0][-1]

    return distance, tuple(rng.integers(0, 4, (2, 600), np.int32))


@workload("scalar")
def indexed_updates(rng):
    def run(x, pairs):
        return lax.scan(lambda x, p: (x.at[p[0]].add(x[p[1]]), None), x, pairs)[0]

    return run, (rng.integers(0, 9, 1000, np.int32), rng.integers(0, 1000, (100_000, 2), np.int32))


@workload("small", rtol=1e-3)
def damped_chain_16(rng):
    def step(_, state):
        x, v = state
        v = 0.999 * v + 0.01 * (jnp.roll(x, 1) + jnp.roll(x, -1) - 2 * x - jnp.sin(x))
        return x + 0.01 * v, v

    return lambda x, v: lax.fori_loop(0, 3000, step, (x, v)), (
        normal(rng, 16, scale=0.3),
        normal(rng, 16, scale=0.1),
    )


@workload("small", rtol=1e-7, x64=True)
def kepler_leapfrog_5_bodies(rng):
    def pull(x):
        d = x[None] - x[:, None]
        return (d * ((d * d).sum(-1, keepdims=True) + 0.5) ** -1.5).sum(1)

    def step(state, _):
        v = state[1] + 1e-3 * pull(state[0])
        return (state[0] + 1e-3 * v, v), None

    return lambda x, v: lax.scan(step, (x, v), length=5000)[0], tuple(
        rng.standard_normal((2, 5, 3))
    )


@workload("small", rtol=1e-3)
def metropolis_10(rng):
    def step(x, key):
        move, accept = jax.random.split(key)
        proposal = x + 0.25 * jax.random.randint(move, x.shape, -2, 3)
        odds = (x * x).sum() - (proposal * proposal).sum()
        x = jnp.where(jax.random.randint(accept, (), -64, 0) < 16 * odds, proposal, x)
        return x, x

    return lambda x: lax.scan(step, x, jax.random.split(jax.random.key(0), 3000))[1], (
        np.zeros(10, np.float32),
    )


@workload("small", rtol=1e-3)
def gru_24_gradient(rng):
    def loss(w, xs):
        def step(h, x):
            keep, reset = jnp.split(jax.nn.sigmoid(jnp.append(h, x) @ w[0]), 2)
            h = keep * h + (1 - keep) * jnp.tanh(jnp.append(reset * h, x) @ w[1])
            return h, h[0]

        return (lax.scan(step, jnp.zeros(24), xs)[1] ** 2).sum()

    return jax.grad(loss), ((dense(rng, 28, 48), dense(rng, 28, 24)), normal(rng, 1000, 4))


@workload("linalg", rtol=1e-8, x64=True)
def kalman_filter_4(rng):
    def run(a, h, ys):
        def step(state, y):
            m, p = a @ state[0], a @ state[1] @ a.T + jnp.eye(4)
            gain = jnp.linalg.solve(h @ p @ h.T + jnp.eye(2), h @ p).T
            return (m + gain @ (y - h @ m), p - gain @ h @ p), m

        return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), ys)[1]

    return run, (
        0.3 * rng.standard_normal((4, 4)),
        rng.standard_normal((2, 4)),
        rng.standard_normal((2000, 2)),
    )


@workload("linalg", rtol=1e-8, x64=True)
def lyapunov_qr_3(rng):
    def step(q, jacobian):
        q, r = jnp.linalg.qr(jacobian @ q)
        return q, jnp.log(jnp.abs(jnp.diag(r)))

    return lambda js: lax.scan(step, jnp.eye(3), js)[1].mean(0), (
        rng.standard_normal((2000, 3, 3)),
    )


@workload("linalg", rtol=1e-3)
def power_iteration_32(rng):
    def run(a, x):
        return lax.fori_loop(0, 5000, lambda _, x: (y := a @ x) / jnp.linalg.norm(y), x)

    return run, (rng.random((32, 32), np.float32), np.ones(32, np.float32))


@workload("linalg", rtol=1e-3)
def split_step_fft_64(rng):
    def run(psi, phase):
        step = lambda _, p: jnp.fft.ifft(phase * jnp.fft.fft(p * jnp.exp(0.01j * jnp.abs(p) ** 2)))
        return lax.fori_loop(0, 1000, step, psi)

    phase = np.exp(-0.02j * np.fft.fftfreq(64, 1 / 8) ** 2).astype(np.complex64)
    return run, ((1 / np.cosh(np.linspace(-8, 8, 64))).astype(np.complex64), phase)
