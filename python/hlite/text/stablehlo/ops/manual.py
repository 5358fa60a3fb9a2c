"""Shardy's manual computations, which `shard_map` and `pmap` become."""

import re
from collections.abc import Sequence

from hlite.ir import Computation, Instruction, Shape, ops, post_order
from hlite.ir.sharding import MANUAL_COMPUTATION, Sharding, manual_config
from hlite.support.errors import ShapeError
from hlite.text.stablehlo.ops.control import declared_result
from hlite.text.stablehlo.ops.registry import rule
from hlite.text.stablehlo.scanner import STRING, Scanner, unquote
from hlite.text.stablehlo.shardings import read_sharding
from hlite.text.stablehlo.site import Site

_SHARDINGS = "in_shardings", "out_shardings"


@rule("sdy.manual_computation")
def _manual_computation(site: Site) -> Instruction:
    """Its body sees one device's tiles. If every device would do the same, it is a call."""
    body = site.closed_region(site.regions(1)[0])
    operands, result = tuple(each.shape for each in site.operands), declared_result(site)
    inside = _ops_in(body)
    has_effects = any(op.has_side_effect for op in inside if not isinstance(op, ops.Collective))
    is_alike = (
        (body.parameter_shapes, body.root.shape) == (operands, result)
        and not (has_effects or any(isinstance(op, ops.Collective) for op in inside))
        and not any("unreduced" in site.attributes.text(name, "") for name in _SHARDINGS)
    )
    if is_alike:
        return site.apply(ops.Call(body))
    given, made = [_shardings(site, name) for name in _SHARDINGS]
    _check_tiles(operands, given, body.parameter_shapes)
    _check_tiles(result.leaves(), made, body.root.shape.leaves())
    if {each.devices for each in given + made if each.axes} == {1}:
        return site.apply(ops.Call(body))
    config = manual_config(given, made)
    return site.apply(ops.CustomCall(MANUAL_COMPUTATION, result, config, (body,), has_effects))


def _shardings(site: Site, name: str) -> list[Sharding]:
    """Axes of the mesh that are not manual leave the body its whole array."""
    manual = set(map(unquote, re.findall(STRING, site.attributes.text("manual_axes"))))
    text = site.attributes.text(name).removeprefix("#sdy.sharding_per_value").removeprefix("<")
    scanner = Scanner(text)
    return scanner.items("[", lambda: read_sharding(scanner, site.converter.meshes, manual))


def _check_tiles(
    wholes: Sequence[Shape], shardings: Sequence[Sharding], tiles: Sequence[Shape]
) -> None:
    if not len(wholes) == len(shardings) == len(tiles):
        raise ShapeError("a manual computation needs a sharding for each operand and result")
    for whole, sharding, tile in zip(wholes, shardings, tiles):
        cuts = sharding.cuts
        joined = tuple(size * count for size, count in zip(tile.dims, cuts))
        if tile.dtype is not whole.dtype or len(cuts) != tile.rank or joined != whole.dims:
            raise ShapeError(f"{cuts} tiles of {tile} do not make {whole}")


def _ops_in(body: Computation) -> list[ops.Op]:
    computations = post_order([body], lambda each: each.callees)
    return [instruction.op for each in computations for instruction in each.instructions]
