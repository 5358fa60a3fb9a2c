"""Shrink a module and its arguments while a NaN, a mismatch or a command still fails."""

import os
import shlex
import signal
import subprocess
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

import numpy as np

from hlite.cli import inputs, reports
from hlite.cli.arrays import write_arrays
from hlite.cli.streams import say
from hlite.debug import minify
from hlite.debug.differences import OTHER_SIDES
from hlite.debug.minifier import instruction_count
from hlite.ir import Module
from hlite.passes.trees import leaves
from hlite.support.errors import ArgumentError, LimitError
from hlite.support.files import check_apart, replacing


def configure(parser: ArgumentParser) -> None:
    reports.add_options(parser)
    failure = parser.add_mutually_exclusive_group()
    failure.add_argument("--nan", action="store_true", help="keep the first NaN (the default)")
    failure.add_argument("--inf", action="store_true", help="keep the first infinity")
    failure.add_argument("--against", choices=OTHER_SIDES, help="keep a mismatch with this side")
    failure.add_argument(
        "--command",
        help="keep the exit status, not 0, of `COMMAND MODULE.hlo ARGUMENTS.npz`; {module} and "
        "{arguments} put the paths elsewhere. No shell is involved",
    )
    reports.add_tolerance_options(parser)
    parser.add_argument(
        "-o",
        "--output",
        default="reproducer.hlo",
        metavar="OUT.hlo",
        help="the arguments go beside it, in an .npz (default: reproducer.hlo)",
    )


def run(options: Namespace) -> int:
    stem = os.path.splitext(options.output)[0]
    paths = f"{stem}.hlo" if options.output.endswith(".npz") else options.output, f"{stem}.npz"
    inputs.check_outputs(options, *paths)
    module, arguments = reports.load_program(options)
    fails: Any = options.against or ("inf" if options.inf else "nan")
    if options.command is not None:
        fails = _Command(options.command, options.timeout)
        for path in paths:
            check_apart(path, fails.words)
    with reports.working(options, "Shrinking") as settings:
        found = minify(
            module, *arguments, fails=fails, rtol=options.rtol, atol=options.atol, **settings
        )
    if found is None:
        if options.json:
            reports.print_json({"fails": False})
        else:
            say("The module does not fail, so there is nothing to shrink.")
        return 0
    _write(found.module, found.arguments, *paths)
    if options.json:
        before, after = found.instructions_before, instruction_count(found.module)
        counts = {"instructions_before": before, "instructions": after, "tests": found.tests}
        reports.print_json({"fails": True, "module": paths[0], "arguments": paths[1], **counts})
        return 1
    reports.show(found.report())
    say(f"Wrote {paths[0]} and {paths[1]}.")
    return 1


def _write(module: Module, arrays: list[np.ndarray], text_path: str, arrays_path: str) -> None:
    with replacing(text_path) as file:
        file.write(str(module).encode())
        file.flush()  # So that a full disk shows before either file is replaced.
        write_arrays(arrays_path, arrays)


class _Command:
    """A test that holds when the command ends as it did the first time, and that was a failure."""

    def __init__(self, text: str, timeout: float | None) -> None:
        try:
            self.words = shlex.split(text)
        except ValueError as error:
            raise ArgumentError(f"cannot read --command: {error}") from None
        if not self.words:
            raise ArgumentError("--command is empty")
        if not any("{module}" in word for word in self.words):
            self.words += ["{module}", "{arguments}"]
        self._timeout = timeout
        self._first_status: int | None = None

    def __call__(self, module: Module, *arguments: Any) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            text, arrays = os.path.join(folder, "case.hlo"), os.path.join(folder, "case.npz")
            shapes = [leaf for shape in module.entry.parameter_shapes for leaf in shape.leaves()]
            given = [x for x, shape in zip(leaves(arguments), shapes) if shape.is_array]
            _write(module, given, text, arrays)
            words = [x.replace("{module}", text).replace("{arguments}", arrays) for x in self.words]
            status = self._status(words)
        if self._first_status is None:
            self._first_status = status
        return status == self._first_status != 0

    def _status(self, words: list[str]) -> int:
        quiet = subprocess.DEVNULL
        try:
            child = subprocess.Popen(
                words, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise ArgumentError(f"cannot run --command: {error}") from None
        try:
            return child.wait(self._timeout)
        except subprocess.TimeoutExpired:
            raise LimitError(f"--command ran longer than {self._timeout} s") from None
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
