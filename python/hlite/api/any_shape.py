"""The executable of a module with symbolic sizes, which keeps a plan for each recent shape."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from typing import TYPE_CHECKING, Any

from hlite.api.arguments import shape_for
from hlite.api.executable import Executable, executable_kind
from hlite.api.interface import result_tree
from hlite.api.settings import Settings
from hlite.ir import Shape
from hlite.ir.open_module import OpenModule
from hlite.support import limits
from hlite.support.errors import ArgumentError, ShapeError, within_memory
from hlite.support.gc_pause import gc_paused

if TYPE_CHECKING:
    from hlite.api.opening import SavedPlans


class AnyShapeExecutable(Executable):
    """All of its plans read the same bound arrays, and share the packed copies of those."""

    def __init__(
        self, module: OpenModule, settings: Settings, saved: "SavedPlans | None" = None
    ) -> None:
        self.module = module
        self._settings = settings
        self.saved_shapes = saved.shapes if saved else ()
        result_tree(module, settings.structured)  # So that a wrong option is refused at once.
        if settings.device == "cuda":
            from hlite.api.pipeline import for_device
            from hlite.cuda.core import device

            device()
            settings = for_device(module, settings)
        types = module.parameter_types
        free = enumerate(self._interface.positions)
        self._open = [
            (index, at, types[at]) for index, at in free if not isinstance(types[at], Shape)
        ]
        positions = [position for _, position, _ in self._open]
        # It does not refer to `self`, so the weights are freed as soon as this executable is.
        specialize = partial(_specialize, module, settings, saved, count(), positions)
        self._for_shapes = lru_cache(limits.MAX_KEPT_PLANS)(specialize)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        executable, values = self._choose(arguments, keywords)
        return executable(*values)

    def on_device(self, /, *arguments: Any, **keywords: Any) -> Any:
        """On a GPU: like a call, but the results stay there wherever the arguments are."""
        if self._settings.device != "cuda":
            raise ArgumentError('on_device needs an executable with device="cuda"')
        executable, values = self._choose(arguments, keywords)
        return executable.on_device(*values)

    def _choose(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Any, Sequence[Any]]:
        values, shapes = self._interface.gather(arguments, keywords), []
        for index, position, declared in self._open:
            value = values[index]
            try:
                shapes.append(shape_for(value, declared, position))
            except ArgumentError as error:
                raise self._interface.explained(error, position) from None
        try:
            return self._for_shapes(*shapes), values
        except ShapeError as error:
            raise self._interface.explained(error) from None


@within_memory()
def _specialize(
    module: OpenModule,
    settings: Settings,
    saved: "SavedPlans | None",
    streams: Iterator[int],
    positions: Sequence[int],
    *shapes: Shape,
) -> Executable:
    """Only the plan is kept, and not the instructions. Each plan draws its own random numbers."""
    settled = module.narrowed({}, dict(zip(positions, shapes)))
    settings = settings._replace(stream=next(streams) % 2**32)
    program = saved.load(shapes, settled, settings) if saved else None
    if program is None:
        from hlite.api.pipeline import compile_program

        with gc_paused():  # The instructions are then freed before a collection could visit them.
            in_layers = settings.optimize and settings.device == "cpu"
            program = compile_program(settled.specialize(settled.shapes(), in_layers), settings)
    return executable_kind(settings.device)(settled, settings, program)
