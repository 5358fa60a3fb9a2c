"""What `jax.export.Exported.serialize` writes: a FlatBuffer around the bytecode."""

import struct
from collections.abc import Iterator
from itertools import count

import numpy as np
from flatbuffers.number_types import Int8Flags, Uint16Flags, Uint32Flags
from flatbuffers.table import Table

from hlite.ir import S32, S64, Shape
from hlite.ir.calling import DROPPED, Calling, Tree, named_leaves
from hlite.support.errors import ParseError, UnsupportedError
from hlite.support.files import BYTECODE_MAGIC
from hlite.text.bytecode.stream import damaged
from hlite.text.stablehlo.dense import Dense
from hlite.text.stablehlo.module import Syntax
from hlite.text.stablehlo.syntax import Form, Operation

# The numbers of the fields that we read: of an export, of a tree's node, and of an array's type.
_IN_TREE, _IN_TYPES, _OUT_TREE, _PLATFORMS, _ORDERED_EFFECTS = 2, 3, 4, 9, 10
_MODULE, _CONVENTION, _KEPT, _DISTINCT_TYPES, _IN_TYPE_NUMBERS = 13, 14, 15, 19, 22
_KIND, _CHILDREN, _KEYS = 0, 1, 2
_SIZES = 1

_LEAF, _NONE, _LIST, _DICTIONARY = 0, 1, 3, 4
_NEWEST_CONVENTION = 10


class _Table(Table):  # type: ignore[misc]
    """A file may name one table many times over, so `budget` ends when too many have been read."""

    def __init__(self, data: memoryview, reference: int, budget: Iterator[int]) -> None:
        super().__init__(data, reference)
        self.Pos, self._budget = self.Indirect(reference), budget

    def _at(self, field: int) -> int:
        return self.Offset(4 + 2 * field)

    def number(self, field: int, flags: type) -> int:
        return self.GetSlot(4 + 2 * field, 0, flags)

    def numbers(self, field: int, dtype: str) -> np.ndarray:
        at = self._at(field)
        place = (self.VectorLen(at), self.Vector(at)) if at else (0, 0)
        return np.frombuffer(self.Bytes, dtype, *place)

    def table(self, field: int) -> "_Table":
        return _Table(self.Bytes, self.Pos + self._at(field), self._budget)

    def tables(self, field: int) -> list["_Table"]:
        return [_Table(self.Bytes, each, self._budget) for each in self._references(field)]

    def strings(self, field: int) -> list[str]:
        found = []
        for each in self._references(field):
            start = self.Indirect(each) + 4
            text = self.Bytes[start : start + self.Get(Uint32Flags, start - 4)]
            self._spend(len(text) // 64)
            found.append(str(text, "utf-8", "replace"))
        return found

    def _references(self, field: int) -> range:
        at = self._at(field)
        start, length = (self.Vector(at), self.VectorLen(at)) if at else (0, 0)
        self._spend(length)
        return range(start, start + 4 * length, 4)

    def _spend(self, amount: int) -> None:
        if sum(1 for _ in zip(range(amount), self._budget)) < amount:
            raise damaged("its tables repeat without end")


class Export:
    def __init__(self, data: memoryview) -> None:
        try:
            root = _Table(data, 0, iter(range(len(data))))
            self.bytecode = memoryview(root.numbers(_MODULE, "u1").data)
            if self.bytecode[: len(BYTECODE_MAGIC)] != BYTECODE_MAGIC:
                raise ValueError
            self._read(root)
        except (ValueError, TypeError, IndexError, struct.error):  # As the library refuses offsets.
            raise ParseError(
                "this binary file is neither StableHLO bytecode nor a whole serialized jax.export",
                fix="give hlite one of those, or the module as HLO or StableHLO text",
            ) from None

    def _read(self, root: _Table) -> None:
        if (convention := root.number(_CONVENTION, Uint16Flags)) > _NEWEST_CONVENTION:
            raise UnsupportedError(
                f"this export has calling convention {convention}, which hlite does not know",
                fix="upgrade hlite, or lower JAX_EXPORT_CALLING_CONVENTION_VERSION",
            )
        self._platforms = root.strings(_PLATFORMS)
        self._has_tokens = bool(root.tables(_ORDERED_EFFECTS))
        kept = root.numbers(_KEPT, "<u2").tolist()
        numbers = root.numbers(_IN_TYPE_NUMBERS, "<u4").tolist()  # Older exports have none.
        described = [
            x.strings(_SIZES) for x in root.tables(_DISTINCT_TYPES if numbers else _IN_TYPES)
        ]
        sizes = [described[each] for each in numbers] or described
        if not all(size.isprintable() for each in described for size in each):
            raise ValueError
        self._axes = [sizes[each] for each in kept]
        positions = {leaf: position for position, leaf in enumerate(kept)}
        arguments, keywords = _tree(
            root.table(_IN_TREE), (positions.get(n, DROPPED) for n in count())
        )
        if type(arguments) is not tuple or type(keywords) is not dict:
            raise ValueError
        self._calling = Calling(arguments, keywords, _tree(root.table(_OUT_TREE), count()))

    def applied_to(self, syntax: Syntax) -> Syntax:
        """An export for several platforms takes the number of one first. That is the CPU here."""
        main = _main(syntax)
        (body,) = main.regions
        if len(self._platforms) > 1:
            if not body.arguments or body.arguments[0].type not in (Shape(S32), Shape(S64)):
                raise damaged("its module does not take the number of a platform")
            (selector, *arguments) = body.arguments
            form = Form("stablehlo.constant", [1])
            number = self._platforms.index("cpu") if "cpu" in self._platforms else 0
            value = np.array(number, selector.type.dtype.numpy)
            form.attributes["value"] = Dense(value, Shape(selector.type.dtype))
            form.result_types = [selector.type]
            constant = Operation(form, [selector.name], [], main.position)
            body = body._replace(arguments=arguments, operations=[constant, *body.operations])
            main.regions = [body]
        if self._has_tokens:  # They stand among the arguments and results, but in neither tree.
            return syntax
        results = body.operations[-1].operands
        leaves = [position for _, position in named_leaves(self._calling.results)]
        taken = [position for _, position in named_leaves(self._calling[:2]) if position != DROPPED]
        if (len(taken), len(self._axes), len(leaves)) != (*[len(body.arguments)] * 2, len(results)):
            raise damaged("its arguments or results do not fit its module")
        return syntax._replace(calling=self._calling, axes=self._axes)


def _main(syntax: Syntax) -> Operation:
    for module in syntax.operations:
        for each in [inner for region in module.regions for inner in region.operations]:
            if each.form.attributes.get("sym_name") == "main" and len(each.regions) == 1:
                return each
    raise damaged("its module has no function called main")


def _tree(node: _Table, leaves: Iterator[int]) -> Tree:
    """A named tuple, or a node of a class of the user's, becomes a tuple."""
    kind = node.number(_KIND, Int8Flags)
    if kind in (_LEAF, _NONE):
        return next(leaves) if kind == _LEAF else None
    children = [_tree(child, leaves) for child in node.tables(_CHILDREN)]
    if kind == _DICTIONARY:
        return dict(zip(node.strings(_KEYS), children, strict=True))
    return children if kind == _LIST else tuple(children)
