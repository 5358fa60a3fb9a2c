"""The `hlite` command.

Each command is a module of this package. Its docstring is its help, `configure(parser)` adds its
options, and `run(options)` returns the exit status: 0 fine, 1 a finding. Any failure gives 2.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence
from contextlib import suppress

from hlite.cli.streams import OutputError, guarded_streams
from hlite.support.errors import Error, within_memory

COMMANDS = (
    "run",
    "check",
    "show",
    "pack",
    "nan",
    "trace",
    "diff",
    "minify",
    "profile",
    "graph",
    "bench",
    "info",
)

_FAILED = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    with guarded_streams():
        try:
            try:
                return _dispatch(arguments)
            finally:
                sys.stdout.flush()
        except OutputError as error:
            if not error.is_closed_pipe:  # As under `| head`, where nobody needs telling.
                _complain(f"error: {error}")
        except (Error, OSError) as error:
            _complain(f"error: {error}")
        except KeyboardInterrupt:
            _complain("interrupted")
            return _INTERRUPTED
        return _FAILED


def _complain(message: str) -> None:
    with suppress(OutputError):
        print(f"hlite: {message}", file=sys.stderr, flush=True)


def _parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(name, description=description)
    vars(parser)["color"] = False  # Python 3.14 colours its help, and our streams pass no codes.
    return parser


@within_memory()
def _dispatch(arguments: list[str]) -> int:
    """Imports only the command that runs, so that each starts quickly."""
    if not arguments or arguments[0] not in COMMANDS:
        return _without_command(arguments)
    command = importlib.import_module(f"{__name__}.{arguments[0]}")
    parser = _parser(f"hlite {arguments[0]}", command.__doc__)
    command.configure(parser)
    return command.run(parser.parse_intermixed_args(arguments[1:]))


def _without_command(arguments: list[str]) -> int:
    from hlite.cli.info import version

    parser = _parser("hlite", "Runs XLA programs: HLO and StableHLO.")
    parser.add_argument("--version", action="version", version=f"hlite {version()}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        summary = importlib.import_module(f"{__name__}.{name}").__doc__ or ""
        commands.add_parser(name, help=summary.partition("\n")[0])
    parser.parse_args(arguments)
    parser.print_help(sys.stderr)
    return _FAILED
