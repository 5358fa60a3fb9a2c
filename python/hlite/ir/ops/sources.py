"""Ops without operands: parameters, constants and iota."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from hlite.ir.ops.base import Op
from hlite.ir.ops.checks import check_arrays, check_axes, check_shape
from hlite.ir.shape import Shape
from hlite.ir.types import dtype_from_numpy
from hlite.support.errors import ShapeError


class Parameter(Op, opcode="parameter"):
    """The computation's argument at position `index`."""

    index: int
    shape: Shape

    def infer(self) -> Shape:
        if self.index < 0:
            raise ShapeError(f"number {self.index} is negative")
        return self.shape


parameter_op = lru_cache(maxsize=1024)(Parameter)
"""Finding one again is several times as quick as making it."""


class Constant(Op, opcode="constant"):
    """A C-ordered array, or nested tuples of them. Each constant equals only itself.

    None stands for a token, or for an array that its dump left out as `{...}`.
    """

    value: Any
    shape: Shape

    def __init__(self, value: Any, shape: Shape) -> None:
        self.__dict__.update(value=value, shape=shape, _values=(value, shape), lookup_key=object())

    @staticmethod
    def of(value: Any) -> Constant:
        """The constant that holds a NumPy array or scalar, without a copy if it is in C order."""
        array = np.asarray(value, order="C")
        return Constant(array, Shape(dtype_from_numpy(array.dtype), array.shape))

    def infer(self) -> Shape:
        _check_value(self.value, self.shape)
        return self.shape

    __eq__ = object.__eq__
    __hash__ = object.__hash__


def _check_value(value: Any, shape: Shape) -> None:
    if isinstance(value, tuple):
        if not shape.is_tuple or len(value) != len(shape.elements):
            raise ShapeError(f"a tuple of {len(value)} values does not fit {shape}")
        for element, element_shape in zip(value, shape.elements):
            _check_value(element, element_shape)
    elif value is not None:
        check_shape(Shape(dtype_from_numpy(value.dtype), value.shape), shape, "the value")


class Iota(Op, opcode="iota"):
    """Each element is its own index along `axis`."""

    is_cheap = True

    shape: Shape
    axis: int

    def infer(self) -> Shape:
        check_arrays(self.shape)
        check_axes([self.axis], self.shape.rank, "iota_dimension")
        return self.shape
