"""Arrays that stay on the GPU between calls, and pass to and from other libraries by DLPack."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from hlite.cuda.core import device, executor
from hlite.cuda.program import Program, upload
from hlite.ir import DTYPES, U8, DType, Shape, dtype_from_numpy
from hlite.lower.steps import Copy, Schedule
from hlite.lower.views import Buffer, View, dense_strides, new_view
from hlite.support.errors import ArgumentError, ShapeError, within_memory

_THIS_GPU = (2, 0)  # DLPack's kDLCUDA, and the first device.

_CODES_BY_KIND = {"signed": 0, "unsigned": 1, "float": 2, "complex": 5, "pred": 6}
_F8_NAMES = "f8e3m4 f8e4m3 f8e4m3b11fnuz f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz f8e8m0fnu"
_CODES_BY_NAME = {"bf16": 4} | {name: code for code, name in enumerate(_F8_NAMES.split(), 7)}
# DLPack's code, bits and lanes. It packs the types that are narrower than a byte; hlite does not.
_DLPACK_TYPES = {
    dtype: (_CODES_BY_NAME.get(dtype.name, _CODES_BY_KIND[dtype.kind]), dtype.bits, 1)
    for dtype in DTYPES.values()
    if dtype.bits >= 8
}
_FROM_DLPACK_TYPES = {spelling: dtype for dtype, spelling in _DLPACK_TYPES.items()}


class DeviceArray:
    """A C-ordered array on the GPU. `np.asarray` copies it to the host; `from_dlpack` shares it."""

    def __init__(self, memory: Any, dtype: DType, shape: tuple[int, ...]) -> None:
        self.memory = memory
        self.shape = shape
        self.element_type = dtype

    @property
    def dtype(self) -> np.dtype:
        return self.element_type.numpy

    def __repr__(self) -> str:
        return f"<DeviceArray {Shape(self.element_type, self.shape)}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("an array on the GPU cannot be read without a copy")
        array = np.empty(self.shape, self.dtype)
        self.memory.download(array)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _THIS_GPU

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The array is ready on any `stream` when this returns, unless that is -1."""
        if self.element_type not in _DLPACK_TYPES:
            raise BufferError(f"DLPack cannot describe {self.element_type} at one byte an element")
        if dl_device is not None and tuple(dl_device) != _THIS_GPU:
            raise BufferError("the array is on the GPU; np.asarray copies it to the host")
        if stream != -1:
            executor().synchronize()  # The library that it came from may still be writing it.
        memory = self.memory.copy() if copy else self.memory
        code, bits, _ = _DLPACK_TYPES[self.element_type]
        return executor().to_dlpack(memory, code, bits, self.shape, dense_strides(self.shape))


def is_on_gpu(value: Any) -> bool:
    try:
        return bool(value.__dlpack_device__()[0] == _THIS_GPU[0])
    except (AttributeError, BufferError):  # A sharded JAX array has no one device.
        return False


@within_memory()
def to_device(value: Any) -> DeviceArray:
    """Copies a host array to the GPU. One that is there already is shared, if its layout allows."""
    if isinstance(value, DeviceArray):
        return value
    if is_on_gpu(value):
        return _from_dlpack(value)
    try:
        array = np.asarray(value)
        dtype = dtype_from_numpy(array.dtype)
    except (ShapeError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot put a {type(value).__name__} on the GPU: {error}") from None
    return DeviceArray(upload(np.require(array, dtype.numpy, "C")), dtype, array.shape)


def _from_dlpack(value: Any) -> DeviceArray:
    if (number := value.__dlpack_device__()[1]) != _THIS_GPU[1]:
        raise ArgumentError(
            f"the array is on GPU {number}, and hlite runs on GPU 0",
            fix="move it, or choose the GPU with CUDA_VISIBLE_DEVICES",
        )
    try:
        # The producer makes that stream wait for whatever work it still has on the array.
        capsule = value.__dlpack__(stream=device().stream)
        memory, first, spelling, dims, strides = executor().from_dlpack(capsule)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot take a {type(value).__name__} by DLPack: {error}") from error
    dtype, dims, strides = _FROM_DLPACK_TYPES.get(spelling), tuple(dims), tuple(strides)
    if dtype is None:
        raise ArgumentError(f"XLA has no element type for DLPack's (code, bits, lanes) {spelling}")
    if first % dtype.real.itemsize:
        raise ArgumentError(f"the {dtype} array is not aligned for its type", fix="copy it first")
    if 0 in dims or (first == 0 and View(Buffer(0), dtype, dims, strides).is_contiguous):
        return DeviceArray(memory, dtype, dims)
    (result,) = _compactor(dtype, dims, strides, first, memory.bytes).run([memory])
    return DeviceArray(*result)


@lru_cache(maxsize=64)
def _compactor(
    dtype: DType, dims: tuple[int, ...], strides: tuple[int, ...], first: int, size: int
) -> Program:
    """Copies a strided array, which starts `first` bytes into memory of `size` bytes."""
    source = View(Buffer(size, argument=0), dtype, dims, strides, first)
    target = new_view(dtype, dims)
    target.buffer.result = 0
    memory = View(source.buffer, U8, (size,), (1,))
    schedule = Schedule([Copy([source], [target], ())], [memory], [target], 0)
    return Program(schedule, {}, math.inf, allows_tf32=False)
