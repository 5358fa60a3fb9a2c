"""Time compiling and running a module, by itself or beside XLA."""

from argparse import ArgumentParser, Namespace

from hlite.cli import reports
from hlite.debug import bench


def configure(parser: ArgumentParser) -> None:
    reports.add_options(parser)
    parser.add_argument("--against", choices=["xla"], help="race XLA:CPU, which needs jaxlib")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each engine (default: 1)")
    reports.add_tolerance_options(parser)


def run(options: Namespace) -> int:
    module, arguments = reports.load_program(options)
    with reports.working(options, "Timing") as settings:
        timings = bench(
            module,
            *arguments,
            against=options.against,
            seconds=options.seconds,
            rtol=options.rtol,
            atol=options.atol,
            **settings,
        )
    if options.json:
        listed = [
            x._asdict() | {"results": list(map(reports.result_json, x.results))} for x in timings
        ]
        reports.print_json({"timings": listed})
    else:
        reports.show(timings.report())
    return int(bool(timings.mismatches))
