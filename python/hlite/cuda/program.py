"""A schedule that is compiled and loaded on the GPU."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from hlite.cuda.core import compile_cubin, device, executor
from hlite.cuda.plan import encode
from hlite.host.functions import host_function
from hlite.host.handlers import Handler
from hlite.ir import DType
from hlite.lower.steps import Schedule
from hlite.plan.writer import write_plan
from hlite.support.errors import LimitError


def upload(array: np.ndarray) -> Any:
    """New device memory that holds a C-ordered array."""
    memory = executor().allocate(array.nbytes)
    memory.upload(array)
    return memory


class _Constant:
    """It keeps its array alive, so the array's address identifies it."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.memory = array, upload(array)


_constants: WeakValueDictionary[tuple[int, int], _Constant] = WeakValueDictionary()


def _shared(array: np.ndarray) -> _Constant:
    """The programs for all the shapes of a module have one copy of its weights on the GPU."""
    key = array.ctypes.data, array.nbytes
    return _constants.get(key) or _constants.setdefault(key, _Constant(array))


class Program:
    def __init__(
        self,
        schedule: Schedule,
        handlers: Mapping[str, Handler],
        timeout: float,
        allows_tf32: bool,
        donated: Container[int] = (),
        rank: int = 0,
    ) -> None:
        """`rank` chooses the stream of numbers that `rng` draws from."""
        gpu = device()
        encoding = encode(schedule, partial(host_function, handlers=handlers), allows_tf32)
        self._specs = [(view.dtype, view.dims) for view in schedule.results]
        fresh = [view for view in schedule.results if view.buffer.home.argument is None]
        needed = encoding.schedule.arena_bytes + sum(view.buffer.size for view in fresh)
        if needed > gpu.memory_bytes:
            raise LimitError(
                f"a run needs {needed / 1e9:,.1f} GB of GPU memory; "
                f"there are {gpu.memory_bytes / 1e9:,.1f}"
            )
        plan = write_plan(encoding.schedule, encoding.steps, donated)
        names = encoding.kernel_names()
        self._constants = list(map(_shared, plan.constants))
        self._loaded = executor().Executable(
            plan.words,
            [constant.memory for constant in self._constants],
            plan.imports,
            compile_cubin(encoding.source(), gpu.architecture) if names else b"",
            names,
            timeout,
            rank,
        )

    def run(self, arguments: Sequence[Any]) -> list[tuple[Any, DType, tuple[int, ...]]]:
        """Takes device memory. A result's memory may be that of a donated argument."""
        return [(memory, *spec) for memory, spec in zip(self._loaded.run(arguments), self._specs)]
