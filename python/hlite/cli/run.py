"""Run a module, and summarize its results."""

import time
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from hlite.api import compile
from hlite.cli import inputs
from hlite.cli.arrays import write_arrays
from hlite.ir import Module, Shape, dtype_from_numpy
from hlite.passes.trees import build_tree, leaves
from hlite.support import limits
from hlite.support.errors import ArgumentError
from hlite.text.literals import format_value

_PRINTED_WHOLE = 16
_PRINTED_FIRST = 6


def configure(parser: ArgumentParser) -> None:
    inputs.add_module_options(parser)
    inputs.add_argument_options(parser)
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="save results as arr_0, arr_1...")
    inputs.add_run_options(parser)
    parser.add_argument(
        "--replicas",
        type=int,
        metavar="N",
        help="run N replicas or partitions. An argument with an extra first axis of size N is "
        "dealt out, any other is shared, and results get such an axis",
    )


def run(options: Namespace) -> int:
    inputs.check_outputs(options, options.output)
    module, arguments = inputs.load_program(options)
    runner = _run_once if options.replicas is None else _run_replicas
    results, timing = runner(module, arguments, options)
    shapes = module.entry.root.shape.leaves()
    arrays = [array for array, shape in zip(results, shapes) if shape.is_array]
    if options.output:
        write_arrays(options.output, arrays)
    for index, array in enumerate(arrays):
        print(f"arr_{index}: {_summary(array)}")
    print(timing)
    return 0


def _run_once(module: Module, arguments: list[Any], options: Namespace) -> tuple[list[Any], str]:
    started = time.perf_counter()
    executable = compile(module, structured=False, **inputs.run_settings(options))
    compiled = time.perf_counter()
    result = executable(*arguments)
    compile_ms, run_ms = 1e3 * (compiled - started), 1e3 * (time.perf_counter() - compiled)
    return leaves(result), f"compiled in {compile_ms:.1f} ms, ran in {run_ms:.3f} ms"


def _run_replicas(
    module: Module, arguments: list[Any], options: Namespace
) -> tuple[list[Any], str]:
    from hlite.api.replicas import run_replicas

    count, signature = options.replicas, Shape.tuple_of(module.entry.parameter_shapes)
    if not 1 <= count <= limits.MAX_REPLICA_THREADS:
        raise ArgumentError(f"--replicas is {count}, not from 1 to {limits.MAX_REPLICA_THREADS}")
    columns = [
        array if np.shape(array) == (count, *shape.dims) else [array] * count
        for array, shape in zip(leaves(tuple(arguments)), signature.leaves())
    ]
    dealt = [build_tree(signature, (column[rank] for column in columns)) for rank in range(count)]
    started = time.perf_counter()
    results = run_replicas(module.with_entry(module.entry), dealt, **inputs.run_settings(options))
    timing = (
        f"compiled and ran {count} replica(s) in {1e3 * (time.perf_counter() - started):.1f} ms"
    )
    return list(map(np.stack, zip(*map(leaves, results)))), timing


def _summary(array: np.ndarray) -> str:
    shape = Shape(dtype_from_numpy(array.dtype), array.shape)
    if not shape.size:
        return f"{shape} (empty)"
    if shape.size <= _PRINTED_WHOLE:
        return f"{shape} {format_value(array, shape)}"
    first = format_value(array.ravel()[:_PRINTED_FIRST], shape.with_dims([_PRINTED_FIRST]))
    return f"{shape} {first[:-1]}, ...}}\n  {', '.join(_statistics(array))}"


def _statistics(array: np.ndarray) -> list[str]:
    dtype = dtype_from_numpy(array.dtype)
    if dtype.kind == "pred":
        return [f"{np.count_nonzero(array)} true"]
    with np.errstate(all="ignore"):
        values = np.abs(array) if dtype.is_complex else array
        if dtype.bits <= 16:
            values = values.astype(np.float32)
        is_finite, nans = np.isfinite(values), np.count_nonzero(np.isnan(values))
        finite = values if is_finite.all() else values[is_finite]
        parts = []
        if finite.size:
            low, high, mean = finite.min(), finite.max(), finite.mean(dtype=np.float64)
            form, of = ".0f" if dtype.is_integer else ".6g", " magnitude" * dtype.is_complex
            parts = [f"min{of} {low:{form}}", f"max {high:{form}}", f"mean {mean:.6g}"]
    counts = {"NaN": nans, "infinite": values.size - finite.size - nans}
    return parts + [f"{count} {kind}" for kind, count in counts.items() if count]
