"""Draw a module through Graphviz, as DOT, SVG or PNG."""

from argparse import ArgumentParser, Namespace

from hlite.cli import inputs, reports
from hlite.debug import graph, profile
from hlite.debug.drawing import picture
from hlite.support.errors import ArgumentError
from hlite.support.files import replacing


def configure(parser: ArgumentParser) -> None:
    reports.add_options(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", help=".png, .svg or .dot (default: print DOT)"
    )
    parser.add_argument(
        "--around",
        metavar="NAME",
        help="draw only the neighbours of this instruction, or FILE:LINE",
    )
    parser.add_argument(
        "--radius", type=reports.count, default=2, metavar="N", help="for --around (default: 2)"
    )
    parser.add_argument("--time", action="store_true", help="run the module, and shade by time")


def run(options: Namespace) -> int:
    inputs.check_outputs(options, options.output)
    format = (options.output or "dot").rpartition(".")[2].lower()
    if format not in ("png", "svg", "dot", "gv"):
        raise ArgumentError(
            "the output must be named .png, .svg or .dot",
            fix="for other formats, pipe the DOT text to `dot -Tpdf` or the like",
            place=options.output,
        )
    seconds = None
    if options.time or options.files:
        module, arguments = reports.load_program(options)
    else:
        module, arguments = inputs.load_module(options), []
    if options.time:
        with reports.working(options, "Profiling") as settings:
            seconds = profile(module, *arguments, **settings).seconds_by_instruction()
    drawing = graph(module, around=options.around, radius=options.radius, seconds=seconds)
    if options.output:
        data = picture(drawing, format) if format in ("png", "svg") else drawing.source.encode()
        with replacing(options.output) as file:
            file.write(data)
    if options.json:
        reports.print_json({"output": options.output, "dot": drawing.source})
    elif not options.output:
        print(drawing.source, end="")
    return 0
