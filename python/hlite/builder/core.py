"""The builder's machinery: emitting instructions, coercing operands and tracing callables."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from types import FrameType
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from hlite.builder.value import Value
from hlite.ir import (
    Computation,
    DType,
    Instruction,
    Layout,
    Metadata,
    Module,
    Op,
    Shape,
    Source,
    as_dtype,
    infer_shape,
    ops,
)
from hlite.ir.copying import copy_body, copy_of
from hlite.ir.layout import checked_layout
from hlite.ir.numbers import typed_array
from hlite.support.errors import Error, ShapeError
from hlite.text.shapes import parse_shape

Operand: TypeAlias = Value | complex | np.generic | np.ndarray | Sequence[Any]
"""A value, or something that becomes a constant. A Python tuple becomes an HLO tuple."""

Body: TypeAlias = Callable[..., Any] | Computation | Module
"""What an op applies: a Python callable on values, or a finished computation or module."""

Ints: TypeAlias = int | Iterable[int]

_BUILDER_FOLDER = os.path.dirname(__file__) + os.sep
_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def integer(value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ShapeError(f"expected an integer, but got {value!r:.80}") from None


def are_many(values: Ints) -> TypeGuard[Iterable[int]]:
    """An array of no axes is one number, though its type can be iterated."""
    return isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0


def ints(values: Ints) -> tuple[int, ...]:
    return tuple(map(integer, values)) if are_many(values) else (integer(values),)


def as_shape(spec: Shape | str) -> tuple[Shape, Layout]:
    if isinstance(spec, Shape):
        return spec, None
    if not isinstance(spec, str):
        raise ShapeError(f"{spec!r:.80} is not a shape", fix='write it like "f32[2,3]"')
    return parse_shape(spec)


def _is_array(value: Any) -> bool:
    """Any library's, or a `Literal` that is no tuple. It can be iterated, but is one operand."""
    shape = getattr(value, "shape", None)
    return hasattr(value, "__array__") and not (isinstance(shape, Shape) and shape.is_tuple)


def _call_site() -> Metadata | None:
    """The line that called into the builder, unless that line is hlite's own."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code.co_filename.startswith(_BUILDER_FOLDER):
        frame = frame.f_back
    if not frame or frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        return None
    return Metadata(("", frame.f_code.co_filename, frame.f_lineno), Source._make)


class _Scope:
    """A computation under construction."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.parameters: list[Instruction] = []
        self.captured: dict[Value, Value] = {}  # An outer value, and what stands for it in here.


class BuilderCore:
    """The methods on which every op's method is built."""

    def __init__(self, name: str = "main") -> None:
        self.name = name
        self._scopes = [_Scope()]
        self._count = 0
        self._maybe_bounded: set[Instruction] = set()

    def emit(self, op: Op, *operands: Operand, name: str = "", layout: Layout = None) -> Value:
        """Adds any op from `hlite.ir.ops`, checked by its shape rule."""
        site = _call_site()
        inputs = tuple([self.value(operand).instruction for operand in operands])
        try:
            shape = infer_shape(op, [each.shape for each in inputs])
        except Error as error:
            if site:
                error.at(f"{site.raw[1]}:{site.raw[2]}")
            raise
        name = name or self._new_name(op.opcode)
        return self._add(Instruction(op, inputs, shape, name, checked_layout(shape, layout), site))

    def parameter(self, shape: Shape | str, name: str = "") -> Value:
        """The next argument. A shape given as text may include a layout, as in `f32[2,3]{0,1}`."""
        if len(self._scopes) > 1:
            raise ShapeError("the parameters of a body are the arguments of its callable")
        shape, layout = as_shape(shape)
        return self._parameter(shape, name, layout)

    def constant(self, value: Any, dtype: Any = None) -> Value:
        """A copy of an array. Python numbers are pred, s32, f32 or c64 unless `dtype` is given."""
        array = typed_array(value, None if dtype is None else as_dtype(dtype))
        return self.emit(ops.Constant.of(array))

    def value(self, operand: Operand, dtype: DType | None = None) -> Value:
        """`operand` as a value that is usable here. Numbers and lists take the type `dtype`."""
        if isinstance(operand, Value):
            return operand if operand.scope is self._scopes[-1] else self._capture(operand)
        if isinstance(operand, tuple):
            return self.emit(ops.Tuple(), *operand)
        if isinstance(operand, list) and any(isinstance(each, Value) for each in operand):
            return self.emit(ops.Tuple(), *operand)
        is_untyped = isinstance(operand, np.generic) or not hasattr(operand, "__array__")
        return self.constant(operand, dtype if is_untyped and dtype and dtype.bits else None)

    def computation(self, function: Body, *shapes: Shape | str) -> Computation:
        """Traces a callable on parameters of the given shapes, so that ops can share it."""
        computation, captured = self._trace(function, [as_shape(shape)[0] for shape in shapes])
        if captured:
            raise ShapeError(
                f"the body uses {captured[0]!r}, which was computed outside it",
                fix="pass it as an operand; only call, conditional and while_ can capture values",
            )
        return computation

    def inline(self, computation: Computation, *arguments: Operand) -> Value:
        """Copies the instructions of `computation` here, applied to `arguments`."""
        values = [self.value(argument) for argument in arguments]
        infer_shape(ops.Call(computation), [value.shape for value in values])

        def copy(each: Instruction, operands: list[Value]) -> Value:
            new = copy_of(each, [operand.instruction for operand in operands])
            new.name = self._new_name(each.opcode)
            return self._add(new)

        return copy_body(computation, values, copy)

    def finish(self, root: Operand | None = None) -> Computation:
        """The computation whose result is `root`, or else the last instruction."""
        return self._close(self.name, root)

    def build(
        self, root: Operand | None = None, *, replicas: int = 1, partitions: int = 1
    ) -> Module:
        """The module whose result is `root`, or else the last instruction."""
        if min(counts := ints([replicas, partitions])) < 1:
            raise ShapeError("a module has at least one replica and one partition")
        entry = self.finish(root)
        return Module(self.name, entry, replica_count=counts[0], partition_count=counts[1])

    def may_be_bounded(self, x: Value) -> bool:
        """Whether `x` follows from a bounded array. Its own shape does not always say so."""
        return x.instruction in self._maybe_bounded

    def _new_name(self, stem: str) -> str:
        self._count += 1
        return f"{stem}.{self._count}"

    def _add(self, instruction: Instruction) -> Value:
        scope = self._scopes[-1]
        scope.instructions.append(instruction)
        if instruction.shape.is_dynamic or (
            self._maybe_bounded and self._may_inherit_bound(instruction)
        ):
            self._maybe_bounded.add(instruction)
        return Value(self, scope, instruction)

    def _may_inherit_bound(self, instruction: Instruction) -> bool:
        is_argument_of_body = type(instruction.op) is ops.Parameter and len(self._scopes) > 1
        return (
            is_argument_of_body
            or instruction.op.is_control_flow
            or not self._maybe_bounded.isdisjoint(instruction.operands)
        )

    def _parameter(self, shape: Shape, name: str = "", layout: Layout = None) -> Value:
        parameters = self._scopes[-1].parameters
        value = self.emit(ops.Parameter(len(parameters), shape), name=name, layout=layout)
        parameters.append(value.instruction)
        return value

    def _capture(self, outer: Value) -> Value:
        """Brings a value into a body: a constant as a copy, and any other as a new parameter."""
        if not any(outer.scope is scope for scope in self._scopes):
            raise ShapeError(f"{outer!r} belongs to another builder, or to a body that has ended")
        if isinstance(outer.instruction.op, ops.Constant):
            return self.emit(outer.instruction.op)
        captured = self._scopes[-1].captured
        if outer not in captured:
            captured[outer] = self._parameter(outer.shape)
        return captured[outer]

    def _trace(
        self, function: Body, shapes: Sequence[Shape], like: Shape | None = None
    ) -> tuple[Computation, list[Value]]:
        """The computation of a body, and the outer values that it takes after `shapes`.

        Python numbers that the body returns take their types from `like`.
        """
        if isinstance(function, Computation | Module):
            return function.entry if isinstance(function, Module) else function, []
        if not callable(function):
            raise ShapeError(f"a body must be a callable or a computation, not {function!r:.80}")
        self._scopes.append(scope := _Scope())
        try:
            result = function(*[self._parameter(shape) for shape in shapes])
            if result is None:
                raise ShapeError("the body returned None", fix="return a value or a tuple of them")
            name = getattr(function, "__name__", "")
            name = self._new_name(name if name.isidentifier() else "body")
            return self._close(name, self._shaped(result, like)), list(scope.captured)
        finally:
            self._scopes.pop()

    def _shaped(self, result: Any, like: Shape | None) -> Value:
        if like and isinstance(result, tuple | list) and len(result) == len(like.elements):
            return self.emit(ops.Tuple(), *map(self._shaped, result, like.elements))
        return self.value(result, like.dtype if like else None)

    def _close(self, name: str, root: Operand | None) -> Computation:
        scope = self._scopes[-1]
        if root is None and not scope.instructions:
            raise ShapeError(f"{name} has no instructions")
        result = scope.instructions[-1] if root is None else self.value(root).instruction
        return Computation(name, list(scope.instructions), scope.parameters, result)

    def _values(self, operands: Operand | Iterable[Operand]) -> list[Value]:
        """The operands of a variadic op, given alone or as a sequence."""
        is_one = isinstance(operands, Value) or _is_array(operands)
        items: Any = operands if isinstance(operands, Iterable) and not is_one else [operands]
        return [self.value(operand) for operand in items]

    def _typed_alike(self, operands: Sequence[Operand]) -> list[Value]:
        """Values of `operands`, where numbers take the type of the first value among them."""
        dtype = next((each.dtype for each in operands if isinstance(each, Value)), None)
        return [self.value(operand, dtype) for operand in operands]

    def _sized_alike(self, values: Sequence[Value]) -> list[Value]:
        """`values`, with the scalars broadcast to the size of the others."""
        dims = next((value.dims for value in values if value.rank), ())
        return [
            self.emit(ops.Broadcast(dims, ()), value) if dims and not value.rank else value
            for value in values
        ]
