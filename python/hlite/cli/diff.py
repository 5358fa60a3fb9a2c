"""Compare with another precision, engine or module, and rank instructions by the error they add.

Give --against, or a second module before the arguments.
"""

from argparse import ArgumentParser, Namespace

from hlite.cli import inputs, reports
from hlite.debug import diff
from hlite.debug.differences import OTHER_SIDES
from hlite.ir import Module
from hlite.ir.open_module import OpenModule
from hlite.support.errors import ArgumentError
from hlite.text.choosing import with_shapes
from hlite.values.made_up import fill_constants


def configure(parser: ArgumentParser) -> None:
    reports.add_options(parser)
    parser.add_argument("--against", choices=OTHER_SIDES, help="the other side")
    reports.add_tolerance_options(parser)
    reports.add_top_option(parser, 10)


def run(options: Namespace) -> int:
    name = options.against or _take_second_module(options)
    module, arguments = reports.load_program(options)
    other: str | Module = options.against or _second_module(options, name, module)
    if isinstance(other, Module) and options.random:
        other = fill_constants(other, options.seed)
    with reports.working(options, "Comparing") as settings:
        found = diff(
            module,
            *arguments,
            against=other,
            rtol=options.rtol,
            atol=options.atol,
            rank=options.top > 0,
            **settings,
        )
    if options.json:
        ranking = [
            {"instruction": reports.site_json(site), "added": added, "error": error}
            for site, added, error in found.ranking[: options.top]
        ]
        results = [
            {"name": path} | reports.result_json(result)
            for path, result in zip(found.result_names, found.results)
        ]
        reports.print_json({"matches": found.matches, "results": results, "ranking": ranking})
    else:
        found.against = name
        reports.show(found.report(options.top))
    return int(not found.matches)


def _second_module(options: Namespace, path: str, first: Module) -> Module:
    second = inputs.read_module(options, path)
    return with_shapes(second, first.parameter_types) if isinstance(second, OpenModule) else second


def _take_second_module(options: Namespace) -> str:
    if not options.files or options.files[0].endswith((".npy", ".npz", ".safetensors")):
        raise ArgumentError(
            "there is nothing to compare with",
            fix=f"give a second module, or --against {'|'.join(OTHER_SIDES)}",
        )
    return options.files.pop(0)
