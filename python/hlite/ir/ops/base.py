"""What all ops share: immutable attributes, equality, traits, and a shape rule."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Self, dataclass_transform

from hlite.ir.graph import Computation
from hlite.ir.shape import Shape
from hlite.support.errors import ShapeError

OPS: dict[str, type[Op]] = {}
"""The op class of each opcode, apart from the rows of `ELEMENTWISE`."""


@dataclass_transform(frozen_default=True)
class _Record:
    """Makes each subclass a frozen, hashable dataclass.

    The methods are shared: generating them for every op class would double hlite's import time.
    """

    _defaults: ClassVar[dict[str, Any]]
    _values: ClassVar[tuple]
    lookup_key: ClassVar[Hashable]
    """Equal where the records are. A table finds it without calling back into Python."""

    def __init_subclass__(cls) -> None:
        record: Any = dataclasses.dataclass(init=False, repr=False, eq=False)(cls)
        cls._defaults = {field.name: field.default for field in dataclasses.fields(record)}

    @classmethod
    @functools.cache
    def defaults(cls) -> dict[str, Any]:
        """The fields that may be left out, with the values that they then take."""
        return {k: v for k, v in cls._defaults.items() if v is not dataclasses.MISSING}

    def __init__(self, *values: Any, **named: Any) -> None:
        defaults, own = self._defaults, self.__dict__
        if named or len(values) != len(defaults):
            values = self._completed(values, named)
        own.update(zip(defaults, values))
        own["_values"] = values
        own["lookup_key"] = type(self), values

    def _completed(self, values: tuple, named: dict[str, Any]) -> tuple:
        defaults = self._defaults
        for name in list(defaults)[len(values) :]:
            if (value := named.pop(name, defaults[name])) is dataclasses.MISSING:
                break
            values += (value,)
        if named or len(values) != len(defaults):
            raise TypeError(f"{type(self).__name__} takes ({', '.join(defaults)})")
        return values

    def __hash__(self) -> int:
        return hash(self.lookup_key)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.lookup_key == other.lookup_key

    def __setattr__(self, name: str, value: Any) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    def __reduce__(self) -> tuple:
        return type(self), self._values

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in zip(self._defaults, self._values))
        return f"{type(self).__name__}({', '.join(fields)})"


class Op(_Record):
    """An operation and its attributes. Declare one as `class Name(Op, opcode="name")`.

    `infer` is the op's one shape rule. It takes the operands' static shapes and returns the
    result's, or raises `ShapeError`. It checks everything, because the kernels check nothing.
    """

    opcode: ClassVar[str]
    infer: ClassVar[Callable[..., Shape]]
    computations: ClassVar[tuple[Computation, ...]] = ()

    # Traits. They have no annotations, which would make fields of them.
    is_elementwise = False
    """Each element follows from those at its place; a bitcast's too, if the widths are equal."""
    only_moves = False
    """Each element is one of an operand's, and indices alone say which."""
    is_view = False
    """It only moves the elements of its one operand, in a way that strides can say."""
    is_identity = False
    """The result is the first operand."""
    is_call = False
    """The result is that of its one computation on its operands."""
    is_control_flow = False
    """Its computations run on whole operands: it is a call, a loop or a conditional."""
    is_cheap = False
    """Computing an element again costs less than storing and loading it."""
    has_side_effect = False
    """It runs even if nothing uses its result, and in the order written."""

    def __init_subclass__(cls, opcode: str = "") -> None:
        super().__init_subclass__()
        if opcode:
            cls.opcode = opcode
            OPS[opcode] = cls

    def map_computations(self, replace: Callable[[Computation], Computation]) -> Self:
        """This op, calling `replace(c)` in place of each computation `c`."""
        if not self.computations:
            return self
        called = set(self.computations)

        def mapped(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(mapped, value))
            return replace(value) if value in called else value

        return type(self)(*map(mapped, self._values))


class CallingOp(Op):
    """An op with fields that hold computations, alone or in tuples."""

    def __init__(self, *values: Any, **named: Any) -> None:
        super().__init__(*values, **named)
        self.__dict__["computations"] = tuple(_computations_in(self._values))


def _computations_in(values: tuple) -> list[Computation]:
    found = []
    for value in values:
        if isinstance(value, Computation):
            found.append(value)
        elif type(value) is tuple:
            found += _computations_in(value)
    return found


_VARIADIC = 0x04  # The code flag of a function that takes *args.


def infer_shape(op: Op, operands: Sequence[Shape]) -> Shape:
    """Applies the shape rule of `op` to any operands. Its errors name the opcode."""
    try:
        rule = type(op).infer.__code__
        fixed, variadic = rule.co_argcount - 1, rule.co_flags & _VARIADIC
        if len(operands) < fixed or (len(operands) > fixed and not variadic):
            wanted = f"at least {fixed}" if variadic else fixed
            raise ShapeError(f"takes {wanted} operand(s), but got {len(operands)}")
        return op.infer(*[operand.static for operand in operands])
    except ShapeError as error:
        raise ShapeError(f"{op.opcode}: {error.message}", fix=error.fix) from None
