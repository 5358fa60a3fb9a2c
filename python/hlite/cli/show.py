"""Print a module as HLO, or the steps, buffers and GPU kernels that it compiles to."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from hlite.api.executable import schedule_of
from hlite.cli import inputs
from hlite.debug.expansion import with_unique_names
from hlite.ir.open_module import OpenModule
from hlite.lower.listing import format_schedule
from hlite.support.errors import ShapeError
from hlite.support.terminal import printable
from hlite.text.printer import format_module
from hlite.values.made_up import fill_constants


def configure(parser: ArgumentParser) -> None:
    inputs.add_module_options(parser)
    stage = parser.add_mutually_exclusive_group()
    stage.add_argument("--plan", action="store_true", help="print the fused steps and buffers")
    stage.add_argument("--cuda", action="store_true", help="print the GPU kernels as one .cu file")
    parser.add_argument("--no-metadata", action="store_true", help="omit op names and source lines")


def run(options: Namespace) -> int:
    module = inputs.read_module(options)
    is_plain = not (options.plan or options.cuda)
    if is_plain and isinstance(module, OpenModule):  # As it was written, and without any weights.
        with suppress(ShapeError):
            print(printable(str(module.template)).rstrip())
            return 0
    module = with_unique_names(inputs.with_example_sizes(module))
    if is_plain:
        print(format_module(module, metadata=not options.no_metadata), end="")
        return 0
    # A schedule depends neither on the values of large constants nor on what custom calls do.
    module = fill_constants(module)
    if options.cuda:
        from hlite.cuda.plan import kernel_source

        print(kernel_source(schedule_of(module, "cuda")), end="")
    else:
        print(format_schedule(schedule_of(module)))
    return 0
