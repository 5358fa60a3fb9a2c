"""The CUDA executor: device arrays, DLPack, loops, the cache, and the ways that a call fails."""

import ctypes
import gc
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
import pytest
from jax import lax

import hlite
from cuda_cases import collatz, module_of, needs_device, needs_double, needs_gpu
from hlite.cuda import DeviceArray, bitonic, core, to_device
from subprocesses import run_python

pytestmark = needs_device

X = np.arange(600, dtype=np.float32).reshape(20, 30)


def compiled(function, *arguments, **options):
    return hlite.compile(module_of(function, *arguments), device="cuda", **options)


@pytest.fixture(scope="module")
def axpy():
    return compiled(lambda x, y: 2 * x + y, X, X)


def counter(name):
    """One of the variables that the test double exports."""
    folder = os.environ["HLITE_CUDA_LIBRARIES"]
    return ctypes.c_int64.in_dll(ctypes.CDLL(f"{folder}/libcuda.so.1"), f"double_{name}")


def test_results_are_where_the_arguments_are(axpy):
    assert type(axpy(X, X)) is np.ndarray
    on_device = axpy(axpy.on_device(X, X), X[::-1])
    assert (type(on_device), on_device.shape, on_device.dtype) == (DeviceArray, X.shape, X.dtype)
    np.testing.assert_array_equal(on_device, 6 * X + X[::-1])


def test_a_device_array_of_the_wrong_type_is_refused(axpy):
    with pytest.raises(hlite.ArgumentError, match=r"parameter 1.*f64\[20,30\]"):
        axpy(X, to_device(X.astype(np.float64)))


def test_running_out_of_host_memory_is_a_limit_error_in_either_call(axpy):
    class Vast:
        def __array__(self, *arguments, **options):
            raise MemoryError

    for call in axpy, axpy.on_device:
        with pytest.raises(hlite.LimitError, match="out of memory"):
            call(Vast(), X)


def test_bound_and_pickled_executables_stay_on_the_gpu(axpy):
    result = pickle.loads(pickle.dumps(axpy.bind({1: to_device(X)})))(to_device(X))
    assert type(result) is DeviceArray
    np.testing.assert_array_equal(result, 3 * X)


def test_only_a_donated_array_is_updated_in_place():
    update = compiled(lambda x, y: lax.dynamic_update_slice(x, y[:1] + 1, (3, 0)), X, X, donate=0)
    expected = np.concatenate([X[:3], X[:1] + 1, X[4:]])
    donated, other = to_device(X), to_device(X)
    result = update(donated, other)
    assert result.memory.address == donated.memory.address
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(update(other, other), expected)
    np.testing.assert_array_equal(other, X)


def test_threads_share_an_executable(axpy):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: axpy(X + i, X), range(40)))
    np.testing.assert_array_equal(results, [3 * X + 2 * i for i in range(40)])


def test_tf32_is_used_only_on_request():
    a = np.random.default_rng(0).uniform(1, 2, (128, 128)).astype(np.float32)
    exact = a.astype(np.float64) @ a
    plain, rough = (compiled(lambda a: a @ a, a, tf32=tf32)(a) for tf32 in (False, True))
    assert np.abs(plain / exact - 1).max() < 3e-6 < np.abs(rough / exact - 1).max() < 3e-3


def test_a_handler_runs_on_the_host_and_its_exception_is_the_cause():
    module = hlite.parse("""HloModule m
        ENTRY e {
          x = f32[20,30] parameter(0)
          t = f32[30,20] transpose(x), dimensions={1,0}
          c = f32[30,20] custom-call(t), custom_call_target="f"
          ROOT r = f32[30,20] add(c, t)
        }""")
    run = hlite.compile(module, device="cuda", custom_calls={"f": lambda _, x: x * x})
    np.testing.assert_array_equal(run(X), (X * X + X).T)
    with pytest.raises(hlite.ExecutionError) as raised:
        hlite.compile(module, device="cuda", custom_calls={"f": lambda _, x: 1 / 0})(X)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("size", [3, 50_000], ids=["in_one_kernel", "by_launches"])
@pytest.mark.parametrize("is_counted", [False, True])
def test_a_long_loop_times_out_and_the_gpu_goes_on(size, is_counted, axpy):
    def long(x):
        if is_counted:
            return lax.fori_loop(0, 2**31 - 1, lambda _, x: x[::-1] + 1, x)
        return lax.while_loop(lambda x: x[0] >= 0, lambda x: x + 1, x)

    x = np.zeros(size, np.float32)
    run = compiled(long, x, timeout=0.05)
    for _ in range(2):
        with pytest.raises(hlite.LimitError, match="timeout"):
            run(x)
    np.testing.assert_array_equal(axpy(X, X), 3 * X)


def chain(x):
    """Six launches, none small enough to merge."""
    for _ in range(6):
        x = x[::-1] + 1
    return x


def test_replayed_graphs_follow_their_arguments():
    inputs = [np.arange(9000, dtype=np.float32) * n for n in range(20)]
    run, on_device = compiled(chain, inputs[0]), list(map(to_device, inputs))
    for n in [0, 1] * 4 + [*range(20)] * 2 + [0] * 3:
        np.testing.assert_array_equal(run(on_device[n]), inputs[n] + 6)


def test_threads_share_graphs():
    x = np.arange(9000, dtype=np.float32)
    run = compiled(chain, x)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: run(x + i), range(60)))
    np.testing.assert_array_equal(results, [x + i + 6 for i in range(60)])


def count(name, call):
    before = counter(name).value
    call()
    return counter(name).value - before


@needs_double
def test_calls_on_the_same_buffers_become_one_graph():
    x = to_device(np.zeros(9000, np.float32))
    run = compiled(chain, np.asarray(x))
    submissions = [count("submissions", lambda: run(x)) for _ in range(5)]
    assert submissions[0] >= 6 and submissions[-1] == 1


@needs_double
def test_a_loop_of_small_values_is_one_kernel():
    run, start = compiled(collatz, np.int32(27)), to_device(np.int32(27))
    assert count("submissions", lambda: run(start)) == 1
    assert count("waits", lambda: run(start)) <= 2
    assert run(np.int32(27)) == (1, 111)


@needs_double
def test_the_double_refuses_too_much_shared_memory(monkeypatch):
    monkeypatch.setattr(bitonic, "_TILE_BYTES", 64 << 10)
    keys = np.zeros((3, 2000))
    with pytest.raises(hlite.ExecutionError, match="CUDA error 701"):
        compiled(lambda keys: lax.sort(tuple(keys), num_keys=3), keys)(keys)


def test_a_program_larger_than_the_gpu_is_refused():
    with pytest.raises(hlite.LimitError, match="GPU memory"):
        compiled(lambda x: jax.numpy.broadcast_to(x, (1 << 30, *x.shape)), X)


def test_the_cache_is_used_and_a_damaged_entry_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("HLITE_CUDA_CACHE", str(tmp_path))
    compiled(lambda x: -x, X)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    compiled(lambda x: -x, X)
    monkeypatch.setattr(core.executor(), "compile", None)
    np.testing.assert_array_equal(compiled(lambda x: -x, X)(X), -X)


def test_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("HLITE_CUDA_CACHE", str(tmp_path))
    monkeypatch.setattr(core, "MOST_CACHE_BYTES", 10)
    np.testing.assert_array_equal(compiled(lambda x: -x, X)(X), -X)
    assert not list(tmp_path.iterdir())


@needs_double
def test_a_counted_loop_neither_waits_nor_copies_its_state():
    def fill(x):
        row = jax.numpy.ones((1, 5000), x.dtype)
        return lax.fori_loop(0, 100, lambda i, x: lax.dynamic_update_slice(x, row * i, (i, 0)), x)

    state = np.zeros((100, 5000), np.float32)
    run, on_device = compiled(fill, state, donate=0), to_device(state)
    waits = counter("waits").value
    result = run(on_device)
    assert counter("waits").value - waits == 1
    assert result.memory.address == on_device.memory.address
    np.testing.assert_array_equal(np.asarray(result)[:, 7], np.arange(100))


@needs_double
def test_running_out_of_memory_is_an_error_and_leaks_nothing(axpy, monkeypatch):
    gc.collect()
    allocated, free = counter("allocated_bytes").value, counter("free_bytes")
    monkeypatch.setattr(free, "value", 2 * X.nbytes)
    with pytest.raises(hlite.LimitError, match=r"allocating 2400 bytes .* out of memory"):
        axpy(X, X)
    gc.collect()
    assert counter("allocated_bytes").value == allocated


@needs_double
def test_a_failed_kernel_is_an_error(axpy):
    x = to_device(X)
    counter("failure").value = 719
    with pytest.raises(hlite.ExecutionError, match="launch failure"):
        axpy(x, x)


class Relocated:
    """An array's DLPack capsule, with another device and address written into it.

    NumPy can then stand at the far end of an exchange, though it knows only the host.
    """

    def __init__(self, array, device_type, address):
        self.array, self.device_type, self.address = array, device_type, address

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint64.from_address(tensor).value = self.address
        ctypes.c_int32.from_address(tensor + 8).value = self.device_type
        return capsule


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.float16, np.float64, np.complex64])
def test_numpy_understands_an_exported_array(dtype):
    x = X.astype(dtype)
    seen = np.from_dlpack(Relocated(to_device(x), 1, x.ctypes.data))
    np.testing.assert_array_equal(seen, x, strict=True)


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x[::-3, 5:], lambda x: x[3, 4, ...]]
)
def test_an_imported_array_may_have_any_strides(view):
    base = to_device(X)
    address = base.memory.address + view(X).ctypes.data - X.ctypes.data
    imported = to_device(Relocated(view(X), 2, address))
    np.testing.assert_array_equal(imported, view(X), strict=True)
    is_shared = view(X).flags.c_contiguous and address % 16 == 0
    assert (imported.memory.address == address) == is_shared


@needs_double
def test_exported_memory_lives_as_long_as_its_consumer():
    gc.collect()
    before = counter("allocated_bytes").value
    consumer = np.from_dlpack(Relocated(to_device(X), 1, X.ctypes.data))
    unconsumed = to_device(X).__dlpack__()
    assert counter("allocated_bytes").value == before + 2 * X.nbytes
    del consumer, unconsumed
    assert counter("allocated_bytes").value == before


@needs_double
def test_an_export_waits_for_the_gpu_unless_told_not_to():
    array = to_device(X)
    waits = [count("waits", partial(export, array, stream)) for stream in (None, 1, 7, -1)]
    assert waits == [2, 2, 2, 1]


def export(array, stream):
    array.__dlpack__(stream=stream)  # Dropping the capsule waits once more.


def test_a_sharded_jax_array_comes_through_the_host():
    script = """
        import hlite, jax, numpy as np
        jax.config.update("jax_num_cpu_devices", 2)
        mesh = jax.sharding.Mesh(jax.devices("cpu"), "rows")
        x = jax.device_put(np.float32([1, 2, 3, 4]), jax.NamedSharding(mesh, jax.P("rows")))
        b = hlite.Builder()
        print(hlite.compile(b.build(-b.parameter("f32[4]")), device="cuda")(x))
        print(np.asarray(hlite.cuda.to_device(x)))
    """
    assert run_python(script).splitlines() == ["[-1. -2. -3. -4.]", "[1. 2. 3. 4.]"]


def with_torch():
    torch = pytest.importorskip("torch")
    return torch.as_tensor(X, device="cuda"), lambda x: torch.from_dlpack(x).cpu()


def with_cupy():
    cupy = pytest.importorskip("cupy")
    return cupy.asarray(X), lambda x: cupy.from_dlpack(x).get()


def with_jax():
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    return jax.numpy.asarray(X), jax.numpy.from_dlpack


@pytest.mark.parametrize("library", [with_torch, with_cupy, with_jax])
@needs_gpu
def test_arrays_pass_to_and_from_other_libraries(axpy, library):
    theirs, take = library()
    np.testing.assert_array_equal(take(axpy(theirs + 1, theirs)), 3 * X + 2)
