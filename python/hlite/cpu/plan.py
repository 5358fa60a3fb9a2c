"""Encodes a schedule, and loads it into the C++ executor."""

import math
import os
from collections.abc import Container, Mapping, Sequence, Set
from functools import partial
from typing import Any

from hlite.cpu.epilogues import encode_epilogue
from hlite.cpu.fusion.encode import encode_fusion
from hlite.cpu.kernels import contraction, convolution, indexing, windows  # noqa: F401
from hlite.cpu.kernels.registry import find_encoder
from hlite.cpu.repeats import FEWEST_STEPS, encode_once
from hlite.cpu.scalar.costs import ScalarCosts
from hlite.host.functions import host_function
from hlite.host.handlers import Handler
from hlite.ir import Instruction, Op, ops
from hlite.ir.flat import HostCall, Layer
from hlite.lower.epilogues import Finished, join_epilogues
from hlite.lower.regions import Options
from hlite.lower.steps import Branch, Copy, Fusion, Kernel, Locate, Schedule, Step, While
from hlite.lower.views import Buffer
from hlite.plan import schema
from hlite.plan.control import HostFunctions, control_step, host_step
from hlite.plan.schema import memory
from hlite.plan.writer import Inlined, Plan, write_plan
from hlite.support.core import core
from hlite.support.errors import UnsupportedError


def _run_costs() -> ScalarCosts | None:
    """Steps are faster than the interpreter. It takes runs only when asked to, as their oracle."""
    return ScalarCosts() if core().native_code() or os.environ.get("HLITE_NATIVE") == "0" else None


def _kernel_operands(value: Instruction) -> Sequence[Instruction]:
    if type(value.op) is not ops.Dot or type(value.operands[0].op) is not ops.Convert:
        return value.operands
    return contraction.dot_operands(value, value.op)


def _takes_epilogue(op: Op) -> bool:
    return op.opcode in ("dot", "convolution", "weighted-dot", "weighted-convolution")


def _join_steps(steps: list[Step], kept: Set[Buffer], reusable: Set[Buffer]) -> list[Step]:
    if not any(isinstance(step, Kernel) for step in steps):
        return steps
    steps = join_epilogues(steps, _takes_epilogue, kept, reusable)
    kernel_ops = (step.op for step in steps if isinstance(step, Kernel))
    if not any(type(op) is ops.Convolution and op.feature_group_count > 1 for op in kernel_ops):
        return steps
    from hlite.lower.chains import join_chains

    return join_chains(steps, kept)


LOWERING = Options(
    optimize=True,
    run_costs=_run_costs,
    kernel_operands=_kernel_operands,
    reads_pieces=True,
    join_steps=_join_steps,
)


def encode(
    schedule: Schedule, handlers: Mapping[str, Handler], donated: Container[int] = ()
) -> Plan:
    return write_plan(schedule, encode_steps(schedule.steps, handlers), donated)


def encode_steps(steps: list[Step], handlers: Mapping[str, Handler]) -> list[schema.Step]:
    return _block(partial(host_function, handlers=handlers), steps)


def load_plan(plan: Plan, threads: int = 1, timeout: float = math.inf, rank: int = 0) -> Any:
    """Returns the core's `Executable`."""
    return core().Executable(*plan, threads, timeout, rank)


def _block(on_host: HostFunctions, steps: list[Step]) -> list[schema.Step]:
    if len(steps) < FEWEST_STEPS:
        return [_step(on_host, step) for step in steps]
    return encode_once(steps, partial(_step, on_host))


def _step(on_host: HostFunctions, step: Step) -> schema.Step:
    match step:
        case Fusion():
            return encode_fusion(step)
        case Copy():
            return memory.Copy(step.outputs[0], step.inputs[0])
        case Finished():
            return _step(on_host, step.product).replace(epilogue=encode_epilogue(step))
        case Kernel(op=HostCall(instruction=instruction)):
            return host_step(instruction, step.inputs, step.outputs, on_host)
        case Kernel(op=Layer(steps=steps)):
            *results, room = [view.buffer for view in step.outputs]
            return Inlined(steps, [view.buffer for view in step.inputs], results, room)
        case Kernel(op=op):
            if (encoder := find_encoder(op)) is None:
                place = f"%{step.origins[0].name}" if step.origins else None
                raise UnsupportedError(f"hlite cannot run the op {op.opcode}", place=place)
            return encoder(op, step)
        case Locate():
            terms = [memory.Term(index, *start) for index, start in zip(step.inputs, step.starts)]
            return memory.Locate(step.outputs[0], terms)
    assert isinstance(step, While | Branch)
    return control_step(step, step.inputs, partial(_block, on_host))
