"""Compares two ways of running a program, and reports the instructions that drive them apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from hlite.api import evaluate
from hlite.debug.comparing import ATOL, RTOL, ResultDifference, compare_results
from hlite.debug.isolation import Engine, as_trees
from hlite.debug.layout import Report, Reported, Table, number, plural
from hlite.debug.programs import Target, program_of
from hlite.debug.ranking import Contribution, rank_against_engine, rank_against_program
from hlite.debug.stacks import layers, short_line
from hlite.debug.walker import Options, compiler
from hlite.debug.xla import XlaExecutable
from hlite.ir import BF16, F16, F32, F64, DType, Module, Shape
from hlite.passes.element_type import convert_element_type
from hlite.passes.trees import leaves
from hlite.support.errors import ArgumentError, within_memory

OTHER_SIDES = ("f64", "bf16", "evaluate", "xla", "cuda")

# For a side that differs in precision: the types that it replaces, and with what.
_PRECISIONS = {"f64": ((BF16, F16, F32), F64), "bf16": ((F64, F32), BF16)}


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
    own = program_of(module, arguments, options)
    ours = compiler(own.options)(own.module)(*own.arguments)
    if isinstance(against, str):
        name, engine = against, _other_engine(against, own.options)
        theirs = engine(own.module)(*own.arguments)
        ranking = partial(rank_against_engine, own, engine, against in _PRECISIONS)
    else:
        other = program_of(against, arguments, options)
        name, theirs = other.module.name, compiler(other.options)(other.module)(*other.arguments)
        ranking = partial(rank_against_program, own, other)
    results = compare_results(ours, theirs, rtol, atol)
    return Difference(results, ranking() if rank else [], own.result_names, name, rtol, atol)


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
