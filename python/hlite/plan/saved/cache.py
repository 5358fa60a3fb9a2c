"""The plans in a .hlite file. Only the build that wrote them uses them; see cpp/saved/."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hlite.ir import Shape
from hlite.passes.encodings import plain_shapes
from hlite.plan.saved.container import ALIGNMENT, MappedFile, Part, bytes_of, reader
from hlite.plan.schema import TYPES
from hlite.plan.schema.saved import Port, SavedIndex, SavedPlan
from hlite.plan.schema.signature import Signature
from hlite.plan.writer import Plan, dtype_table, write_record
from hlite.text.shapes import parse_shape

_TRAILER = struct.Struct("<Q3I4x64s")
_LARGEST_OWN_BYTES = 16 << 10  # Larger constants come from the module, and all plans have them.


class CompiledPlan(NamedTuple):
    plan: Plan
    signature: Signature
    result_shape: Shape


class Names(NamedTuple):
    """Those of the arrays that plans take and give, and a `--shape` that the module would take."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    example_sizes: str


def write_cache(plans: Iterable[CompiledPlan], names: Names, data: Part, manifest: Part) -> Part:
    cache = Part(manifest.end)
    saved = [_add_plan(each, data, cache) for each in plans]
    first = saved[0].signature if saved else Signature(0, [], [])
    inputs = [Port(name, x.array.type.name) for name, x in zip(names.inputs, first.parameters)]
    outputs = [Port(name, x.array.type.name) for name, x in zip(names.outputs, first.results)]
    index = write_record(SavedIndex(inputs, outputs, names.example_sizes, saved))
    checksums = zlib.crc32(index), data.checksum, manifest.checksum
    end = index + _TRAILER.pack(len(index), *checksums, reader().build_key().encode())
    cache.add(bytes(-len(end) % ALIGNMENT) + end)
    return cache


def _add_plan(compiled: CompiledPlan, data: Part, cache: Part) -> SavedPlan:
    words, constants, imports, _ = compiled.plan
    offsets = list(map(data.find, constants))
    for position, constant in enumerate(constants):
        if offsets[position] is None and constant.nbytes > _LARGEST_OWN_BYTES:
            offsets[position] = cache.add_array(constant)
    block = bytearray()
    places: list[int] = []
    for offset, constant in zip(offsets, constants):
        if offset is None:
            block += bytes(-len(block) % (ALIGNMENT if constant.nbytes >= ALIGNMENT else 16))
            offset = cache.end + len(block)
            block += bytes_of(constant).data
        places += offset, constant.nbytes
    numbers_start = len(block)
    block += _as_leb128(np.concatenate([np.array(places, np.int64), words]))
    return SavedPlan(
        compiled.signature,
        str(compiled.result_shape),
        bool(imports),
        cache.add(block),
        len(block),
        zlib.crc32(block),
        numbers_start,
        len(constants),
    )


def _as_leb128(numbers: np.ndarray) -> bytes:
    """Most words are small, so this makes a plan several times smaller."""
    unsigned = (numbers << 1 ^ numbers >> 63).view(np.uint64)
    rests = unsigned[:, None] >> np.arange(0, 64, 7, dtype=np.uint64)
    groups = rests.astype(np.uint8) & 127 | (rests > 127).astype(np.uint8) << 7
    return groups[(rests > 0) | (np.arange(rests.shape[1]) == 0)].tobytes()


def read_plan(file: MappedFile, position: int, takes: Sequence[Shape]) -> tuple[Plan, Shape] | None:
    """The plan and the shape of its result. None if it is stale, or has steps that call Python."""
    if (found := file.parts.plan(position)) is None:
        return None
    words, constants, signature, result_text = found
    result_shape = parse_shape(result_text.decode(errors="replace"))[0]
    shapes = [each for shape in (*takes, result_shape) for each in plain_shapes(shape)]
    if [(TYPES[code], tuple(dims)) for code, dims in signature] != [
        (x.dtype, x.dims) for x in shapes
    ]:
        return None
    dtypes = {each.dtype for each in shapes}
    arrays = [file.extent(*extent) for extent in constants]
    return Plan(np.frombuffer(words, np.int64), arrays, [], dtype_table((*dtypes,))), result_shape
