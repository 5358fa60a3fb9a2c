"""Reads MLIR's structure: operations in generic syntax, regions, aliases and resources."""

import re

import numpy as np

from hlite.support.errors import ParseError, UnsupportedError
from hlite.text.stablehlo import pretty
from hlite.text.stablehlo.attributes import (
    Attributes,
    read_attribute,
    read_dictionary,
    read_typed_attribute,
)
from hlite.text.stablehlo.dense import read_hex
from hlite.text.stablehlo.names import full_name
from hlite.text.stablehlo.scanner import SPACE, STRING, Alias, Scanner, token
from hlite.text.stablehlo.syntax import Argument, Form, Operation, Region
from hlite.text.stablehlo.types import (
    FunctionType,
    Type,
    read_function_type,
    read_type,
    sees_function_type,
)

_VALUE = token(rf"%([\w$.-]++)(?:{SPACE}(#\d++))?")
_RESULT = token(rf"%([\w$.-]++){SPACE}(?::{SPACE}([1-9]\d{{0,8}}){SPACE})?([,=])")
_OP_NAME = token(r'[A-Za-z_][\w$.-]*+|"[\w$.-]++"')
_BLOCK_LABEL = token(r"\^[\w$.-]+")
_LOCATION_ALIAS = token(r"loc\((#\w+|unknown)\)")
_LOCATION_START = re.compile(rf"loc{SPACE}\(")
_FLAT = rf'[^"()\n/]++|{STRING}'
_LOCATION_LINES = token(rf"(?:#\w++ = loc\((?:{_FLAT}|\((?:{_FLAT})*+\))*+\)\n)++")
_ALIAS_NAME = token(r"[#!][\w$.-]+")
_ALIGNMENT_BYTES = 4  # A resource blob starts with the alignment that it asks for.


class Parser(Scanner):
    """`locations` collects the text of location aliases unread, and `resources` the blobs."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.locations: list[str] = []
        self.resources: dict[str, np.ndarray] = {}

    def file(self) -> list[Operation]:
        """The operations at the top level."""
        operations = []
        while first := self.peek():
            if first not in "#!{":
                operations.append(self.operation())
            elif found := self.match(_LOCATION_LINES):
                self.locations.append(found[1])
            elif found := self.match(_ALIAS_NAME):
                self._define_alias(found[1])
            elif self.accept("{-#"):
                self.separated(self._resource_entry)
                self.expect("#-}")
            else:
                operations.append(self.operation())
        return operations

    def _define_alias(self, name: str) -> None:
        if name in self.aliases:
            raise ParseError(f"{name} is defined twice")
        self.expect("=")
        start = self.position
        if _LOCATION_START.match(self.text, start):
            self.locations.append(f"{name} = loc({' '.join(self.location().splitlines())})\n")
        elif other := self.alias():
            self.aliases[name] = other
        elif name[0] == "#":
            self.aliases[name] = Alias(read_typed_attribute(self), start, self.position)
        else:
            value = read_function_type(self) if sees_function_type(self) else read_type(self)
            self.aliases[name] = Alias(value, start, self.position)

    def _resource_entry(self) -> None:
        name = self.name()
        self.expect(":")
        if self.sees("{"):
            self.items("{", self._resource_entry)
        elif self.sees('"0x'):
            self.resources[name] = read_hex(self, header_bytes=_ALIGNMENT_BYTES)
        else:
            read_attribute(self)

    def region(self, arguments: list[Argument] | None = None) -> Region:
        """`{ operations }`. Its arguments are given, or follow a block label."""
        self.expect("{")
        if self.text.startswith("^", self.position) and self.match(_BLOCK_LABEL):
            arguments = self.arguments() if self.sees("(") else []
            self.expect(":")
        return Region(arguments or [], self.operations())

    def operations(self) -> list[Operation]:
        """Those of a region, which it reads to its closing brace."""
        operations = []
        while not self.accept("}"):
            operations.append(self.operation())
        return operations

    def function_body(self, arguments: list[Argument] | None = None) -> Region:
        """What hlite does not support is an error only in a function that is to run."""
        start = self.position
        try:
            return self.region(arguments)
        except UnsupportedError as error:
            refusal, self.position = (error, self.position), start
        self.bracketed()
        return Region(arguments or [], (), refusal)

    def operation(self) -> Operation:
        position = self.position
        results, groups = [], []
        while found := self.match(_RESULT):
            results.append(found[2])
            groups.append(int(found[3] or 1))
            if found[4] == "=":
                break
        else:
            if results or self.sees("%"):
                raise self.expected("a result's name and '='")
        name = self.take(_OP_NAME, "an operation")
        form = Form(full_name(name.strip('"')), groups)
        operation = Operation(form, results, [], position)
        if name[0] == '"':
            self._generic_syntax(operation)
        else:
            pretty.read_operation(self, operation)
        operation.location = self.location()
        return operation

    def _generic_syntax(self, operation: Operation) -> None:
        form = operation.form
        operation.operands = self.values()
        if self.sees("<"):
            form.attributes.update(self.properties())
        if self.sees("("):
            is_function = form.name == "func.func"
            operation.regions = self.items("(", self.function_body if is_function else self.region)
        self.attributes(form)
        self.expect(":")
        form.operand_types, form.result_types = self.function_type()

    def properties(self) -> Attributes:
        self.expect("<")
        properties = read_dictionary(self)
        self.expect(">")
        return properties

    def variables(self) -> list[tuple[str, str]]:
        """A loop's `(%name = %initial, ...)`."""
        return self.items("(", self._variable)

    def _variable(self) -> tuple[str, str]:
        name = self.value()
        self.expect("=")
        return name, self.value()

    def function_type(self) -> FunctionType:
        return read_function_type(self)

    def types(self) -> list[Type]:
        return self.separated(lambda: read_type(self))

    def value(self) -> str:
        """The name of a value, without its `%`."""
        if found := self.match(_VALUE):
            return found[2] + found[3] if found[3] else found[2]
        raise self.expected("a value such as %0")

    def values(self) -> list[str]:
        return self.items("(", self.value)

    def arguments(self) -> list[Argument]:
        """`(%name: type {attributes} loc(...), ...)`."""
        return self.items("(", self._argument)

    def _argument(self) -> Argument:
        name = ""  # A function's arguments may be named by its block instead, or not at all.
        if self.sees("%"):
            name = self.value()
            self.expect(":")
        declared = read_type(self)
        if self.sees("{"):
            self.bracketed()
        return Argument(name, declared, self.location())

    def attributes(self, form: Form) -> None:
        """Adds the dictionary here, if there is one, to the form's attributes."""
        if self.sees("{"):
            form.attributes.update(read_dictionary(self))

    def location(self) -> str:
        if not _LOCATION_START.match(self.text, self.position):
            return ""
        if found := self.match(_LOCATION_ALIAS):
            return found[2]
        self.expect("loc")
        return self.bracketed()[1:-1]
