"""Makes an op from an opcode and the text of its attributes, and then from what is around it.

The first step depends on that text alone, so like instructions of any size can share it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from hlite.ir import Computation, DType, Instruction, Op, Shape, ops
from hlite.support.errors import ParseError
from hlite.text.attributes import CALLEE, CALLEES
from hlite.text.comparisons import comparison
from hlite.text.syntax import ANNOTATIONS, HINTS, SYNTAX, Attribute

FindComputation = Callable[[str], Computation]
OpMaker = Callable[[Shape | None, Sequence[Instruction], FindComputation], Op]
"""Gives the op of an instruction with this declared shape and these operands."""

_OLD_COMPARISONS = {
    "equal-to": "EQ",
    "not-equal-to": "NE",
    "less-than": "LT",
    "less-than-or-equal-to": "LE",
    "greater-than": "GT",
    "greater-than-or-equal-to": "GE",
}
_OLD_OPCODES = {"cross-replica-sum": "all-reduce", "generate-token": "after-all"}
_OLD_ATTRIBUTES = {
    "elided_window_dims": "collapsed_slice_dims",
    "gather_dims_to_operand_dims": "start_index_map",
    "output_window_dims": "offset_dims",
    "window_bounds": "slice_sizes",
}
_ORDERS = {"TOTAL": "TOTALORDER", "PARTIAL": "FLOAT"}
_PRODUCTS = ("convolution", "dot", "dot-general", "ragged-dot", "scaled-dot")
_COMPRESSIONS = {"block_scaling_config", "sparsity_config"}
_OMITTED_WHEN_EMPTY = {"window": "{}", "dimensions": "{}"}
_OF_ASYNC_STARTS = ("async_execution_thread", "async_group_id")
_FROM_SHAPE = ("shape", "dtype", "dims")


class _Late(NamedTuple):
    """A field whose value is not in the attributes. `get` takes what an `OpMaker` does."""

    get: Callable[[Shape | None, Sequence[Instruction], FindComputation], Any]


def is_opcode(name: str) -> bool:
    return name in ops.ELEMENTWISE or name in ops.OPS or name in ops.UNSUPPORTED_OPCODES


def read_op(opcode: str, attributes: Mapping[str, str]) -> OpMaker:
    """For any instruction but a parameter or a constant."""
    opcode = _OLD_OPCODES.get(opcode, opcode)
    rest = {_OLD_ATTRIBUTES.get(name, name): text for name, text in attributes.items()}
    if opcode == "dot" and not _COMPRESSIONS.isdisjoint(rest):
        opcode = "dot-general"
    if opcode in ops.ELEMENTWISE:
        make = _always(ops.ELEMENTWISE[opcode])
    elif opcode in ops.UNSUPPORTED_OPCODES or _is_for_accelerators(opcode, rest):
        shape = _Late(lambda shape, *_: _declared(opcode, shape))
        make = _filling(ops.Unsupported, [opcode, shape, _take_others(rest)])
    elif opcode == "compare" and "direction" in rest:
        make = _read_comparison(rest)
    elif opcode in ops.OPS:
        make = _read_listed(ops.OPS[opcode], rest)
    elif opcode in _OLD_COMPARISONS:
        make = _always(ops.Compare(_OLD_COMPARISONS[opcode]))
    else:
        raise _unknown_opcode(opcode)
    for name in rest:
        if name not in HINTS:
            kind = ops.OPS.get("compare" if opcode in _OLD_COMPARISONS else opcode, Op)
            known = ", ".join(attribute.name for attribute in SYNTAX.get(kind, ()))
            fix = f"its attributes are {known}" if known else "remove it"
            raise ParseError(f"{opcode} has no attribute {name}", fix=fix)
    return make


def _always(op: Op) -> OpMaker:
    return lambda shape, operands, find: op


def _filling(kind: type[Op], fields: list[Any]) -> OpMaker:
    late = [(index, each.get) for index, each in enumerate(fields) if type(each) is _Late]
    if not late:
        return _always(kind(*fields))

    def make(shape: Shape | None, operands: Sequence[Instruction], find: FindComputation) -> Op:
        values = fields.copy()
        for index, get in late:
            values[index] = get(shape, operands, find)
        return kind(*values)

    return make


def _read_comparison(rest: dict[str, str]) -> OpMaker:
    direction, kind, order = (
        rest.pop("direction"),
        rest.pop("type", "NOTYPE"),
        rest.pop("order", ""),
    )
    kind = _ORDERS.get(order, order) or kind
    return lambda shape, operands, find: (
        comparison(direction, kind, operands[0].shape.dtype) if operands else ops.Compare(direction)
    )


def _is_for_accelerators(opcode: str, attributes: Mapping[str, str]) -> bool:
    """A permute in place, a compressed convolution, and sparsity whose positions are packed."""
    if opcode == "dot-general":
        return bool(re.search(r"sparsity=\s*+(?!1x)", attributes.get("sparsity_config", "")))
    if opcode == "convolution":
        return not _COMPRESSIONS.isdisjoint(attributes)
    return "slice_sizes" in attributes and opcode.startswith("collective-permute")


def _precision(dtype: DType) -> tuple[int, ...]:
    """Ranks types as XLA does to infer a product's: by range, then by digits, then by width."""
    import ml_dtypes

    finfo: Any = ml_dtypes.finfo
    limits = finfo(dtype.real.numpy) if dtype.real.is_float else None
    floating = (limits.maxexp, limits.nmant) if limits else (0, 0)
    return dtype.is_complex, *floating, dtype.bits, dtype.kind == "signed"


def _read_listed(kind: type[Op], rest: dict[str, str]) -> OpMaker:
    """Reads an op by its row of `SYNTAX`, removing the attributes that it uses from `rest`."""
    if kind is ops.Conditional and "true_computation" in rest:
        branches = rest.pop("true_computation"), rest.pop("false_computation", "?")
        rest["branch_computations"] = "{" + ",".join(branches) + "}"
    elif kind is ops.Map:
        rest.pop("dimensions", None)  # Always every axis.
    elif kind is ops.TopK:
        rest.pop("is_stable", None)  # It always is.
    elif kind in (ops.AsyncUpdate, ops.AsyncDone):
        rest.pop("calls", None)  # Repeats what the async-start says.
    elif "device_ids" in rest and "replica_groups" in rest:  # One value, with a comma in it.
        rest["replica_groups"] += f",device_ids={rest.pop('device_ids')}"
    fields = dict(kind.defaults())
    for attribute in SYNTAX.get(kind, ()):
        field = attribute.fields or attribute.name
        text = rest.pop(attribute.name, None)
        if text is None and field in fields:
            continue
        value = _read_attribute(kind.opcode, attribute, text)
        fields.update([(field, value)] if isinstance(field, str) else zip(field, value))
    if kind is ops.CustomCall:
        if "to_apply" in rest:
            fields["called_computations"] = _callees([CALLEE.read(rest.pop("to_apply"))])
        fields["attributes"] = _take_others(rest)
        if fields["target"] in ops.CHLO:
            return _always(ops.CHLO[fields["target"]])
    names: tuple[str, ...] = kind.__match_args__
    return _filling(kind, [_from_shape(kind, x) if x in _FROM_SHAPE else fields[x] for x in names])


def _from_shape(kind: type[Op], field: str) -> _Late:
    def get(shape: Shape | None, operands: Sequence[Instruction], find: FindComputation) -> Any:
        if shape is None:
            if kind.opcode in _PRODUCTS and len(operands) >= 2:
                return max(operands[0].shape.dtype, operands[1].shape.dtype, key=_precision)
            if field in kind.defaults():
                return kind.defaults()[field]
            shape = _declared(kind.opcode, shape)
        if kind is ops.RngBitGenerator and len(shape.elements) == 2:
            shape = shape.elements[1]
        return shape if field == "shape" else getattr(shape, field)

    return _Late(get)


def _callees(names: Sequence[str]) -> _Late:
    return _Late(lambda shape, operands, find: tuple(map(find, names)))


def _read_attribute(opcode: str, attribute: Attribute, text: str | None) -> Any:
    name, codec = attribute.name, attribute.codec
    try:
        value = codec.read(text or _OMITTED_WHEN_EMPTY[name])
    except (ValueError, KeyError):
        fix = f"write it like {name}={codec.example}"
        if text is None:
            raise ParseError(f"{opcode} needs the attribute {name}", fix=fix) from None
        raise ParseError(f"{opcode}: cannot read {name}={text[:80]}", fix=fix) from None
    if codec is CALLEES:
        return _callees(value)
    return _Late(lambda shape, operands, find: find(value)) if codec is CALLEE else value


def _take_others(rest: dict[str, str]) -> _Late:
    """Empties `rest` into the attributes of an op that hlite does not interpret."""
    if "b(" in rest.get("operand_layout_constraints", ""):  # Buffers are read as plain arrays.
        del rest["operand_layout_constraints"]
    others = [x for x in rest.items() if x[0] not in ANNOTATIONS and x[0] not in _OF_ASYNC_STARTS]
    rest.clear()
    return _Late(
        lambda shape, operands, find: tuple(
            (name, find(CALLEE.read(text)) if name == "to_apply" else text) for name, text in others
        )
    )


def _declared(opcode: str, shape: Shape | None) -> Shape:
    if shape is None:
        raise ParseError(f"{opcode} needs its result's shape before the opcode")
    return shape


def _unknown_opcode(opcode: str) -> ParseError:
    import difflib

    known = [*ops.ELEMENTWISE, *ops.OPS, *ops.UNSUPPORTED_OPCODES]
    close = difflib.get_close_matches(opcode[:40], known, 1)
    fix = f"did you mean {close[0]}?" if close else None
    return ParseError(f"unknown op {opcode[:80]!r}", fix=fix)
