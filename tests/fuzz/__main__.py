"""Fuzzes hlite from text to results. The method is in docs/testing.md."""

import argparse
import collections
import faulthandler
import functools
import multiprocessing
import os
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "helpers"))

from binaries import binary_seeds, make_binary_case
from cases import make_case, seed_texts
from choices import Chooser
from files import run_changed_files
from plans import run_mutants
from trial import run_trial

HANG_SECONDS = 10  # Of processor time, so that a busy machine does not look like a hang.
MEMORY_BYTES = 2 << 30


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/fuzz", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--cases", type=int, default=sys.maxsize, help="how many cases to run")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="when to stop")
    parser.add_argument("--seeds", type=Path, nargs="+", default=[], help="folders of module texts")
    parser.add_argument("--findings", type=Path, default=Path("build/findings"), help="a folder")
    parser.add_argument("--plans", action="store_true", help="change plans, to fuzz the loader")
    parser.add_argument(
        "--files", action="store_true", help="change .hlite files, for their readers"
    )
    parser.add_argument("--bytecode", action="store_true", help="change bytecode and exports")
    parser.add_argument("--device", default="cpu", help="where compiled programs run")
    return parser.parse_args()


def run_cases(trial, numbers, make, deadline, is_capped, pipe):
    """In a child process: sends each case's text, and then its outcome."""
    if is_capped:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    faulthandler.register(signal.SIGPROF, chain=True)
    warnings.simplefilter("error", RuntimeWarning)
    for number in numbers:
        if time.monotonic() > deadline:
            return
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        choose = Chooser(number)
        try:
            text = make(choose)
            pipe.send(("text", text))
            pipe.send(("outcome", trial(text, choose)))
        except Exception:
            pipe.send(("finding", traceback.format_exc(limit=-6)))


def outcomes(trial, numbers, make, deadline, is_capped):
    """For each case, its text and what it came to. A child that dies is replaced."""
    context = multiprocessing.get_context("fork")
    while numbers and time.monotonic() < deadline:
        receiver, sender = context.Pipe(duplex=False)
        arguments = trial, numbers, make, deadline, is_capped, sender
        child = context.Process(target=run_cases, args=arguments)
        child.start()
        sender.close()
        text = ""
        try:
            while True:
                kind, content = receiver.recv()
                if kind == "text":
                    text = content
                else:
                    yield text, kind, content
                    numbers, text = numbers[1:], ""
        except EOFError:
            child.join()
        if child.exitcode:
            is_hang = child.exitcode == -signal.SIGPROF
            yield text, "finding", "a hang" if is_hang else f"a crash, with status {child.exitcode}"
            numbers = numbers[1:]


def main():
    options = parse_options()
    deadline = time.monotonic() + options.seconds
    numbers = range(options.first, options.first + options.cases)
    counts = collections.Counter()
    trial = functools.partial(run_trial, device=options.device)
    trial = run_changed_files if options.files else run_mutants if options.plans else trial
    if options.bytecode:
        make = functools.partial(make_binary_case, seeds=binary_seeds())
    else:
        make = functools.partial(make_case, seeds=seed_texts(options.seeds))
    # ASan and NVIDIA's driver map far more than they use. ASan has a cap of its own.
    is_capped = options.device == "cpu" and "asan" not in os.environ.get("LD_PRELOAD", "")
    results = outcomes(trial, numbers, make, deadline, is_capped)
    for number, (text, kind, content) in enumerate(results, options.first):
        counts[content if kind == "outcome" else "findings"] += 1
        if kind == "finding":
            options.findings.mkdir(parents=True, exist_ok=True)
            path = options.findings / f"{number}.{'bin' if options.bytecode else 'txt'}"
            path.write_bytes(text.encode() if isinstance(text, str) else text)
            print(f"== case {number}, saved as {path}\n{content}", flush=True)
    used = os.times()
    tally = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
    seconds = used.children_user + used.children_system
    print(f"{counts.total()} cases in {seconds:.1f} s of processor time: {tally}")
    return 1 if counts["findings"] else 0


sys.exit(main())
