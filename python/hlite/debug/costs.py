"""What one run of a step does: its kind, its arithmetic and its traffic. The counts are nominal."""

from math import prod

from hlite.ir import Instruction, ops
from hlite.ir.flat import HostCall
from hlite.lower.steps import Fusion, Kernel, Step
from hlite.lower.views import View


def describe(step: Step) -> str:
    if not isinstance(step, Kernel):
        return type(step).__name__.lower()
    return step.op.instruction.opcode if isinstance(step.op, HostCall) else step.op.opcode


def flop_count(step: Step) -> int:
    """Two for each multiply-add of a dot or convolution, and one an element for other float ops."""
    if isinstance(step, Fusion):
        outer, folded, inner = step.geometry
        return sum(
            outer * inner * (1 if step.nodes[node.operands[0]].is_folded else folded)
            for node in step.nodes
            if node.op is not None
            and node.op.opcode not in ("assemble", "broadcast", "convert", "iota", "look-up")
            and (node.dtype.is_float or node.dtype.is_complex)
        )
    if isinstance(step, Kernel) and step.op.opcode in ("dot", "convolution", "weighted-dot"):
        return sum(2 * each.shape.size * _terms(each) for each in set(step.origins))
    return 0


def part_flops(instructions: list[Instruction]) -> int:
    """Those of a part of a scalar program, without the loops and conditionals in it."""
    total = 0
    for each in instructions:
        if each.shape.dtype.is_float or each.shape.dtype.is_complex:
            if each.opcode == "fold":
                total += each.operands[0].shape.size
            elif each.op.is_elementwise and each.opcode != "convert":
                total += each.shape.size
            total += 2 * each.shape.size * _terms(each)
    return total


def _terms(instruction: Instruction) -> int:
    """The products that are summed into each element of the result."""
    op = instruction.op
    if isinstance(op, ops.Dot):
        return prod(instruction.operands[0].shape.dims[axis] for axis in op.lhs_contracting_dims)
    if isinstance(op, ops.Convolution):
        dims = instruction.operands[1].shape.dims
        taps = prod(dims[axis] for axis in (op.axes.kernel_input_feature, *op.axes.kernel_spatial))
        return taps // prod(axis.base_dilation for axis in op.window)
    return 0


def moved_bytes(step: Step) -> int:
    """Each element that the step reads or writes, once."""
    if step.blocks:
        return 0
    read, written = (
        [_distinct_bytes(view) for view in side] for side in (step.inputs, step.outputs)
    )
    kind = describe(step)
    if kind == "gather":  # It reads no more of the table than it writes.
        read = [min(each, sum(written)) for each in read]
    elif kind == "scatter":  # It writes no more of the array than it has updates.
        written = [min(each, sum(read)) for each in written]
    return sum(read) + sum(written)


def _distinct_bytes(view: View) -> int:
    return view.dtype.itemsize * prod(n for n, stride in zip(view.dims, view.strides) if stride)
