"""Finds the layers that a traced Python loop leaves in a function, and makes them calls of one.

It reads only the syntax, so it is done once for all of a module's shapes.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, count
from typing import Any

import numpy as np

from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.dense import Dense
from hlite.text.stablehlo.syntax import Argument, Form, Operation, Region
from hlite.text.stablehlo.types import FunctionType, Type

FEWEST_LAYERS = 3
_MOST_STACKS = 4  # In one function, such as an encoder and a decoder.
_MOST_PERIODS_TRIED = 8
_LARGEST_COPIED_CONSTANT = 16
_DEEPEST_COMPARED = 24
_ADDED = "hlite.layer"
_CALLEES = ("callee", "decomposition")


def with_layers(functions: Mapping[str, Operation]) -> tuple[dict[str, Operation], set[str]]:
    """The functions of a module, and the names of those that were added for layers."""
    changed, added, kinds = dict(functions), set[str](), _Kinds(functions)
    for name, function in functions.items():
        for _ in range(_MOST_STACKS if function.regions else 0):
            region, layer = changed[name].regions[0], f"{_ADDED}{len(added)}"
            if layer in functions or sum(map(_may_multiply, region.operations)) < FEWEST_LAYERS:
                break
            body = _Body(region, kinds)
            if len(spans := body.layers()) < FEWEST_LAYERS:
                break
            region, changed[layer] = body.outlined(spans, layer)
            changed[name] = _with_region(function.form, region, function.position)
            added.add(layer)
    return changed, added


class _Kinds:
    """Numbers operations, so that two with one number do the same with their operands."""

    def __init__(self, functions: Mapping[str, Operation]) -> None:
        self._functions = functions
        self._numbers: dict[Hashable, int] = {}
        self._forms: dict[Form, int] = {}
        self._callees: dict[str, Hashable] = {}
        self._depth = 0

    def of(self, operation: Operation) -> int:
        if (number := self._forms.get(form := operation.form)) is None:
            number = self._forms[form] = self._number(self._form_key(form))
        if not operation.regions:
            return number
        return self._number((number, *map(self._region_key, operation.regions)))

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _form_key(self, form: Form) -> Hashable:
        attributes = [
            (name, self._callee(x) if name in _CALLEES and type(x) is str else _frozen(x))
            for name, x in form.attributes.items()
        ]
        types = _frozen((form.operand_types, form.result_types))
        return form.name, tuple(form.groups), types, *attributes

    def _callee(self, name: str) -> Hashable:
        """JAX may write a function once for each call, under several names."""
        if name not in self._callees:
            self._callees[name] = name
            function = self._functions.get(name)
            if function and function.regions and function.regions[0].operations:
                self._callees[name] = self._number(self._region_key(function.regions[0]))
        return self._callees[name]

    def _region_key(self, region: Region) -> Hashable:
        """One that uses a value from outside it is like no other."""
        places = dict(zip([each.name for each in region.arguments], count()))
        key: list[Hashable] = [_frozen([each.type for each in region.arguments])]
        for operation in region.operations:
            sources = tuple([places.get(_plain(name)) for name in operation.operands])
            if None in sources or self._depth >= _DEEPEST_COMPARED:
                return object()
            self._depth += 1
            key += self.of(operation), sources
            self._depth -= 1
            places.update(zip(_result_names(operation), count(len(places))))
        return tuple(key)


def _frozen(value: Any) -> Hashable:
    """Equal only for values that are the same in type and in every bit."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, tuple | list):
        return type(value), *map(_frozen, value)
    if isinstance(value, np.ndarray):
        is_small = value.size <= _LARGEST_COPIED_CONSTANT
        return (value.dtype, value.shape, value.tobytes()) if is_small else object()
    if isinstance(value, float):
        return float, np.float64(value).tobytes()
    return (type(value), value) if isinstance(value, Hashable) else object()


class _Body:
    """A function's operations. Small constants are set apart, since layers get copies of those."""

    def __init__(self, region: Region, kinds: _Kinds) -> None:
        self._region = region
        self._constants: dict[str, tuple[int, Operation]] = {}
        self._operations: list[Operation] = []
        self._kinds: list[int] = []
        self._types: dict[str, Type] = {each.name: each.type for each in region.arguments}
        self._last_uses: dict[str, int] = {}
        for operation in region.operations:
            if _is_small_constant(operation):
                self._constants[operation.results[0]] = kinds.of(operation), operation
                continue
            self._last_uses |= dict.fromkeys(map(_plain, operation.operands), len(self._kinds))
            self._types.update(zip(_result_names(operation), operation.form.result_types))
            self._operations.append(operation)
            self._kinds.append(kinds.of(operation))

    def layers(self) -> list[range]:
        """Stretches of operations that are alike, and are joined alike."""
        products = list(accumulate(map(_may_multiply, self._operations), initial=0))
        start, end, period = _longest_repeats(self._kinds[:-1], products)
        if not (period and _defines_before_use(self._region)):
            return []
        first = self._best_cut(range(start, start + (end - start) % period + 1), period)
        spans = [range(at, at + period) for at in range(first, end - period + 1, period)]
        wirings = list(map(self._wiring, spans))
        usual = Counter(wirings).most_common(1)[0][0]
        return [span for span, wiring in zip(spans, wirings) if wiring == usual]

    def _best_cut(self, starts: range, period: int) -> int:
        """Where the fewest values pass from a layer to the next, and then just before a product."""
        changes = [0] * (len(self._operations) + 1)
        for position, operation in enumerate(self._operations):
            for name in _result_names(operation):
                changes[position + 1] += 1
                changes[self._last_uses.get(name, position) + 1] -= 1
        alive, ranks, distance = list(accumulate(changes)), {}, len(changes)
        for position in reversed(range(len(self._operations))):
            is_product = self._operations[position].form.name == "stablehlo.dot_general"
            distance = 0 if is_product else distance + 1
            ranks[position] = alive[position], distance
        return min(starts, key=lambda start: ranks[start + period])

    def _wiring(self, span: range) -> tuple[Hashable, ...]:
        """Where each operand comes from."""
        places: dict[str, Hashable] = {}
        wiring: list[Hashable] = []
        for operation in self._operations[span.start : span.stop]:
            for name in map(_plain, operation.operands):
                if name in self._constants:
                    wiring.append(("constant", self._constants[name][0]))
                else:
                    wiring.append(places.setdefault(name, (len(places), self._types[name])))
            places.update(zip(_result_names(operation), count(len(places))))
        return tuple(wiring)

    def outlined(self, spans: Sequence[range], name: str) -> tuple[Region, Operation]:
        """The body with a call in place of each of the spans, and the function that is called."""
        parts = [self._operations[span.start : span.stop] for span in spans]
        defined = [[x for each in part for x in _result_names(each)] for part in parts]
        needed = {
            index
            for span, names in zip(spans, defined)
            for index, each in enumerate(names)
            if self._last_uses.get(each, 0) >= span.stop
        }
        results = [[names[index] for index in sorted(needed)] for names in defined]
        used = [_used_from_outside(part, names) for part, names in zip(parts, defined)]
        inputs = [[each for each in names if each not in self._constants] for names in used]
        given = [Argument(each, self._types[each]) for each in inputs[0]]
        types = [self._types[each] for each in results[0]]

        call = Form("func.call", [1] * len(types), Attributes(callee=name), None, types)
        operations = list(self._operations)
        for span, part, own, operands in reversed(list(zip(spans, parts, results, inputs))):
            operations[span.start : span.stop] = [Operation(call, own, operands, part[0].position)]
        constants = [operation for _, operation in self._constants.values()]
        body = self._region._replace(operations=[*constants, *operations])

        position = parts[0][0].position
        copied = [self._constants[each][1] for each in used[0] if each in self._constants]
        end = Operation(Form("func.return", (), None, types), [], results[0], position)
        signature = FunctionType([each.type for each in given], types)
        form = Form("func.func", (), Attributes(sym_name=name, function_type=signature))
        return body, _with_region(form, Region(given, [*copied, *parts[0], end]), position)


def _longest_repeats(kinds: Sequence[int], products: Sequence[int]) -> tuple[int, int, int]:
    """The start, end and period of the stretch whose repeats hold the most operations.

    Each repeat has a product. `products` counts those before each position.
    """
    distances: Counter[int] = Counter()
    latest: dict[int, int] = {}
    for position, kind in enumerate(kinds):
        distance = position - latest.get(kind, position)
        distances[distance] += distance
        latest[kind] = position
    numbers, best, most = np.array(kinds), (0, 0, 0), 0
    possible = [x for x, _ in distances.most_common() if 0 < x <= len(kinds) // FEWEST_LAYERS]
    for period in possible[:_MOST_PERIODS_TRIED]:
        breaks = np.flatnonzero(np.r_[True, numbers[:-period] != numbers[period:], True])
        longest = np.diff(breaks).argmax()
        start, end = int(breaks[longest]), int(breaks[longest + 1]) - 1 + period
        repeats = (end - start) // period
        is_stack = repeats >= FEWEST_LAYERS and products[start + period] > products[start]
        if is_stack and (repeats - 1) * period > most:
            best, most = (start, end, period), (repeats - 1) * period
    return best


def _defines_before_use(region: Region) -> bool:
    """And only once. Otherwise moving its operations could hide the mistake."""
    defined = {each.name for each in region.arguments}
    for operation in region.operations:
        names = _result_names(operation)
        if len(names) != len(operation.form.result_types) or not defined.isdisjoint(names):
            return False
        if not defined.issuperset(map(_plain, operation.operands)):
            return False
        defined.update(names)
    return True


def _may_multiply(operation: Operation) -> bool:
    name = operation.form.name
    if name == "func.call":
        return not str(operation.form.attributes.get("callee")).startswith(_ADDED)
    return name == "stablehlo.dot_general"


def _is_small_constant(operation: Operation) -> bool:
    value = operation.form.attributes.get("value")
    is_constant = operation.form.name == "stablehlo.constant" and len(operation.results) == 1
    return is_constant and type(value) is Dense and value.elements.size <= _LARGEST_COPIED_CONSTANT


def _used_from_outside(part: Sequence[Operation], defined: Sequence[str]) -> list[str]:
    used = dict.fromkeys([_plain(name) for each in part for name in each.operands])
    own = set(defined)
    return [name for name in used if name not in own]


def _result_names(operation: Operation) -> list[str]:
    """No more than it has types, whatever number its text claims."""
    most = len(operation.form.result_types)
    if most == 1:
        return operation.results
    groups = zip(operation.results, operation.form.groups)
    return [f"{x}#{at}" if at else x for x, size in groups for at in range(min(size, most))]


def _plain(name: str) -> str:
    return name.removesuffix("#0")


def _with_region(form: Form, region: Region, position: int) -> Operation:
    function = Operation(form, [], [], position)
    function.regions = [region]
    return function
