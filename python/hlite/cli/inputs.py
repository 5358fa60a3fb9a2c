"""The options that commands share, and the module and arguments that they name."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hlite.cli.given import Given
from hlite.cli.shape_option import one_choice
from hlite.cli.streams import read_standard_input
from hlite.ir import Module
from hlite.ir.names import some_of
from hlite.ir.open_module import OpenModule
from hlite.passes.trees import build_tree, leaves
from hlite.support.errors import ArgumentError, Error
from hlite.support.files import SAVED_MAGIC, check_apart
from hlite.support.terminal import printable_line
from hlite.text import load, parse
from hlite.text.choosing import as_shape, with_shapes
from hlite.values.made_up import elided_constants, fill_constants, random_arguments

if TYPE_CHECKING:
    from hlite.api import Executable
    from hlite.plan.saved.container import MappedFile

_SHAPE_HELP = "settles symbolic sizes: batch=8,length=64 or x=f32[8,784], or f32[8,784] for each"


def add_module_options(parser: ArgumentParser, shape_help: str = _SHAPE_HELP) -> None:
    parser.add_argument(
        "module", metavar="MODULE", help="HLO, StableHLO or a .hlite file; - reads the input"
    )
    parser.add_argument(
        "--entry", metavar="NAME", help="the function or computation to use (default: the main one)"
    )
    parser.add_argument(
        "--shape",
        action="append",
        dest="shapes",
        metavar="SHAPE",
        help=shape_help,
    )


def add_argument_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        default=[],
        metavar="ARGUMENTS",
        help=".npy files in order, or .npz and .safetensors files with entries named as parameters",
    )
    parser.add_argument(
        "--random", action="store_true", help="make up missing arguments and {...} constants"
    )
    parser.add_argument("--seed", type=int, default=0, help="for --random (default: 0)")


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="cpu (the default) or cuda")
    parser.add_argument("--threads", type=int, metavar="N", help="default: see `hlite info`")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop a longer run")


def run_settings(options: Namespace) -> dict[str, Any]:
    """The keyword arguments of `compile` that `add_run_options` stands for."""
    return {"device": options.device, "threads": options.threads, "timeout": options.timeout}


def check_outputs(options: Namespace, *paths: str | None) -> None:
    """Call before any work: refuses to write over a file that the command line gives to read."""
    sources = [0 if path == "-" else path for path in (options.module, *options.files)]
    for path in filter(None, paths):
        check_apart(path, sources)


def read_module(options: Namespace, path: str | None = None) -> Module:
    """The module at `path`, or else the main one. It keeps the sizes that `--shape` leaves open."""
    path = options.module if path is None else path
    if file := saved_file(options, path):
        from hlite.cli.saved_files import SavedTemplate

        module: Module = SavedTemplate(file).module()
    else:
        module = read_text(options, path)
    try:
        return with_shapes(module, one_choice(options.shapes)) if options.shapes else module
    except Error as error:
        raise error.at(path) from None


def read_text(options: Namespace, path: str) -> Module:
    if path == "-":
        return parse(_standard_input(options), filename="<stdin>", entry=options.entry)
    return load(path, entry=options.entry)


def saved_file(options: Namespace, path: str | None = None) -> "MappedFile | None":
    """None unless the module is a .hlite file. Reading the start of a pipe would use that up."""
    path, start = options.module if path is None else path, b""
    if path == "-":
        start = _standard_input(options)
    elif os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            start = file.read(len(SAVED_MAGIC))
    if not start.startswith(SAVED_MAGIC):
        return None
    if options.entry:
        raise ArgumentError("a .hlite file has one function", fix="leave out --entry", place=path)
    from hlite.plan.saved.container import MappedFile

    return MappedFile(start, "<stdin>") if path == "-" else MappedFile.at(path)


def _standard_input(options: Namespace) -> bytes:
    if "standard_input" not in options:
        options.standard_input = read_standard_input()
    return options.standard_input


def read_weights(executable: "Executable", paths: Sequence[str]) -> dict[int, np.ndarray]:
    """The arrays in those files, by the positions of the parameters that are not bound yet."""
    module, given, names = executable.module, Given(paths), executable.input_names
    positions = list(map(module.parameter_index, names))
    arrays, unused = given.place(names, lambda name: positions.index(module.parameter_index(name)))
    if unused and len(unused) == len(given.by_name):
        raise module.names.unknown(unused[0])
    weights = {
        position: given.typed(array, module.parameter_types[position].dtype, name)
        for position, name, array in zip(positions, names, arrays)
        if array is not None
    }
    given.report_assumed_types()
    return weights


def load_module(options: Namespace, path: str | None = None) -> Module:
    """Like `read_module`, with sizes made up where they are open."""
    return with_example_sizes(read_module(options, path))


def with_example_sizes(module: Module) -> Module:
    if not isinstance(module, OpenModule):
        return module
    example = module.example()
    chosen = zip(module.parameter_names, module.parameter_types, example.parameter_types)
    if made_up := [f"{name} as {shape}" for name, own, shape in chosen if own != shape]:
        note = f"note: taking {some_of(made_up)}; --shape chooses other sizes"
        print(printable_line(note), file=sys.stderr)
    return example


def load_program(options: Namespace) -> tuple[Module, list[Any]]:
    """The module and its arguments, as the module and argument options give them."""
    given = Given(options.files)
    module = read_module(options)
    if isinstance(module, OpenModule):
        module = with_example_sizes(_narrowed(module, given, complete=not options.random))
    if options.random:
        module = with_random_constants(module, options.seed)
    arguments = _arguments(module, given, options.seed if options.random else None)
    given.report_assumed_types()
    return module, arguments


def with_random_constants(module: Module, seed: int) -> Module:
    if count := len(elided_constants(module)):
        print(f"note: filled {count} constant(s) printed as {{...}} with random values")
    return fill_constants(module, seed)


def _narrowed(module: OpenModule, given: Given, complete: bool) -> OpenModule:
    if not module.is_symbolic:
        return module
    names, types = module.parameter_names, module.parameter_types
    shapes = {
        position: as_shape(given.typed(array, types[position].dtype, names[position]))
        for position, array in enumerate(
            given.assign(names, module.parameter_index, complete=complete)
        )
        if array is not None
    }
    return module.narrowed({}, shapes)


def _arguments(module: Module, given: Given, seed: int | None) -> list[Any]:
    """A tuple parameter takes one array for each of its leaves. A token takes none."""
    shapes = module.entry.parameter_shapes
    owners = [(index, leaf) for index, shape in enumerate(shapes) for leaf in shape.leaves()]
    wanted = [position for position, (_, leaf) in enumerate(owners) if leaf.is_array]
    parameters = [owners[position][0] for position in wanted]
    arrays = given.assign(
        [module.parameter_names[index] for index in parameters],
        lambda name: parameters.index(module.parameter_index(name)),
        complete=seed is None,
    )
    flat: list[Any] = [None] * len(owners)
    if seed is not None and any(array is None for array in arrays):
        flat = leaves(tuple(random_arguments(module, seed)))
    for position, array in zip(wanted, arrays):
        if array is not None:
            index, leaf = owners[position]
            flat[position] = given.typed(array, leaf.dtype, module.parameter_names[index])
    remaining = iter(flat)
    return [build_tree(shape, remaining) for shape in shapes]
