"""Verify a module's syntax and shapes, and say whether it can run here."""

from argparse import ArgumentParser, Namespace

from hlite.api import compile
from hlite.api.storing import quantization_of
from hlite.cli import inputs
from hlite.cli.streams import say
from hlite.ir.names import some_of
from hlite.plan.saved.container import MappedFile
from hlite.plan.saved.manifest import read_manifest
from hlite.support.errors import LimitError, UnsupportedError
from hlite.support.machine import format_bytes


def configure(parser: ArgumentParser) -> None:
    inputs.add_module_options(parser)


def run(options: Namespace) -> int:
    given = inputs.read_module(options)
    file = inputs.saved_file(options)
    facts = _check_file(file) if file else []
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
    for fact in facts:
        say(f"  {fact}")
    if obstacle:
        print(f"note: it cannot run here: {obstacle}")
    return 0


def _check_file(file: MappedFile) -> list[str]:
    file.verify()
    module, weights, donated, _, choices = read_manifest(file)
    size = sum(array.nbytes for weight in weights.values() for array in weight.arrays)
    facts = [f"holds {len(weights)} weight(s) of {format_bytes(size)}"]
    if report := quantization_of(module, weights):
        facts.append(str(report))
    if donated:
        facts.append(
            f"may overwrite {some_of([module.parameter_names[x] for x in sorted(donated)])}"
        )
    state = file.parts.cache()
    advice = "" if state == "current" else "; C needs `hlite pack` to make them again"
    return [*facts, f"is packed with {len(choices)} plan(s), which are {state}{advice}"]
