"""The pretty syntax of each op, read into the operands and attributes of its generic form."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from hlite.support.errors import ParseError
from hlite.text.stablehlo.attributes import (
    Attributes,
    read_attribute,
    read_convolution_axes,
    read_dictionary,
    read_mesh,
)
from hlite.text.stablehlo.dense import as_constant
from hlite.text.stablehlo.names import is_foreign, unsupported
from hlite.text.stablehlo.scanner import SPACE, STRING, token, unquote
from hlite.text.stablehlo.syntax import Argument, Form, Operation
from hlite.text.stablehlo.types import (
    FunctionType,
    Type,
    read_type,
    read_types,
    sees_function_type,
)

if TYPE_CHECKING:
    from hlite.text.stablehlo.parser import Parser

# The generic name of each `keyword = value`. Values without a keyword are numbered from "0".
_ATTRIBUTE_NAMES = {
    "func.call": {"0": "callee"},
    "stablehlo.broadcast": {"sizes": "broadcast_sizes"},
    "stablehlo.broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "stablehlo.compare": {"0": "comparison_direction", "1": "compare_type"},
    "stablehlo.composite": {"0": "name"},
    "stablehlo.concatenate": {"dim": "dimension"},
    "stablehlo.custom_call": {"0": "call_target_name"},
    "stablehlo.dynamic_broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "stablehlo.dynamic_iota": {"dim": "iota_dimension"},
    "stablehlo.dynamic_slice": {"sizes": "slice_sizes"},
    "stablehlo.einsum": {"config": "einsum_config"},
    "stablehlo.fft": {"type": "fft_type", "length": "fft_length"},
    "stablehlo.get_dimension_size": {"dim": "dimension"},
    "stablehlo.iota": {"dim": "iota_dimension"},
    "stablehlo.pad": {
        "low": "edge_padding_low",
        "high": "edge_padding_high",
        "interior": "interior_padding",
    },
    "stablehlo.reverse": {"dims": "dimensions"},
    "stablehlo.rng": {"distribution": "rng_distribution"},
    "stablehlo.rng_bit_generator": {"algorithm": "rng_algorithm"},
    "stablehlo.set_dimension_size": {"dim": "dimension"},
    "stablehlo.transpose": {"dims": "permutation"},
    "stablehlo.unary_einsum": {"config": "einsum_config"},
}
_WINDOW_NAMES = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}
_ATTRIBUTE_NAME = token(r"#[\w$.-]+")
_PLAIN_OPERAND = token(r"%([\w$.-]++)(?:,|(?= :))")
_KEYWORD = token(rf"(\w++){SPACE}=")
_REGIONS = re.compile(rf"\({SPACE}\{{")
_FLOAT_FORMAT = token(r"e(\d{1,9})m(\d{1,9})")
_NO_OPERANDS = token(rf"\({SPACE}\)")
_RESULT_NAME = re.compile(rf"jax\.result_info = ({STRING})")
_VISIBILITY = token(r"(?:public|private|nested)\b")


def read_operation(parser: Parser, operation: Operation) -> None:
    """Reads what follows the op's name, up to its location."""
    name = operation.form.name
    if name not in _SPECIAL and is_foreign(name):
        raise unsupported(name)
    _SPECIAL.get(name, _usual)(parser, operation)


def _usual(parser: Parser, operation: Operation) -> None:
    """Operands and attributes in any order, up to a colon, then the types."""
    form = operation.form
    names, unnamed = _ATTRIBUTE_NAMES.get(form.name, {}), 0
    while (first := parser.peek()) != ":":
        if found := first == "%" and parser.match(_PLAIN_OPERAND):
            operation.operands.append(found[2])
        elif first == "%":
            operation.operands.append(parser.value())
        elif first == "(" and _REGIONS.match(parser.text, parser.position):
            operation.regions = parser.items("(", parser.region)
        elif first and first in ",()":
            parser.expect(first)
        elif first == "{":
            parser.attributes(form)
        elif keyword := parser.match(_KEYWORD):
            form.attributes[names.get(keyword[2], keyword[2])] = read_attribute(parser)
        elif str(unnamed) in names or first in ("<", "#"):  # Only a sharding has no other sign.
            form.attributes[names.get(str(unnamed), "sharding")] = read_attribute(parser)
            unnamed += 1
        else:
            raise parser.expected("an operand, an attribute, or ':' and a type")
    _signature(parser, form)


def _signature(parser: Parser, form: Form) -> None:
    """`{attributes} : types`. In a list without an arrow, the results' types come last."""
    parser.attributes(form)
    parser.expect(":")
    if sees_function_type(parser):
        form.operand_types, form.result_types = parser.function_type()
        return
    types = parser.types()
    if parser.accept("->"):
        form.operand_types, form.result_types = types, read_types(parser)
    else:
        form.result_types = types[max(len(types) - sum(form.groups), 0) :]


def _keyword_attributes(parser: Parser, form: Form) -> None:
    if parser.accept("attributes"):
        form.attributes.update(read_dictionary(parser))


def _module(parser: Parser, operation: Operation) -> None:
    if parser.accept("@"):
        operation.form.attributes["sym_name"] = parser.name()
    _keyword_attributes(parser, operation.form)
    operation.regions = [parser.region()]


def _function(parser: Parser, operation: Operation) -> None:
    def result() -> Type:
        declared = read_type(parser)
        name = _RESULT_NAME.search(parser.bracketed()) if parser.sees("{") else None
        of_results.append(Attributes({"jax.result_info": unquote(name[1])} if name else {}))
        return declared

    attributes = operation.form.attributes
    of_results: list[Attributes] = []
    if visibility := parser.match(_VISIBILITY):
        attributes["sym_visibility"] = visibility[1]
    parser.expect("@")
    attributes["sym_name"] = parser.name()
    arguments, results = parser.arguments(), []
    if parser.accept("->"):
        results = parser.items("(", result) if parser.sees("(") else [read_type(parser)]
    attributes["function_type"] = FunctionType([each.type for each in arguments], results)
    attributes["res_attrs"] = tuple(of_results)
    _keyword_attributes(parser, operation.form)
    if parser.sees("{") and not parser.sees("{-#"):
        operation.regions = [parser.function_body(arguments)]


def _return(parser: Parser, operation: Operation) -> None:
    parser.attributes(operation.form)
    if parser.sees("%"):
        operation.operands = parser.separated(parser.value)
        parser.attributes(operation.form)
        parser.expect(":")
        operation.form.operand_types = parser.types()


def _mesh(parser: Parser, operation: Operation) -> None:
    parser.expect("@")
    operation.form.attributes["sym_name"] = parser.name()
    parser.expect("=")
    mesh = read_mesh(parser) if parser.sees("<") else read_attribute(parser)
    operation.form.attributes["mesh"] = mesh
    parser.attributes(operation.form)


def _constant(parser: Parser, operation: Operation) -> None:
    form = operation.form
    parser.attributes(form)
    if parser.accept("("):  # Used where the result's type is not the value's.
        parser.expect(")")
        _signature(parser, form)
        return
    value = form.attributes["value"] = read_attribute(parser)
    form.result_types = [as_constant(value).shape]


def _barrier(parser: Parser, operation: Operation) -> None:
    parser.attributes(operation.form)
    if not parser.match(_NO_OPERANDS):
        _usual(parser, operation)


def _cast(parser: Parser, operation: Operation) -> None:
    form, operation.operands = operation.form, [parser.value()]
    parser.attributes(form)
    parser.expect(":")
    form.operand_types = [read_type(parser)]
    parser.expect("to")
    form.result_types = [read_type(parser)]


def _tuple_element(parser: Parser, operation: Operation) -> None:
    operation.operands = [parser.value()]
    parser.expect("[")
    operation.form.attributes["index"] = parser.integer()
    parser.expect("]")
    _signature(parser, operation.form)


def _slice(parser: Parser, operation: Operation) -> None:
    def axis() -> tuple[int, int, int]:
        start = parser.integer()
        parser.expect(":")
        return start, parser.integer(), parser.integer() if parser.accept(":") else 1

    operation.operands = [parser.value()]
    ranges = parser.items("[", axis)
    for index, name in enumerate(("start_indices", "limit_indices", "strides")):
        operation.form.attributes[name] = tuple(each[index] for each in ranges)
    _signature(parser, operation.form)


def _reduce_precision(parser: Parser, operation: Operation) -> None:
    operation.operands = [parser.value()]
    for literal in (",", "format", "="):
        parser.expect(literal)
    bits = parser.match(_FLOAT_FORMAT)
    if not bits:
        raise parser.expected("a format such as e5m10")
    operation.form.attributes.update(exponent_bits=int(bits[2]), mantissa_bits=int(bits[3]))
    _signature(parser, operation.form)


def _dot_general(parser: Parser, operation: Operation) -> None:
    numbers = operation.form.attributes["dot_dimension_numbers"] = Attributes()
    operation.operands = [parser.value()]
    parser.expect(",")
    operation.operands.append(parser.value())
    while parser.accept(","):
        if parser.sees("["):
            operation.operands += parser.items("[", parser.value)
            continue
        keyword = parser.word()
        parser.expect("=")
        value = read_attribute(parser)
        if keyword in ("batching_dims", "contracting_dims"):
            parser.expect("x")
            role = keyword.replace("dims", "dimensions")
            numbers[f"lhs_{role}"], numbers[f"rhs_{role}"] = value, read_attribute(parser)
    _signature(parser, operation.form)


def _convolution(parser: Parser, operation: Operation) -> None:
    attributes = operation.form.attributes
    operation.operands = parser.values()
    for literal in ("dim_numbers", "="):
        parser.expect(literal)
    attributes["dimension_numbers"] = read_convolution_axes(parser)
    for literal in (",", "window", "="):
        parser.expect(literal)
    for name, value in read_dictionary(parser).items():
        if name not in _WINDOW_NAMES:
            raise ParseError(f"a window has no {name!r}", fix=f"use {', '.join(_WINDOW_NAMES)}")
        attributes[_WINDOW_NAMES[name]] = value
    _signature(parser, operation.form)


def _reduce(parser: Parser, operation: Operation) -> None:
    """The short form keeps its one op in the attribute `applies`, and has no region."""

    def input_and_init() -> tuple[str, str]:
        parser.expect("(")
        array = parser.value()
        parser.expect("init")
        parser.expect(":")
        init = parser.value()
        parser.expect(")")
        return array, init

    form, pairs = operation.form, parser.separated(input_and_init)
    operation.operands = [array for array, _ in pairs] + [init for _, init in pairs]
    if parser.accept("applies"):
        form.attributes["applies"] = parser.word()
    for literal in ("across", "dimensions", "="):
        parser.expect(literal)
    form.attributes["dimensions"] = read_attribute(parser)
    _signature(parser, form)
    if "applies" not in form.attributes:
        parser.expect("reducer")
        lists = [parser.arguments() for _ in pairs]
        if any(len(arguments) != 2 for arguments in lists):
            raise ParseError("a reducer takes a pair of arguments for each input")
        operation.regions = [parser.region([each[side] for side in (0, 1) for each in lists])]


def _while(parser: Parser, operation: Operation) -> None:
    form, variables = operation.form, parser.variables()
    operation.operands = [initial for _, initial in variables]
    if parser.accept(":"):
        form.result_types = parser.types()
    form.operand_types = form.result_types
    _keyword_attributes(parser, form)
    arguments = [Argument(name, each) for (name, _), each in zip(variables, form.result_types)]
    parser.expect("cond")
    condition = parser.region(arguments)
    parser.expect("do")
    operation.regions = [condition, parser.region(arguments)]


def _scan(parser: Parser, operation: Operation) -> None:
    attributes, inputs = operation.form.attributes, parser.values()
    parser.expect("inits")
    inits = parser.values()
    operation.operands = inputs + inits
    attributes["operandSegmentSizes"] = len(inputs), len(inits)
    while keyword := parser.match(_KEYWORD):
        attributes[keyword[2]] = read_attribute(parser)
    _keyword_attributes(parser, operation.form)
    operation.regions = [parser.region()]
    _signature(parser, operation.form)


def _sharded_computation(parser: Parser, operation: Operation) -> None:
    if parser.sees("<"):
        parser.bracketed()
    operation.operands = parser.values()
    while keyword := parser.match(_KEYWORD):
        parser.match(_ATTRIBUTE_NAME)
        operation.form.attributes[keyword[2]] = parser.bracketed()
    operation.regions = [parser.region(parser.arguments())]
    _signature(parser, operation.form)


_SPECIAL: dict[str, Callable[[Parser, Operation], None]] = {
    "builtin.module": _module,
    "chlo.constant": _constant,
    "chlo.scan": _scan,
    "func.func": _function,
    "func.return": _return,
    "mhlo.add_dependency": _usual,
    "mhlo.copy": _usual,
    "mhlo.stochastic_convert": _usual,
    "sdy.constant": _constant,
    "sdy.data_flow_edge": _usual,
    "sdy.func_data_flow_edge": _usual,
    "sdy.manual_computation": _sharded_computation,
    "sdy.mesh": _mesh,
    "sdy.named_computation": _sharded_computation,
    "sdy.propagation_barrier": _usual,
    "sdy.reshard": _usual,
    "sdy.return": _return,
    "sdy.sharding_constraint": _usual,
    "sdy.sharding_group": _usual,
    "stablehlo.constant": _constant,
    "stablehlo.convolution": _convolution,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.get_tuple_element": _tuple_element,
    "stablehlo.optimization_barrier": _barrier,
    "stablehlo.reduce": _reduce,
    "stablehlo.reduce_precision": _reduce_precision,
    "stablehlo.return": _return,
    "stablehlo.slice": _slice,
    "stablehlo.while": _while,
    "tensor.cast": _cast,
}
