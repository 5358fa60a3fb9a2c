"""Steps through a module as it is written, and shows every value to an observer.

Tuples, calls, loops and branches are followed here. Every other instruction runs by itself on the
usual kernels, so the values are those of `hlite.evaluate`.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, Generic, TypedDict, TypeVar, Unpack

import numpy as np

from hlite.api import compile
from hlite.api.arguments import as_arrays, check_count
from hlite.debug.isolation import Engine, InstructionRunner
from hlite.debug.sites import Caller, Site
from hlite.host.collectives.grid import grid_for
from hlite.host.handlers import Handler
from hlite.ir import PRED, Computation, Instruction, Module, ops
from hlite.passes.dynamic_shapes import pad_dynamic_shapes
from hlite.passes.trees import build_tree, leaves
from hlite.support.errors import LimitError

Value = TypeVar("Value")

_SECONDS_BETWEEN_REPORTS = 0.2


class Options(TypedDict, total=False):
    """What every tool accepts: the options of `hlite.compile`, and a listener for progress."""

    device: str
    threads: int | None
    timeout: float | None
    custom_calls: Mapping[str, Handler] | None
    progress: Callable[[str], None] | None


def compiler(options: Options) -> Engine:
    """`hlite.compile` with the options that concern it."""
    chosen: dict[str, Any] = {key: value for key, value in options.items() if key != "progress"}
    return partial(compile, structured=False, **chosen)


def flat_arguments(module: Module, arguments: Sequence[Any]) -> list[list[np.ndarray]]:
    """The checked arrays of each argument."""
    parameters = module.entry.parameters
    check_count(len(parameters), len(arguments))
    return list(map(as_arrays, arguments, parameters, count()))


class Walker(ABC, Generic[Value]):
    """A tool says what it keeps of each array, a `Value`, by overriding two methods."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self.run_instruction = InstructionRunner(compiler(options))
        self._progress = options.get("progress")
        self._timeout = options.get("timeout") or math.inf
        self._last_users: dict[Computation, dict[Instruction, Instruction]] = {}
        self._began = self._next_report = 0.0
        self.steps = 0  # The number of the instruction now running, counted over the whole run.

    @abstractmethod
    def observe(self, site: Site, operands: list[Value], results: list[np.ndarray]) -> list[Value]:
        """Sees an instruction that has run, or a parameter of the entry. Tuples are flattened."""

    @abstractmethod
    def array(self, value: Value) -> np.ndarray:
        """The array that `value` was made from."""

    def walk(self, module: Module, arguments: Sequence[Any]) -> list[Value]:
        """Runs the module, and returns its flattened result."""
        self._began = time.monotonic()
        self._next_report = self._began + _SECONDS_BETWEEN_REPORTS
        self.steps = 0
        grid_for(module, 1)
        arrays = flat_arguments(module, arguments)
        entry = pad_dynamic_shapes(module)[0].entry
        values = [
            self._observed(Site(parameter), [], own)
            for parameter, own in zip(entry.parameters, arrays)
        ]
        return leaves(self._call(entry, values, ()))

    def _observed(self, site: Site, operands: list[Value], results: list[np.ndarray]) -> Any:
        self.steps += 1
        return build_tree(site.instruction.shape, iter(self.observe(site, operands, results)))

    def _call(
        self, computation: Computation, arguments: Sequence[Any], callers: tuple[Caller, ...]
    ) -> Any:
        if computation not in self._last_users:
            users = {used: each for each in computation.instructions for used in each.operands}
            users.pop(computation.root, None)
            self._last_users[computation] = users
        last_users = self._last_users[computation]
        values = dict(zip(computation.parameters, arguments))
        for each in computation.instructions:
            self._check_clock(each)
            if type(each.op) is not ops.Parameter:
                operands = tuple([values[operand] for operand in each.operands])
                values[each] = self._apply(each, operands, callers)
            for operand in each.operands:
                if last_users.get(operand) is each:
                    values.pop(operand, None)
        return values[computation.root]

    def _apply(self, instruction: Instruction, operands: tuple, callers: tuple[Caller, ...]) -> Any:
        op = instruction.op
        if op.is_identity:
            return operands[0]
        match op:
            case ops.Tuple():
                return operands
            case ops.GetTupleElement():
                return operands[0][op.index]
            case ops.Call() | ops.Fusion():
                return self._call(op.computation, operands, (*callers, Caller(instruction)))
            case ops.Conditional():
                chosen = chosen_branch(instruction, self.array(operands[0]))
                inside = (*callers, Caller(instruction))
                return self._call(op.branches[chosen], [operands[1 + chosen]], inside)
            case ops.While():
                (state,) = operands
                for iteration in count():
                    inside = (*callers, Caller(instruction, iteration))
                    if not self.array(self._call(op.condition, [state], inside)):
                        return state
                    state = self._call(op.body, [state], inside)
        flat = leaves(operands)
        if isinstance(op, ops.Constant) and isinstance(op.value, np.ndarray):
            results = [op.value]
        else:
            results = self.run_instruction(instruction, [self.array(value) for value in flat])
        return self._observed(Site(instruction, callers), flat, results)

    def _check_clock(self, instruction: Instruction) -> None:
        now = time.monotonic()
        if now - self._began > self._timeout:
            raise LimitError(
                f"the run took longer than its timeout of {self._timeout} s",
                place=f"%{instruction.name}",
            )
        if self._progress and now >= self._next_report:
            self._next_report = now + _SECONDS_BETWEEN_REPORTS
            self._progress(f"{self.steps:,} instructions run")


def chosen_branch(conditional: Instruction, selector: np.ndarray) -> int:
    if conditional.operands[0].shape.dtype is PRED:
        return 0 if selector else 1
    last = len(conditional.op.computations) - 1
    return int(selector) if 0 <= selector <= last else last
