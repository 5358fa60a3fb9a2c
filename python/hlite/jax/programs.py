"""What the backend makes of a module, for cpp/bindings/pjrt.cpp to run."""

import functools
import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.interpreters.mlir import ir, make_ir_context
from jaxlib import xla_client

from hlite.api.executable import make_settings
from hlite.api.pipeline import build_program
from hlite.api.settings import Settings
from hlite.ir import Module
from hlite.jax.compiling import compile_lowered, text_of
from hlite.jax.placements import copy_of, read_signature
from hlite.jax.xla import cost_analysis, without_shardy
from hlite.passes.dynamic_shapes import pad_dynamic_shapes
from hlite.support.errors import UnsupportedError, within_memory

_LONGEST_TEXT = 1 << 18
_EAGER_STEP = "module @jit__unnamed_function"  # So JAX names each op of an eager `shard_map`.
_FORMAT = "hlite.jax.Program 1"


class Program:
    """`executable` is the core's. `parameters` and `results` have a `Placement` for each array.

    Those are for the core. `declared` and the shapes are as JAX knows them.
    """

    @within_memory()
    def __init__(
        self, mlir: Any, text: str, device_ids: tuple[int, ...], callbacks: Sequence[Callable]
    ) -> None:
        # Constants are twice as long as text, and a copy of the module shares them with JAX.
        is_heavy = len(text) > _LONGEST_TEXT and text.count("\n") < len(text) // 1000
        self._source = copy_of(mlir) if is_heavy else text
        self._has_callbacks = bool(callbacks)
        self.fingerprint = f"{hash(text):x}"
        self.device_ids = device_ids
        self.device_assignment = _device_assignment(device_ids)
        self.declared = signature = read_signature(mlir, text, len(device_ids))
        self.parameters, self.results = signature.parameters, signature.results

        def settings_for(module: Module) -> Settings:
            if module.replica_count > 1:
                raise UnsupportedError("the backend runs partitions, but not replicas")
            self.name, self.donated = module.name, signature.donated(module)
            self.parameter_shapes = module.entry.parameter_shapes
            self.result_shapes = module.entry.root.shape.leaves()
            return make_settings(module, True, "cpu", None, None, self.donated, None)

        def keep_copies(module: Module) -> Module:
            from hlite.jax.copies import with_copies

            if restated := with_copies(module, signature.parameters, signature.results):
                module, self.parameters, self.results = restated
            return module

        def build(module: Module, settings: Settings) -> Any:
            if any(each.is_unreduced for each in signature.parameters + signature.results):
                from hlite.jax.unreduced import with_terms

                module = with_terms(module, self.parameters, self.results)
            padded, result = pad_dynamic_shapes(module)
            if result.is_dynamic or any(x.is_dynamic for x in module.entry.parameter_shapes):
                raise UnsupportedError("the backend has no arrays with bounded dynamic sizes")
            return build_program(padded, settings)

        restate = keep_copies if len(device_ids) > 1 and text.startswith(_EAGER_STEP) else None
        self.executable = compile_lowered(mlir, text, callbacks, settings_for, build, restate)

    def text(self) -> str:
        """For jaxlib to print as HLO."""
        text = self._source_text()
        return without_shardy(text) if "sdy." in text else text

    def _source_text(self) -> str:
        return self._source if isinstance(self._source, str) else text_of(self._source)

    def costs(self) -> dict[str, float]:
        return cost_analysis(self._source_text())

    def serialize(self) -> bytes:
        """Compiling is quick, so this is only the source."""
        if self._has_callbacks:
            raise UnsupportedError("a program that calls back into Python cannot be serialized")
        return json.dumps([_FORMAT, self.device_ids, self._source_text()]).encode()


def deserialize(serialized: bytes) -> Program:
    if not serialized.startswith(json.dumps([_FORMAT])[:-1].encode()):
        raise UnsupportedError(
            "this executable was not serialized by hlite's backend", fix="compile it again"
        )
    _, device_ids, text = json.loads(serialized)
    return program_for(ir.Module.parse(text, make_ir_context()), tuple(device_ids), ())


@functools.lru_cache(maxsize=64)
def _device_assignment(device_ids: tuple[int, ...]) -> bytes:
    return xla_client.DeviceAssignment.create(np.array([device_ids], np.int32)).serialize()


class _Recent:
    """JAX finds programs by function, so it asks again for that of each new closure or lambda."""

    _MOST_PROGRAMS = 64

    def __init__(self) -> None:
        self._programs: OrderedDict[tuple, Program] = OrderedDict()
        self._lock = threading.Lock()

    def program_for(
        self, mlir: Any, device_ids: tuple[int, ...], callbacks: Sequence[Callable]
    ) -> Program:
        text = text_of(mlir)
        if len(device_ids) > 1 and ("@InspectSharding" in text or "@xla_ffi_partitioned" in text):
            from hlite.jax.inspecting import answer_inspections

            callbacks = answer_inspections(mlir, len(device_ids), callbacks)
        if callbacks or len(text) > _LONGEST_TEXT:
            return Program(mlir, text, device_ids, callbacks)
        key = text, device_ids
        program = self._programs.get(key) or Program(mlir, text, device_ids, ())
        with self._lock:
            self._programs[key] = program
            self._programs.move_to_end(key)
            if len(self._programs) > self._MOST_PROGRAMS:
                self._programs.popitem(last=False)
        return program


program_for = _Recent().program_for
