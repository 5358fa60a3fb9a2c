"""What an executable is compiled with, and what that gives. Importing it imports no compiler."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from hlite.host.handlers import Handler
from hlite.ir import Shape
from hlite.passes.encodings import Weight

if TYPE_CHECKING:
    from hlite.host.collectives.transport import Transport


class Settings(NamedTuple):
    """`donated` and the keys of `weights` are positions among the module's parameters."""

    optimize: bool
    device: str
    threads: int
    timeout: float
    donated: frozenset[int]
    custom_calls: Mapping[str, Handler]
    weights: Mapping[int, Weight]
    tf32: bool = False
    transport: "Transport | None" = None  # To the other processes, if there are any.
    structured: bool | None = None
    stream: int = 0  # Which of the streams of `rng` it draws from, where it has no rank.


class Program(NamedTuple):
    """A loaded plan, and the shape of its result with the dynamic axes marked."""

    run: Callable[[Any], Any]
    result_shape: Shape
