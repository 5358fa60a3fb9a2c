"""A module as a .hlite file holds it: its text or bytecode, and its large constants apart."""

import re
import zlib
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from hlite.ir import Instruction, Metadata, Module, Shape, Source, ops
from hlite.ir.copying import edited_copy
from hlite.ir.metadata import portable_path
from hlite.ir.open_module import OpenModule
from hlite.plan.saved.container import damaged
from hlite.support.gc_pause import gc_paused
from hlite.text.reader import read_hlo
from hlite.text.source import ModuleSource

FORMATS = ("hlo", "stablehlo", "bytecode")

_LARGEST_INLINE_BYTES = 1024
_DIGITS = rf"(?:[0-9A-Fa-f]{{2}}){{{_LARGEST_INLINE_BYTES + 1},}}+"
_CONSTANT = re.compile(
    rf'(stablehlo\.constant |stablehlo\.constant"\(\) <?\{{value = )dense<"0x({_DIGITS})">'
)
_RESOURCE = re.compile(rf'(?m)^(\s*+)([\w.$-]++): "(0x[0-9A-Fa-f]{{8}})({_DIGITS})"')


class StoredModule:
    """It is read when it is first specialized, so a file that has the plan for a call never is."""

    def __init__(
        self,
        form: str,
        data: np.ndarray,
        checksum: int,
        entry: str | None,
        constants: Mapping[str, np.ndarray],
        filename: str,
    ) -> None:
        self.form = form
        self.data = data
        self.checksum = checksum
        self.entry = entry
        self.constants = constants
        self.filename = filename

    def specialize(self, shapes: Sequence[Shape], in_layers: bool) -> Module:
        if self.form != "hlo":
            return self._source.specialize(shapes, in_layers)
        module = self._hlo.with_entry(self._hlo.entry)
        if list(module.parameter_types) != list(shapes):
            raise damaged("its module does not have the signature in its manifest", self.filename)
        return module

    @cached_property
    def _source(self) -> ModuleSource:
        if zlib.crc32(self.data.data) != self.checksum:
            raise damaged("the checksum of its module is wrong", self.filename)
        data = self.data.data if self.form == "bytecode" else str(self.data.data, errors="replace")
        return ModuleSource(data, self.filename, self.entry, self.constants)

    @cached_property
    def _hlo(self) -> Module:
        with gc_paused():
            module = read_hlo(str(self._source), self.filename, None)
        for each in (x for computation in module.computations for x in computation.instructions):
            if (
                type(each.op) is ops.Constant
                and each.op.value is None
                and each.name in self.constants
            ):
                each.op = ops.Constant.of(self.constants[each.name])
                if each.op.shape is not each.shape.static:
                    raise damaged(f"the constant {each.name} has the wrong shape", self.filename)
        return module

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.form, self.data, self.checksum, self.entry, self.constants, self.filename
        return StoredModule, fields

    def __str__(self) -> str:
        return str(self._source)


def as_stored(module: Module, filename: str) -> OpenModule:
    """The module that a file of that name would give back."""
    template = module.template if isinstance(module, OpenModule) else None
    if not isinstance(template, StoredModule):
        form, data, constants = (
            _of_source(template) if isinstance(template, ModuleSource) else _of_static(module)
        )
        array = np.frombuffer(data, np.uint8)
        entry = template.entry if isinstance(template, ModuleSource) else None
        template = StoredModule(form, array, zlib.crc32(data), entry, constants, filename)
    return OpenModule(
        module.name,
        template,
        module.parameter_types,
        module.result_types,
        parameter_names=module.parameter_names,
        op_names=module.op_names,
        result_names=module.result_names,
        calling=module.calling,
        needs_partitioning=module.needs_partitioning,
        dynamic_bindings=module.dynamic_bindings,
    )


def _of_static(module: Module) -> tuple[str, Any, dict[str, np.ndarray]]:
    constants: dict[str, np.ndarray] = {}

    portable = cache(portable_path)

    def lift(_: Instruction, copy: Instruction) -> None:
        if (source := copy.source).file:
            copy.metadata = Metadata(source._replace(file=portable(source.file)), Source._make)
        value = copy.op.value if type(copy.op) is ops.Constant else None
        if isinstance(value, np.ndarray) and value.nbytes > _LARGEST_INLINE_BYTES:
            copy.op, copy.name = ops.Constant(None, copy.shape), f"hlite.stored.{len(constants)}"
            constants[copy.name] = value

    return "hlo", str(edited_copy(module, lift)).encode(errors="replace"), constants


def _of_source(source: ModuleSource) -> tuple[str, Any, dict[str, np.ndarray]]:
    if not isinstance(source.data, str):
        return "bytecode", source.data, {}
    constants: dict[str, np.ndarray] = {}

    def lift_constant(found: re.Match[str]) -> str:
        name = f"hlite.stored.{len(constants)}"
        constants[name] = np.frombuffer(bytes.fromhex(found[2]), np.uint8)
        return f"{found[1]}dense_resource<{name}>"

    def lift_resource(found: re.Match[str]) -> str:
        constants[found[2]] = np.frombuffer(bytes.fromhex(found[4]), np.uint8)
        return f'{found[1]}{found[2]}: "{found[3]}"'

    text = _RESOURCE.sub(lift_resource, _CONSTANT.sub(lift_constant, source.data))
    return "stablehlo", text.encode(errors="replace"), constants
