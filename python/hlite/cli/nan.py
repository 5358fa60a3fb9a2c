"""Find the first instruction whose NaN reaches a result."""

from argparse import ArgumentParser, Namespace
from typing import Any

from hlite.cli import reports
from hlite.debug import Finding, nan
from hlite.debug.numbers import Summary


def configure(parser: ArgumentParser) -> None:
    reports.add_options(parser)
    parser.add_argument("--inf", action="store_true", help="look for infinities instead")
    parser.add_argument("--all", action="store_true", help="list all that make one, masked or not")


def run(options: Namespace) -> int:
    module, arguments = reports.load_program(options)
    noun = "infinity" if options.inf else "NaN"
    with reports.working(options, f"Following each {noun}") as settings:
        findings = nan(module, *arguments, inf=options.inf, all=options.all, **settings)
    if options.json:
        reports.print_json({"findings": list(map(_as_json, findings))})
    else:
        reports.show(findings.report())
    return int(bool(findings))


def _as_json(finding: Finding) -> dict[str, Any]:
    operands = [
        {"name": operand.name}
        | (reports.summary_json(value) if isinstance(value, Summary) else {"value": value})
        for operand, value in finding.operands
    ]
    return {
        "instruction": reports.site_json(finding.site),
        "iterations": finding.site.iterations,
        "index": finding.index,
        "value": finding.value,
        "count": finding.count,
        "operands": operands,
        "results": finding.results,
        "result_names": finding.result_names,
    }
