"""Bodies as statements of a kernel: elementwise ops, combiners and comparators."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hlite.cuda.headers import headers_of
from hlite.cuda.source import Record, Source, Value, literal, storage_type
from hlite.ir import F32, Computation, DType, Op, ops
from hlite.ir.combiners import ROUNDING
from hlite.ir.flat import Region, Switch, nested_regions
from hlite.ir.ops.internal import total_dtype
from hlite.kernel.body import Assign, Block, Body, Branch, Function, walk
from hlite.kernel.cleanup import remove_dead
from hlite.kernel.primitives import Primitive
from hlite.kernel.scalar.programs import translate_elementwise, translate_function
from hlite.kernel.scalar.translator import Machine
from hlite.passes.combiners import simple_combiner
from hlite.passes.flatten import flatten
from hlite.support.errors import UnsupportedError

_MACHINE = Machine(most_elements=1)
_KEYWORDS = frozenset({"and", "or", "xor", "not"})


def apply(src: Source, op: Op, dtypes: Sequence[DType], operands: Sequence[Value]) -> Value:
    """Emits an elementwise op on operands of `dtypes`. The result has the right bits."""
    return _inline(src, translate_elementwise(op, tuple(dtypes)), operands)[0]


def convert(src: Source, value: Value, source: DType, target: DType) -> Value:
    return apply(src, ops.Convert(target), [source], [value]).bits_as(storage_type(target))


def emit_primitive(src: Source, primitive: Primitive, inputs: list[Value]) -> Value:
    """But for conversions, a primitive is the function of its name in `hlite::op`."""
    operation, result = primitive.operation, storage_type(primitive.result)
    if operation in ("extend", "truncate"):
        function = result
    elif operation == "convert":
        function = _conversion(src, primitive.operands[0], primitive.result)
    else:
        function = f"op::bitwise_{operation}" if operation in _KEYWORDS else f"op::{operation}"
        src.headers.update(headers_of(operation))
        if operation == "convert_to_odd":
            src.headers.add("narrow.cuh")
        if primitive.result.is_complex or primitive.operands[-1].is_complex:
            src.headers.add("complex.cuh")
    types = map(storage_type, primitive.operands)
    arguments = ", ".join([value.bits_as(type).text for value, type in zip(inputs, types)])
    return src.let(result, f"{function}({arguments})")


def _conversion(src: Source, source: DType, target: DType) -> str:
    if target.is_integer:
        return f"op::saturate<{target}>"
    if min(source.bits, target.bits) >= 32:
        return target.name
    src.headers.add("narrow.cuh")
    return f"format::{source}::widen" if target is F32 else f"format::{target}::narrow"


def call(src: Source, computation: Computation, arguments: Sequence[Value]) -> list[Value]:
    """Emits a computation from scalars to scalars."""
    region = flatten(computation)
    _check_is_scalar(computation, region)
    function = translate_function(region, _MACHINE)
    remove_dead(function.body, function.results)
    results = _inline(src, function, arguments)
    return [x.bits_as(storage_type(each.shape.dtype)) for x, each in zip(results, region.results)]


def _check_is_scalar(computation: Computation, region: Region) -> None:
    """A thread has no arrays of its own, and nothing could stop a loop that it runs."""
    for each in region.instructions:
        op, is_single = each.op, all(leaf.size == 1 for leaf in each.shape.leaves())
        is_plain = op.is_elementwise or op.is_view or type(op) in (ops.Constant, Switch)
        if not (is_single and is_plain) and type(op) is not ops.GetTupleElement:
            raise UnsupportedError(
                f"on the GPU, %{computation.name} cannot be a comparator or combiner: "
                f"it has a {op.opcode} of shape {each.shape}",
                fix='keep to elementwise ops and conditionals on scalars, or use device="cpu"',
            )
        for branch in nested_regions(op):
            _check_is_scalar(computation, branch)


def literals(body: Body) -> dict[int, Value]:
    return {value: literal(bits) for value, bits in body.constants.items()}


def _inline(src: Source, function: Function, arguments: Sequence[Value]) -> list[Value]:
    body, parameters, results = function
    values = literals(body) | dict(zip(parameters, arguments))
    assigned = {
        x for op, outputs, _ in walk(body.statements) if type(op) is Assign for x in outputs
    }
    for variable in sorted(assigned):
        values[variable] = src.let(storage_type(body.dtypes[variable]), "{}")
    _emit_block(src, body, body.statements, values)
    return [values[result] for result in results]


def _emit_block(src: Source, body: Body, block: Block, values: dict[int, Value]) -> None:
    for op, outputs, inputs in block:
        operands = [values[each] for each in inputs]
        if type(op) is Assign:
            src.assign([values[each] for each in outputs], operands)
        elif type(op) is Branch:
            selector = operands[0].bits_as(f"u{8 * body.dtypes[inputs[0]].itemsize}")
            with src.block(f"switch ({selector})"):
                for number, inner in enumerate(op.blocks):
                    with src.block("default:" if inner is op.blocks[-1] else f"case {number}:"):
                        _emit_block(src, body, inner, values)
                        src.line("break;")
        else:
            values[outputs[0]] = emit_primitive(src, op, operands)


class Combiner(NamedTuple):
    """Combines totals of `dtypes`: `function` takes the left ones and then the right ones.

    If it `is_ordered`, as a product of floats is, elements must join the total one by one.
    """

    dtypes: Sequence[DType]
    function: Callable[[Source, list[Value]], list[Value]]
    is_ordered: bool = False

    @staticmethod
    def of(computation: Computation) -> "Combiner":
        """Sums and products of f32 have f64 totals."""
        parameters = computation.parameters
        dtypes = [each.shape.dtype for each in parameters[: len(parameters) // 2]]
        opcode = simple_combiner(computation)
        if (
            opcode is not None
            and opcode in ROUNDING
            and (dtypes[0].is_float or dtypes[0].is_complex)
        ):
            combiner = Combiner.simple(opcode, total_dtype(opcode, dtypes[0]))
            return combiner._replace(is_ordered=opcode == "multiply")
        return Combiner(dtypes, lambda src, values: call(src, computation, values))

    @staticmethod
    def simple(opcode: str, dtype: DType) -> "Combiner":
        op = ops.ELEMENTWISE[opcode]
        return Combiner([dtype], lambda src, values: [apply(src, op, [dtype] * 2, values)])

    @property
    def record(self) -> Record:
        return Record(**{f"m{i}": storage_type(dtype) for i, dtype in enumerate(self.dtypes)})
