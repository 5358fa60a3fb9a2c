"""Changes a real .hlite file, and gives it to the C library and to Python.

Most changes come with checksums that are right again, since otherwise little would be read.
"""

import contextlib
import json
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np

import hlite
from c_library import CError, Model
from choices import EXTREMES
from hlite.plan.saved.container import MappedFile
from plans import RUN_SECONDS, mutate
from saved_bytes import HEADER, join_file, split_file
from trial import MOST_ARGUMENT_BYTES

MUTANTS_A_CASE = 40
TRAILER_BYTES = 88
STRAY_VALUES = [None, True, -1, 0, 1, 0.5, "", "?", "f32[]", "s4[3]", "(f32[2])", [], {}, [0], [[]]]


def run_changed_files(text, choose):
    """Returns how far the furthest mutant got in C: "no file", "refused", "opened" or "ran"."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.hlite"
        try:
            arguments = save_case(text, choose, path)
        except hlite.Error:
            return "no file"
        original, reached = path.read_bytes(), {0}
        for _ in range(MUTANTS_A_CASE):
            content = changed(original, choose)
            path.unlink()  # An earlier mutant may still be mapped.
            path.write_bytes(content)
            reached.add(try_in_c(path, choose))
            try_in_python(path, content, arguments)
    return ["refused", "opened", "ran"][max(reached)]


def save_case(text, choose, path):
    """Binds some parameters, and returns arguments for the others."""
    module = hlite.parse(text)
    shapes = module.entry.parameter_shapes
    if sum(leaf.nbytes for shape in shapes for leaf in shape.leaves()) > MOST_ARGUMENT_BYTES:
        raise hlite.LimitError("too large")
    values = dict(enumerate(hlite.random_arguments(module)))
    bound = {position: values.pop(position) for position in choose.subset(list(values))}
    run = hlite.compile(module, donate=choose.subset(values, 0.3))
    run.bind(bound, quantize=choose.choice([None, "int8", "int4"])).save(path)
    return list(values.values())


def changed(original, choose):
    kind = choose.choice(["bytes", "length", "manifest", "manifest", "data", *["cache"] * 5])
    if kind == "length":
        return original[: choose.randrange(len(original))] + bytes(choose.choice([0, 0, 1, 64]))
    if kind == "bytes":
        at = choose.randrange(choose.choice([HEADER.size, len(original)]))
        return original[:at] + choose.randbytes(1) + original[at + 1 :]
    data, manifest, cache = split_file(original)
    if kind == "data":
        for _ in range(3):
            data[choose.randrange(len(data))] = choose.randrange(256)
    elif kind == "manifest":
        tree = changed_json(json.loads(manifest), choose)
        manifest = json.dumps(tree, separators=(",", ":")).encode().ljust(len(manifest))
    else:
        cache = changed_cache(original, cache, choose)
    manifest = manifest + b" " * (-len(manifest) % 64)
    struct.pack_into(
        "<2I", cache, len(cache) - TRAILER_BYTES + 12, *map(zlib.crc32, (data, manifest))
    )
    return join_file(data, manifest, cache)


def changed_json(tree, choose):
    if isinstance(tree, dict | list) and tree and choose.chance(0.93):
        key = choose.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
        if choose.chance(0.05):
            del tree[key]
        else:
            tree[key] = changed_json(tree[key], choose)
        return tree
    if type(tree) is int and choose.chance(0.7):
        return choose.choice([tree + 1, tree - 1, tree + 64, 2 * tree, choose.choice(EXTREMES)])
    if type(tree) is str and tree and choose.chance(0.7):
        at = choose.randrange(len(tree))
        return tree[:at] + choose.choice(["", "1", "0", ",", "<=", "\0", "\ud800"]) + tree[at + 1 :]
    return choose.choice(STRAY_VALUES)


def changed_cache(original, cache, choose):
    """The index ends with its last plan's offset, length, checksum, start and count."""
    words = np.frombuffer(cache, np.int64)
    start, end = len(original) - len(cache), len(words) - TRAILER_BYTES // 8
    index = words[end - words[end] // 8 : end]
    offset, length, _, numbers_start, constant_count = index[-5:].tolist()
    numbers = np.frombuffer(cache, np.uint8)[offset - start :][numbers_start:length]
    if choose.chance(0.4):
        span = choose.choice([numbers, numbers[: 4 * constant_count + 1]])
        for _ in range(choose.choice([1, 1, 3])):
            at = choose.randrange(len(span))
            span[at] ^= choose.choice([1, 2, 2, 4, 128, choose.randrange(256)])
    else:
        target = choose.choice([index, index, index[-5:], words[end:][:1]])
        values = target.tolist()
        mutate(choose, values)
        target[:] = (values + [0] * len(target))[: len(target)]
    offset, length = index[-5:-3].tolist()
    if choose.chance(0.95):
        index[-3] = zlib.crc32((original[:start] + cache)[offset : offset + length])
    struct.pack_into("<I", cache, 8 * end + 8, zlib.crc32(index))
    return cache


def try_in_c(path, choose):
    reached = 0
    with contextlib.suppress(CError), Model(path, choose.choice([1, 3]), RUN_SECONDS) as model:
        reached, arrays = 1, [model.inputs(), model.outputs()]
        if sum(each.bytes for part in arrays for each in part) <= 4 * MOST_ARGUMENT_BYTES:
            inputs, outputs = ([np.zeros(each.bytes, np.uint8) for each in part] for part in arrays)
            if inputs and outputs and choose.chance(0.3):
                outputs[0] = choose.choice(inputs)
            model.run(inputs, outputs)
            reached = 2
    return reached


def try_in_python(path, content, arguments):
    with contextlib.suppress(hlite.Error):
        MappedFile(content, "bytes").parts.plan(0)  # On the heap, where the sanitizer sees its end.
    with contextlib.suppress(hlite.Error):
        run = hlite.open(path, timeout=RUN_SECONDS)
        repr(run), run.quantization
        run(*arguments)
