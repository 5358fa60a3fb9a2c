"""Drops the vectors of a matrix routine if nothing reads them. JAX's `eigvalsh` asks for them."""

from hlite.ir import Instruction
from hlite.ir.ops import GetTupleElement
from hlite.ir.ops.routines import MatrixRoutine

# For each routine, the results that its first setting asks for.
_VECTORS = {"gees": (1,), "gesdd": (1, 2), "gesvd": (1, 2), "syevd": (0,)}


def omit_unused_vectors(live: list[Instruction]) -> None:
    routines = [x for x in live if type(x.op) is MatrixRoutine and x.op.opcode in _VECTORS]
    used = {(x.operands[0], x.op.index) for x in live if type(x.op) is GetTupleElement}
    for each in routines:
        op = each.op
        assert type(op) is MatrixRoutine
        if used.isdisjoint((each, index) for index in _VECTORS[op.opcode]):
            each.op = MatrixRoutine(op.opcode, ("N", *op.settings[1:]))
            each.shape = each.op.infer(each.operands[0].shape)
