"""What one run of a step does: its kind, its arithmetic and its traffic. The counts are nominal."""

from math import prod

from hlite.ir import Instruction, ops
from hlite.ir.blocks import Blocks
from hlite.ir.flat import HostCall
from hlite.lower.steps import Fusion, Kernel, Step, origins_of
from hlite.lower.views import View

_PRODUCTS = "blocks", "convolution", "dot", "weighted-convolution", "weighted-dot"
# Times for an element, where a cheap elementwise op takes 1.
_MULTIPLY_ADD = 0.25
_FUNCTION = 8
_FREE = ops.Constant, ops.Parameter, ops.Tuple, ops.GetTupleElement, ops.While, ops.Conditional


def describe(step: Step) -> str:
    if not isinstance(step, Kernel):
        return type(step).__name__.lower()
    return step.op.instruction.opcode if isinstance(step.op, HostCall) else step.op.opcode


def instructions_of(step: Step) -> list[Instruction]:
    """Those of the module whose work the step does, each once."""
    op = step.op if isinstance(step, Kernel) else None
    inner = origins_of(op.body.instructions) if isinstance(op, Blocks) else []
    return list(dict.fromkeys([*inner, *step.origins]))


def work(instruction: Instruction) -> float:
    """A guess at its time, by which it shares that of a fused step with the others in it."""
    op = instruction.op
    if op.is_view or isinstance(op, _FREE):
        return 0
    size = sum(leaf.size for leaf in instruction.shape.leaves())
    if terms := _terms(instruction):
        return size * terms * _MULTIPLY_ADD
    if isinstance(op, ops.Elementwise):
        return size * (1 if op.is_cheap else _FUNCTION)
    if isinstance(op, ops.DynamicUpdateSlice | ops.Scatter):
        return max(operand.shape.size for operand in instruction.operands[1:])
    return size if op.only_moves else max([size, *[x.shape.size for x in instruction.operands]])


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
    if isinstance(step, Kernel) and step.op.opcode in _PRODUCTS:
        return sum(2 * each.shape.size * _terms(each) for each in instructions_of(step))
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
