"""Tells the user's lines and layers from those of libraries."""

import linecache
import os
import re
import sysconfig
from functools import lru_cache
from itertools import groupby
from pathlib import Path, PureWindowsPath

from hlite.ir.metadata import Frame, Source, source_with_stack

_INSTALLED = re.compile(r"^<frozen |.*[\\/](?:(?:site|dist)-packages|lib[\\/]python3[.\d]*)[\\/]")
_PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
_TRACER = os.path.join(_PACKAGE_FOLDER, "jax", "functions.py")
# Other libraries make their calls and loops through these.
_PLUMBING = ("equinox", "hlite", "jax", "jaxtyping")
# An export's paths start at the package, and may be read where that is not installed.
_LIBRARIES = (
    *_PLUMBING,
    *"blackjax diffrax flax haiku keras lineax mujoco numpyro optax optimistix".split(),
)
_TRANSFORMS = re.compile(r"\bp?jit\([^()]*\)|\w+\(|\)")
_NO_LAYER = re.compile(
    r"|while|body(_pred)?|cond|branch_\d+_fun|(closed|core|custom_jvp|custom_vjp)_call|checkpoint"
    r"|remat2?|rematted_computation|shard_map|.*->.*"
    r"|(outer|inner)-loop|checkpointed-(no-vjp|fwd|bwd)"  # Diffrax and Equinox name their loops.
)
_LONGEST_CODE = 200


@lru_cache(maxsize=4096)
def library_path(file: str) -> str | None:
    """The file's path from its package on, or None if it is the user's."""
    if installed := _INSTALLED.match(file):
        return file[installed.end() :].replace("\\", "/")
    if PureWindowsPath(file).anchor or os.path.isfile(file):  # Such a path takes either separator.
        return None
    is_installed = os.path.isfile(os.path.join(sysconfig.get_path("purelib"), file))
    return file if is_installed or file.partition("/")[0] in _LIBRARIES else None


def blaming_the_user(op_name: str, stack: tuple[Frame, ...]) -> Source:
    """Its line is the user's innermost. Its stack ends at the function that a tool was given."""
    stack = stack[: next((at for at, x in enumerate(stack) if x.file == _TRACER), None)]
    frames = (frame for frame in stack if not frame.file.startswith(_PACKAGE_FOLDER))
    stack = tuple(frame for frame, _ in groupby(frames))  # JAX repeats the line of a loop.
    own = (frame for frame in stack if library_path(frame.file) is None)
    return source_with_stack(op_name, stack, next(own, None))


def user_frames(source: Source) -> list[Frame]:
    """The innermost first. Where a library did it all, its innermost line stands in."""
    stack = source.stack
    return [frame for frame in stack if library_path(frame.file) is None] or [*stack[:1]]


def library_frame(source: Source) -> Frame | None:
    """Where a library made the op, on behalf of the user's line. Its path starts at the package."""
    frames = []
    for frame in source.stack:
        if (path := library_path(frame.file)) is None:
            break
        frames.append(frame._replace(file=path, function=frame.function.partition(".<locals>")[0]))
    return min(
        frames, key=lambda x: (package_of(x) in _PLUMBING, x.function == "<lambda>"), default=None
    )


def library_function(source: Source) -> str:
    """As a phrase, which is empty for the user's own op."""
    frame = library_frame(source)
    return f"in {package_of(frame)}'s {frame.function or short_line(frame)}" if frame else ""


def package_of(frame: Frame) -> str:
    return frame.file.partition("/")[0]


def function_of(frame: Frame) -> str:
    return frame.function.rpartition("<locals>.")[2]


def layers(source: Source) -> list[str]:
    """The op's name scopes, the outermost first. A gradient is in those of what it is taken of."""
    scopes = _TRANSFORMS.sub("", source.op_name).split("/")[:-1]
    return [scope for scope in scopes if not _NO_LAYER.fullmatch(scope)]


def is_backward(source: Source) -> bool:
    return "transpose(" in source.op_name


def short_line(place: Source | Frame) -> str:
    """Short enough for a table."""
    return f"{PureWindowsPath(place.file).name}:{place.line}" if place.file else ""


def long_line(place: Source | Frame) -> str:
    """Enough for an editor to open."""
    return f"{place.file.removeprefix(os.path.join(os.path.abspath(''), ''))}:{place.line}"


def code_at(place: Source | Frame) -> str:
    """The line itself, if it is in a Python file that is here, or in a notebook's cell."""
    is_here = place.file.endswith(".py") and os.path.isfile(place.file)
    if not (is_here or place.file in linecache.cache):
        return ""
    linecache.checkcache(place.file)
    return linecache.getline(place.file, place.line).strip()[:_LONGEST_CODE]
