"""The JSON that says what a .hlite file holds. Every later release must read what this writes."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hlite.ir import DynamicBinding, Shape, dtype_by_name, dtype_from_numpy
from hlite.ir.calling import DROPPED, Calling, Tree
from hlite.ir.open_module import OpenModule
from hlite.ir.symbolic import SymbolicShape
from hlite.passes.encodings import PAIRED_TYPES, Encoding, Weight, plain_shapes
from hlite.plan.saved.container import MappedFile, Part, damaged
from hlite.plan.saved.stored_module import FORMATS, StoredModule
from hlite.support.errors import Error
from hlite.text.shapes import parse_shape

_Kind = TypeVar("_Kind")
_FAULTS = (Error, AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


class Contents(NamedTuple):
    """The module's template is a `StoredModule`. Keys and `donated` are parameters' positions.

    Each of `choices` gives the shapes of the symbolic parameters that a plan was asked for.
    """

    module: OpenModule
    weights: Mapping[int, Weight]
    donated: frozenset[int]
    structured: bool | None
    choices: Sequence[tuple[Shape, ...]]


def write_manifest(contents: Contents, data: Part) -> bytes:
    """Adds to `data` all that the manifest points to."""
    module, stored = contents.module, contents.module.template
    assert isinstance(stored, StoredModule)

    def array_json(array: np.ndarray) -> dict[str, Any]:
        shape = Shape(dtype_from_numpy(array.dtype), array.shape)
        return {"type": str(shape), "offset": data.add_array(array)}

    def parameter_json(position: int) -> dict[str, Any]:
        name, path = module.parameter_names[position], module.op_names[position]
        entry = {"name": name, "type": _type_json(module.parameter_types[position])}
        if path not in ("", name):
            entry["path"] = path
        if position in contents.donated:
            entry["donated"] = True
        if weight := contents.weights.get(position):
            entry["arrays"] = list(map(array_json, weight.arrays))
            if weight.encoding:
                entry["encoding"] = weight.encoding._asdict()
        return entry

    manifest: dict[str, Any] = {
        "name": module.name,
        "module": {
            "format": stored.form,
            "offset": data.add_array(stored.data),
            "bytes": len(stored.data),
            "checksum": stored.checksum,
            "entry": stored.entry,
            "constants": {name: array_json(array) for name, array in stored.constants.items()},
        },
        "parameters": list(map(parameter_json, range(len(module.parameter_names)))),
        "results": list(map(_type_json, module.result_types)),
        "result_names": module.result_names,
        "calling": module.calling and _tree_json(tuple(module.calling)),
        "structured": contents.structured,
        "dynamic_bindings": module.dynamic_bindings,
        "shapes": [list(map(str, choice)) for choice in contents.choices],
    }
    return json.dumps(manifest, separators=(",", ":")).encode()


def _type_json(shape: Shape | SymbolicShape) -> Any:
    if isinstance(shape, Shape):
        return str(shape)
    return {"element": shape.dtype.name, "sizes": shape.dims}


def _tree_json(tree: Tree) -> Any:
    if isinstance(tree, dict):
        return {"dict": [[key, _tree_json(child)] for key, child in tree.items()]}
    if isinstance(tree, tuple | list):
        return {type(tree).__name__: list(map(_tree_json, tree))}
    return tree


def read_manifest(file: MappedFile) -> Contents:
    try:
        return _Reader(file).contents(json.loads(file.extent(*file.parts.manifest()).tobytes()))
    except _FAULTS as error:
        cause = error.message if isinstance(error, Error) else f"{error!r:.200}"
        raise damaged(f"its manifest is wrong: {cause}", file.name) from None


class _Reader:
    def __init__(self, file: MappedFile) -> None:
        self._file = file
        self._shapes: dict[str, Shape] = {}

    def contents(self, manifest: Any) -> Contents:
        parameters = _typed(manifest["parameters"], list)
        types = [self._type(each["type"]) for each in parameters]
        results = list(map(self._type, _typed(manifest["results"], list)))
        module = OpenModule(
            _typed(manifest["name"], str),
            self._stored(manifest["module"]),
            types,
            results,
            parameter_names=[_typed(each["name"], str) for each in parameters],
            op_names=[_typed(each.get("path", ""), str) for each in parameters],
            result_names=[_typed(name, str) for name in manifest["result_names"]],
            calling=_calling(manifest["calling"], len(types), len(results)),
            dynamic_bindings=[
                DynamicBinding(*_naturals(each)) for each in manifest["dynamic_bindings"]
            ],
        )
        weights = {
            position: self._weight(each, _typed(types[position], Shape))
            for position, each in enumerate(parameters)
            if "arrays" in each
        }
        donated = frozenset(at for at, each in enumerate(parameters) if each.get("donated"))
        structured = None if manifest["structured"] is None else bool(manifest["structured"])
        choices = [tuple(map(self._shape, choice)) for choice in manifest["shapes"]]
        return Contents(module, weights, donated, structured, choices)

    def _stored(self, entry: Any) -> StoredModule:
        _require(entry["format"] in FORMATS, "the module has an unknown format")
        return StoredModule(
            entry["format"],
            self._bytes(*_naturals([entry["offset"], entry["bytes"]])),
            _typed(entry["checksum"], int),
            None if entry["entry"] is None else _typed(entry["entry"], str),
            {name: self._array(array) for name, array in entry["constants"].items()},
            self._file.name,
        )

    def _weight(self, entry: Any, shape: Shape) -> Weight:
        arrays = list(map(self._array, entry["arrays"]))
        shapes = [self._shape(each["type"]) for each in entry["arrays"]]
        if "encoding" not in entry:
            _require(shapes == plain_shapes(shape), "a weight does not fit its parameter")
            return Weight(arrays)
        own = entry["encoding"]
        split, order = _naturals(own["split"]), _naturals(own["order"])
        encoding = Encoding(split, order, _typed(own["bits"], int), float(own["error"]))
        _require(sorted(order) == list(range(len(split))), "an order is no permutation")
        _require(_is_encoded(shape, shapes, encoding), "a weight does not fit its encoding")
        return Weight(arrays, encoding)

    def _array(self, entry: Any) -> np.ndarray:
        shape, (offset,) = self._shape(entry["type"]), _naturals([entry["offset"]])
        _require(offset % shape.dtype.numpy.alignment == 0, "an array is not aligned")
        return self._bytes(offset, shape.nbytes).view(shape.dtype.numpy).reshape(shape.dims)

    def _bytes(self, offset: int, length: int) -> np.ndarray:
        _require(offset + length <= self._file.parts.data_end(), "an array lies outside the data")
        return self._file.extent(offset, length)

    def _type(self, entry: Any) -> Shape | SymbolicShape:
        if isinstance(entry, str):
            return self._shape(entry)
        sizes = entry["sizes"]
        dims = (
            None if sizes is None else tuple(x if type(x) is str else _typed(x, int) for x in sizes)
        )
        return SymbolicShape(dtype_by_name(entry["element"]), dims)

    def _shape(self, text: str) -> Shape:
        if text not in self._shapes:
            self._shapes[text] = parse_shape(_typed(text, str))[0]
        return self._shapes[text]


def _is_encoded(shape: Shape, arrays: list[Shape], encoding: Encoding) -> bool:
    dims = encoding.tile_dims
    if not shape.is_array or shape.dynamic or math.prod(dims) != shape.size:
        return False
    if shape.dtype in PAIRED_TYPES:
        return not encoding.bits and dims[-1] % 2 == 0 and arrays == [encoding.code_shape()]
    if not encoding.bits:
        return arrays == [shape.with_dims(dims)]
    codes, scales = arrays
    return (
        (encoding.bits == 8 or (encoding.bits == 4 and dims[-1] % 2 == 0))
        and codes is encoding.code_shape()
        and shape.dtype.is_float
        and scales.dtype.is_float
        and all(own in (1, size) for own, size in zip(scales.dims, dims, strict=True))
    )


def _calling(entry: Any, parameter_count: int, result_count: int) -> Calling | None:
    if entry is None:
        return None
    arguments, keywords, results = entry["tuple"]
    positions = range(DROPPED, parameter_count)
    return Calling(
        _typed(_tree(arguments, positions), tuple),
        _typed(_tree(keywords, positions), dict),
        _tree(results, range(result_count)),
    )


def _tree(entry: Any, positions: range) -> Tree:
    if not isinstance(entry, dict):
        _require(entry is None or _typed(entry, int) in positions, "a position is out of range")
        return entry
    ((kind, children),) = entry.items()
    if kind == "dict":
        return {key: _tree(child, positions) for key, child in children}
    return {"tuple": tuple, "list": list}[kind](_tree(child, positions) for child in children)


def _naturals(values: Any) -> tuple[int, ...]:
    _require(all(_typed(value, int) >= 0 for value in values), "a number is negative")
    return tuple(values)


def _typed(value: Any, kind: type[_Kind]) -> _Kind:
    if type(value) is not kind:
        raise Error(f"{value!r:.80} is no {kind.__name__}")
    return value


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise Error(fault)
