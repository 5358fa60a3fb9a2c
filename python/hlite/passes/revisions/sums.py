"""y + update(zeros) -> update(y), which is how the gradients of slices and gathers add up.

Every element must keep its bits, and that takes care of two kinds.

Adding +0 turns -0 into +0. But a sum is -0 only where all its terms are, so we follow where in
each array a -0 may be, and add +0 only there.

A term whose windows may overlap rounds its own sums first. So it is still made, but in a spare
array of zeros, which is cleared again window by window and serves the next such term.

A step of gradient descent, y - scale * update(zeros), is done in the windows too. The rest of y is
gone through only if the scaled zero would change it, as it does when the scale is not finite.
"""

import math
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

from hlite.ir import S32, Instruction, Shape, ops
from hlite.ir.flat import Loop, Region, Switch, count_uses, nested_regions
from hlite.ir.ops.internal import Fold
from hlite.passes.graphs import applied, converted
from hlite.passes.revisions import LEAST_SIZE_WORTH_UPDATING, SCALINGS, UPDATES, is_result_of_switch
from hlite.passes.revisions.drafts import (
    State,
    add_state,
    changed_if,
    computed,
    filled,
    parameter,
    repeated,
    replace,
    reshaped,
)
from hlite.passes.revisions.nests import moved_into, windows_written
from hlite.passes.revisions.windows import Update, Window, as_update, lie_apart

_ADD, _SUBTRACT = ops.ELEMENTWISE["add"], ops.ELEMENTWISE["subtract"]
_LEAST_SIZE_OUTSIDE_LOOPS = 4096
_MOST_WINDOWS, _MOST_SCALINGS = 32, 4
_MOST_VALUES_SEARCHED, _DEEPEST_BRANCH = 1000, 1

Contents = list[tuple[Window, Instruction]]


class _Sparse(NamedTuple):
    """An array that is +0 outside `windows`. Its `steps` make it from zeros.

    Its values in the windows are the `contents`, if those are known without making it.
    """

    windows: tuple[Window, ...] = ()
    steps: tuple[Callable[[Instruction], Instruction], ...] = ()
    contents: Contents | None = None


class _Signs(NamedTuple):
    """Any -0 in an array lies in `windows`, unless it comes from the loop's parameter `doubted`."""

    windows: tuple[Window, ...] = ()
    doubted: Instruction | None = None


_CLEAN, _ZEROS = _Signs(), _Sparse()


def sum_in_place(top: Region) -> bool:
    return _Sums(top, {}, is_repeated=False).run()


class _Sums:
    """Works on one region. If that is a loop's body, it has `state`, and may need more."""

    def __init__(
        self,
        region: Region,
        signs: dict[Instruction, _Signs],
        is_repeated: bool,
        state: Collection[Instruction] = (),
    ) -> None:
        self._region = region
        self._state = state
        self._signs = signs
        self._is_repeated = is_repeated
        self._sparse: dict[Instruction, _Sparse] = {}
        self._spares: dict[Shape, Instruction] = {}
        self._first_spares: dict[Shape, Instruction] = {}
        self._lent_zeros: list[State] = []  # Inner loops write them, and they are cleared again.
        self._doubts: dict[Instruction, Instruction] = {}  # Whether each parameter has a -0 now.

    def run(self) -> bool:
        has_changed = False
        least = LEAST_SIZE_WORTH_UPDATING if self._is_repeated else _LEAST_SIZE_OUTSIDE_LOOPS
        for value in self._region.instructions:
            op = value.op
            if type(op) is Loop:
                has_changed |= self._loop(value, op)
            elif regions := nested_regions(op):
                for each in regions:
                    has_changed |= _Sums(each, self._signs, self._is_repeated).run()
            elif value.shape.size < least:
                continue
            elif op is _ADD:
                has_changed |= self._add(value) or self._add_loop(value) or self._step(value)
            elif op is _SUBTRACT:
                has_changed |= self._step(value)
            elif type(op) in UPDATES and (update := as_update(value)) is not None:
                self._note(value, update)
            elif type(op) is ops.GetTupleElement and self._is_clean_result(value, op):
                self._signs[value] = _CLEAN
        return has_changed

    @cached_property
    def _uses(self) -> dict[Instruction, int]:
        return count_uses(self._region)

    def _signs_of(self, value: Instruction) -> _Signs | None:
        dtype = value.shape.dtype
        if not (dtype.is_float or dtype.is_complex) or _is_constant_but_negative_zero(value):
            return _CLEAN
        signs = self._signs.get(value)
        return signs if signs and (signs.doubted is None or signs.doubted in self._state) else None

    def _sparse_of(self, value: Instruction) -> _Sparse | None:
        return _ZEROS if is_positive_zero(value) else self._sparse.get(value)

    def _note(self, value: Instruction, update: Update) -> None:
        array, window, values, combiner = update
        if (signs := self._signs_of(array)) is not None and combiner in ("add", "second"):
            if combiner == "second" and self._signs_of(values) != _CLEAN:
                signs = signs._replace(windows=(*signs.windows, window))
            if len(signs.windows) <= _MOST_WINDOWS:
                self._signs[value] = signs
        if (sparse := self._sparse_of(array)) is not None and len(sparse.windows) < _MOST_WINDOWS:
            contents = None
            if combiner and not sparse.windows and not window.may_repeat:
                made = values if combiner == "second" else computed(combiner, 0, values)
                contents = [(window, made)]
            steps = (*sparse.steps, update.applied_to)
            self._sparse[value] = _Sparse((*sparse.windows, window), steps, contents)

    def _add(self, value: Instruction) -> bool:
        a, b = value.operands
        known = [signs for x in (a, b) if (signs := self._signs_of(x)) is not None]
        if not known:
            return False
        self._signs[value] = min(known, key=lambda s: (s.doubted is not None, len(s.windows)))
        for y, term in ((a, b), (b, a)):
            if is_positive_zero(term) and self._signs_of(y) == _CLEAN:
                replace(value, y)
                return True
        choices = [(y, term) for y, term in ((a, b), (b, a)) if self._can_add(term, y)]
        if not choices:
            return False
        y, term = min(choices, key=lambda pair: len(self._sparse[pair[1]].windows))
        sparse, signs = self._sparse[term], self._signs_of(y)
        assert signs is not None
        contents, dims = self._contents(sparse, value.shape), value.shape.dims

        def add_term(array: Instruction) -> Instruction:
            sums = [(w, computed("add", w.read(array), values)) for w, values in contents]
            if signs.doubted is not None:
                flag = self._doubts.setdefault(signs.doubted, parameter(Shape(S32)))
                array = changed_if(flag, array, computed("add", array, 0))
            for window in signs.windows:
                array = window.write(array, computed("add", window.read(array), 0))
            for window, values in sums:
                array = window.write(array, values)
            return array

        replace(value, add_term(y))
        if signs.doubted is None and self._signs[value] != _CLEAN:
            met = [
                w for w in signs.windows if not all(lie_apart(w, x, dims) for x in sparse.windows)
            ]
            self._signs[value] = _Signs(tuple(met))
        if (old := self._sparse_of(y)) and len(old.windows) + len(sparse.windows) <= _MOST_WINDOWS:
            self._sparse[value] = _Sparse(old.windows + sparse.windows, (*old.steps, add_term))
        return True

    def _add_loop(self, value: Instruction) -> bool:
        for y, term in (value.operands, value.operands[::-1]):
            op = term.op
            if type(op) is not ops.GetTupleElement or type(term.operands[0].op) is not Loop:
                continue
            (loop,) = term.operands
            first = loop.operands[op.index]
            if not (self._state and is_positive_zero(first) and self._signs_of(y) == _CLEAN):
                continue
            is_own = self._uses[loop] > 0 and self._uses[term] == 1
            if is_own and (windows := windows_written(loop, op.index)):
                zeros = parameter(first.shape)
                loop.operands = (*loop.operands[: op.index], zeros, *loop.operands[op.index + 1 :])
                total, cleared = moved_into(y, loop, op.index, windows)
                self._lent_zeros.append(State(first, zeros, cleared))
                replace(value, total)
                return True
        return False

    def _step(self, value: Instruction) -> bool:
        op, (a, b), shape = value.op, value.operands, value.shape
        for y, term in ((a, b), (b, a)) if op is _ADD else ((a, b),):
            scalings: list[Instruction] = []
            while len(scalings) < _MOST_SCALINGS and (array := _scaled_array(term)):
                scalings.append(term)
                term = array
            if not (scalings or op is _SUBTRACT) or not self._can_take(term, 4):
                continue
            if shape.dtype.is_complex or shape.dtype.bits < 16:
                continue
            if any(self._uses[each] > 1 for each in scalings):
                continue
            rest = _scaled(scalings, filled(0, shape.dtype))
            minds_sign = shape.dtype.is_float and self._signs_of(y) != _CLEAN
            idle = filled(-0.0 if op is _ADD else 0, shape.dtype)
            flag = converted(applied(ops.Compare("NE", minds_sign), rest, idle), S32)
            array = changed_if(flag, y, applied(op, y, repeated(rest, shape.dims)))
            for window, values in self._contents(self._sparse[term], shape):
                array = window.write(array, applied(op, window.read(y), _scaled(scalings, values)))
            replace(value, array)
            return True
        return False

    def _can_add(self, term: Instruction, y: Instruction) -> bool:
        signs = self._signs_of(y)
        if signs is None or term not in self._sparse:
            return False
        is_plain = self._sparse[term].contents is not None and signs == _CLEAN
        return self._can_take(term, 2 if is_plain else 4, signs.windows)

    def _can_take(self, term: Instruction, cost: int, others: tuple[Window, ...] = ()) -> bool:
        """Whether its windows and the `others`, at that cost an element, take less than it all."""
        sparse = self._sparse.get(term)
        if sparse is None or (sparse.contents is None and self._uses[term] > 1):
            return False
        return cost * sum([math.prod(x.dims) for x in sparse.windows + others]) <= term.shape.size

    def _contents(self, sparse: _Sparse, shape: Shape) -> Contents:
        if sparse.contents is not None:
            return sparse.contents
        if (array := self._spares.get(shape)) is None:
            array = parameter(shape) if self._state else filled(0, shape.dtype, shape.dims)
            self._first_spares[shape] = array
        for step in sparse.steps:
            array = step(array)
        contents = [(window, window.read(array)) for window in sparse.windows]
        for window in sparse.windows:
            array = window.write(array, filled(0, shape.dtype, window.dims))
        self._spares[shape] = array
        return contents

    def _is_clean_result(self, value: Instruction, op: ops.GetTupleElement) -> bool:
        source = value.operands[0].op
        if type(source) is Switch:
            return all(self._signs_of(x.results[op.index]) == _CLEAN for x in source.branches)
        return type(source) is Loop and self._signs.get(source.body.parameters[op.index]) == _CLEAN

    def _loop(self, value: Instruction, op: Loop) -> bool:
        body = op.body
        for first, each, result in zip(value.operands, body.parameters, body.results):
            if each.shape.size >= LEAST_SIZE_WORTH_UPDATING:
                if self._signs_of(first) == _CLEAN and _is_clean_if(each, result):
                    self._signs[each] = _CLEAN
                elif each.shape.size >= _LEAST_SIZE_OUTSIDE_LOOPS and each.shape.dtype.is_float:
                    self._signs[each] = _Signs(doubted=each)
        inner = _Sums(body, self._signs, True, set(body.parameters))
        has_changed = inner.run()
        for state in inner._spare_state():
            if self._state:  # The zeros then serve every run of the inner loop.
                zeros = parameter(state.first.shape)
                last = add_state(value, state._replace(first=zeros))
                self._lent_zeros.append(State(state.first, zeros, last))
            else:
                add_state(value, state)
        for state in inner._doubt_state():
            add_state(value, state)
        return has_changed

    def _spare_state(self) -> list[State]:
        return self._lent_zeros + [
            State(filled(0, shape.dtype, shape.dims), each, self._spares[shape])
            for shape, each in self._first_spares.items()
        ]

    def _doubt_state(self) -> list[State]:
        state = []
        results = dict(zip(self._region.parameters, self._region.results))
        for doubted, flag in self._doubts.items():
            result = results[doubted]
            signs = self._signs_of(result)
            is_unknown = signs is None or signs.doubted is not None
            following = filled(int(is_unknown), S32)
            for window in signs.windows if signs and not is_unknown else ():
                following = computed("or", following, _has_negative_zero(window.read(result)))
            state.append(State(filled(1, S32), flag, following))
        return state


def _scaled_array(value: Instruction) -> Instruction | None:
    """The operand that the value is a multiple of."""
    if not value.op.is_elementwise or value.op not in SCALINGS:
        return None
    arrays = [x for x in value.operands if type(x.op) is not ops.Broadcast or x.op.axes]
    return arrays[0] if len(arrays) == 1 else None


def _scaled(scalings: list[Instruction], values: Instruction) -> Instruction:
    """What those ops, of which the last comes first, would make of `values`."""
    for each in reversed(scalings):
        array, dims = _scaled_array(each), values.shape.dims
        operands = [values if x is array else repeated(x.operands[0], dims) for x in each.operands]
        values = applied(each.op, *operands)
    return values


def _has_negative_zero(values: Instruction) -> Instruction:
    shape = values.shape
    found = applied(ops.Compare("EQ", True), values, filled(-0.0, shape.dtype, shape.dims))
    fold = Fold("or", tuple(range(shape.rank)), S32.numpy.type(0), S32)
    return (
        applied(fold, converted(found, S32))
        if shape.size > 1
        else reshaped(converted(found, S32), ())
    )


def _repeated_parts(value: Instruction) -> list[float]:
    """The real and imaginary parts of the constant that every element is, if there is one."""
    op = value.operands[0].op if type(value.op) is ops.Broadcast else value.op
    if type(op) is not ops.Constant or op.shape.size != 1:
        return []
    number = complex(op.value.item())
    return [number.real, number.imag]


def _is_constant_but_negative_zero(value: Instruction) -> bool:
    parts = _repeated_parts(value)
    return bool(parts) and all(x != 0 or math.copysign(1, x) > 0 for x in parts)


def is_positive_zero(value: Instruction) -> bool:
    return _repeated_parts(value) == [0, 0] and _is_constant_but_negative_zero(value)


def _is_clean_if(source: Instruction, value: Instruction, depth: int = 0) -> bool:
    """Whether `value` has no -0 as long as `source` has none."""
    pending = [value]
    for _ in range(_MOST_VALUES_SEARCHED):
        if not pending or (value := pending.pop()) is source:
            return value is source
        op = value.op
        if op is _ADD:
            pending += value.operands
        elif type(op) is ops.GetTupleElement and is_result_of_switch(value):
            results = [x.results[op.index] for x in nested_regions(value.operands[0].op)]
            if depth < _DEEPEST_BRANCH and all(_is_clean_if(source, x, depth + 1) for x in results):
                return True
        elif (update := as_update(value)) is not None:
            writes_clean = update.combiner == "second" and _is_constant_but_negative_zero(
                update.values
            )
            if writes_clean or update.combiner == "add":
                pending.append(update.array)
    return False
