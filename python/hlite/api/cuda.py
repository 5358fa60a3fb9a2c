"""The executable of `device="cuda"`. It takes and gives arrays on the host or on the GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hlite.api.arguments import as_arrays
from hlite.api.executable import Executable
from hlite.cuda.arrays import DeviceArray, is_on_gpu, to_device
from hlite.cuda.program import upload
from hlite.ir import Instruction, Shape
from hlite.support.errors import out_of_memory


class CudaExecutable(Executable):
    """A call returns NumPy arrays, or `DeviceArray`s if any argument is on the GPU."""

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._call(arguments, keywords, stays_on_device=False)

    def on_device(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Like a call, but the results stay on the GPU wherever the arguments are."""
        return self._call(arguments, keywords, stays_on_device=True)

    def _call(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any], stays_on_device: bool
    ) -> Any:
        try:
            memories = []
            for array in self._arrays_of(arguments, keywords, _arrays_anywhere):
                is_there = type(array) is DeviceArray
                memories.append(array.memory if is_there else upload(array))
                stays_on_device |= is_there
            results: list[Any] = [DeviceArray(*result) for result in self._run(memories)]
            if not stays_on_device or self._result_shape.is_dynamic:
                results = list(map(np.asarray, results))
            return tuple(results) if self._returns_flat_tuple else self._result_of(results)
        except MemoryError as error:
            raise out_of_memory(error) from None


def _arrays_anywhere(value: Any, parameter: Instruction, position: int) -> list[Any]:
    shape = parameter.shape
    fits = type(value) is DeviceArray and value.shape == shape.dims and not shape.dynamic
    if fits and shape.is_array and value.element_type is shape.dtype:
        return [value]
    return as_arrays(_adopted(value, shape), parameter, position, DeviceArray)


def _adopted(value: Any, shape: Shape) -> Any:
    """`value` with other libraries' GPU arrays as ours. Dynamic axes are padded on the host."""
    if isinstance(value, tuple | list) and shape.is_tuple and len(value) == len(shape.elements):
        return tuple(map(_adopted, value, shape.elements))
    if not is_on_gpu(value):
        return value
    return np.asarray(to_device(value)) if shape.dynamic else to_device(value)
