"""Reads heads and lists of types as MLIR prints them, by splitting, and remembers each piece.

Every function here gives None for any other text, valid or not, which the parser then reads itself.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from hlite.support.errors import Error
from hlite.text.stablehlo.attributes import Attributes, read_dictionary
from hlite.text.stablehlo.scanner import Scanner
from hlite.text.stablehlo.syntax import Argument, Form, type_of
from hlite.text.stablehlo.types import PLAIN_TENSOR, FunctionType, Type, tensor_type

_Piece = TypeVar("_Piece")

_LONGEST_PIECE = 400
_match_tensor = re.compile(PLAIN_TENSOR, re.ASCII).fullmatch
_match_argument = re.compile(
    r'%([\w$.-]++): ([^ ]++)(?: \{[\w .=:]*+\})?(?: loc\((#\w++|unknown|"[^"\\]*+")\))?', re.ASCII
).fullmatch
_match_module = re.compile(r"module @([A-Za-z_][\w$.]*+) attributes (\{[\w .,=:]*+\})").fullmatch
_match_function = re.compile(
    r"func\.func (?:(public|private) )?@([A-Za-z_][\w$.]*+)\(((?:[^()]++|\([^()]*+\))*+)\) -> "
    r"(?:\(([^()]++)\)|([^ (]++))",
    re.ASCII,
).fullmatch
_match_result = re.compile(r'([^ ]++)(?: \{jax\.result_info = "([^"\\]*+)"\})?').fullmatch


def head(text: str) -> tuple[Form, list[Argument]] | None:
    """What stands before the body of a function or a module, and the arguments that it names."""
    if not (found := _match_function(text)):
        return _module(text) if len(text) < _LONGEST_PIECE else None
    visibility, name, listed, several, single = found.groups()
    given, made = _each(_argument, listed), _each(_result, several or single)
    if given is None or made is None:
        return None
    result_types, of_results = zip(*made)
    attributes = Attributes(
        sym_visibility=visibility or "public",
        sym_name=name,
        function_type=FunctionType(list(map(type_of, given)), list(result_types)),
        res_attrs=of_results,
    )
    return Form("func.func", (), attributes), given


def types(text: str) -> list[Type] | None:
    if ", " not in text and text and len(text) < _LONGEST_PIECE:
        return [only] if (only := _tensor(text)) else None
    return _each(_tensor, text)


def function_type(text: str) -> FunctionType | None:
    """`text` starts with its opening parenthesis."""
    operands, _, results = text[1:].partition(") -> ")
    if not results:
        return None
    given, made = (
        types(operands),
        types(results[1:-1] if results[0] + results[-1] == "()" else results),
    )
    return None if given is None or made is None else FunctionType(given, made)


def arguments(text: str) -> list[Argument] | None:
    return _each(_argument, text)


def _each(read: Callable[[str], _Piece | None], text: str) -> list[_Piece] | None:
    pieces = text.split(", ") if text else []
    if len(text) > _LONGEST_PIECE and max(map(len, pieces)) > _LONGEST_PIECE:
        return None
    found = list(map(read, pieces))
    return found if all(found) else None  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def _module(text: str) -> tuple[Form, list[Argument]] | None:
    if not (found := _match_module(text)) or (given := dictionary(found[2])) is None:
        return None
    return Form("builtin.module", (), Attributes({"sym_name": found[1], **given})), []


@lru_cache(maxsize=256)
def dictionary(text: str) -> Attributes | None:
    """`text` must be short, and name no alias. The caller must not change the result."""
    scanner = Scanner(text)
    try:
        attributes = read_dictionary(scanner)
    except Error:
        return None
    return None if scanner.peek() else attributes


@lru_cache(maxsize=1024)
def _tensor(text: str) -> Type | None:
    try:
        return tensor_type(found[1], found[2]) if (found := _match_tensor(text)) else None
    except Error:
        return None


@lru_cache(maxsize=1024)
def _argument(text: str) -> Argument | None:
    if (found := _match_argument(text)) and (declared := _tensor(found[2])):
        return Argument(found[1], declared, found[3] or "")
    return None


@lru_cache(maxsize=1024)
def _result(text: str) -> tuple[Type, Attributes] | None:
    if (found := _match_result(text)) and (declared := _tensor(found[1])):
        return declared, Attributes({} if found[2] is None else {"jax.result_info": found[2]})
    return None
