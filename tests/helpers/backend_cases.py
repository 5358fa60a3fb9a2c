"""Checks that need a process whose JAX has started on hlite, with four devices."""

import contextlib
import gc
import io
import json
import logging
import os
import pickle
import signal
import threading
import time
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import jax
import jax.extend
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax._src.compiler import get_compile_options
from jax.experimental import checkify, io_callback, serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib.xla_client import DeviceList
from numpy.testing import assert_allclose, assert_array_equal

import hlite
from hlite.api import meshes
from hlite.host.collectives import lockstep

CASES = {}
X = np.float32([1, 2, 3])
GRID = np.arange(32, dtype=np.float32).reshape(4, 8)


def case(function):
    CASES[function.__name__] = function


def run_all():
    """Prints each case's traceback, or "" if it passed."""
    logging.disable(logging.ERROR)  # JAX logs every callback that raises.
    outcomes = {}
    for name, function in CASES.items():
        try:
            function()
            outcomes[name] = ""
        except (Exception, pytest.fail.Exception):
            outcomes[name] = traceback.format_exc()
    print(json.dumps(outcomes))


def aligned(count, offset=0):
    raw = np.zeros(4 * count + 128, np.uint8)
    start = -raw.ctypes.data % 64 + offset
    return raw[start : start + 4 * count].view(np.float32)


def square():
    return Mesh(np.reshape(jax.devices(), (2, 2)), ("x", "y"))


def placed(array, *axes, mesh=None):
    return jax.device_put(array, NamedSharding(mesh or square(), P(*axes)))


def assert_shards(array, expected):
    for shard in array.addressable_shards:
        assert_array_equal(shard.data, expected[shard.index])


# One device.


@case
def it_takes_the_place_of_the_cpu():
    assert [(x.platform, x.device_kind) for x in jax.devices()] == [("cpu", "hlite")] * 4
    assert jax.devices("cpu") == jax.devices("hlite") == jax.devices()
    subnormal = jnp.float32(1e-40)  # XLA would flush it to zero.
    assert subnormal + subnormal == 2 * np.float32(1e-40) != 0


@case
def eager_ops_and_transformations():
    assert_allclose(jnp.sin(X) @ jnp.asarray(X), np.sin(X) @ X, 1e-6)
    assert_allclose(jax.vmap(jax.grad(jnp.tanh))(X), np.cosh(np.float64(X)) ** -2, 1e-5)
    assert jax.lax.fori_loop(0, 5, lambda i, total: total + i, 0) == 10
    assert_array_equal(jnp.arange(5)[jnp.arange(5) > 2], [3, 4])
    assert jnp.zeros((0, 3)).sum(0).shape == (3,)


@case
def linear_algebra():
    matrix = GRID @ GRID.T + np.eye(4, dtype=np.float32) * 100
    assert_allclose(jnp.linalg.solve(matrix, GRID), np.linalg.solve(matrix, GRID), atol=1e-5)
    assert_allclose(jnp.linalg.eigvalsh(matrix), np.linalg.eigvalsh(matrix), 1e-4)


@case
def every_type_goes_in_and_out():
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    narrow = "bfloat16 int2 int4 uint2 uint4 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3fn"
    narrow += " float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
    types = [*names.split(), "complex64", "complex128"]
    types += [getattr(ml_dtypes, name) for name in narrow.split()]
    with jax.enable_x64():
        for dtype in types:
            values = np.float32([[1, 2, -1], [0.5, 1, 4]]).astype(np.int8).astype(dtype)
            result = jax.jit(jnp.transpose)(values)
            assert result.dtype == values.dtype
            assert np.asarray(result).tobytes() == values.T.tobytes()


@case
def jaxlib_knows_a_program_as_if_it_had_compiled_it():
    """Given a module itself, jaxlib reads the types and the donations from that."""
    narrow = "int2 uint2 int4 uint4 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3fn"
    narrow += " float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
    names = [*narrow.split(), "bfloat16", "bool", "int8", "uint16", "float16", "complex64"]
    types = [getattr(jnp, name) for name in names]

    def function(x, y):
        return x + 1, y.sum(), jax.lax.create_token(), [jnp.zeros((0, 300), each) for each in types]

    for x in jnp.array(GRID), placed(GRID, "x", "y"):
        lowered = jax.jit(function, donate_argnums=0).lower(x, X)
        handed = lowered.compile().runtime_executable()
        client, devices = handed.client, handed.local_devices()
        options = get_compile_options(1, len(devices), np.array([[each.id for each in devices]]))
        compiled = client.compile_and_load(lowered.compiler_ir(), DeviceList((*devices,)), options)
        ours, own = [client.serialize_executable(each) for each in (handed, compiled)]
        assert ours.partition(b'["hlite')[0] == own.partition(b'["hlite')[0]


@case
def a_jaxlib_that_reads_another_format_is_told_the_versions():
    from hlite.jax import handover

    with (
        mock.patch.object(handover, "_HEAD", b"\xff"),
        pytest.raises(hlite.UnsupportedError, match="hlite serves JAX"),
    ):
        jax.jit(lambda x: x * 3)(X)


@case
def compiler_options_are_checked_though_ignored():
    def negated(**options):
        return jax.jit(lambda x: -x, compiler_options=options)(X)

    assert_array_equal(negated(xla_embed_ir_in_executable=True), -X)
    with pytest.raises(jax.errors.JaxRuntimeError, match="No such compile option: 'xla_typo'"):
        negated(xla_typo=1)
    with mock.patch("hlite.jax.backend.check_options") as check:
        negated()
    assert not check.called


@case
def numpy_arrays_of_any_strides():
    block = np.arange(3 * 70 * 40, dtype=np.int16).reshape(3, 70, 40)
    views = block.T, block[::-1, ::3], block[..., ::-2], block.transpose(1, 0, 2), block[1, 2, 3]
    for view in (*views, np.broadcast_to(block[0, 0], (5, 40)), block.astype(np.complex64).T):
        assert_array_equal(jax.device_put(view), view, strict=True)


@case
def keys_and_refs():
    bits = jax.random.bits(jax.random.key(0), (2,))
    assert bits.tolist() == [4070199207, 4202968722]  # From XLA:CPU.
    counter = jax.new_ref(jnp.zeros(3))
    add = jax.jit(lambda x: jax.ref.addupdate(counter, ..., x))
    add(X)
    add(X)
    assert_array_equal(counter[...], 2 * X)


@case
def numpy_and_dlpack_take_no_copy():
    array = jnp.asarray(GRID) + 1
    address = array.unsafe_buffer_pointer()
    views = np.asarray(array), np.from_dlpack(array)
    assert [view.ctypes.data for view in views] == [address] * 2
    del array
    jnp.zeros_like(GRID) - 1  # This would be put in that memory, if it had been freed.
    assert_array_equal(views, [GRID + 1] * 2)
    assert jnp.from_dlpack(GRID).unsafe_buffer_pointer() == GRID.ctypes.data
    assert jnp.from_dlpack(GRID, copy=True).unsafe_buffer_pointer() != GRID.ctypes.data
    assert_array_equal(jnp.from_dlpack(GRID.T) + 0, GRID.T)


@case
def a_view_outlives_the_deletion_of_its_array():
    for view_of in np.asarray, np.from_dlpack:
        array = jnp.ones(100_000) + 1
        view = view_of(array)
        array.delete()
        others = [jnp.zeros(100_000) - index for index in range(4)]
        assert (view == 2).all() and others[3][0] == -3


@case
def a_large_constant():
    table = np.arange(100_000, dtype=np.float32)
    compiled = jax.jit(lambda x: x * table).lower(X[1]).compile()
    assert_array_equal(compiled(X[1]), 2 * table)
    assert "multiply" in compiled.as_text()


@case
def a_numpy_array_is_borrowed_only_where_xla_would():
    source = aligned(100, offset=16)
    copied = jax.device_put(source)
    source[:] = 1
    assert not copied.any()
    source = aligned(100)
    borrowed, watch = jax.device_put(source), weakref.ref(source)
    assert borrowed.unsafe_buffer_pointer() == source.ctypes.data
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(borrowed).all() and not source.any()
    del source, borrowed
    gc.collect()
    assert watch() is None


@case
def donation():
    step = jax.jit(lambda x, y: x + y, donate_argnums=0)
    old = jnp.tile(X, (1000, 1))
    address = old.unsafe_buffer_pointer()
    new = step(old, X)
    assert old.is_deleted() and new.unsafe_buffer_pointer() == address
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        step(old, X)
    view = np.asarray(new)
    assert (step(new, X) == 3 * X).all() and (view == 2 * X).all()
    with pytest.raises((RuntimeError, ValueError), match="also passed"):
        step(*[jnp.asarray(X)] * 2)


@case
def checks_for_bad_values():
    with jax.debug_nans(), pytest.raises(FloatingPointError, match="log"):
        jax.jit(lambda x: jnp.log(-x) + 1)(X)
    checked = checkify.checkify(lambda x, i: x[i], checkify.index_checks)
    assert "out-of-bounds" in jax.jit(checked)(jnp.asarray(X), 7)[0].get()


@case
def debug_nans_reports_the_line_the_iteration_and_the_operand():
    def step(budget, _):
        return budget - 1, jnp.sqrt(budget)

    def spend(budget, length=8):
        return jax.lax.scan(step, budget, length=length)

    jitted = jax.jit(spend, static_argnames="length")
    report = rf"(?s)cases.py:{step.__code__.co_firstlineno + 1} in .*iteration 3\n.* = -0.5, from"
    for function in spend, partial(jitted, length=9), jax.grad(lambda x: spend(x)[1].sum()):
        for is_first_call in True, False:
            with jax.debug_nans():
                if not is_first_call:
                    function(jnp.float32(100))
                with pytest.raises(FloatingPointError, match=report) as raised:
                    function(jnp.float32(2.5))
            assert str(raised.value).count("NaN made by") == 1
            assert "nans.py" not in str(raised.value)
    (equation,) = jax.make_jaxpr(lambda x: jitted(x))(X).eqns
    assert "backend_cases.py" in jax.extend.source_info_util.summarize(equation.source_info)
    with jax.debug_infs(), pytest.raises(FloatingPointError, match="Infinity made by %exp"):
        jax.jit(lambda x: jnp.exp(50 * x) + 1)(X)


@case
def the_tools_take_functions_here_too():
    line = Mesh(jax.devices(), "i")
    mapped = jax.shard_map(lambda x: jnp.log(x - 1), mesh=line, in_specs=P("i"), out_specs=P("i"))
    (finding,) = hlite.debug.nan(mapped, jax.device_put(GRID, NamedSharding(line, P("i"))))
    assert (finding.site.instruction.opcode, finding.operands[0].value) == ("log", -1)


@case
def ahead_of_time():
    compiled = (
        jax.jit(lambda x, y: jnp.sin(x @ y.T) @ y, donate_argnums=0).lower(GRID, GRID).compile()
    )
    assert "sine" in compiled.as_text()
    assert compiled.cost_analysis()["flops"] == 2 * (2 * 4 * 4 * 8)
    assert jax.jit(jnp.add).lower(X, X).cost_analysis()["flops"] == 3
    memory = compiled.memory_analysis()
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (256, 128)
    assert memory.temp_size_in_bytes >= 64
    assert compiled.output_formats.layout.major_to_minor == (0, 1)
    saved = serialize_executable.serialize(compiled)
    loaded = serialize_executable.deserialize_and_load(*saved, execution_devices=jax.devices()[:1])
    assert_allclose(loaded(GRID, GRID), np.sin(GRID @ GRID.T) @ GRID, 1e-4)
    assert_array_equal(pickle.loads(pickle.dumps(jnp.asarray(X))), X)


@case
def a_module_given_straight_to_the_client():
    device = jax.devices()[2]
    options = jax.extend.backend.get_compile_options(1, 1, np.array([[device.id]]))
    text = jax.jit(jnp.negative).lower(X).as_text()
    loaded = device.client.compile_and_load(text, [device], options)
    (result,) = loaded.execute([jax.device_put(X, device)])
    assert result.device == device
    assert_array_equal(result, -X)


@case
def a_foreign_target_is_named_with_its_line():
    def function(x):
        return jax.ffi.ffi_call("my_kernel", x)(x)

    line = function.__code__.co_firstlineno + 1
    with pytest.raises(jax.errors.JaxRuntimeError, match=rf"backend_cases.py:{line}: .*my_kernel"):
        jax.jit(lambda x: jax.jit(jnp.cos)(x) + function(x))(X)


@case
def too_much_memory_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jnp.ones((1 << 20, 1 << 20))


@case
def ctrl_c_stops_a_loop():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    forever = lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x)  # noqa: E731
    on_each = jax.shard_map(forever, mesh=square(), in_specs=P(("x", "y")), out_specs=P(("x", "y")))
    for function in jax.jit(forever), jax.jit(on_each):
        function(np.full(4, 5, np.float32))
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            function(np.zeros(4, np.float32))
        assert function(np.full(4, 5, np.float32)).sum() == 20


@case
def memory_stays_flat():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    if not os.path.exists("/proc/self/statm"):
        return
    step, x, sizes = jax.jit(lambda x, y: (x + y, x * y)), jnp.asarray(X), []
    for _ in range(3):
        for _ in range(10_000):
            np.asarray(step(x, X)[0])
        sizes.append(resident())
    assert sizes[2] - sizes[1] < 10_000 * 32


@case
def threads_compile_and_run_at_once():
    def work(count):
        return float(jax.jit(lambda x: (x * count).sum())(jnp.ones(count)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 13))) == [count**2 for count in range(1, 13)]


@case
def xla_is_still_there_to_compare_with():
    from hlite.debug.xla import XlaExecutable

    module = hlite.parse(hlite.jax.export(lambda x: x + x, X))
    assert XlaExecutable(module)(np.full(3, 1e-40, np.float32)).tolist() == [0, 0, 0]
    inverse = hlite.parse(hlite.jax.export(jnp.linalg.inv, np.diag(X)))
    assert_allclose(XlaExecutable(inverse)(np.diag(X)), np.diag(1 / X), 1e-6)
    text = hlite.jax.partition(jnp.sum, placed(GRID, "x", "y"))
    assert hlite.parse(text).entry.parameter_shapes[0].dims == (2, 4)


# Callbacks.


@case
def ordered_effects_keep_their_order():
    seen = []

    @jax.jit
    def function(x):
        def step(i, x):
            io_callback(lambda i: seen.append(int(i)), None, i, ordered=True)
            jax.debug.print("{}", i, ordered=True)
            return jax.pure_callback(lambda x: np.asarray(jnp.asarray(x) * 2), x, x)

        return jax.lax.fori_loop(0, 3, step, x)

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert_array_equal(function(function(X)), 64 * X)
        jax.effects_barrier()
    assert seen == [0, 1, 2] * 2 and printed.getvalue() == "0\n1\n2\n" * 2


@case
def a_callback_that_raises():
    def fail(x):
        raise KeyError("the reason")

    def checked(x):
        return jax.lax.cond(x[0] > 1, lambda: jax.pure_callback(fail, x, x), lambda: x)

    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?s)in fail.*KeyError: 'the reason'"):
        jax.jit(checked)(X + 1)
    assert_array_equal(jax.jit(checked)(X), X)


@case
def ctrl_c_in_a_callback():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jax.jit(lambda x: io_callback(interrupted, x, x))(X)


@case
def a_callback_goes_with_its_function():
    def callback(x):
        return x

    function, watch = jax.jit(partial(jax.pure_callback, callback, X)), weakref.ref(callback)
    assert_array_equal(function(X), X)
    del function, callback
    jax.clear_caches()
    gc.collect()
    jnp.ones(7).block_until_ready()
    assert watch() is None


# Several devices.


@case
def work_stays_on_its_device():
    device = jax.devices()[3]
    assert (jax.device_put(X, device) + 1).device == device
    host = jax.sharding.SingleDeviceSharding(device, memory_kind="pinned_host")
    assert jax.jit(jnp.negative, out_shardings=host)(X).sharding == host


@case
def shardings_are_carried_through():
    turned = Mesh(np.reshape(jax.devices()[::-1], (2, 2)).T, ("x", "y"))
    for mesh in square(), turned:
        for axes in ("x", None), (None, "y"), ("y", "x"), (("y", "x"), None), (None, None):
            result = jax.jit(lambda x: (2 * x).T)(placed(GRID, *axes, mesh=mesh))
            assert result.sharding.is_equivalent_to(NamedSharding(mesh, P(*axes[::-1])), 2)
            assert_shards(result, 2 * GRID.T)
            assert_shards(result + result, 4 * GRID.T)
    assert jax.jit(lambda x: None, keep_unused=True)(placed(GRID, "x")) is None


@case
def shards_are_donated():
    wide = np.tile(GRID, 100)
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    first = step(placed(wide, ("x", "y")))
    address = first.addressable_data(0).unsafe_buffer_pointer()
    kept = np.asarray(step(placed(wide, "x")).addressable_data(1))
    second = step(first)
    assert first.is_deleted() and second.addressable_data(0).unsafe_buffer_pointer() == address
    assert_shards(second, wide + 2)
    assert_array_equal(kept, wide[:2] + 1)
    assert jax.jit(jnp.max, donate_argnums=0)(second) == 33 and not second.is_deleted()


@case
def a_function_with_its_own_partitioning_runs_whole():
    running = custom_partitioning(lambda x: jnp.cumsum(x, 1))
    running.def_partition(partition=None, sharding_rule="i j -> i j")
    assert_shards(jax.jit(running)(placed(GRID, "x")), GRID.cumsum(1))


@case
def terms_of_a_sum_go_in_and_out():
    with jax.set_mesh(jax.make_mesh((2, 2), ("x", "y"), (jax.sharding.AxisType.Explicit,) * 2)):
        left, right = jax.device_put(GRID, P("y", "x")), jax.device_put(GRID.T, P("x"))
        terms = jnp.dot(left, right, out_sharding=P("y", unreduced={"x"}))
        assert terms.sharding.spec.unreduced == {"x"}
        assert_array_equal(jax.reshard(terms + terms, P()), 2 * GRID @ GRID.T)
        total = jax.shard_map(partial(jax.lax.psum, axis_name="x"), out_specs=P("y"))
        assert_array_equal(jax.jit(total)(terms), GRID @ GRID.T)
        if jax.__version_info__ < (0, 11):  # Later ones make no such array from its shards.
            parts = [
                jax.device_put(GRID[i % 2 * 2 :][:2, :4] + i // 2, shard.device)
                for i, shard in enumerate(terms.addressable_shards)
            ]
            given = jax.make_array_from_single_device_arrays(terms.shape, terms.sharding, parts)
            assert_array_equal(jax.jit(total)(given), 2 * GRID[:, :4] + 1)


@case
def pmap_with_collectives_in_a_loop():
    def body(x):
        ring = [(i, (i + 1) % 4) for i in range(4)]
        passed = jax.lax.fori_loop(0, 3, lambda _, x: jax.lax.ppermute(x, "i", ring), x)
        return passed, jax.lax.psum(x, "i") + jax.lax.axis_index("i")

    passed, total = jax.pmap(body, "i")(GRID)
    assert_array_equal(passed, np.roll(GRID, 3, 0))
    assert_array_equal(total, GRID.sum(0) + np.arange(4)[:, None])
    assert "all-reduce" in jax.pmap(body, "i").lower(GRID).compile().as_text()


@case
def loops_with_collectives_are_written_out_if_devices_leave_them_together():
    def nested(x):
        def outer(carry, step):
            shared, late, _ = carry  # `late` first differs between devices on the second trip.
            mine = jax.lax.fori_loop(0, 3, lambda i, y: y + jax.lax.psum(y, "y") + i, x + late)
            noise = jax.lax.fori_loop(0, 2, lambda i, y: y * 2 + step, x)
            return (shared + jax.lax.pmax(mine, ("x", "y")), carry[2], mine + noise), shared

        (shared, late, mine), seen = jax.lax.scan(
            outer, (jnp.zeros(x.shape, int),) * 3, jnp.arange(4)
        )
        return shared + late + mine + seen.sum(0)

    def until(axes):
        def body(x):
            def goes_on(x):
                return jax.lax.pmax(x.max(), axes) < 2000

            return jax.lax.while_loop(goes_on, lambda x: x + jax.lax.psum(x, "y"), x)

        return body

    x = np.int32(GRID)
    for body, is_written_out in (nested, True), (until(("x", "y")), True), (until("y"), False):
        spec = P("x", "y")
        mapped = jax.shard_map(body, mesh=square(), in_specs=spec, out_specs=spec, check_vma=False)
        tiles = x.reshape(2, 2, 2, 4).swapaxes(1, 2)
        expected = jax.vmap(jax.vmap(body, axis_name="y"), axis_name="x")(tiles)
        with mock.patch.object(meshes, "_ManualStep", wraps=meshes._ManualStep) as replicas:
            assert_array_equal(jax.jit(mapped)(x), expected.swapaxes(1, 2).reshape(4, 8))
        assert replicas.called != is_written_out


@case
def collectives_give_the_same_bits_written_out_and_on_replicas():
    def body(x):
        return (
            jax.lax.psum(x, ("y", "x")),
            jax.lax.all_gather(x, "x", axis=1, tiled=True),
            jax.lax.psum_scatter(x, "y", scatter_dimension=1, tiled=True),
            jax.lax.all_to_all(x, "x", 1, 0, tiled=True),
            jax.lax.ppermute(x, "y", [(0, 1)]) + jax.lax.axis_index(("y", "x")),
        )

    x = np.random.default_rng(0).standard_normal((4, 8), np.float32)
    (a, b), (c, d) = [np.hsplit(half, 2) for half in np.vsplit(x, 2)]  # [[a, b], [c, d]] is x.
    left, right = partial(np.take, indices=[0, 1], axis=1), partial(np.take, indices=[2, 3], axis=1)
    expected = (
        np.tile(a + c + b + d, (2, 2)),
        np.tile(np.block([a, c, b, d]), (2, 1)),
        np.block([[a + b], [c + d]]),
        np.block(
            [[half(one), half(other)] for half in (left, right) for one, other in ((a, b), (c, d))]
        ),
        np.block([[0 * a, a + 2], [0 * c + 1, c + 3]]),
    )
    mapped = jax.shard_map(body, mesh=square(), in_specs=P("x", "y"), out_specs=P("x", "y"))
    for most in lockstep.MOST_INSTRUCTIONS, 0:
        with mock.patch.object(lockstep, "MOST_INSTRUCTIONS", most):
            for pair in zip(hlite.jax.jit(mapped)(x), expected, strict=True):
                assert_array_equal(*pair)


@case
def shard_map_inside_a_loop_and_under_grad():
    @partial(jax.shard_map, mesh=square(), in_specs=P("y", "x"), out_specs=P("y"))
    def row_sums(x):
        return jax.lax.psum((x * x).sum(1), "x")

    total = jax.jit(lambda x: jax.lax.fori_loop(0, 3, lambda _, t: t + row_sums(x).sum(), 0.0))
    assert total(GRID) == 3 * (GRID**2).sum()
    assert_array_equal(jax.grad(total)(GRID), 6 * GRID)


@case
def shard_map_inside_shard_map():
    def inner(x):
        return x + 100 * jax.lax.axis_index("x") + 1000 * jax.lax.axis_index("y")

    def outer(x):
        return jax.shard_map(inner, in_specs=P(None, "y"), out_specs=P("y"), axis_names={"y"})(x)

    with jax.set_mesh(square()):
        result = jax.jit(jax.shard_map(outer, in_specs=P("x"), out_specs=P("x"), axis_names={"x"}))(
            placed(GRID)
        )
    tiles = [GRID[2 * x :][:2, 4 * y :][:, :4] + 100 * x + 1000 * y for x in (0, 1) for y in (0, 1)]
    assert_array_equal(result, np.concatenate(tiles))


@case
def each_device_calls_back():
    seen, everyone = [], threading.Barrier(4, timeout=60)

    def record(x):
        everyone.wait()
        seen.append(float(x[0]))

    jax.pmap(lambda x: jax.debug.callback(record, x))(GRID)
    assert sorted(seen) == GRID[:, 0].tolist()


@case
def a_callback_computes_outside_the_mesh():
    def double(x):
        return jax.pure_callback(lambda x: x * 2, x, x)

    with jax.set_mesh(square()):
        mapped = partial(jax.shard_map, double, in_specs=P("x"), out_specs=P("x"))
        for function in jax.jit(double), jax.jit(mapped()), mapped(check_vma=False), mapped():
            assert_array_equal(function(placed(GRID, "x")), 2 * GRID)


@case
def devices_keep_what_a_callback_gave_each_outside_jit():
    """Op by op, JAX declares the callback's result replicated, though it is not."""

    def body(x):
        doubled = jax.pure_callback(lambda x: x * 2, x, x)
        total, rest = jnp.divmod(doubled + 1, 4)
        return total * 4 + rest, jax.lax.psum(doubled + x, "x")

    for order in [0, 1, 2, 3], [2, 0, 3, 1]:
        mesh = Mesh(np.array(jax.devices())[order].reshape(2, 2), ("x", "y"))
        mapped = jax.shard_map(
            body, mesh=mesh, in_specs=P("x", "y"), out_specs=(P("x", "y"), P(None, "y"))
        )
        odd, total = mapped(GRID)
        assert_array_equal(odd, 2 * GRID + 1)
        assert_array_equal(total, 3 * (GRID[:2] + GRID[2:]))


@case
def a_result_of_a_callback_may_not_differ_where_it_is_declared_replicated():
    def body(x):
        return jax.pure_callback(lambda x: x * 2, x, x)

    mapped = jax.shard_map(body, mesh=square(), in_specs=P("x"), out_specs=P(), check_vma=False)
    with pytest.raises(jax.errors.JaxRuntimeError, match="name every axis"):
        jax.jit(mapped)(GRID)


@case
def a_sharding_inside_a_program_can_be_asked_for():
    shardings, tiles = [], []

    @jax.jit
    def function(x):
        jax.debug.inspect_array_sharding((2 * x).T, callback=shardings.append)
        jax.debug.callback(lambda tile: tiles.append(float(tile.sum())), x + 1, partitioned=True)

    function(placed(GRID, ("x", "y")))
    assert shardings[0].is_equivalent_to(NamedSharding(square(), P(None, ("x", "y"))), 2)
    assert tiles == (GRID + 1).sum(1).tolist()


@case
def one_device_fails():
    def fail_on_one(x):
        time.sleep(0.01)
        if x[0] == 8:
            raise KeyError("the reason")
        return x

    function = jax.pmap(lambda x: jax.lax.psum(io_callback(fail_on_one, x, x), "i"), "i")
    with pytest.raises(jax.errors.JaxRuntimeError, match="the reason"):
        function(GRID)
    assert_array_equal(function(GRID + 1)[0], GRID.sum(0) + 4)


@case
def replicas_take_a_program_straight_from_jax():
    def step(x, weights):
        return jax.lax.pmean(x @ weights * X[0], "i"), -x

    line = Mesh(jax.devices(), "i")
    mapped = jax.shard_map(step, mesh=line, in_specs=(P("i"), P()), out_specs=(P(), P("i")))
    module = hlite.parse(hlite.jax.export(jax.jit(mapped), GRID, GRID.T))
    results = hlite.run_replicas(module, [[row[None], GRID.T] for row in GRID])
    for (mean, negated), row in zip(results, GRID):
        assert_array_equal(mean[0], (GRID @ GRID.T).mean(0))
        assert_array_equal(negated[0], -row)
    pmapped = hlite.parse(jax.pmap(partial(jax.lax.pmax, axis_name="i"), "i").lower(GRID).as_text())
    assert_array_equal(hlite.run_replicas(pmapped, [[x[None]] for x in GRID]), [GRID[3:]] * 4)
    more = hlite.parse(hlite.jax.export(lambda *args: mapped(*args)[1].sum(), GRID, GRID.T))
    with pytest.raises(hlite.UnsupportedError, match="has not been partitioned"):
        hlite.run_replicas(more, [[row[None], GRID.T] for row in GRID])
    assert_array_equal(hlite.jax.jit(mapped)(GRID, GRID.T)[0][0], (GRID @ GRID.T).mean(0))
