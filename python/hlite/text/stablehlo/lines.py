"""Reads text as MLIR prints it a line at a time, and leaves any other to the parser.

A line's form follows from its text alone, less the names of its values. So the process keeps the
forms of recent lines, and of what stands before their types, since programs repeat a few kinds of
line with other sizes. A line with a mistake has no form, and the parser then places the error.
"""

import re
from functools import lru_cache

from hlite.ir import Shape
from hlite.support.errors import Error
from hlite.text.stablehlo import plain
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.dense import from_list
from hlite.text.stablehlo.parser import Parser
from hlite.text.stablehlo.scanner import ALIAS_USE, token
from hlite.text.stablehlo.syntax import Argument, Form, Operation
from hlite.text.stablehlo.types import FunctionType, Type

# A short line, if what follows it cannot be a part of the same operation.
_match_line = re.compile(
    r'([%"a-z][^\n]{1,2000}+)(?<!\{)\n\s*+(?=[%}"]|return\b|call\b|[a-z]++\.)'
).match
# None of these looks past the next operation, so a text that is one long line takes linear time.
_match_head = re.compile(r"(?:module|func\.func) [a-z ]*+@[^\n@]++(?<= \{)").match
_match_arguments = token(r"\(((?:[^()\n]++|\([^()\n]*+\))*+)\)").match
_match_properties = token(r"<(\{[^\n]{0,1000}\})>(?= \(\{\n)").match
_VARIABLE = r"%([\w$.-]++) = %([\w$.-]++(?:#\d++)?)"
_match_variables = token(rf"\((?:{_VARIABLE}(?:, |(?=\))))++\)").match
_variables_in = re.compile(_VARIABLE, re.ASCII).findall
_match_types = token(r"tensor<[\w<>?, ]*+(?=\n\s*+cond\b)").match
_match_signature = token(r"\(tensor<[\w<>?, ]*+\) -> (?:\([\w<>?, ]*+\)|[\w<>?]++)").match
_match_constant = re.compile(r"\n = stablehlo\.constant dense<((?! )[\w.+\-\[\](), ]*+)>").fullmatch
_split_at_values = re.compile(r"%([\w$.-]++(?:#\d++(?! ?=))?)", re.ASCII).split
_STAND_IN = "tensor<i1>"


class LineParser(Parser):
    def operations(self) -> list[Operation]:
        text, operations = self.text, []
        while True:
            position = self.position
            while line := _match_line(text, position):
                body, location = line[1], ""
                if body[-1] == ")":
                    before, _, alias = body[:-1].rpartition(" loc(")
                    if before and alias[1:].isalnum():
                        body, location = before, alias
                parts = _split_at_values(body)
                skeleton, names = "\n".join(parts[::2]), parts[1::2]
                if self.aliases and ALIAS_USE.search(skeleton):
                    break
                if not (form := _line_form(skeleton)):
                    break
                count = len(form.groups)
                operations.append(Operation(form, names[:count], names[count:], position, location))
                position = line.end()
            if text.startswith("}", position):
                self.move_to(position + 1)
                return operations
            self.position = position
            operations.append(self.operation())

    def operation(self) -> Operation:
        position = self.position
        line = _match_head(self.text, position)
        if not (line and (head := plain.head(line[0][:-2]))):
            return super().operation()
        (form, arguments), self.position = head, line.end() - 1
        body = self.function_body(arguments) if form.name == "func.func" else self.region()
        operation = Operation(form, [], [], position, self.location())
        operation.regions = [body]
        return operation

    def arguments(self) -> list[Argument]:
        listed = _match_arguments(self.text, self.position)
        if not listed or (arguments := plain.arguments(listed[2])) is None:
            return super().arguments()
        self.position = listed.end()
        return arguments

    def properties(self) -> Attributes:
        written = not self.aliases and _match_properties(self.text, self.position)
        if not written or (properties := plain.dictionary(written[2])) is None:
            return super().properties()
        self.position = written.end()
        return properties

    def variables(self) -> list[tuple[str, str]]:
        if not (listed := _match_variables(self.text, self.position)):
            return super().variables()
        self.position = listed.end()
        return _variables_in(listed[1])

    def types(self) -> list[Type]:
        listed = _match_types(self.text, self.position)
        if not (listed and (types := plain.types(listed[1]))):
            return super().types()
        self.position = listed.end()
        return types

    def function_type(self) -> FunctionType:
        written = _match_signature(self.text, self.position)
        if not (written and (found := plain.function_type(written[1]))):
            return super().function_type()
        self.position = written.end()
        return found


@lru_cache(maxsize=4096)
def _line_form(skeleton: str) -> Form | None:
    """`skeleton` is a line with a line break in place of each value's name."""
    head, colon, types = skeleton.rpartition(" : ")
    if not colon:
        return None
    has_arrow = types.startswith("(")
    if "constant" in head:  # Its type is a part of its value.
        return _constant_form(head, types) or _read_form(skeleton)
    if like := _head_form(head, has_arrow):
        if has_arrow:
            if signature := plain.function_type(types):
                return Form(like.name, like.groups, like.attributes, *signature)
        elif listed := plain.types(types):
            if like.operand_types:
                return Form(like.name, like.groups, like.attributes, listed)
            return Form(like.name, like.groups, like.attributes, None, listed[-sum(like.groups) :])
    return _read_form(skeleton)


def _constant_form(head: str, type_text: str) -> Form | None:
    found, types = _match_constant(head), plain.types(type_text)
    if not (found and types and len(types) == 1 and isinstance(types[0], Shape)):
        return None
    try:
        value = from_list(found[1], types[0])
    except Error:
        return None
    return Form("stablehlo.constant", [1], Attributes(value=value), None, types)


@lru_cache(maxsize=1024)
def _head_form(head: str, has_arrow: bool) -> Form | None:
    """The form of `head` and some types, if these become its own in one of the usual ways."""
    form = _read_form(f"{head} : {'() -> ()' if has_arrow else _STAND_IN}")
    one = plain.types(_STAND_IN)
    usual = [([], [])] if has_arrow else [(None, one), (one, ())]
    return form if form and (form.operand_types, form.result_types) in usual else None


def _read_form(skeleton: str) -> Form | None:
    """None unless it is exactly one operation, whose values are all that the line names."""
    first, *pieces = skeleton.split("\n")
    names = [f"v{number}" for number in range(len(pieces))]
    parser = Parser(first + "".join([f"%{name}{piece}" for name, piece in zip(names, pieces)]))
    try:
        operation = parser.operation()
    except Error:
        return None
    is_whole = not (parser.peek() or operation.regions or operation.location)
    return operation.form if is_whole and operation.results + operation.operands == names else None
