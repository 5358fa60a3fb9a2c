"""Compare with another precision, engine or module, and rank instructions by the error they add.

Give --against, or a second module before the arguments.
"""

from argparse import ArgumentParser, Namespace

from hlite.cli import inputs, reports
from hlite.cli.reports import number, plural
from hlite.cli.streams import say
from hlite.debug import Difference, diff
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
        results = list(map(reports.result_json, found.results))
        reports.print_json({"matches": found.matches, "results": results, "ranking": ranking})
    else:
        _report(found, name, options)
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


def _report(found: Difference, other: str, options: Namespace) -> None:
    failing = sum(bool(result.mismatches) for result in found.results)
    verdict = f"MISMATCH in {failing} of" if failing else "Match in"
    say(
        f"{verdict} {plural(len(found.results), 'result')} against {other} "
        f"(rtol {options.rtol:g}, atol {options.atol:g})"
    )
    differing = [(index, result) for index, result in enumerate(found.results) if result.error]
    differing.sort(key=lambda each: (not each[1].mismatches, -each[1].error))
    if differing and options.top:
        say()
        reports.table(
            ["result", "shape", ">mismatches", ">error", "worst at", ">ours", ">theirs"],
            [
                (
                    f"arr_{index}",
                    str(result.shape),
                    f"{result.mismatches:,}",
                    f"{result.error:.1e}",
                    str(list(result.worst or ())),
                    number(result.ours),
                    number(result.theirs),
                )
                for index, result in differing[: options.top]
            ],
        )
    if found.ranking:
        say()
        reports.table(
            [">added", ">error", "instruction", "op", "shape", "iteration", "source"],
            [
                (
                    f"{added:.1e}",
                    f"{error:.1e}",
                    f"%{site.instruction.name}",
                    site.instruction.opcode,
                    str(site.instruction.shape),
                    ", ".join(map(str, site.iterations)),
                    reports.line(site.source),
                )
                for site, added, error in found.ranking[: options.top]
            ],
        )
