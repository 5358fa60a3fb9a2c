"""Turns the usual kinds of ragged dot into one product with weights."""

from dataclasses import replace

from hlite.ir import Instruction
from hlite.ir.ops import RaggedDot
from hlite.ir.ops.weighted_dot import WeightedRaggedDot
from hlite.passes.weights.formulas import Formula
from hlite.passes.weights.products import Product, side_of


def rewrite_ragged_dot(dot: Instruction, op: RaggedDot) -> None:
    lhs, rhs, sizes = dot.operands
    cuts_depth = op.lhs_ragged_dims == op.lhs_contracting_dims
    product = Product(
        side_of(lhs, (), op.lhs_contracting_dims),
        side_of(rhs, op.rhs_group_dims, op.rhs_contracting_dims),
    )
    formula = product.find_formula()
    # Factors could change the order of the depth.
    is_usable = formula is not None and not (cuts_depth and formula.has_factors)
    found = product.instruction(formula) if formula and is_usable else None
    found = found or product.instruction(Formula(product.placed_weights))
    assert found is not None
    inner, operands = found
    dot.op = WeightedRaggedDot(replace(inner, dims=dot.shape.dims), cuts_depth)
    dot.operands = (*operands, sizes)
