"""The inner loops of reading and compiling. Their source is in cpp/compiler."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeVar

_Item = TypeVar("_Item")

class Scanner:
    """Takes tokens from MLIR text. Setting `position` moves on to the start of a token."""

    position: int
    def __init__(self, text: str, /) -> None: ...
    @property
    def text(self) -> str: ...
    def sees(self, literal: str, /) -> bool: ...
    def accept(self, literal: str, /) -> bool: ...
    def expect(self, literal: str, /) -> None: ...
    def word(self) -> str: ...
    def string(self) -> str: ...
    def integer(self) -> int: ...
    def name(self) -> str: ...
    def dialect_name(self) -> str: ...
    def label(self) -> str: ...
    def bracketed(self) -> str: ...
    def items(self, opener: str, read: Callable[[], _Item], /) -> list[_Item]: ...
    def items_until(self, closer: str, read: Callable[[], _Item], /) -> list[_Item]: ...
    def type(self) -> Any: ...
    def attribute(self) -> Any: ...
    def entry(self, attributes: dict[str, Any], /) -> None: ...
    def dictionary(self, opener: str, /) -> Any: ...
    def file(self) -> tuple[Sequence[Any], list[str], dict[str, Any]]:
        """The operations at the top level, the lines of locations' aliases, and the resources."""

def bind_arguments(
    scope: dict[str, Any], arguments: Sequence[Any], shapes: Sequence[Any], decode: Any, /
) -> list[Any]:
    """Makes and names a region's inputs. Each has its declared type if that is a shape."""

def convert_operations(
    scope: dict[str, Any],
    operations: Iterable[Any],
    decode: Any,
    convert: Callable[..., Any],
    source: Any,
    /,
) -> None:
    """Replays each operation's `converted` chain if the shapes fit, and else calls `convert`.

    That may give a chain to replay, and its inputs. `source` places errors.
    """

def intern_shape(
    dtype: Any, dims: Iterable[int], dynamic: tuple[int, ...], elements: tuple[Any, ...], /
) -> Any: ...
def post_order(
    roots: Iterable[_Item], inputs: Callable[[_Item], Iterable[_Item]], /
) -> list[_Item]:
    """Every node that `roots` reach in an acyclic graph, each after its inputs."""

def count_uses(region: Any, /) -> dict[Any, int]:
    """By the region's instructions, and as its results. Any other value gives zero."""

def needed_instructions(region: Any, nested_regions: Callable[[Any], Any], /) -> list[Any] | None:
    """Those with a use or a side effect, by one backward sweep. None if an op has regions."""

def emit_shaped(emitter: Any, op: Any, shape: Any, operands: tuple[Any, ...], /) -> Any: ...
def inline_computation(
    inliner: Any,
    emitter: Any,
    computation: Any,
    arguments: Sequence[Any],
    decomposed: Any,
    handlers: dict[type, Any],
    composites: dict[str, Any],
    /,
) -> Any: ...
def home_of(buffer: Any, /) -> Any: ...
def dense_strides(dims: Sequence[int], /) -> tuple[int, ...]: ...
def is_contiguous(dims: Sequence[int], strides: Sequence[int], /) -> bool: ...
def is_whole(view: Any, /) -> bool: ...
def whole_view(buffer: Any, dtype: Any, dims: tuple[int, ...], /) -> Any:
    """All of `buffer`, in C order."""

def new_view(dtype: Any, dims: tuple[int, ...], /) -> Any:
    """All of a new buffer, in C order."""

FOLD_PIECE_BYTES: int
FOLD_ROW_GROUP: int

def strip_step(
    fusion: Any,
    fused_body: Any,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    loop_names: frozenset[str],
    /,
) -> Any:
    """The `Strips` or `LongFolds` of a fusion. The views are its own, collapsed."""

def signature_of(schedule: Any, donated: Container[int], /) -> Any: ...
def write_words(
    head: Any, steps: Sequence[Any] | None, argument_count: int, /
) -> tuple[bytearray, list[Any], list[Callable[..., None]], tuple[Any, ...]]:
    """A record and a block as words, their constants and imports, and the types Python will see."""
