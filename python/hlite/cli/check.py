"""Verify a module's syntax and shapes, and say whether it can run here."""

from argparse import ArgumentParser, Namespace

from hlite.api import compile
from hlite.cli import inputs
from hlite.cli.streams import say
from hlite.support.errors import LimitError, UnsupportedError


def configure(parser: ArgumentParser) -> None:
    inputs.add_module_options(parser)


def run(options: Namespace) -> int:
    given = inputs.read_module(options)
    module = inputs.with_example_sizes(given)
    computations = module.computations
    count = sum(len(computation.instructions) for computation in computations)
    try:
        compile(module)
        obstacle = None
    except (UnsupportedError, LimitError) as error:
        obstacle = error
    say(f"{module.name} is valid: {count} instruction(s) in {len(computations)} computation(s)")
    for name, shape in zip(given.parameter_names, given.parameter_types):
        say(f"  takes {name}: {shape}")
    results = ", ".join(map(str, given.result_types))
    print(f"  returns {f'({results})' if module.entry.root.shape.is_tuple else results}")
    if obstacle:
        print(f"note: it cannot run here: {obstacle}")
    return 0
