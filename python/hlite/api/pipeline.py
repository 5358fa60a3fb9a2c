"""The stages between a module and a loaded plan."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from hlite.api.settings import Program, Settings
from hlite.cpu.plan import LOWERING, encode, load_plan
from hlite.cpu.regions import kernel_function, run_region
from hlite.host.functions import COLLECTIVES, ON_CPU
from hlite.host.handlers import Handler
from hlite.ir import Computation, Instruction, Module, Shape, ops
from hlite.ir.flat import Loop, Region, every_region
from hlite.lower.regions import Options
from hlite.lower.schedule import make_schedule
from hlite.lower.steps import Schedule
from hlite.passes.blocks import cut_into_blocks
from hlite.passes.dynamic_shapes import pad_dynamic_shapes
from hlite.passes.encodings import Weight
from hlite.passes.flatten import LayerCall, flatten
from hlite.passes.layouts import put_features_last
from hlite.passes.revisions import cpu_revisions_for, revisions_for
from hlite.passes.weights import needs_no_decomposing, read_weights_as_stored
from hlite.support.core import default_threads
from hlite.support.gc_pause import gc_paused
from hlite.support.machine import check_memory

if TYPE_CHECKING:
    from hlite.host.collectives.routines import Process


_OP_BY_OP = Options(optimize=False)


def donated_arrays(module: Module, settings: Settings) -> frozenset[int]:
    """The positions of the donated arrays among the flattened arguments of a call."""
    if not settings.donated:
        return settings.donated
    owners = [
        position
        for position, parameter in enumerate(module.entry.parameters)
        if position not in settings.weights
        for _ in range(parameter.shape.leaf_count)
    ]
    return frozenset(index for index, owner in enumerate(owners) if owner in settings.donated)


def schedule_module(module: Module, settings: Settings) -> Schedule:
    if module.needs_partitioning:
        from hlite.host.collectives.partitioning import check_partitioned

        check_partitioned(module, settings.transport.size if settings.transport else 1)
    layer_call = None
    if module.layers:
        from hlite.api.layers import LayerCompiler

        layer_call = LayerCompiler(
            module.layers, partial(_flatten, settings), _arrange_for_cpu
        ).call
    region = _flatten(settings, module.entry, settings.weights, layer_call)
    options = LOWERING if settings.optimize else _OP_BY_OP
    if settings.device == "cuda":
        from hlite.cuda import plan as cuda_plan

        options = cuda_plan.LOWERING
    elif settings.optimize:
        _arrange_for_cpu(region)
    return make_schedule(region, options, donated_arrays(module, settings))


def _flatten(
    settings: Settings,
    computation: Computation,
    fixed: Mapping[int, Weight] | None = None,
    layer_call: LayerCall | None = None,
) -> Region:
    return flatten(
        computation,
        run_region if settings.optimize else None,
        handled_targets=settings.custom_calls,
        fixed=fixed,
        as_written=not settings.optimize,
        revisions=revisions_for if settings.device == "cuda" else cpu_revisions_for,
        keeps=needs_no_decomposing if settings.optimize and settings.device == "cpu" else None,
        layer_call=layer_call,
    )


def _arrange_for_cpu(top: Region) -> None:
    """Most programs have no product, and are spared the walks that look for one."""
    kinds = {type(each.op) for region in every_region(top) for each in region.instructions}
    if ops.Convolution in kinds:
        put_features_last(top)
    cut_into_blocks(top)
    if Loop in kinds and ops.Dot in kinds:
        from hlite.passes.pitches import spread_rows

        spread_rows(top)
    if not kinds.isdisjoint((ops.Convolution, ops.Dot, ops.RaggedDot)):
        read_weights_as_stored(top)


def compile_program(module: Module, settings: Settings) -> Program:
    static, result_shape = pad_dynamic_shapes(module)
    return Program(build_program(static, for_device(module, settings)).run, result_shape)


def build_program(module: Module, settings: Settings) -> Any:
    with gc_paused():
        return load_schedule(module, schedule_module(module, settings), settings)


def load_schedule(
    module: Module, schedule: Schedule, settings: Settings, written: Iterable[int] = ()
) -> Any:
    """Its steps may overwrite the donated arguments, and those at the positions `written`."""
    handlers = handlers_for(module, settings)
    donated = donated_arrays(module, settings).union(written)
    rank = settings.transport.rank if settings.transport else settings.stream
    if settings.device == "cuda":
        from hlite.cuda.program import Program as CudaProgram

        handlers[ON_CPU] = lambda each: kernel_function(each, settings.threads, settings.timeout)
        return CudaProgram(schedule, handlers, settings.timeout, settings.tf32, donated, rank)
    check_memory(schedule.arena_bytes + sum([x.buffer.size for x in schedule.results]), "a run")
    return load_plan(encode(schedule, handlers, donated), settings.threads, settings.timeout, rank)


def handlers_for(module: Module, settings: Settings) -> dict[str, Handler]:
    return {**settings.custom_calls, COLLECTIVES: _Collectives(module, settings).routine}


class _Collectives:
    """It joins the other processes when the first collective is met."""

    def __init__(self, module: Module, settings: Settings) -> None:
        self._module, self._settings = module, settings
        self._process: Any = None

    def routine(self, collective: Instruction) -> Callable[..., None]:
        self._process = self._process or _join_grid(self._module, self._settings)
        return self._process.routine(collective)


def decoded(weight: Weight, shape: Shape) -> Weight:
    if weight.encoding is None:
        return weight
    plain = Settings(True, "cpu", default_threads(), math.inf, frozenset(), {}, {})
    parameter = Instruction(ops.Parameter(0, shape), (), shape)
    identity = Module("decode", Computation("decode", [parameter], [parameter], parameter))
    return Weight(build_program(identity, plain._replace(weights={0: weight})).run(()))


def for_device(module: Module, settings: Settings) -> Settings:
    """Only the CPU's kernels read encoded weights. A GPU gets their values, decoded once."""
    if settings.device == "cpu":
        return settings
    types: Any = module.parameter_types
    return settings._replace(
        weights={at: decoded(x, types[at]) for at, x in settings.weights.items()}
    )


def _join_grid(module: Module, settings: Settings) -> "Process":
    from hlite.host.collectives.grid import grid_for
    from hlite.host.collectives.routines import Process
    from hlite.host.collectives.threads import Hub

    transport = settings.transport or Hub(1).transports[0]
    plain = settings._replace(device="cpu", donated=frozenset(), weights={}, transport=None)
    grid = grid_for(module, transport.size)
    return Process(grid, transport, lambda reduction: build_program(reduction, plain).run)
