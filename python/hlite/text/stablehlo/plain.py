"""Shortcuts for text as MLIR prints it. Each gives None where the parser has to read on its own.

Programs repeat a few kinds of line with other sizes, so what stands before a line's types is read
once in a process. Most of a small program is such lines and the head of its function.
"""

import re
from functools import lru_cache

from hlite.support.errors import Error
from hlite.text.stablehlo.attributes import Attributes, read_dictionary
from hlite.text.stablehlo.scanner import VALUE_NAME, Scanner, token
from hlite.text.stablehlo.syntax import Argument, Form
from hlite.text.stablehlo.types import FunctionType, Type, tensor_type

_TENSOR = r"tensor<(?:\d{1,30}x)*+(?:complex<\w++>|[a-z]\w++)>"
_TENSORS = rf"{_TENSOR}(?:, {_TENSOR})*+"
_tensors_in = re.compile(r"tensor<((?:\d++x)*+)(complex<\w++>|\w++)>").findall
_SIGNATURE = re.compile(rf"\(((?:{_TENSORS})?)\) -> ({_TENSOR}|\({_TENSORS}\))|({_TENSORS})", re.A)

_LOCATION = r"(?: loc\((#\w++|unknown)\))?"
_ARGUMENT = rf"%([\w$.-]++): ({_TENSOR})(?: \{{[\w .,=:]*+\}})?{_LOCATION}"
_RESULT = rf'({_TENSOR})(?: \{{jax\.result_info = "([^"\\\n]*+)"\}})?'
_arguments_in, _results_in = re.compile(_ARGUMENT, re.A).findall, re.compile(_RESULT).findall
_FUNCTION = token(
    rf"(?:(?P<visibility>public|private) )?@(?P<name>[A-Za-z_][\w$.]*+)"
    rf"\((?P<arguments>(?:{_ARGUMENT}(?:, |(?=\))))*+)\) -> "
    rf"(?P<results>{_TENSOR}|\((?:{_RESULT}(?:, |(?=\))))++\)) (?=\{{\n)"
)
_RETURNED = token(rf"%({VALUE_NAME}(?:, %{VALUE_NAME})*+) : ({_TENSORS})(?=\n *+\}}| loc\()")
_NUMBERS = token(r"\{[\w .,=:]{0,200}+\}")

_MOST_KNOWN = 2048
_known: dict[tuple, Form] = {}


def _types(text: str) -> list[Type]:
    return [tensor_type(*each) for each in _tensors_in(text)]


@lru_cache(maxsize=1024)
def _signature(text: str, count: int) -> tuple[list[Type] | None, list[Type]] | None:
    """The types of the operands, if they are listed, and of `count` results."""
    if not (found := _SIGNATURE.fullmatch(text)):
        return None
    try:
        if found[3]:
            return None, _types(text)[-count:]
        return _types(found[1]), _types(found[2])
    except Error:
        return None


def _split(line: tuple[str, ...]) -> tuple[tuple, str]:
    head, _, types = line[-1].rpartition(" : ")
    return (types[:1] == "(", head, *line[:-1]), types


def recall(line: tuple[str, ...]) -> Form | None:
    """`line` is the text between its values' names."""
    head, text = _split(line)
    if not (like := _known.get(head)):
        return _known.get(line)
    if not (types := _signature(text, sum(like.groups))):
        return None
    form = Form(like.name, like.groups)
    form.attributes, (form.operand_types, form.result_types) = like.attributes, types
    return form


def remember(line: tuple[str, ...], form: Form) -> None:
    if len(_known) >= _MOST_KNOWN:
        _known.clear()
    head, text = _split(line)
    if form.name.endswith("constant"):  # Its type is a part of its value.
        _known[line] = form
    elif _signature(text, sum(form.groups)) == (form.operand_types, form.result_types):
        _known[head] = form


def function_head(scanner: Scanner, attributes: Attributes) -> list[Argument] | None:
    """Reads up to a function's body into `attributes`, and gives its arguments."""
    if not (found := _FUNCTION.match(scanner.text, scanner.position)):
        return None
    given, made = _arguments_in(found["arguments"]), _results_in(found["results"])
    try:
        arguments = [Argument(name, _tensor(text), location) for name, text, location in given]
        results = [_tensor(text) for text, _ in made]
    except Error:
        return None
    scanner.position = found.end()
    attributes["sym_visibility"] = found["visibility"] or "public"
    attributes["sym_name"] = found["name"]
    attributes["function_type"] = FunctionType([each.type for each in arguments], results)
    attributes["res_attrs"] = tuple(
        [Attributes({"jax.result_info": name} if name else {}) for _, name in made]
    )
    return arguments


@lru_cache(maxsize=1024)
def _tensor(text: str) -> Type:
    return _types(text)[0]


def returned(scanner: Scanner) -> tuple[list[str], list[Type]] | None:
    """The names and the types that follow `return`."""
    if not (found := _RETURNED.match(scanner.text, scanner.position)):
        return None
    try:
        types = list(map(_tensor, found[3].split(", ")))
    except Error:
        return None
    scanner.position = found.end()
    return found[2].split(", %"), types


def numbers(scanner: Scanner) -> Attributes | None:
    """A short dictionary of numbers and words, which the caller must not change."""
    found = _NUMBERS.match(scanner.text, scanner.position)
    if not found or (attributes := _dictionary(found[1])) is None:
        return None
    scanner.position = found.end()
    return attributes


@lru_cache(maxsize=64)
def _dictionary(text: str) -> Attributes | None:
    try:
        return read_dictionary(Scanner(text))
    except Error:
        return None
