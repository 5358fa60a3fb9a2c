"""From the records of `schema` to a plan. cpp/compiler/plan_writer.cpp writes their words."""

from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hlite.ir import DType
from hlite.lower.steps import Schedule
from hlite.lower.views import Buffer
from hlite.plan.schema import TYPE_CODES, Record, Step
from hlite.support.compiler import signature_of, write_words

_WORD = np.dtype(np.int64)


class Plan(NamedTuple):
    """The words and the constants are all of a plan. Python runs it with the other two.

    `imports` has a function for each host step, and `dtypes` the NumPy dtype of each type code that
    an argument, a result or a host step has.
    """

    words: np.ndarray
    constants: list[np.ndarray]
    imports: list[Callable[..., None]]
    dtypes: dict[int, np.dtype]


class Again(Step):
    """Stands for `step` with other buffers. It is written in full, so no plan knows of it."""

    step: Step
    buffers: dict[Buffer, Buffer]


class Inlined(Step):
    """Stands for the `steps` of another schedule, whose arena is `room`. No plan knows of it."""

    steps: Sequence[Step]
    arguments: Sequence[Buffer]
    results: Sequence[Buffer]
    room: Buffer


def write_plan(schedule: Schedule, steps: Sequence[Step], donated: Container[int]) -> Plan:
    """`steps` are a device's form of the schedule's own."""
    signature = signature_of(schedule, donated)
    words, constants, imports, shared = write_words(signature, steps, len(schedule.arguments))
    return Plan(np.frombuffer(words, _WORD), constants, imports, dtype_table(shared))


def write_record(record: Record) -> bytes:
    """A record that has no views, in place of a plan's signature and steps."""
    return bytes(write_words(record, None, 0)[0])


@lru_cache(maxsize=256)
def dtype_table(dtypes: tuple[DType, ...]) -> dict[int, np.dtype]:
    return {TYPE_CODES[dtype]: dtype.numpy for dtype in dtypes}
