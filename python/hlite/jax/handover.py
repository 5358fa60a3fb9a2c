"""Gives jaxlib a program that is compiled already, as if it were loading a serialized one.

Its way to compile would copy, convert and serialize a module, in twice the time that hlite takes to
compile a small one. A serialized executable is an `xla.ifrt.SerializedXlaExecutableMetadata`, which
is a protocol buffer, and then the plugin's own bytes. Here those are only a ticket.
"""

import itertools
from functools import lru_cache
from typing import Any

from hlite.ir import Shape
from hlite.jax.programs import Program
from hlite.jax.versions import serving_this_jax

# Each at its number in `xla.ifrt.DTypeProto`, which is not always that in `xla.PrimitiveType`.
_ELEMENT_TYPES = """- pred s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 - opaque c64 bf16 token c128
    f8e5m2 f8e4m3fn s4 u4 f8e4m3b11fnuz f8e5m2fnuz f8e4m3fnuz s2 u2 f8e4m3 f8e3m4 f4e2m1fn f8e8m0fnu
    s1 u1 f6e2m3fn f6e3m2fn""".split()
_TICKET = b"hlite ticket "
_tickets = itertools.count()
_waiting: dict[bytes, Program] = {}


def load(client: Any, program: Program, devices: Any) -> Any:
    ticket = b"%s%d" % (_TICKET, next(_tickets))
    metadata = _metadata(program)
    _waiting[ticket] = program
    try:
        return client.deserialize_executable(
            _number(len(metadata)) + metadata + ticket, devices, None
        )
    except (RuntimeError, TypeError):
        if ticket in _waiting:  # jaxlib never asked for it, so it reads another format.
            with serving_this_jax():
                raise
        raise
    finally:
        _waiting.pop(ticket, None)


def claim(serialized: bytes) -> Program | None:
    return _waiting.pop(serialized, None) if serialized.startswith(_TICKET) else None


def _metadata(program: Program) -> bytes:
    parts = [_HEAD]
    for shape, own in zip(program.result_shapes, program.declared.results):
        cuts = tuple(own.cuts[own.is_unreduced :])
        parts.append(_result(shape, own.memory_kind, own.sharding, cuts))
    for index, shape in enumerate(program.parameter_shapes):
        parts.append(_parameter(shape, index in program.donated))
    return b"".join(parts)


@lru_cache(maxsize=256)
def _result(shape: Shape, memory_kind: str, sharding: bytes, cuts: tuple[int, ...]) -> bytes:
    whole = _sizes(shape.dims)
    shard = _sizes(tuple([size // n for size, n in zip(shape.dims, cuts)])) if cuts else whole
    fields = _field(1, shard) + _field(2, _element_type(shape)) + _field(4, memory_kind.encode())
    return _field(5, fields + (sharding and _field(5, sharding)) + _field(6, whole))


@lru_cache(maxsize=256)
def _parameter(shape: Shape, is_donated: bool) -> bytes:
    fields = _field(4, _sizes(shape.dims)) + _field(5, _element_type(shape))
    return _field(6, _integer(3, is_donated) + fields)


def _sizes(dims: tuple[int, ...]) -> bytes:
    return _field(1, b"".join(map(_number, dims)))


def _element_type(shape: Shape) -> bytes:
    return _integer(1, _ELEMENT_TYPES.index(shape.dtype.name))


def _field(number: int, contents: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _number(len(contents)) + contents


def _integer(number: int, value: int) -> bytes:
    return bytes([number << 3]) + _number(value)


def _number(value: int) -> bytes:
    """Seven bits a byte, the lowest first."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)


_HEAD = _integer(1, 3) + _field(2, b"pjrt_ifrt") + _field(9, b"")  # Its version, and its runtime.
