"""From the syntax tree of a file to a module: its functions, its entry, and its signature."""

import re
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from hlite.ir import Module, Shape
from hlite.ir.calling import Calling, named_leaves
from hlite.ir.open_module import OpenModule, Template
from hlite.ir.symbolic import UNNAMED, SymbolicShape
from hlite.support.errors import Error, LimitError, ParseError
from hlite.text.scanner import Scanner
from hlite.text.stablehlo import scanner as mlir
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.converter import Converter
from hlite.text.stablehlo.locations import Locations
from hlite.text.stablehlo.symbols import Symbols, choose_entry, read_symbols
from hlite.text.stablehlo.syntax import Argument, Operation, type_of
from hlite.text.stablehlo.types import FunctionType, Type, are_shapes

# With symbolic shapes, `jax.export` wraps the function, and only the inner one keeps the names.
_WRAPPED_MAIN = "_wrapped_jax_export_main"
# Its text names the symbolic sizes only in the messages of the assertions that check them.
_SPECIFICATION = r"\.shape = \(((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+)\)"
_SIZE = r"(?:[^(),]|\((?:[^()]|\([^()]*+\))*+\))++"


class Syntax(NamedTuple):
    """A file as a reader gives it. `source` places errors.

    `is_sharded` says that it names a mesh or devices. A serialized `jax.export` also gives
    `calling`, and `axes`: a number or an expression for each axis of each of the entry's arguments.
    """

    operations: Sequence[Operation]
    resources: Mapping[str, np.ndarray]
    locations: Locations
    source: Scanner
    is_sharded: bool
    calling: Calling | None = None
    axes: Sequence[Sequence[int | str]] | None = None


def read_syntax(text: str, filename: str) -> Syntax:
    scanner, source = mlir.Scanner(text), Scanner(text, filename)
    try:
        operations, locations, resources = scanner.file()
        if "!quant." in text:
            from hlite.text.stablehlo.quantized import with_storage_types

            operations = with_storage_types(operations)
    except Error as error:
        raise source.place(error, scanner.position) from None
    except RecursionError:
        too_deep = LimitError("regions, types or attributes nest too deeply")
        raise source.place(too_deep, scanner.position) from None
    is_sharded = "sdy.mesh" in text or 'mhlo.sharding = "{devices=' in text
    return Syntax(operations, resources, Locations(locations), source, is_sharded)


class EntryFunction:
    """The function that is to run. It is converted anew for each set of shapes, by any thread."""

    def __init__(self, syntax: Syntax, name: str | None) -> None:
        source = syntax.source
        try:
            symbols, self._name = choose_entry(read_symbols(syntax.operations, source), name)
        except Error as error:
            raise error.at(source.filename) from None
        self._syntax, self._symbols = syntax, symbols
        self._function = function = symbols.functions[self._name]
        attributes = symbols.attributes
        try:
            self._module_name = attributes.text("sym_name", "module")
            replicas = attributes.typed("mhlo.num_replicas", int, 1)
            partitions = attributes.typed("mhlo.num_partitions", int, 1)
            if not (0 < replicas < 10**9 and 0 < partitions < 10**9):
                raise ParseError(
                    f"the numbers of replicas and partitions, {[replicas, partitions]}, "
                    "are out of range"
                )
        except Error as error:
            raise source.place(error, symbols.position) from None
        arguments, _, refusal = function.regions[0]
        if refusal:
            raise source.place(*refusal)
        self._facts: dict[str, Any] = {
            "replica_count": replicas,
            "partition_count": partitions,
            "needs_partitioning": syntax.is_sharded and not _is_partitioned(attributes),
            "parameter_names": self._argument_names(arguments),
        }
        self._declared = list(map(type_of, arguments))
        self._is_symbolic = not are_shapes(self._declared)

    def module(self, template: Template) -> Module:
        """If its sizes are symbolic, it stays open, and `template` will specialize it."""
        if not self._is_symbolic:
            return self.specialize(cast("list[Shape]", self._declared))
        function = self._function
        with self._syntax.source.blaming(function.position):
            results = function.form.attributes.typed("function_type", FunctionType).results
            return OpenModule(
                self._module_name,
                template,
                list(map(_as_shape, self._declared, self._axes())),
                [_as_shape(each, ()) for each in results],
                result_names=self._result_names(),
                calling=self._syntax.calling,
                **self._facts,
            )

    def specialize(self, shapes: Sequence[Shape]) -> Module:
        return self._convert(shapes, self._symbols, ())

    def in_layers(self, shapes: Sequence[Shape]) -> Module:
        """Errors come from the text as it was written, where they have their own places."""
        if self._is_symbolic and self._layered[1]:
            with suppress(Error):
                return self._convert(shapes, *self._layered)
        return self.specialize(shapes)

    @cached_property
    def _layered(self) -> tuple[Symbols, set[str]]:
        from hlite.text.stablehlo.layers import with_layers

        functions, layers = with_layers(self._symbols.functions)
        return self._symbols._replace(functions=functions), layers

    def _convert(self, shapes: Sequence[Shape], symbols: Symbols, layers: Container[str]) -> Module:
        syntax = self._syntax
        converter = Converter(
            symbols, syntax.resources, syntax.locations, syntax.source, self._is_symbolic
        )
        try:
            entry = converter.function(self._name, shapes)
        except Error as error:
            raise syntax.source.place(error, self._function.position) from None
        module = Module(self._module_name, entry, **self._facts)
        module.result_names, module.calling = self._result_names(), syntax.calling
        if layers:
            module.layers = converter.converted(layers)
        return module

    def _argument_names(self, arguments: Sequence[Argument]) -> list[str]:
        """The names in the arguments' locations, or else their paths or their values' names."""
        functions, calling, named = self._symbols.functions, self._syntax.calling, arguments
        if _WRAPPED_MAIN in functions and self._name == "main" and functions[_WRAPPED_MAIN].regions:
            inner = functions[_WRAPPED_MAIN].regions[0].arguments
            if len(inner) >= len(arguments):
                named = inner[len(inner) - len(arguments) :]
        paths = _paths(calling) if calling else {}
        names: dict[str, None] = {}
        for position, argument in enumerate(arguments):
            location = named[position].location
            name = location and self._syntax.locations.decode(location).op_name
            name = name or paths.get(position, argument.name)
            while name in names:
                name = f"{name}.{len(names)}"
            names[name] = None
        return list(names)

    def _result_names(self) -> tuple[str, ...]:
        listed = self._function.form.attributes.get("res_attrs")
        if type(listed) is not tuple:
            return ()
        names = []
        for each in listed:
            name = type(each) is Attributes and each.get("jax.result_info")
            if not (name and type(name) is str):
                return ()
            names.append(name)
        return tuple(names)

    def _axes(self) -> Sequence[Sequence[int | str]]:
        """For each argument, the expressions that the export gave its axes, or none."""
        declared = self._declared
        if (axes := self._syntax.axes) is not None and len(axes) == len(declared):
            return axes
        operations = self._function.regions[0].operations
        messages = (each.form.attributes.get("error_message") for each in operations)
        message = next((each for each in messages if isinstance(each, str)), "")
        listed = [
            [size.strip() for size in re.findall(_SIZE, shape)]
            for shape in re.findall(_SPECIFICATION, message)
        ]
        opened = [index for index, each in enumerate(declared) if not isinstance(each, Shape)]
        known = dict(zip(opened, listed)) if len(listed) == len(opened) else {}
        return [known.get(index, ()) for index in range(len(declared))]


def _is_partitioned(attributes: Attributes) -> bool:
    """XLA's partitioner moves the shardings of what it has finished to the module."""
    return any(name.startswith("mhlo.spmd_") for name in attributes)


def _paths(calling: Calling) -> dict[int, str]:
    trees = {"args": calling.arguments, **calling.keywords}
    return {at: path for name, tree in trees.items() for path, at in named_leaves(tree, name)}


def _as_shape(declared: Type, axes: Sequence[int | str]) -> Shape | SymbolicShape:
    if isinstance(declared, Shape):
        return declared
    dtype, dims = declared.dtype, declared.dims  # type: ignore[union-attr]
    if dims is None:
        return SymbolicShape(dtype, None)
    names = map(str, axes) if len(axes) == len(dims) else [UNNAMED] * len(dims)
    return SymbolicShape(dtype, tuple(n if size is None else size for size, n in zip(dims, names)))
