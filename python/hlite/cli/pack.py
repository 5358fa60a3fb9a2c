"""Write a module and its weights as one .hlite file, or bring such a file's plans up to date."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from hlite.api import Executable, compile
from hlite.api.opening import open as open_saved
from hlite.api.storing import own_weights
from hlite.cli import inputs
from hlite.cli.shape_option import all_choices
from hlite.cli.streams import say
from hlite.ir.names import some_of
from hlite.plan.saved.container import MappedFile
from hlite.plan.saved.manifest import read_manifest
from hlite.plan.saved.stored_module import as_stored
from hlite.support.errors import ArgumentError
from hlite.support.machine import format_bytes


def configure(parser: ArgumentParser) -> None:
    inputs.add_module_options(
        parser,
        shape_help="adds a plan, which C needs: batch=1,length=8 or x=f32[8,784], or else "
        "f32[8,784] for each input. length=1..64 adds one for each size",
    )
    parser.add_argument(
        "files",
        nargs="*",
        default=[],
        metavar="WEIGHTS",
        help=".safetensors or .npz files with entries named as parameters, or .npy files in order",
    )
    parser.add_argument("-o", "--output", metavar="OUT.hlite", required=True)
    parser.add_argument(
        "--quantize", choices=["int8", "int4"], help="store the weights of dots in so many bits"
    )
    parser.add_argument(
        "--donate",
        action="append",
        metavar="NAME",
        help="an input, or a subtree of them, that a call may overwrite",
    )


def run(options: Namespace) -> int:
    inputs.check_outputs(options, options.output)
    executable = _unpacked(options)
    shapes: Any = executable.saved_shapes
    if options.files or options.quantize:
        weights = inputs.read_weights(executable, options.files)
        executable = executable.bind(weights, quantize=options.quantize)
    if options.shapes:
        shapes = all_choices(options.shapes, len(executable.input_names))
    executable.save(options.output, shapes=shapes)
    if report := executable.quantization:
        say(str(report))
    elif options.quantize:
        say("note: nothing is quantized, since no large weight is read by dots alone")
    if os.path.isfile(options.output):
        file = MappedFile.at(options.output)
        count = len(read_manifest(file).choices)
        say(f"wrote {options.output}: {format_bytes(len(file.bytes))}, with {count} plan(s)")
    say(f"  takes {some_of(executable.input_names) or 'nothing'}")
    return 0


def _unpacked(options: Namespace) -> Executable:
    """Nothing is compiled until it is saved."""
    if (file := inputs.saved_file(options)) is None:
        module = inputs.read_text(options, options.module)
        module, own = (module, {}) if options.files else own_weights(module, {})
        if not module.is_symbolic:
            module = as_stored(module, options.module)
        executable = compile(module, donate=options.donate or ())
        return executable.bind({position: weight.arrays[0] for position, weight in own.items()})
    if options.module == "-":
        raise ArgumentError("a .hlite file cannot be packed again from the input", fix="name it")
    file.verify()  # Or new checksums would vouch for damaged weights.
    return open_saved(options.module, donate=options.donate)
