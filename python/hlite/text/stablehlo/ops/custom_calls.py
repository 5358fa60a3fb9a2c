"""Custom calls. Those that only stand for ops that StableHLO lacks become these ops."""

import re
from collections.abc import Callable, Sequence

from hlite.ir import S32, Computation, Instruction, Layout, Shape, ops
from hlite.ir.layout import checked_layout
from hlite.support.errors import ParseError, ShapeError
from hlite.text.shapes import format_shape
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.ops.control import packed
from hlite.text.stablehlo.ops.reduction import window
from hlite.text.stablehlo.ops.registry import rule
from hlite.text.stablehlo.ops.sources import bit_generator
from hlite.text.stablehlo.scanner import Scanner
from hlite.text.stablehlo.site import Results, Site


@rule("custom_call")
def _custom_call(site: Site) -> Results:
    site.is_repeatable = False
    target = site.attributes.text("call_target_name")
    return _BUILT_IN.get(target, _external)(site)


def _external(site: Site) -> Instruction:
    attributes, config = site.attributes, _config_text(site)
    operands, results = _split_result_shapes(site)
    others = []
    if "operand_layouts" in attributes:
        shapes = [operand.shape for operand in operands]
        texts = map(format_shape, shapes, _layouts(site, "operand_layouts", shapes))
        others.append(("operand_layout_constraints", f"{{{', '.join(texts)}}}"))
    if "mhlo.backend_config" in attributes or attributes.get("api_version") == 4:
        others.append(("api_version", "API_VERSION_TYPED_FFI"))
    op = ops.CustomCall(
        attributes.text("call_target_name"),
        packed(results),
        config,
        _callees(site),
        attributes.flag("has_side_effect"),
        tuple(others),
    )
    call = site.emit(op, *operands)
    if any(layouts := _layouts(site, "result_layouts", results)):
        call.layout = layouts[0] if len(results) == 1 else tuple(layouts)
    return call


def _config_text(site: Site) -> str:
    return site.attributes.text("mhlo.backend_config", site.attributes.text("backend_config", ""))


def _layouts(site: Site, name: str, shapes: Sequence[Shape]) -> list[Layout]:
    orders = site.attributes.typed(name, tuple, ())
    if len(orders) < len(shapes) or not all(shape.is_array for shape in shapes):
        return [None] * len(shapes)
    return [
        checked_layout(shape, Attributes({name: order}).integers(name))
        for shape, order in zip(shapes, orders)
    ]


def _callees(site: Site) -> tuple[Computation, ...]:
    names = site.attributes.typed("called_computations", tuple, ())
    if not all(isinstance(name, str) for name in names):
        raise ParseError("called_computations must list the names of functions")
    return tuple(map(site.converter.function, names))


def _callee(site: Site) -> Computation:
    callees = _callees(site)
    if len(callees) != 1:
        raise ParseError("this custom call takes one function in called_computations")
    return callees[0]


def _split_result_shapes(site: Site) -> tuple[list[Instruction], list[Shape]]:
    """The true operands and the results' shapes. With symbolic sizes, those are operands too."""
    indices = site.attributes.integers("indices_of_shape_operands", ())
    if not indices:
        return list(site.operands), list(map(site.result_shape, range(len(site.result_types))))
    if len(indices) != len(site.result_types) or not set(indices) <= {*range(len(site.operands))}:
        raise ShapeError("indices_of_shape_operands must name one operand for each result")
    shapes = [
        Shape(declared.dtype, site.sizes(site.operands[index]))
        for declared, index in zip(site.result_types, indices)
    ]
    return [each for index, each in enumerate(site.operands) if index not in indices], shapes


def _scalar(site: Site, operand: Instruction) -> int:
    if operand.shape.rank:
        raise ShapeError(f"%{operand.name} is {operand.shape}, but must be a scalar")
    return site.sizes(operand)[0]


def _shape_assertion(site: Site) -> Results:
    if not site.operands:
        raise ShapeError("a shape assertion needs a condition")
    holds, *sizes = [_scalar(site, operand) for operand in site.operands]
    if holds:
        return ()
    values = {f"{{{index}}}": str(size) for index, size in enumerate(sizes)}
    template = site.attributes.text("error_message", "a shape assertion fails")
    message = re.sub(r"\{\d+\}", lambda field: values.get(field[0], field[0]), template)
    raise ShapeError(message, fix="give shapes that meet the export's specification")


def _approximate_top_k(site: Site) -> Results:
    """Exact. Operands are N arrays and N initial values, then k if it is symbolic."""
    operands, results = _split_result_shapes(site)
    arrays, comparator = operands[: len(operands) // 2], _callee(site)
    axis = Scanner(_config_text(site)).dictionary("{").integer("reduction_dim")
    if not arrays or len(arrays) != len(results) or not 0 <= axis < results[0].rank:
        raise ShapeError("ApproxTopK needs a result for each array, with the axis reduction_dim")
    dims = results[0].dims
    if direction := _plain_direction(comparator, arrays, axis):
        return site.emit(ops.TopK(dims[axis], direction == "GT"), arrays[0])
    ordered = site.emit(ops.Sort(axis, comparator, True), *arrays)
    columns = site.unpack(ordered, len(arrays)) if len(arrays) > 1 else [ordered]
    return [site.emit(ops.Slice((0,) * len(dims), dims, (1,) * len(dims)), x) for x in columns]


def _plain_direction(comparator: Computation, arrays: list[Instruction], axis: int) -> str | None:
    """GT or LT, if values are ordered by that alone and carry their positions on the last axis."""
    root, shape = comparator.root, arrays[0].shape
    is_plain = (
        [array.op for array in arrays[1:]] == [ops.Iota(shape.with_dtype(S32), axis)]
        and axis == shape.rank - 1
        and root.operands == comparator.parameters[:2]
    )
    if is_plain and isinstance(root.op, ops.Compare) and root.op.direction in ("GT", "LT"):
        return root.op.direction
    return None


def _dynamic_top_k(site: Site) -> Instruction:
    operand, k = site.take(2)
    return site.emit(ops.TopK(_scalar(site, k)), operand)


def _dynamic_reduce_window(site: Site) -> Instruction:
    if len(site.operands) < 7:
        raise ShapeError("a dynamic reduce_window takes inputs, initial values and five lists")
    sizes, strides, base_dilations, window_dilations, padding = map(site.sizes, site.operands[-5:])
    axes = window(sizes, strides, padding, base_dilations, window_dilations)
    return site.emit(ops.ReduceWindow(axes, _callee(site)), *site.operands[:-5])


def _dynamic_bit_generator(site: Site) -> Instruction:
    state, sizes = site.take(2)
    shape = Shape(site.result_type(1).dtype, site.sizes(sizes))
    return site.emit(bit_generator(site, shape), state)


def _serialized_top_k(site: Site) -> Instruction:
    attributes = site.attributes.nested("mhlo.attributes")
    return site.apply(ops.TopK(attributes.integer("k"), attributes.typed("largest", bool, True)))


_BUILT_IN: dict[str, Callable[[Site], Results]] = {
    "ApproxTopK": _approximate_top_k,
    "InspectSharding": lambda site: site.take(1),
    "mhlo.erf": lambda site: site.apply(ops.ELEMENTWISE["erf"]),
    "mhlo.tan": lambda site: site.apply(ops.ELEMENTWISE["tan"]),
    "mhlo.topk": _serialized_top_k,
    "shape_assertion": _shape_assertion,
    "stablehlo.dynamic_approx_top_k": _approximate_top_k,
    "stablehlo.dynamic_reduce_window": _dynamic_reduce_window,
    "stablehlo.dynamic_rng_bit_generator": _dynamic_bit_generator,
    "stablehlo.dynamic_top_k": _dynamic_top_k,
}
