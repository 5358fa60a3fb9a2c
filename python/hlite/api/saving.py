"""Writes an executable as a .hlite file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hlite.api.pipeline import donated_arrays, handlers_for, schedule_module
from hlite.api.settings import Settings
from hlite.api.storing import copied, own_weights, tiled
from hlite.cpu.plan import encode
from hlite.ir import Module, Shape
from hlite.ir.open_module import OpenModule
from hlite.ir.symbolic import UNNAMED, SymbolicShape
from hlite.passes.dynamic_shapes import pad_dynamic_shapes
from hlite.passes.encodings import plain_shapes
from hlite.plan.saved.cache import CompiledPlan, Names, write_cache
from hlite.plan.saved.container import Part, first_part, write_file
from hlite.plan.saved.manifest import Contents, write_manifest
from hlite.plan.saved.stored_module import as_stored
from hlite.support import limits
from hlite.support.compiler import signature_of
from hlite.support.errors import ArgumentError, LimitError, UnsupportedError
from hlite.support.gc_pause import gc_paused
from hlite.text.choosing import as_shapes, by_kind

Choice = tuple[Shape, ...]
"""The shapes of a module's symbolic parameters."""


def save(module: Module, settings: Settings, path: str, shapes: Any) -> None:
    """Plans are made from the module as it is stored, which shows that it can be read back."""
    if module.needs_partitioning:
        raise UnsupportedError(
            "a module that describes a mesh cannot be saved", fix="partition it first"
        )
    module, own = own_weights(module, settings.weights)
    settings = settings._replace(weights={**settings.weights, **own})
    stored = as_stored(module, path)
    choices = list(dict.fromkeys(_choices(stored, settings, shapes)))
    if len(choices) > limits.MAX_SAVED_PLANS:
        raise LimitError(f"{len(choices)} plans are past the limit of {limits.MAX_SAVED_PLANS}")
    example = _settled(stored, choices[0]) if choices else stored
    if own or settings.device != "cpu":  # Otherwise `bind` has done this.
        weights = {**settings.weights, **copied(tiled(example, settings.weights))}
        settings = settings._replace(device="cpu", weights=weights)
    contents = Contents(stored, settings.weights, settings.donated, settings.structured, choices)
    data = first_part()
    text = write_manifest(contents, data)
    manifest = Part(data.end)
    manifest.add(text, padding=b" ")
    plans = [_compile(_settled(stored, choice), settings) for choice in choices]
    names = _names(example, settings, plans[0].result_shape if plans else None)
    write_file(path, [data, manifest, write_cache(plans, names, data, manifest)])


def open_positions(module: Module) -> list[int]:
    return [at for at, each in enumerate(module.parameter_types) if isinstance(each, SymbolicShape)]


def _settled(module: OpenModule, choice: Choice) -> OpenModule:
    return module.narrowed({}, dict(zip(open_positions(module), choice)))


def _choices(module: OpenModule, settings: Settings, shapes: Any) -> Iterator[Choice]:
    free = [at for at in range(len(module.parameter_names)) if at not in settings.weights]
    if isinstance(shapes, Mapping):
        shapes = [shapes]
    if not isinstance(shapes, list | tuple):
        raise ArgumentError(
            "shapes must be a list, with an entry for each plan",
            fix='write it like shapes=[{"batch": 1}, {"batch": 8}]',
        )
    if shapes and not any(isinstance(each, Mapping | list | tuple) for each in shapes):
        shapes = [[each] for each in shapes] if len(free) == 1 else [shapes]
    if not module.is_symbolic:
        yield ()
    for each in shapes:
        if isinstance(each, Mapping):
            narrowed = module.narrowed(*by_kind(module, each))
        elif len(given := as_shapes(each)) == len(free):
            narrowed = module.narrowed({}, dict(zip(free, given)))
        else:
            raise ArgumentError(f"a plan takes {len(free)} shape(s), but {given} has {len(given)}")
        settled = narrowed.shapes()
        yield tuple(settled[position] for position in open_positions(module))


def _compile(module: OpenModule, settings: Settings) -> CompiledPlan:
    with gc_paused():
        static, result_shape = pad_dynamic_shapes(module.specialize(module.shapes()))
        schedule, donated = schedule_module(static, settings), donated_arrays(static, settings)
        plan = encode(schedule, handlers_for(static, settings), donated)
    return CompiledPlan(plan, signature_of(schedule, donated), result_shape)


def _names(module: OpenModule, settings: Settings, result_shape: Shape | None) -> Names:
    named = enumerate(zip(module.parameter_names, module.parameter_types))
    free = [each for position, each in named if position not in settings.weights]
    unnamed = [f"{name}={str(x).replace(UNNAMED, '1')}" for name, x in free if UNNAMED in str(x)]
    sizes = ",".join([*(f"{name}=1" for name in module.variables), *unnamed])
    if result_shape is None:
        return Names([], [], sizes)
    results = result_shape.elements if result_shape.is_tuple else [result_shape]
    given = module.result_names if len(module.result_names) == len(results) else ()
    labels = given or [f"result[{index}]" for index in range(len(results))]
    return Names(_leaf_names(free), _leaf_names(list(zip(labels, results))), sizes)


def _leaf_names(values: Sequence[tuple[str, Any]]) -> list[str]:
    names = []
    for name, shape in values:
        count = len(plain_shapes(shape))
        names += [name] if count == 1 else [f"{name}[{index}]" for index in range(count)]
    return names
