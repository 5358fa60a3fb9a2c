"""Ordinary JAX scripts, which know nothing of hlite."""

import numpy as np

SCRIPTS = {}


def script(rtol):
    """A script imports, yields, works, and yields numbers that must agree within `rtol`."""

    def register(function):
        SCRIPTS[function.__name__] = function, rtol
        return function

    return register


@script(rtol=1e-3)
def eager_notebook():
    import jax.numpy as jnp

    yield
    rng, findings = np.random.default_rng(0), []
    for rows in range(200, 208):
        table = jnp.asarray(rng.standard_normal((rows, 6)))
        table = table[table[:, 0] > -1]
        scaled = (table - table.mean(0)) / table.std(0)
        weights = jnp.linalg.lstsq(scaled[:, 1:], scaled[:, 0] + scaled[:, 1])[0]
        counts = jnp.histogram(scaled[:, 2], bins=8)[0]
        findings.append(weights[0] + jnp.median(jnp.abs(scaled)) + counts.argmax())
    yield findings


@script(rtol=0.05)
def numpyro_nuts():
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    yield
    rng = np.random.default_rng(0)
    group, x = rng.integers(0, 20, 400), rng.standard_normal((400, 3))
    y = 3 + rng.standard_normal(20)[group] + x @ [1.0, 2.0, 3.0] + rng.standard_normal(400)

    def model():
        centre = numpyro.sample("centre", dist.Normal(0, 10))
        spread, noise = numpyro.sample("scales", dist.HalfNormal(2).expand([2]))
        levels = numpyro.sample("levels", dist.Normal(centre, spread).expand([20]))
        slopes = numpyro.sample("slopes", dist.Normal(0, 5).expand([3]))
        numpyro.sample("y", dist.Normal(levels[group] + x @ slopes, noise), obs=y)

    chain = MCMC(NUTS(model), num_warmup=1000, num_samples=4000, progress_bar=False)
    chain.run(jax.random.key(0))
    yield chain.get_samples()["slopes"].mean(0)


@script(rtol=0.02)
def neural_ode_fit():
    import diffrax
    import equinox as eqx
    import jax
    import jax.numpy as jnp
    import optax

    yield
    ts = jnp.linspace(0, 3, 30)
    angles = jnp.linspace(0, 6, 8)[:, None] + ts
    paths = jnp.stack([jnp.cos(angles), jnp.sin(angles)], -1)
    field, optimizer = eqx.nn.MLP(2, 2, 32, 2, jnp.tanh, key=jax.random.key(0)), optax.adam(3e-3)

    def loss(field):
        def solve(start):
            term, control = (
                diffrax.ODETerm(lambda t, y, _: field(y)),
                diffrax.PIDController(1e-4, 1e-6),
            )
            options = {"saveat": diffrax.SaveAt(ts=ts), "stepsize_controller": control}
            return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 3, 0.1, start, **options).ys

        return ((jax.vmap(solve)(paths[:, 0]) - paths) ** 2).mean()

    @eqx.filter_jit
    def step(field, state):
        value, gradient = eqx.filter_value_and_grad(loss)(field)
        updates, state = optimizer.update(gradient, state)
        return eqx.apply_updates(field, updates), state, value

    state, values = optimizer.init(eqx.filter(field, eqx.is_array)), []
    for _ in range(200):
        field, state, value = step(field, state)
        values.append(float(value))
    yield values[:30:10]


@script(rtol=1e-5)
def stiff_kinetics():
    import diffrax
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    yield

    def rates(t, y, k):
        flows = k * jnp.array([y[0] * y[1], y[2], y[2], y[3] ** 2])
        return jnp.array([[-1, 1, 0, 0], [-1, 1, 1, 0], [1, -1, -1, 0], [0, 0, 1, -2]]) @ flows

    @jax.jit
    def solve(k):
        term, control = diffrax.ODETerm(rates), diffrax.PIDController(1e-8, 1e-11)
        start = jnp.array([1.0, 0.01, 0, 0])
        return diffrax.diffeqsolve(
            term, diffrax.Kvaerno4(), 0, 20, 1e-6, start, k, stepsize_controller=control
        ).ys[0]

    yield sum(solve(jnp.array([1e4, 50, 2 + i / 100, 30])) for i in range(100))


@script(rtol=0.02)
def flax_cnn_training():
    import jax
    import optax
    from flax import nnx

    yield
    rng, rngs = np.random.default_rng(0), nnx.Rngs(0)
    pool = lambda x: nnx.max_pool(nnx.relu(x), (2, 2), (2, 2))
    layers = (
        nnx.Conv(1, 16, (3, 3), rngs=rngs),
        nnx.BatchNorm(16, rngs=rngs),
        pool,
        nnx.Conv(16, 32, (3, 3), rngs=rngs),
    )
    model = nnx.Sequential(
        *layers, pool, lambda x: x.reshape(len(x), -1), nnx.Linear(1568, 10, rngs=rngs)
    )
    optimizer = nnx.Optimizer(model, optax.adamw(1e-4), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimizer, images, labels):
        loss = lambda model: optax.softmax_cross_entropy_with_integer_labels(
            model(images), labels
        ).mean()
        value, gradient = nnx.value_and_grad(loss)(model)
        optimizer.update(model, gradient)
        return value

    images, labels = rng.random((4, 32, 28, 28, 1), np.float32), rng.integers(0, 10, (4, 32))
    yield jax.device_get(
        [step(model, optimizer, images[i % 4], labels[i % 4]) for i in range(150)]
    )[::50]


@script(rtol=1e-3)
def curve_fits():
    import jax
    import jax.numpy as jnp
    import optimistix

    yield
    t, rng = jnp.linspace(0, 4, 80), np.random.default_rng(0)
    curve = lambda p: p[0] * jnp.exp(-p[1] * t) * jnp.cos(p[2] * t) + p[3]
    solver = optimistix.LevenbergMarquardt(1e-4, 1e-4)
    fit = jax.jit(
        lambda y: (
            optimistix.least_squares(
                lambda p, _: curve(p) - y, solver, jnp.array([1, 1, 2.8, 0])
            ).value
        )
    )
    truth = np.asarray(curve(jnp.array([2, 0.5, 3, 1])))
    yield np.mean([fit(truth + 0.02 * rng.standard_normal(80)) for _ in range(2000)], 0)


@script(rtol=1e-3)
def robot_rollouts():
    import jax
    import jax.numpy as jnp
    import mujoco
    from mujoco import mjx

    yield
    link = '<body pos="0 0 -.2"><joint axis="{}" damping=".3"/>'
    link += '<geom size=".03" fromto="0 0 0 0 0 -.2" type="capsule" contype="0"/>'
    chain = "".join(link.format(("1 0 0", "0 1 0")[i % 2]) for i in range(6)) + "</body>" * 6
    model = mjx.put_model(
        mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{chain}</worldbody></mujoco>")
    )

    @jax.jit
    def rollout(angles):
        data = mjx.make_data(model).replace(qpos=angles)
        return jax.lax.fori_loop(0, 500, lambda _, data: mjx.step(model, data), data).qpos

    yield sum(rollout(jnp.full(6, 0.1 + i / 200)) for i in range(40))[:2]
