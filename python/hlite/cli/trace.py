"""List every intermediate value, with its range and its NaNs and infinities."""

from argparse import ArgumentParser, Namespace

from hlite.cli import inputs, reports
from hlite.cli.arrays import write_named_arrays
from hlite.debug import trace
from hlite.support.errors import ArgumentError


def configure(parser: ArgumentParser) -> None:
    reports.add_options(parser)
    parser.add_argument(
        "--name",
        action="append",
        default=[],
        metavar="PATTERN",
        help="only instructions with such a name, op name, scope or line: 'sqrt.*', model.py:12",
    )
    parser.add_argument("--op", action="append", default=[], help="only this opcode: dot")
    parser.add_argument(
        "--iteration", type=reports.count, metavar="N", help="only this iteration of outer loops"
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT.npz", help="save each listed one's last value"
    )


def run(options: Namespace) -> int:
    inputs.check_outputs(options, options.output)
    module, arguments = reports.load_program(options)
    with reports.working(options, "Tracing") as settings:
        found = trace(
            module,
            *arguments,
            names=options.name,
            ops=options.op,
            iteration=options.iteration,
            keep=bool(options.output),
            **settings,
        )
    if not found.intermediates:
        raise ArgumentError("no instruction that ran fits the filters", fix="trace without them")
    if options.output:
        write_named_arrays(options.output, found.values)
    if options.json:
        listed = [
            {"instruction": reports.site_json(each.site), "runs": each.runs}
            | reports.summary_json(each.summary)
            for each in found.intermediates
        ]
        reports.print_json({"intermediates": listed})
    else:
        reports.show(found.report())
    return 0
