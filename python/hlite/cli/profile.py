"""Show where the time and the memory go, by source line, by layer and by step."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from hlite.cli import inputs, reports
from hlite.debug import Profile, profile
from hlite.debug.profiles import Group, LineProfile, StepProfile
from hlite.ir.metadata import Frame
from hlite.support.files import replacing


def configure(parser: ArgumentParser) -> None:
    reports.add_options(parser)
    reports.add_top_option(parser, 12)
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to run (default: 0.5)")
    parser.add_argument("--trace", metavar="FILE.json", help="write a trace that Perfetto opens")


def run(options: Namespace) -> int:
    inputs.check_outputs(options, options.trace)
    module, arguments = reports.load_program(options)
    with reports.working(options, "Profiling") as settings:
        found = profile(module, *arguments, seconds=options.seconds, **settings)
    if options.trace:
        with replacing(options.trace) as file:
            file.write(json.dumps(found.trace_events()).encode())
    if options.json:
        reports.print_json(_as_json(found))
    else:
        reports.show(found.report(options.top))
    return 0


def _as_json(found: Profile) -> dict[str, Any]:
    def measures(part: StepProfile | LineProfile | Group) -> dict[str, float]:
        return {"seconds": part.seconds, "flops": part.flops, "bytes": part.bytes}

    return {
        "seconds": found.seconds,
        "unprofiled_seconds": found.unprofiled_seconds,
        "memory": {"peak": sum(found.memory), **found.memory._asdict()},
        "steps": [
            {"kind": step.kind, "runs": step.runs, **measures(step)}
            | {"instructions": list(map(reports.site_json, step.sites))}
            for step in found.steps
        ],
        "lines": [
            {"file": line.source.file, "line": line.source.line, **measures(line)}
            for line in found.lines()
        ],
        "calls": [{"path": list(map(_spelled, x.path)), **measures(x)} for x in found.calls()],
        "layers": [{"path": group.path, **measures(group)} for group in found.layers()],
    }


def _spelled(part: Frame | str) -> Any:
    return part if isinstance(part, str) else part._asdict()
