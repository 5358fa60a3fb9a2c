"""Serves the two things that ask how a value inside a program is sharded.

They are `jax.debug.inspect_array_sharding`, and callbacks with `partitioned=True`. No such value is
really sharded here, so the answer is Shardy's: how it would be on XLA.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxlib import xla_client
from jaxlib.mlir import ir

from hlite.ir.sharding import Sharding
from hlite.jax.adjustments import INSPECTORS
from hlite.jax.placements import meshes_of, op_sharding, propagated
from hlite.text.stablehlo.scanner import Scanner
from hlite.text.stablehlo.shardings import read_sharding

_Callback = Callable[..., Any]


def answer_inspections(mlir: Any, devices: int, callbacks: Sequence[_Callback]) -> list[_Callback]:
    """Calls the inspectors. Returns `callbacks`, with the partitioned ones called for each tile."""
    copy, callbacks = propagated(mlir), list(callbacks)
    meshes, originals = meshes_of(copy), tuple(callbacks)

    def sharding_of(value: Any) -> Sharding:
        text = _sharding_text(value)
        return read_sharding(Scanner(text), meshes) if text else Sharding(devices, (), ())

    for call, is_manual in _custom_calls(copy.operation, False):
        target = call.attributes["call_target_name"].value
        if target == "InspectSharding":
            inspect = INSPECTORS[call.attributes["backend_config"].value_bytes]
            if is_manual:
                inspect(xla_client.HloSharding.manual())
            else:
                proto = op_sharding(sharding_of(call.operands[0]))
                inspect(xla_client.HloSharding.from_proto(proto))
        elif target == "xla_ffi_partitioned_python_cpu_callback" and not is_manual:
            index = call.attributes["mhlo.backend_config"]["index"].value
            shardings = list(map(sharding_of, call.operands))
            callbacks[index] = _on_each_tile(originals[index], shardings, devices)
    return callbacks


def _custom_calls(operation: Any, is_manual: bool) -> Iterator[tuple[Any, bool]]:
    if operation.name == "stablehlo.custom_call":
        yield operation, is_manual
    is_manual |= operation.name == "sdy.manual_computation"
    for region in operation.regions:
        for block in region:
            for inner in block:
                yield from _custom_calls(inner.operation, is_manual)


def _sharding_text(value: Any) -> str | None:
    if isinstance(owner := value.owner, ir.Block):
        position, attributes = ir.BlockArgument(value).arg_number, owner.owner.attributes
        if "arg_attrs" in attributes:
            own = ir.DictAttr(ir.ArrayAttr(attributes["arg_attrs"])[position])
            return str(own["sdy.sharding"]) if "sdy.sharding" in own else None
    else:
        position, attributes = ir.OpResult(value).result_number, owner.attributes
    if "sharding" in attributes:
        return str(attributes["sharding"])
    for name in "in_shardings" if isinstance(owner, ir.Block) else "out_shardings", "sdy.sharding":
        if name in attributes:
            scanner = Scanner(str(attributes[name]).removeprefix("#sdy.sharding_per_value<"))
            return scanner.items("[", scanner.bracketed)[position]
    return None


def _on_each_tile(callback: _Callback, shardings: Sequence[Sharding], devices: int) -> _Callback:
    def tile(array: Any, sharding: Sharding, device: int) -> Any:
        if array is None or not any(sharding.axes):
            return array
        sizes = [size // cuts for size, cuts in zip(array.shape, sharding.cuts)]
        return array[sharding.places(sizes)[device]]

    def call(*arrays: Any) -> Any:
        for device in range(devices):
            result = callback(*[tile(*each, device) for each in zip(arrays, shardings)])
        return result

    return call
