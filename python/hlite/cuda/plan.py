"""Encodes a schedule as GPU steps and kernels. Nothing here needs a GPU or NVIDIA's libraries."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from hlite.cuda import (
    commands,
    convolutions,
    indexing,
    products,
    sampling,
    scans,
    sorting,
    triangular,
    windows,
)
from hlite.cuda.copies import fixed, write_copy, write_locate
from hlite.cuda.emitter import Emitter
from hlite.cuda.encoding import Encoding
from hlite.cuda.fusions import write_fusion
from hlite.cuda.merging import merge_small
from hlite.cuda.replays import with_replays
from hlite.ir import U32, Instruction, Op, Shape, ops
from hlite.ir.flat import HostCall
from hlite.ir.ops.internal import Accumulate, FindExtreme, KeyedSort
from hlite.ir.ops.routines import MatrixRoutine
from hlite.lower.regions import Options
from hlite.lower.steps import Branch, Copy, Fusion, Kernel, Locate, Schedule, Step, While
from hlite.plan.control import HostFunctions, control_step, host_step
from hlite.support.errors import Error, UnsupportedError

LOWERING = Options(optimize=True, kernel_operands=products.kernel_operands)

# None is called when all the outputs are empty.
KERNELS: dict[type[Op], Callable[[Emitter, Any, Kernel], None]] = {
    Accumulate: scans.write_accumulate,
    FindExtreme: scans.write_find_extreme,
    KeyedSort: sorting.write_keyed_sort,
    ops.Cholesky: triangular.write_cholesky,
    ops.Convolution: convolutions.write_convolution,
    ops.Dot: products.write_dot,
    ops.Gather: indexing.write_gather,
    ops.Multinomial: sampling.write_multinomial,
    ops.Reduce: scans.write_reduce,
    ops.ReduceWindow: windows.write_reduce_window,
    ops.Scatter: indexing.write_scatter,
    ops.SelectAndScatter: windows.write_select_and_scatter,
    ops.Sort: sorting.write_comparator_sort,
    ops.TopK: sorting.write_top_k,
    ops.TriangularSolve: triangular.write_triangular_solve,
}


def kernel_source(schedule: Schedule) -> str:
    """The schedule's kernels as one file. They do not depend on what its host steps do."""
    return encode(schedule, lambda instruction: lambda *arrays: None, allows_tf32=False).source()


def encode(schedule: Schedule, on_host: HostFunctions, allows_tf32: bool) -> Encoding:
    e = Emitter(schedule, allows_tf32)
    stop_flag = e.scratch(U32, ())
    with sampling.reporting_faults(e) if _samples(schedule.steps) else nullcontext():
        _write_steps(e, schedule.steps, on_host)
    final = with_replays(merge_small(e.commands, stop_flag))
    return Encoding(schedule._replace(arena_bytes=e.arena_bytes), final)


def _samples(steps: list[Step]) -> bool:
    return any(
        (type(step) is Kernel and type(step.op) is ops.Multinomial)
        or any(map(_samples, step.blocks))
        for step in steps
    )


def _on_parameters(step: Kernel) -> Instruction:
    shapes = [Shape(view.dtype, view.dims) for view in step.inputs]
    operands = [Instruction(ops.Parameter(*each), (), each[1]) for each in enumerate(shapes)]
    return Instruction(step.op, tuple(operands), step.op.infer(*shapes))


def _write_steps(e: Emitter, steps: list[Step], on_host: HostFunctions) -> None:
    for step in steps:
        try:
            with e.scratch_scope():
                _write_step(e, step, on_host)
        except Error as error:
            if step.origins:
                error.at(f"%{step.origins[0].name}")
            raise


def _write_step(e: Emitter, step: Step, on_host: HostFunctions) -> None:
    def block(steps: list[Step]) -> list[commands.Command]:
        with e.block() as written:
            _write_steps(e, steps, on_host)
        return written

    match step:
        case Fusion():
            write_fusion(e, step)
        case Copy():
            write_copy(e, step.inputs[0], step.outputs[0])
        case Locate():
            write_locate(e, step)
        case Kernel(op=HostCall(instruction=instruction)):
            e.add(host_step(instruction, [fixed(e, x) for x in step.inputs], step.outputs, on_host))
        case Kernel(op=ops.Fft() | MatrixRoutine()):
            inputs = [fixed(e, x) for x in step.inputs]
            e.add(host_step(_on_parameters(step), inputs, step.outputs, on_host))
        case Kernel(op=op) if type(op) not in KERNELS:
            raise UnsupportedError(f"the op {op.opcode} has no GPU kernel", fix='use device="cpu"')
        case Kernel(op=op):
            if any(view.size for view in step.outputs):
                KERNELS[type(op)](e, op, step)
        case While():
            e.add(control_step(step, step.inputs, block))
        case Branch():
            e.add(control_step(step, [fixed(e, step.inputs[0])], block))
