"""transpose(dot(a, b)) -> dot(b, a), which is how JAX writes the gradient of a weight.

This needs to know that nothing else uses the dot, so it runs on the pruned program.
"""

from hlite.ir import Instruction
from hlite.ir.flat import Region, count_uses, nested_regions
from hlite.ir.ops import Dot, Transpose


def absorb_transposes(region: Region) -> None:
    """Changes `region`, and the regions inside it, in place."""
    transposes = []
    for each in region.instructions:
        if type(each.op) is Transpose and type(each.operands[0].op) is Dot:
            transposes.append(each)
        elif each.shape.is_tuple:
            for nested in nested_regions(each.op):
                absorb_transposes(nested)
    if not transposes:
        return
    uses, local = count_uses(region), set(region.instructions)
    pairs = [(each, each.operands[0]) for each in transposes]
    absorbed = {dot for each, dot in pairs if dot in local and uses[dot] == 1 and _swap(each, dot)}
    if absorbed:
        region.instructions = [each for each in region.instructions if each not in absorbed]


def _swap(transpose: Instruction, dot: Instruction) -> bool:
    """Makes `transpose` the dot of the swapped operands, if that is what it equals."""
    op, (lhs, rhs) = dot.op, dot.operands
    assert isinstance(op, Dot) and isinstance(transpose.op, Transpose)
    batch_end, lhs_end = len(op.lhs_batch_dims), lhs.shape.rank - len(op.lhs_contracting_dims)
    swapped = (*range(batch_end), *range(lhs_end, dot.shape.rank), *range(batch_end, lhs_end))
    if transpose.op.permutation != swapped:
        return False
    contracting = op.rhs_contracting_dims, op.lhs_contracting_dims
    transpose.op = Dot(op.dtype, *contracting, op.rhs_batch_dims, op.lhs_batch_dims)
    transpose.operands, transpose.origin = (rhs, lhs), dot.origin
    return True
