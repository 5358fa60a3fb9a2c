"""Builder methods for calls, loops and branches. Their bodies may use values from outside."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from hlite.builder.core import Body, BuilderCore, Operand
from hlite.builder.value import Value
from hlite.ir import U32, Computation, Shape, ops
from hlite.support.errors import ShapeError


def _spread(function: Body) -> Body:
    """Lets a callable that takes several arguments receive the elements of one tuple."""
    if not callable(function):
        return function
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A builtin.
        return function
    if sum(each.default is each.empty for each in parameters) == 1:
        return function
    return lambda state: function(*state) if state.shape.is_tuple else function(state)


class ControlMethods(BuilderCore):
    def call(self, function: Body, *operands: Operand) -> Value:
        """`function(*operands)`, as a computation of its own."""
        computation, arguments = self._closure(function, operands)
        return self.emit(ops.Call(computation), *arguments)

    def fusion(self, function: Body, *operands: Operand, kind: str = "kLoop") -> Value:
        """A call that is marked for XLA as one kernel."""
        computation, arguments = self._closure(function, operands)
        return self.emit(ops.Fusion(computation, kind), *arguments)

    def async_start(self, function: Body, *operands: Operand) -> Value:
        """Begins a call, whose result `async_done` gives."""
        computation, arguments = self._closure(function, operands)
        inputs = Shape.tuple_of(argument.shape for argument in arguments)
        shape = Shape.tuple_of([inputs, computation.root.shape, Shape(U32)])
        return self.emit(ops.AsyncStart(shape, computation), *arguments)

    def async_update(self, started: Operand) -> Value:
        """Passes on the state of an `async_start`."""
        return self.emit(ops.AsyncUpdate(), started)

    def async_done(self, started: Operand) -> Value:
        """The result of the call that `async_start` began."""
        return self.emit(ops.AsyncDone(), started)

    def while_(self, condition: Body, body: Body, init: Operand) -> Value:
        """Replaces the state, first `init`, with `body(state)` while `condition(state)` holds.

        If the state is a tuple, a callable may take its elements as separate arguments.
        """
        state = self.value(init)
        test, test_outer = self._trace(_spread(condition), [state.shape])
        step, step_outer = self._trace(_spread(body), [state.shape], like=state.shape)
        if not test_outer and not step_outer:
            return self.emit(ops.While(test, step), state)

        # A loop in HLO sees nothing but its state, so captured values ride along in it.
        def keep_going(carried: Value) -> Value:
            return self.inline(test, carried[0], *carried[1])

        def advance(carried: Value) -> Any:
            return self.inline(step, carried[0], *carried[2]), carried[1], carried[2]

        carried = self.value((state, tuple(test_outer), tuple(step_outer)))
        bodies = [self.computation(each, carried.shape) for each in (keep_going, advance)]
        return self.emit(ops.While(*bodies), carried)[0]

    def conditional(
        self, selector: Operand, branches: Sequence[Body], operands: Sequence[Operand] | None = None
    ) -> Value:
        """Runs only the chosen branch, on its own operand or, without `operands`, on nothing.

        A pred chooses the first of two branches if true. An s32 is an index; out of range, it
        chooses the last branch.
        """
        values = self._values([()] * len(branches) if operands is None else operands)
        if len(branches) != len(values):
            raise ShapeError(f"{len(branches)} branches have {len(values)} operand(s)")
        computations: list[Computation] = []
        for index, branch in enumerate(branches):
            like = computations[0].root.shape if computations else None
            computation, values[index] = self._branch(branch, values[index], like)
            computations.append(computation)
        return self.emit(ops.Conditional(tuple(computations)), selector, *values)

    def _branch(self, body: Body, operand: Value, like: Shape | None) -> tuple[Computation, Value]:
        """A branch, and its operand widened to hold whatever the branch captures."""
        computation, outer = self._trace(_spread(body), [operand.shape], like)
        if not outer:
            return computation, operand
        operand = self.value((operand, *outer))
        widened = self.computation(lambda both: self.inline(computation, *both), operand.shape)
        return widened, operand

    def _closure(
        self, function: Body, operands: Sequence[Operand]
    ) -> tuple[Computation, list[Value]]:
        values = self._values(operands)
        computation, outer = self._trace(function, [value.shape for value in values])
        return computation, values + outer
