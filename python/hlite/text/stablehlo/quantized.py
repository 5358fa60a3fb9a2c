"""Rewrites operations on quantized types as the specification defines them, on plain types.

A quantized value becomes its stored integers. Arithmetic is done on the floats that they stand for,
between two conversions that carry the parameters as an attribute.
"""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from itertools import count

from hlite.ir import Shape
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.ops.elementwise import ROWS
from hlite.text.stablehlo.quantization import Quantization
from hlite.text.stablehlo.syntax import Argument, Form, Operation, Region
from hlite.text.stablehlo.types import FunctionType, OpenType, QuantizedType, Type


def _named(names: str) -> set[str]:
    return {f"stablehlo.{name}" for name in names.split()}


_ARITHMETIC = ROWS.keys() | _named(
    """batch_norm_grad batch_norm_inference batch_norm_training cholesky compare convert convolution
    dot dot_general dynamic_conv dynamic_iota einsum iota reduce_precision triangular_solve"""
)
_CONVERSIONS = _named("uniform_quantize uniform_dequantize")
_PROMOTING = _named(
    "all_reduce collective_reduce reduce reduce_scatter reduce_window scatter select_and_scatter"
)

_Types = MutableMapping[str, Type]


def with_storage_types(operations: Sequence[Operation]) -> Sequence[Operation]:
    return _Rewriter().region(Region([], operations), {}).operations


def _stored(declared: Type) -> Type:
    return declared.storage if isinstance(declared, QuantizedType) else declared


def _expressed(declared: Type) -> Type:
    if not isinstance(declared, QuantizedType):
        return declared
    storage, dtype = declared.storage, declared.quantization.expressed
    return (
        storage.with_dtype(dtype) if isinstance(storage, Shape) else storage._replace(dtype=dtype)
    )


def _form(name: str, groups: Sequence[int], results: Sequence[Type], given: Attributes) -> Form:
    return Form(name, groups, given, None, results)


class _Rewriter:
    def __init__(self) -> None:
        self._numbers = count()
        self._output: list[Operation] = []

    def region(self, region: Region, outer: _Types) -> Region:
        types = ChainMap({each.name: each.type for each in region.arguments}, outer)
        around, self._output = self._output, []
        for operation in region.operations:
            self._rewrite(operation, types)
        arguments = [each._replace(type=_stored(each.type)) for each in region.arguments]
        operations, self._output = self._output, around
        return region._replace(arguments=arguments, operations=operations)

    def _rewrite(self, old: Operation, types: _Types) -> None:
        form = old.form
        given = [types.get(name.removesuffix("#0")) for name in old.operands]
        pairs = zip(old.results, form.groups)
        names = [
            f"{x}#{n}" if n else x
            for x, size in pairs
            for n in range(min(size, len(form.result_types)))
        ]
        is_quantized = any(isinstance(x, QuantizedType) for x in (*given, *form.result_types))
        if is_quantized and (form.name in _ARITHMETIC or form.name in _CONVERSIONS):
            self._on_floats(old, given, names)
        else:
            self._on_storage(old, given, types)
        types.update(zip(names, form.result_types))

    def _on_floats(self, old: Operation, given: list[Type | None], names: list[str]) -> None:
        form, declared = old.form, old.form.result_types
        floats = [self._dequantize(old, *each) for each in zip(old.operands, given)]
        if form.name not in _CONVERSIONS:
            attributes = Attributes(form.attributes)
            attributes.pop("compare_type", None)
            results = [self._new_name() for _ in declared]
            inner = _form(form.name, [1] * len(results), [*map(_expressed, declared)], attributes)
            self._add(old, inner, results, floats)
            floats = results
        for name, value, own in zip(names, floats, declared):
            self._quantize(old, value, own, name)

    def _on_storage(self, old: Operation, given: list[Type | None], types: _Types) -> None:
        form, operands, regions = old.form, list(old.operands), old.regions
        attributes = Attributes(form.attributes)
        if isinstance(signature := attributes.get("function_type"), FunctionType):
            attributes["function_type"] = FunctionType(*[[*map(_stored, x)] for x in signature])
        if form.name in _PROMOTING:
            for position, wanted in _promotions(form, len(operands)):
                operands[position] = self._promote(old, operands[position], given[position], wanted)
            first = next(iter(form.result_types), None)
            if "applies" in attributes and isinstance(first, QuantizedType):
                regions = [self._applying(old, attributes.text("applies"), first)]
                del attributes["applies"]
        stored = _form(form.name, form.groups, [*map(_stored, form.result_types)], attributes)
        if form.operand_types is not None and operands == old.operands:
            stored.operand_types = [*map(_stored, form.operand_types)]
        regions = [self.region(each, types) for each in regions]
        self._add(old, stored, old.results, operands).regions = regions

    def _applying(self, old: Operation, name: str, result: QuantizedType) -> Region:
        """The region that a reduction's short form stands for."""
        scalar = result._replace(storage=Shape(result.dtype))
        a, b, total = (self._new_name() for _ in range(3))
        end = _form("stablehlo.return", (), (), Attributes())
        end.operand_types = [scalar]
        combine = Operation(_form(name, [1], [scalar], Attributes()), [total], [a, b], old.position)
        operations = [combine, Operation(end, [], [total], old.position)]
        return Region([Argument(a, scalar), Argument(b, scalar)], operations)

    def _promote(self, old: Operation, value: str, own: Type | None, wanted: Type) -> str:
        if not (isinstance(own, QuantizedType) and isinstance(wanted, QuantizedType)):
            return value
        if (own.dtype, own.quantization) == (wanted.dtype, wanted.quantization):
            return value
        name, open_type = self._new_name(), OpenType(wanted.dtype, None)
        self._quantize(
            old, self._dequantize(old, value, own), wanted._replace(storage=open_type), name
        )
        return name

    def _dequantize(self, old: Operation, value: str, own: Type | None) -> str:
        if not isinstance(own, QuantizedType):
            return value
        name = self._new_name()
        self._convert(old, "uniform_dequantize", own.quantization, value, name, _expressed(own))
        return name

    def _quantize(self, old: Operation, value: str, own: Type, name: str) -> None:
        if isinstance(own, QuantizedType):
            self._convert(old, "uniform_quantize", own.quantization, value, name, own.storage)
        else:
            self._add(old, _form("tensor.cast", [1], [own], Attributes()), [name], [value])

    def _convert(
        self, old: Operation, op: str, how: Quantization, value: str, name: str, result: Type
    ) -> None:
        form = _form(f"stablehlo.{op}", [1], [result], Attributes(quantization=how))
        self._add(old, form, [name], [value])

    def _add(
        self, old: Operation, form: Form, results: list[str], operands: list[str]
    ) -> Operation:
        self._output.append(Operation(form, results, operands, old.position, old.location))
        return self._output[-1]

    def _new_name(self) -> str:
        return f"0.float.{next(self._numbers)}"


def _promotions(form: Form, operand_count: int) -> list[tuple[int, Type]]:
    """The operands that a region takes in the element type of a result, with that result's type."""
    results = list(form.result_types)
    if form.name == "stablehlo.select_and_scatter":
        pairs = list(zip((1, 2), results * 2))
    elif form.name == "stablehlo.scatter":
        pairs = [*enumerate(results), *enumerate(results, len(results) + 1)]
    else:
        pairs = list(enumerate(results * 2))
    return [(position, wanted) for position, wanted in pairs if position < operand_count]
