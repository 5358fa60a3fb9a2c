"""Compares two ways of running a program, and finds the instructions that drive them apart.

The two sides step through the module together. An instruction's `error` is the relative distance
between its two results, and what it `added` is that less the greatest error among its operands. So
a subtraction that cancels is blamed, although it rounds nothing itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from hlite.api import evaluate
from hlite.debug.expansion import expanded
from hlite.debug.isolation import Engine, InstructionRunner, as_trees
from hlite.debug.layout import Report, Reported, Table, number, plural
from hlite.debug.numbers import element, is_inexact, unravel, widened
from hlite.debug.programs import Target, program_of
from hlite.debug.sites import Site
from hlite.debug.stacks import layers, short_line
from hlite.debug.walker import Options, Walker, compiler
from hlite.debug.xla import XlaExecutable
from hlite.ir import BF16, F16, F32, F64, DType, Instruction, Module, Shape, dtype_from_numpy
from hlite.passes.element_type import convert_element_type
from hlite.passes.trees import leaves
from hlite.support.errors import ArgumentError, within_memory

RTOL = 1e-3
ATOL = 1e-4
OTHER_SIDES = ("f64", "bf16", "evaluate", "xla", "cuda")

# For a side that differs in precision: the types that it replaces, and with what.
_PRECISIONS = {"f64": ((BF16, F16, F32), F64), "bf16": ((F64, F32), BF16)}


class ResultDifference(NamedTuple):
    """One array of the result. `ours` and `theirs` are its elements at the index `worst`."""

    shape: Shape
    mismatches: int
    error: float
    worst: tuple[int, ...] | None = None
    ours: complex | None = None
    theirs: complex | None = None


class Contribution(NamedTuple):
    """The run of an instruction on which it added the most error."""

    site: Site
    added: float
    error: float


@dataclass(repr=False)
class Difference(Reported):
    """`ranking` has the instructions that added any error, the worst first."""

    results: list[ResultDifference]
    ranking: list[Contribution]
    result_names: Sequence[str]
    against: str
    rtol: float
    atol: float

    @property
    def matches(self) -> bool:
        return not any(result.mismatches for result in self.results)

    def report(self, top: int = 10) -> Report:
        failing = sum(bool(result.mismatches) for result in self.results)
        verdict = f"MISMATCH in {failing} of" if failing else "Match in"
        report: Report = [
            f"{verdict} {plural(len(self.results), 'result')} against {self.against} "
            f"(rtol {self.rtol:g}, atol {self.atol:g})"
        ]
        differing = [pair for pair in zip(self.result_names, self.results) if pair[1].error]
        differing.sort(key=lambda pair: (not pair[1].mismatches, -pair[1].error))
        if differing[:top]:
            report += ["", _table_of_results(differing[:top])]
        if self.ranking[:top]:
            report += ["", _table_of_ranking(self.ranking[:top])]
        return report


def _table_of_results(results: list[tuple[str, ResultDifference]]) -> Table:
    return Table(
        ["result", "shape", ">mismatches", ">error", "worst at", ">ours", ">theirs"],
        [
            (
                name,
                str(result.shape),
                f"{result.mismatches:,}",
                f"{result.error:.1e}",
                str(list(result.worst or ())),
                number(result.ours),
                number(result.theirs),
            )
            for name, result in results
        ],
    )


def _table_of_ranking(ranking: list[Contribution]) -> Table:
    return Table(
        [">added", ">error", "instruction", "op", "shape", "iteration", "source", "scope"],
        [
            (
                f"{added:.1e}",
                f"{error:.1e}",
                site.label,
                site.instruction.opcode,
                str(site.instruction.shape),
                ", ".join(map(str, site.iterations)),
                short_line(site.source),
                "/".join(layers(site.source)),
            )
            for site, added, error in ranking
        ],
    )


@within_memory()
def diff(
    module: Target,
    *arguments: Any,
    against: str | Target,
    rtol: float = RTOL,
    atol: float = ATOL,
    rank: bool = True,
    **options: Unpack[Options],
) -> Difference:
    """Compares the compiled module with another side.

    Args:
        against: "f64" or "bf16" for the module in that precision; "evaluate", "xla" or "cuda" for
            another engine; or a module or a function with the same parameters and results.
        rtol, atol: Floats match within `atol + rtol * abs(theirs)`. Integers must be equal.
        rank: Whether to rank the instructions. Another engine gets the same operands for each, and
            the instructions of two modules are paired by name.
    """
    if not (rtol >= 0 and atol >= 0):
        raise ArgumentError(f"rtol is {rtol} and atol is {atol}, but neither may be negative")
    own, values, names, own_options = program_of(module, arguments, options)
    ours = compiler(own_options)(own)(*values)
    if isinstance(against, str):
        other, engine = None, _other_engine(against, own_options)
        theirs = engine(own)(*values)
    else:
        other = program_of(against, arguments, options)
        theirs = compiler(other.options)(other.module)(*other.arguments)
    results = compare_results(ours, theirs, rtol, atol)
    found = Difference(results, [], names, other.module.name if other else str(against), rtol, atol)
    if not rank:
        return found
    ranker: _Ranker
    if other:
        recorder = _FirstValues(**other.options)
        recorder.walk(expanded(other.module), other.arguments)
        ranker = _ByName(recorder.by_name, own_options)
    else:
        ranker = _InStep(engine, against in _PRECISIONS, own_options)
    ranker.walk(expanded(own), values)
    found.ranking = sorted(ranker.worst.values(), key=lambda each: -each.added)
    return found


def compare_results(ours: Any, theirs: Any, rtol: float, atol: float) -> list[ResultDifference]:
    mine, others = leaves(ours), leaves(theirs)
    if [array.shape for array in mine] != [array.shape for array in others]:
        shapes = [Shape.tuple_of(map(_shape_of, side)) for side in (mine, others)]
        raise ArgumentError(f"one side gives {shapes[0]} and the other {shapes[1]}")
    return [_compare(a, b, rtol, atol) for a, b in zip(mine, others)]


def _shape_of(array: np.ndarray) -> Shape:
    return Shape(dtype_from_numpy(array.dtype), array.shape)


def _compare(ours: np.ndarray, theirs: np.ndarray, rtol: float, atol: float) -> ResultDifference:
    a, b = _doubles(ours, theirs)
    if not (differing := _differing(a, b)).any():
        return ResultDifference(_shape_of(ours), 0, 0.0)
    excess = differing.astype(float)
    if is_inexact(ours):
        with np.errstate(all="ignore"):
            excess = np.where(differing, np.abs(a - b) - (atol + rtol * np.abs(b)), -np.inf)
        excess[np.isnan(excess)] = np.inf
    index = unravel(int(excess.argmax()), ours.shape)
    return ResultDifference(
        _shape_of(ours),
        int(np.count_nonzero(excess > 0)),
        relative_error(ours, theirs),
        index,
        element(ours, index),
        element(theirs, index),
    )


def _doubles(*arrays: np.ndarray) -> list[np.ndarray]:
    """Floats in double precision; integers stay exact."""
    wide = map(widened, arrays)
    with np.errstate(invalid="ignore"):
        return [x.astype(np.result_type(x, np.float64)) if is_inexact(x) else x for x in wide]


def _differing(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))


def relative_error(ours: np.ndarray, theirs: np.ndarray) -> float:
    """|a - b| / max(|a|, |b|) in the 2-norm, or for integers the share of elements that differ.

    It is 1 if the two disagree on a NaN or an infinity.
    """
    a, b = _doubles(ours, theirs)
    if not (differing := _differing(a, b)).any():
        return 0.0
    if not is_inexact(a):
        return float(differing.mean())
    if not (finite := np.isfinite(a) & np.isfinite(b)).all():
        if (differing & ~finite).any():
            return 1.0
        a, b = a[finite], b[finite]
    scale = max(np.abs(a).max(), np.abs(b).max())  # So that no square overflows.
    a, b = a / scale, b / scale
    return float(np.linalg.norm(a - b) / max(np.linalg.norm(a), np.linalg.norm(b)))


def _other_engine(against: str, options: Options) -> Engine:
    engine: Any = compiler(options)
    if against in _PRECISIONS:
        return partial(_in_precision, engine, *_PRECISIONS[against])
    if against == "evaluate":
        chosen = {key: value for key, value in engine.keywords.items() if key != "device"}
        return lambda module: partial(evaluate, module, **chosen)
    if against == "xla":
        return XlaExecutable
    if against == "cuda":
        return partial(engine, device="cuda")
    raise ArgumentError(
        f"cannot compare against {against!r}",
        fix=f"use a module, or one of {', '.join(OTHER_SIDES)}",
    )


def _in_precision(
    engine: Engine, replaced: tuple[DType, ...], dtype: DType, module: Module
) -> Callable[..., Any]:
    """The module in `dtype`, as a function that converts its arguments but not its results."""
    for old in replaced:
        module = convert_element_type(module, old, dtype, keep_signature=False)
    run, shapes = engine(module), module.entry.parameter_shapes
    wanted = Shape.tuple_of(shapes).leaves()

    def converting(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            arrays = [
                np.asarray(array).astype(shape.dtype.numpy, copy=False) if shape.is_array else array
                for array, shape in zip(leaves(arguments), wanted)
            ]
        return run(*as_trees(shapes, arrays))

    return converting


@dataclass(slots=True)
class _Pair:
    ours: np.ndarray
    theirs: np.ndarray
    error: float


class _Ranker(Walker[_Pair]):
    def __init__(self, options: Options) -> None:
        super().__init__(**options)
        self.worst: dict[tuple[Instruction, ...], Contribution] = {}

    def array(self, value: _Pair) -> np.ndarray:
        return value.ours

    def paired(
        self, site: Site, operands: list[_Pair], ours: list[np.ndarray], theirs: list[np.ndarray]
    ) -> list[_Pair]:
        """Measures an instruction's two results, and notes the error that it added."""
        pairs = [_Pair(a, b, relative_error(a, b)) for a, b in zip(ours, theirs)]
        error = _greatest_error(pairs)
        inherited = _greatest_error(operands)
        if inherited and site.instruction.op.only_moves:
            return pairs  # It may have picked the worst elements, but it changed none.
        earlier = self.worst.get(site.path)
        if error - inherited > (earlier.added if earlier else 0):
            self.worst[site.path] = Contribution(site, error - inherited, error)
        return pairs


def _greatest_error(pairs: list[_Pair]) -> float:
    return max([pair.error for pair in pairs], default=0.0)


class _InStep(_Ranker):
    """Runs each instruction on both sides. With `carries_on`, each side keeps its own values."""

    def __init__(self, other: Engine, carries_on: bool, options: Options) -> None:
        super().__init__(options)
        self._run_theirs = InstructionRunner(other)
        self._carries_on = carries_on

    def observe(self, site: Site, operands: list[_Pair], results: list[np.ndarray]) -> list[_Pair]:
        if operands:
            theirs = self._run_theirs(site.instruction, [pair.theirs for pair in operands])
            pairs = self.paired(site, operands, results, theirs)
            if self._carries_on:
                return pairs
        return [_Pair(array, array, 0.0) for array in results]


class _FirstValues(Walker[np.ndarray]):
    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.by_name: dict[str, list[np.ndarray]] = {}

    def array(self, value: np.ndarray) -> np.ndarray:
        return value

    def observe(
        self, site: Site, operands: list[np.ndarray], results: list[np.ndarray]
    ) -> list[np.ndarray]:
        self.by_name.setdefault(site.instruction.name, results)
        return results


class _ByName(_Ranker):
    """Compares each instruction's first value with that of its namesake in another module."""

    def __init__(self, by_name: dict[str, list[np.ndarray]], options: Options) -> None:
        super().__init__(options)
        self._by_name = by_name

    def observe(self, site: Site, operands: list[_Pair], results: list[np.ndarray]) -> list[_Pair]:
        theirs = self._by_name.pop(site.instruction.name, [])
        if [array.shape for array in theirs] == [array.shape for array in results]:
            return self.paired(site, operands, results, theirs)
        return [_Pair(array, array, _greatest_error(operands)) for array in results]
