"""Shardy's shardings, such as `<@mesh, [{"x", ?}, {"y":(1)2}p0], unreduced={"z"}>`."""

from collections.abc import Container, Mapping
from math import prod
from typing import Any

from hlite.ir.sharding import Digit, Sharding
from hlite.support import limits
from hlite.support.errors import LimitError, ParseError, UnsupportedError
from hlite.text.stablehlo.attributes import Mesh
from hlite.text.stablehlo.dialect_attributes import read_mesh
from hlite.text.stablehlo.scanner import Scanner, match

_PRIORITY = r"p\d+"


def read_sharding(
    scanner: Scanner, meshes: Mapping[str, Any], counted: Container[str] | None = None
) -> Sharding:
    """With `counted`, the mesh's other axes cut nothing."""
    scanner.accept("#sdy.sharding")
    scanner.expect("<")
    mesh = _read_mesh_or_name(scanner, meshes)

    def digit() -> Digit | None:
        if scanner.accept("?"):
            return None
        name = scanner.string()
        found = _read_part(scanner, mesh, name)
        return found if found[1] > 1 and (counted is None or name in counted) else None

    def digits() -> list[Digit]:
        found = list(filter(None, scanner.items("{", digit)))
        match(scanner, _PRIORITY)
        return found

    scanner.expect(",")
    axes, others = scanner.items("[", digits), {}
    while scanner.accept(","):
        role = scanner.word()
        scanner.expect("=")
        if not scanner.sees("{") and (kind := scanner.word()) != "sum":
            raise UnsupportedError(
                f"an array is unreduced by {kind[:80]}, and hlite knows only sums"
            )
        others[role] = digits()
    scanner.expect(">")
    devices = prod(mesh.sizes.values())
    order = mesh.device_ids if mesh.sizes and isinstance(mesh.device_ids, tuple) else ()
    if order and (set(map(type, order)) != {int} or sorted(order) != list(range(devices))):
        raise ParseError(f"device_ids must list each of the mesh's {devices} devices once")
    return Sharding(devices, order, axes, others.get("unreduced", ()))


def _read_mesh_or_name(scanner: Scanner, meshes: Mapping[str, Any]) -> Mesh:
    if scanner.accept("mesh"):
        mesh: Any = read_mesh(scanner)
    else:
        scanner.expect("@")
        if not isinstance(mesh := meshes.get(name := scanner.name()), Mesh):
            raise ParseError(f"no mesh is called @{name[:80]}")
    if min(mesh.sizes.values(), default=1) < 1:
        raise ParseError(f"the mesh {mesh.sizes} has no devices")
    if prod(mesh.sizes.values()) > limits.MAX_PROCESSES:
        raise LimitError(f"a mesh is past the limit of {limits.MAX_PROCESSES} devices")
    return mesh


def _read_part(scanner: Scanner, mesh: Mesh, name: str) -> Digit:
    """`:(2)4` is the part of size 4 that comes after parts of size 2 in all."""
    if name not in mesh.sizes:
        raise ParseError(f"the mesh {mesh.sizes} has no axis {name[:80]!r}")
    before, size = 1, mesh.sizes[name]
    if scanner.accept(":"):
        scanner.expect("(")
        before = scanner.integer()
        scanner.expect(")")
        size = scanner.integer()
    if min(before, size) < 1 or mesh.sizes[name] % (before * size):
        raise ParseError(f"the mesh's axis {name[:80]!r} has no part ({before}){size}")
    span = prod(list(mesh.sizes.values())[list(mesh.sizes).index(name) :])
    return span // (before * size), size
