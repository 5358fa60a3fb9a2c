"""Runs a module on XLA:CPU, through jaxlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hlite.debug.chlo import with_chlo_ops
from hlite.debug.walker import flat_arguments
from hlite.ir import Computation, Instruction, Module, Shape, ops
from hlite.passes.trees import build_tree
from hlite.support.errors import ExecutionError, UnsupportedError


class XlaExecutable:
    """Called as an `Executable` is. Tuples and tokens are opened first, since jaxlib takes none."""

    def __init__(self, module: Module) -> None:
        try:
            import jax.extend
            from jaxlib import _jax, xla_client
            from jaxlib.cpu import _lapack
        except ImportError:
            raise UnsupportedError(
                "running on XLA needs JAX, which is not installed", fix="pip install jax"
            ) from None
        self._module = module
        self._jax: Any = jax
        backend = jax.extend.backend.get_backend("cpu")
        if backend.devices()[0].device_kind == "hlite":
            backend = xla_client.make_cpu_client()
        self._device = backend.devices()[0]
        try:
            read = xla_client.hlo.hlo_module_from_text  # type: ignore[attr-defined]
            parsed = read(str(_with_flat_signature(module)))
            text = with_chlo_ops(
                _jax.mlir.hlo_to_stablehlo(parsed.as_serialized_hlo_module_proto())
            )
            if b"lapack_" in text:
                _lapack.initialize()  # Or else XLA calls null pointers.
            options = xla_client.CompileOptions()
            self._loaded = backend.compile_and_load(text, [self._device], options)
        except RuntimeError as error:
            raise UnsupportedError(f"XLA cannot compile {module.name}: {error}") from error

    def __call__(self, *arguments: Any) -> Any:
        arrays = map(np.array, self.run(self.upload(arguments)))
        shape = self._module.entry.root.shape
        flat = (next(arrays) if leaf.is_array else np.empty(0, bool) for leaf in shape.leaves())
        return build_tree(shape, flat)

    def upload(self, arguments: Sequence[Any]) -> list[Any]:
        """The arguments as XLA's own buffers."""
        flat = [array for arrays in flat_arguments(self._module, arguments) for array in arrays]
        shapes = Shape.tuple_of(self._module.entry.parameter_shapes).leaves()
        with self._jax.enable_x64():
            return [
                self._jax.device_put(array, self._device)
                for array, shape in zip(flat, shapes)
                if shape.is_array
            ]

    def run(self, buffers: list[Any]) -> list[Any]:
        """Runs on the result of `upload`, and waits."""
        try:
            return self._jax.block_until_ready(self._loaded.execute(buffers))
        except RuntimeError as error:
            raise ExecutionError(f"XLA failed to run {self._module.name}: {error}") from error


def _with_flat_signature(module: Module) -> Module:
    parameters: list[Instruction] = []

    def gathered(shape: Shape) -> Instruction:
        if shape.is_tuple:
            return Instruction(ops.Tuple(), tuple(map(gathered, shape.elements)), shape)
        if not shape.is_array:
            return Instruction(ops.AfterAll(), (), shape)
        parameters.append(Instruction(ops.Parameter(len(parameters), shape), (), shape))
        return parameters[-1]

    def scattered(value: Instruction) -> list[Instruction]:
        if not value.shape.is_tuple:
            return [value] * value.shape.is_array
        return [
            leaf
            for index, shape in enumerate(value.shape.elements)
            for leaf in scattered(Instruction(ops.GetTupleElement(index), (value,), shape))
        ]

    entry = module.entry
    operands = tuple(map(gathered, entry.parameter_shapes))
    results = scattered(Instruction(ops.Call(entry), operands, entry.root.shape))
    root = Instruction(ops.Tuple(), tuple(results), Shape.tuple_of(each.shape for each in results))
    return Module(module.name, Computation.from_root("flat", parameters, root))
