"""`compile`, `evaluate`, and the executable that they make.

The compiler is imported where it is needed, since a saved plan runs without it.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from hlite.api.arguments import as_arrays, build_result, check_count, shape_for
from hlite.api.fragments import Substitutions, Target, as_module
from hlite.api.interface import Interface, positions_of, result_tree
from hlite.api.settings import Program, Settings
from hlite.host.handlers import Handler
from hlite.ir import Instruction, Module, Shape, ops
from hlite.ir.calling import fill_tree
from hlite.ir.open_module import OpenModule
from hlite.lower.steps import Schedule
from hlite.passes.dynamic_shapes import pad_dynamic_shapes
from hlite.passes.encodings import Weight
from hlite.support.core import default_threads
from hlite.support.errors import ArgumentError, UnsupportedError, out_of_memory, within_memory

if TYPE_CHECKING:
    from hlite.api.storing import Quantization

_MOST_THREADS = 1024
_NONE_DONATED: frozenset[int] = frozenset()
_SECONDS = (int, float, np.integer, np.floating)


@cache
def _pipeline() -> ModuleType:
    from hlite.api import pipeline

    return pipeline


class Executable:
    """A compiled module. Call it with the module's arguments, from any number of threads."""

    saved_shapes: Sequence[Mapping[str, Shape]] = ()
    """If it was opened from a file, the `shapes` that the file was saved with."""

    @within_memory()
    def __init__(self, module: Module, settings: Settings, program: Program | None = None) -> None:
        self.module = module
        self._settings = settings
        self._result_tree = result_tree(module, settings.structured)
        loaded: Program = program or _pipeline().compile_program(module, settings)
        self._run, self._result_shape = _, result = loaded
        if self._result_tree:
            count = len(result.elements) if result.is_tuple else 1
            if count != len(module.result_types):
                raise UnsupportedError(f"the results, {result}, do not fit their pytree")
        # Plain arrays go straight to the core, which checks them and declines any that need work.
        self._takes_arrays = True
        for position, shape in enumerate(module.parameter_types):
            if isinstance(shape, Shape) and (shape.dynamic or not shape.is_array):
                self._takes_arrays &= position in settings.weights
        is_flat = result.depth == 1 and not result.is_dynamic
        self._returns_flat_tuple = is_flat and self._result_tree is None

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            results = self._run(arguments) if self._takes_arrays and not keywords else None
            if results is None:
                results = self._run(tuple(self._arrays_of(arguments, keywords, as_arrays)))
            return results if self._returns_flat_tuple else self._result_of(results)
        except MemoryError as error:  # Not `within_memory`, which costs as much as a small call.
            raise out_of_memory(error) from None

    @cached_property
    def _interface(self) -> Interface:
        return Interface(self.module, self._settings.weights)

    @cached_property
    def _parameters(self) -> dict[int, Instruction]:
        return {
            position: _parameter(self.module, position, shape)
            for position, shape in enumerate(self.module.parameter_types)
            if position not in self._settings.weights and isinstance(shape, Shape)
        }

    def _arrays_of(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        convert: Callable[[Any, Instruction, int], list[Any]],
    ) -> list[Any]:
        arrays = []
        values = self._interface.gather(arguments, keywords)
        for value, (position, parameter) in zip(values, self._parameters.items()):
            try:
                arrays += convert(value, parameter, position)
            except ArgumentError as error:
                raise self._interface.explained(error, position) from None
        return arrays

    def _result_of(self, arrays: Sequence[Any]) -> Any:
        result = build_result(self._result_shape, iter(arrays))
        if self._result_tree is None:
            return result
        return fill_tree(self._result_tree[0], result if self._result_shape.is_tuple else [result])

    @within_memory()
    def bind(self, arguments: Any, *, quantize: str | None = None) -> "Executable":
        """Fixes arguments, by position in the module or by name; the result takes the others.

        `arguments` may be a whole checkpoint or pytree: entries that name no parameter are passed
        over. The values are copied, so later changes to them have no effect. They become constants
        of the program, which lets it pack weights once.

        With `quantize="int8"` or `"int4"`, the bound weights that only dots read are rounded to so
        many bits, in blocks with scales. The result's `quantization` says what that changed.
        """
        from hlite.api.storing import copied, own_weights, quantized, tiled

        module, shapes = self.module, {}
        given: dict[int, Weight] = {}
        for position, value in self._interface.named(arguments).items():
            name = module.parameter_names[position]
            if position in self._settings.donated:
                raise ArgumentError(f"parameter {name} is donated, so it cannot be bound")
            try:
                shape = shapes[position] = shape_for(
                    value, module.parameter_types[position], position
                )
                given[position] = Weight(
                    as_arrays(value, _parameter(module, position, shape), position)
                )
            except ArgumentError as error:
                raise self._interface.explained(error, position) from None
        if isinstance(module, OpenModule):
            module = module.narrowed({}, shapes)
        if quantize is not None:
            module, own = own_weights(module, {**self._settings.weights, **given})
            given |= own
            given |= quantized(module, {**self._settings.weights, **given}, quantize)
        if self._settings.device == "cpu":
            given |= tiled(module, given)
        weights = {**self._settings.weights, **copied(given)}
        return type(self)(module, self._settings._replace(weights=weights))

    @within_memory()
    def save(
        self,
        path: str | os.PathLike[str],
        *,
        shapes: Sequence[Any] | Mapping[str, Any] | None = None,
    ) -> None:
        """Writes the module and the bound weights as one file, for `hlite.open` or the C library.

        If sizes are symbolic, each of `shapes` adds a plan. C needs those.
        It is a dictionary as for `hlite.load`, or a list with a shape for each input.
        """
        from hlite.api.saving import save

        if not isinstance(path, str | bytes | os.PathLike):
            raise ArgumentError(f"save takes a path, but got {type(path).__name__}")
        shapes = self.saved_shapes if shapes is None else shapes
        save(self.module, self._settings, os.fsdecode(path), shapes)

    @property
    def input_names(self) -> list[str]:
        """Those of the parameters that are not bound, in the order that a call takes them."""
        return [self.module.parameter_names[position] for position in self._interface.positions]

    @property
    def quantization(self) -> "Quantization | None":
        """Which weights are quantized, their size, and the error that it adds; or None."""
        from hlite.api.storing import quantization_of

        return quantization_of(self.module, self._settings.weights)

    @cached_property
    def static_module(self) -> Module:
        """The module that the plan follows, whose bounded axes are padded."""
        return pad_dynamic_shapes(self.module)[0]

    def schedule(self) -> Schedule:
        """The steps and buffers that a call runs, worked out afresh."""
        return _pipeline().schedule_module(self.static_module, self._settings)

    def load(self, schedule: Schedule, written: Iterable[int] = ()) -> Any:
        """The core's executable for a changed `schedule`, with this executable's settings."""
        return _pipeline().load_schedule(self.static_module, schedule, self._settings, written)

    def __reduce__(self) -> tuple:
        """A pickle holds the module, and compiles it again."""
        return type(self), (self.module, self._settings)

    def __repr__(self) -> str:
        return f"<Executable {self._interface} -> {', '.join(map(str, self.module.result_types))}>"


def _parameter(module: Module, position: int, shape: Shape) -> Instruction:
    if isinstance(module, OpenModule):
        return Instruction(ops.Parameter(position, shape), (), shape)
    return module.entry.parameters[position]


def executable_kind(device: str) -> type[Executable]:
    """The class for a module whose sizes are all known."""
    if device == "cpu":
        return Executable
    from hlite.api.cuda import CudaExecutable

    return CudaExecutable


def make_executable(module: Module, settings: Settings) -> Executable:
    if isinstance(module, OpenModule):
        from hlite.api.any_shape import AnyShapeExecutable

        return AnyShapeExecutable(module, settings)
    return executable_kind(settings.device)(module, settings)


def compile(
    module: Module,
    *,
    device: str = "cpu",
    threads: int | None = None,
    timeout: float | None = None,
    donate: Iterable[int | str] = (),
    custom_calls: Mapping[str, Handler] | None = None,
    tf32: bool = False,
    communicator: Any = None,
    structured: bool | None = None,
) -> Executable:
    """Compiles `module` into a function of NumPy arrays.

    A module with symbolic sizes is compiled at the first call with each set of shapes.

    Args:
        device: Where it runs: "cpu", or "cuda" for an NVIDIA GPU.
        threads: The most that one call uses. By default, the processors this process may use.
        timeout: Seconds after which a call stops with `LimitError`.
        donate: The parameters, or whole subtrees, whose arrays a call may overwrite and return.
        custom_calls: For each custom-call target, a function `f(instruction, *arrays)`.
        tf32: Whether a GPU may round the operands of an f32 dot to TF32, which is faster.
        communicator: An mpi4py communicator, whose ranks become the module's replicas. All of them
            must compile together, and then call together.
        structured: Whether results come in the pytree that the exported function gave. By default
            those of a serialized `jax.export` do, and any others come as a flat tuple.
    """
    options = timeout, donate, custom_calls, bool(tf32), structured
    if communicator is None:
        return make_executable(module, make_settings(module, True, device, threads, *options))
    from hlite.api.replicas import compile_on_communicator

    return compile_on_communicator(
        module, communicator, threads, lambda n: make_settings(module, True, device, n, *options)
    )


@within_memory()
def evaluate(
    target: Target,
    *arguments: Any,
    substitutions: Substitutions | None = None,
    literals: bool = False,
    threads: int | None = None,
    timeout: float | None = None,
    custom_calls: Mapping[str, Handler] | None = None,
    structured: bool = False,
) -> Any:
    """Runs `target` once, op by op: with no patterns, rewrites, fusion or update in place.

    Args:
        target: A module or a computation with its `arguments`, or one instruction with none.
        substitutions: Values to use for instructions, or their names, in place of their own.
        literals: Whether to return a `Literal` in the layout of the root.
        structured: Whether results come in the pytree that the exported function gave.
    """
    substitutions = substitutions or {}
    module = as_module(target, substitutions)
    if substitutions:
        check_count(len(module.entry.parameters) - len(substitutions), len(arguments))
    structured = structured and not literals
    settings = make_settings(
        module, False, "cpu", threads, timeout, (), custom_calls, structured=structured
    )
    result = make_executable(module, settings)(*arguments, *substitutions.values())
    if not literals:
        return result
    from hlite.values.literal import Literal

    return Literal(result, None if module.is_symbolic else module.entry.root.layout)


def schedule_of(module: Module, device: str = "cpu") -> Schedule:
    """The schedule that `compile` would run, made without handlers or memory to run it."""
    settings = make_settings(module, True, device, None, None, (), None)
    return _pipeline().schedule_module(pad_dynamic_shapes(module)[0], settings)


def make_settings(
    module: Module,
    optimize: bool,
    device: str,
    threads: int | None,
    timeout: float | None,
    donate: Any,
    custom_calls: Mapping[str, Handler] | None,
    tf32: bool = False,
    structured: bool | None = None,
) -> Settings:
    if not isinstance(module, Module):
        raise ArgumentError(
            f"expected a Module, but got {type(module).__name__}",
            fix="make one with hlite.load(path), hlite.parse(text) or hlite.Builder",
        )
    if device not in ("cpu", "cuda"):
        raise UnsupportedError(f"there is no device {device!r}", fix='use "cpu" or "cuda"')
    if threads is None:
        threads = min(default_threads(), _MOST_THREADS)
    elif not isinstance(threads, int | np.integer) or not 1 <= threads <= _MOST_THREADS:
        raise ArgumentError(f"threads is {threads!r}, not a whole number from 1 to {_MOST_THREADS}")
    if timeout is not None and not (isinstance(timeout, _SECONDS) and timeout > 0):
        raise ArgumentError(f"timeout is {timeout!r}, not a positive number of seconds")
    donated = _NONE_DONATED
    if donate is not None and (type(donate) is not tuple or donate):
        is_one_key = isinstance(donate, str) or not hasattr(donate, "__iter__")
        donated = positions_of(module, [donate] if is_one_key else donate)
    try:
        handlers = dict(custom_calls or {})
    except (TypeError, ValueError):
        raise ArgumentError(
            f"custom_calls is a {type(custom_calls).__name__}, not a dictionary",
            fix='write it like custom_calls={"target": function}',
        ) from None
    limit = float(timeout or math.inf)
    return Settings(
        optimize, device, int(threads), limit, donated, handlers, {}, tf32, None, structured
    )
