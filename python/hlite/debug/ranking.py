"""Ranks instructions by the error that they add.

The two sides step through the module together. An instruction's `error` is the relative distance
between its two results, and what it `added` is that less the greatest error among its operands. So
a subtraction that cancels is blamed, although it rounds nothing itself.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from hlite.debug.comparing import relative_error
from hlite.debug.expansion import expanded
from hlite.debug.isolation import Engine, InstructionRunner
from hlite.debug.programs import Program
from hlite.debug.sites import Site
from hlite.debug.walker import Options, Walker
from hlite.ir import Instruction


class Contribution(NamedTuple):
    """The run of an instruction on which it added the most error."""

    site: Site
    added: float
    error: float


def rank_against_engine(own: Program, engine: Engine, carries_on: bool) -> list[Contribution]:
    """With `carries_on`, each side keeps its own values. Otherwise the other gets ours."""
    return _InStep(engine, carries_on, own.options).ranking(own)


def rank_against_program(own: Program, other: Program) -> list[Contribution]:
    recorder = _FirstValues(**other.options)
    recorder.walk(expanded(other.module), other.arguments)
    return _ByName(recorder.by_name, own.options).ranking(own)


@dataclass(slots=True)
class _Pair:
    ours: np.ndarray
    theirs: np.ndarray
    error: float


class _Ranker(Walker[_Pair]):
    def __init__(self, options: Options) -> None:
        super().__init__(**options)
        self._worst: dict[tuple[Instruction, ...], Contribution] = {}

    def array(self, value: _Pair) -> np.ndarray:
        return value.ours

    def ranking(self, program: Program) -> list[Contribution]:
        self.walk(expanded(program.module), program.arguments)
        return sorted(self._worst.values(), key=lambda each: -each.added)

    def paired(
        self, site: Site, operands: list[_Pair], ours: list[np.ndarray], theirs: list[np.ndarray]
    ) -> list[_Pair]:
        """Measures an instruction's two results, and notes the error that it added."""
        pairs = [_Pair(a, b, relative_error(a, b)) for a, b in zip(ours, theirs)]
        error = _greatest_error(pairs)
        inherited = _greatest_error(operands)
        if inherited and site.instruction.op.only_moves:
            return pairs  # It may have picked the worst elements, but it changed none.
        earlier = self._worst.get(site.path)
        if error - inherited > (earlier.added if earlier else 0):
            self._worst[site.path] = Contribution(site, error - inherited, error)
        return pairs


def _greatest_error(pairs: list[_Pair]) -> float:
    return max([pair.error for pair in pairs], default=0.0)


class _InStep(_Ranker):
    """Runs each instruction on both sides."""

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
