"""hlite: a small, fast runtime for XLA programs."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hlite.ir import Module, Shape
from hlite.ir.graph import DISPLAYS
from hlite.support.errors import (
    ArgumentError,
    Error,
    ExecutionError,
    LimitError,
    ParseError,
    ShapeError,
    UnsupportedError,
)
from hlite.text import load, parse

if TYPE_CHECKING:
    from hlite import cuda, debug, testing
    from hlite.api import Executable, compile, evaluate
    from hlite.api.opening import open as open
    from hlite.api.replicas import run_replicas
    from hlite.api.sampling import multinomial
    from hlite.builder import Builder
    from hlite.passes.element_type import convert_element_type
    from hlite.values.literal import Literal
    from hlite.values.made_up import fill_constants, random_arguments

# Where each of the other names lives. It is imported on first use, to keep start-up short.
_LAZY = {
    "Executable": "hlite.api",
    "compile": "hlite.api",
    "evaluate": "hlite.api",
    "open": "hlite.api.opening",
    "multinomial": "hlite.api.sampling",
    "Builder": "hlite.builder",
    "Literal": "hlite.values.literal",
    "convert_element_type": "hlite.passes.element_type",
    "fill_constants": "hlite.values.made_up",
    "random_arguments": "hlite.values.made_up",
    "run_replicas": "hlite.api.replicas",
    "debug": "hlite.debug",
    "testing": "hlite.testing",
    "jax": "hlite.jax",
    "cuda": "hlite.cuda",
}

# `open` is left out, since `import *` would hide Python's own.
__all__ = [
    "ArgumentError",
    "Builder",
    "Error",
    "Executable",
    "ExecutionError",
    "LimitError",
    "Literal",
    "Module",
    "ParseError",
    "Shape",
    "ShapeError",
    "UnsupportedError",
    "compile",
    "convert_element_type",
    "cuda",
    "debug",
    "evaluate",
    "fill_constants",
    "load",
    "multinomial",
    "parse",
    "random_arguments",
    "run_replicas",
    "testing",
]


def _display_with(module: str, function: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(importlib.import_module(module), function)(
        *args, **kwargs
    )


DISPLAYS["text"] = _display_with("hlite.text.printer", "format_module")
DISPLAYS["svg"] = _display_with("hlite.debug.drawing", "notebook_svg")
DISPLAYS["nan"] = _display_with("hlite.debug.blame", "nan")


def __dir__() -> list[str]:
    """So that a notebook completes the names that are not imported yet."""
    return sorted({*globals(), *_LAZY})


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'hlite' has no attribute {name!r}")
    module = importlib.import_module(_LAZY[name])
    globals()[name] = module if module.__name__ == f"hlite.{name}" else getattr(module, name)
    return globals()[name]
