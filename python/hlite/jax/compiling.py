"""From a module that JAX has lowered to one that hlite can compile, for both ways in."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from hlite.api.settings import Settings
from hlite.ir import Module
from hlite.ir.sharding import MANUAL_COMPUTATION
from hlite.jax.callbacks import callback_handlers
from hlite.support.errors import Error
from hlite.text import parse

_Compiled = TypeVar("_Compiled")


def text_of(mlir: Any, **options: bool) -> str:
    return mlir.operation.get_asm(assume_verified=True, **options)


def compile_lowered(
    mlir: Any,
    text: str,
    callbacks: Sequence[Callable[..., Any]],
    settings_for: Callable[[Module], Settings],
    compile: Callable[[Module, Settings], _Compiled],
    restate: Callable[[Module], Module] | None = None,
) -> _Compiled:
    """`text` is `text_of(mlir)`. An error's place is the user's line, where that can be found.

    `restate` may change the module while its manual computations are still as JAX wrote them.
    """

    def compiled(module: Module) -> _Compiled:
        settings = settings_for(module)
        handlers = {**callback_handlers(callbacks), **settings.custom_calls}
        settings = settings._replace(custom_calls=handlers)
        module = restate(module) if restate else module
        module.needs_partitioning = False  # It runs on whole arrays.
        if MANUAL_COMPUTATION in text:
            from hlite.api.meshes import on_one_mesh

            module, handlers[MANUAL_COMPUTATION] = on_one_mesh(module, settings)
        return compile(module, settings)

    try:
        return compiled(parse(text, filename="<jax>"))
    except Error as error:
        if not (error.place or "").startswith(("%", "<jax>")):
            raise
    # Locations make the text much longer, so only a failure pays for them.
    from hlite.jax.places import compile_with_places

    return compile_with_places(mlir, compiled)
