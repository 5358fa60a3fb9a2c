"""What the attributes of @main say of its parameters and results: donation, memory and sharding."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from jaxlib import xla_client
from jaxlib.mlir import passmanager

from hlite.ir import Module, Shape
from hlite.ir.sharding import Sharding
from hlite.support.errors import UnsupportedError
from hlite.text.stablehlo.scanner import Scanner
from hlite.text.stablehlo.shardings import read_sharding


class Placement(NamedTuple):
    """As in cpp/pjrt/port.h."""

    is_token: bool = False
    memory_kind: str = "device"
    sharding: bytes = b""
    cuts: Sequence[int] = ()
    tiles: Sequence[int] = ()
    is_unreduced: bool = False


class Signature(NamedTuple):
    """JAX has found a result for each of the parameters `aliased`, but not for those `offered`."""

    parameters: list[Placement]
    results: list[Placement]
    aliased: Sequence[int] = ()
    offered: Sequence[int] = ()

    def donated(self, module: Module) -> frozenset[int]:
        """As on XLA, an offer that fits no result is declined, and its array stays usable."""
        if not self.offered:
            return frozenset(self.aliased)
        given = list(map(_shard_bytes, module.entry.parameter_shapes, self.parameters))
        wanted = Counter(map(_shard_bytes, module.entry.root.shape.leaves(), self.results))
        wanted.subtract(given[index] for index in self.aliased)
        taken = list(self.aliased)
        for index in self.offered:
            if wanted[given[index]] > 0:
                wanted[given[index]] -= 1
                taken.append(index)
        return frozenset(taken)


def _shard_bytes(shape: Shape, placement: Placement) -> int:
    return shape.nbytes // prod(placement.cuts[placement.is_unreduced :])


_PLAIN = Placement()
_OF_INTEREST = re.compile(r"stablehlo\.token|mhlo\.(?:memory_kind|layout_mode)|tf\.alias|jax\.buf")


def main_of(mlir: Any) -> Any:
    for function in mlir.body.operations:
        if "sym_name" in function.attributes and function.attributes["sym_name"].value == "main":
            return function
    raise UnsupportedError("the module has no function @main")


def read_signature(mlir: Any, text: str, devices: int) -> Signature:
    main = main_of(mlir)
    types = main.attributes["function_type"].value
    start = text.find("@main(")
    if devices == 1 and not _OF_INTEREST.search(text, start, text.find("\n", start)):
        return Signature([_PLAIN] * len(types.inputs), [_PLAIN] * len(types.results))
    given, made = _attributes(main)
    aliased = [index for index, each in enumerate(given) if "tf.aliasing_output" in each]
    offered = [index for index, each in enumerate(given) if "jax.buffer_donor" in each]
    meshes: dict[str, Any] = {}
    if devices > 1:
        if "mhlo.sharding" in text:
            raise UnsupportedError(
                "the program is sharded in the way of XLA's older partitioner, GSPMD",
                fix="leave jax_use_shardy_partitioner on",
            )
        if not all("?" not in str(x.get("sdy.sharding", "?")) for x in given + made):
            mlir = propagated(mlir)
            given, made = _attributes(main_of(mlir))
        meshes = meshes_of(mlir)
    parameters = [_placement(*each, meshes, devices) for each in zip(types.inputs, given)]
    results = [_placement(*each, meshes, devices) for each in zip(types.results, made)]
    return Signature(parameters, results, aliased, offered)


def _attributes(main: Any) -> list[list[dict[str, Any]]]:
    types, found = main.attributes["function_type"].value, []
    for name, count in ("arg_attrs", len(types.inputs)), ("res_attrs", len(types.results)):
        lists = main.attributes[name] if name in main.attributes else [()] * count
        found.append([{each.name: each.attr for each in own} for own in lists])
    return found


def copy_of(mlir: Any) -> Any:
    with mlir.context:
        return mlir.operation.clone(ip=False)


def propagated(mlir: Any) -> Any:
    """A copy in which Shardy has chosen the shardings that were left open, as it does for XLA."""
    copy = copy_of(mlir)
    with mlir.context:
        passmanager.PassManager.parse("builtin.module(sdy-propagation-pipeline)").run(
            copy.operation
        )
    return copy


def meshes_of(mlir: Any) -> dict[str, Any]:
    found = [each.attributes for each in mlir.body.operations if each.operation.name == "sdy.mesh"]
    return {x["sym_name"].value: Scanner(str(x["mesh"])).attribute() for x in found}


def _placement(
    value_type: Any, attributes: Mapping[str, Any], meshes: Mapping[str, Any], devices: int
) -> Placement:
    if "mhlo.layout_mode" in attributes:
        _check_layout(attributes["mhlo.layout_mode"].value)
    kind = attributes["mhlo.memory_kind"].value if "mhlo.memory_kind" in attributes else "device"
    placement = Placement(str(value_type) == "!stablehlo.token", kind)
    if devices == 1:
        return placement
    sharding = Sharding(devices, (), ())
    if "sdy.sharding" in attributes:
        sharding = read_sharding(Scanner(str(attributes["sdy.sharding"])), meshes)
    if not any(sharding.axes) and not sharding.unreduced:
        return placement._replace(sharding=_REPLICATED)
    serialized = op_sharding(sharding).SerializeToString()
    if is_unreduced := bool(sharding.unreduced):
        sharding = sharding._replace(axes=[sharding.unreduced, *sharding.axes])
    tiles = sharding.tiles().tolist()
    return Placement(placement.is_token, kind, serialized, sharding.cuts, tiles, is_unreduced)


def _check_layout(mode: str) -> None:
    order = re.fullmatch(r"\{([\d,]*)\}", mode)
    axes = [int(axis) for axis in order[1].split(",") if axis] if order else None
    if mode not in ("auto", "default") and (axes is None or axes != sorted(axes, reverse=True)):
        raise UnsupportedError(
            f"the program asks for the layout {mode}, and hlite keeps arrays only in C order",
            fix="leave the layout to the backend",
        )


_REPLICATED = b"\x08\x00"  # An xla.OpSharding that states its default type, so as not to be empty.


def op_sharding(sharding: Sharding) -> Any:
    proto, kinds = xla_client.OpSharding(), xla_client.OpSharding.Type
    tiles, terms = prod(sharding.cuts), prod(size for _, size in sharding.unreduced)
    if tiles * terms == 1:
        return proto
    counts = {kinds.REPLICATED: sharding.devices // (tiles * terms), kinds.UNREDUCED: terms}
    groups = {kind: count for kind, count in counts.items() if count > 1}
    positions = sharding.numbers([(1, sharding.devices)])
    order = np.lexsort([positions, sharding.without(sharding.unreduced), sharding.tiles()])
    dims = [*sharding.cuts, *groups.values()]
    return xla_client.HloSharding.subgroup_with_device_ordering(
        order.reshape(dims), list(groups)
    ).to_proto()
