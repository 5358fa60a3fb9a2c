"""Copies of a module in which a name stands for one instruction, and a source for the user's line.

StableHLO numbers the values of each function afresh, and JAX writes a function once for all its
calls, with stacks and name scopes that start inside it.
"""

from collections import Counter
from functools import cached_property
from operator import attrgetter

from hlite.debug.stacks import blaming_the_user
from hlite.ir import Computation, Instruction, Metadata, Module, Source, ops
from hlite.ir.copying import copy_graph, copy_of, edited_copy
from hlite.passes.flatten import check_inlined_size

REPEAT_MARK = "#"


def with_unique_names(module: Module) -> Module:
    names = _unique_names(module)
    return edited_copy(module, lambda original, copy: setattr(copy, "name", names[original]))


def expanded(module: Module) -> Module:
    """Each call, loop and branch has computations of its own, so an instruction has one way in.

    Names are those of `with_unique_names`, and a second copy's end in `#2`. Each source has the
    whole stack and all name scopes. An argument's op name is its path.
    """
    check_inlined_size(module.entry)
    names, counts = _unique_names(module), Counter[Instruction]()

    def own_copy(old: Computation, call: _Place | None, around: _Place | None) -> Computation:
        def copy(original: Instruction, operands: list[Instruction]) -> Instruction:
            new, place = copy_of(original, operands), _Place(original, call, around)
            counts[original] += 1
            new.name = names[original] + f"{REPEAT_MARK}{counts[original]}" * (counts[original] > 1)
            new.metadata = Metadata(place, attrgetter("source"))
            if is_entered(new.op):
                inner = place if isinstance(new.op, ops.Call) else call
                new.op = new.op.map_computations(lambda callee: own_copy(callee, inner, place))
            return new

        new = copy_graph(old.instructions, (), copy)
        parameters = [new[parameter] for parameter in old.parameters]
        return Computation(old.name, list(new.values()), parameters, new[old.root])

    entry = own_copy(module.entry, None, None)
    for parameter, name, op_name in zip(entry.parameters, module.parameter_names, module.op_names):
        parameter.metadata = Metadata((op_name or name, *parameter.source[1:]), Source._make)
    return module.with_entry(entry)


def is_entered(op: ops.Op) -> bool:
    """Whether the tools look inside its computations. A reducer counts as a part of its op."""
    return isinstance(op, ops.Call | ops.Fusion | ops.While | ops.Conditional)


def _unique_names(module: Module) -> dict[Instruction, str]:
    """Where several have one name, the entry's keeps it, and the others get a number."""
    names = {x: x.name for each in reversed(module.computations) for x in each.instructions}
    names.update(zip(module.entry.parameters, module.parameter_names))
    taken, uses = set(names.values()), Counter[str]()
    for instruction, name in names.items():
        if uses[name]:
            while (numbered := f"{name}.{uses[name]}") in taken:
                uses[name] += 1
            names[instruction] = numbered
            taken.add(numbered)
        uses[name] += 1
    return names


class _Place:
    """An instruction in the function that `call` calls, and directly inside `around`."""

    def __init__(self, own: Instruction, call: "_Place | None", around: "_Place | None") -> None:
        self._own, self._call, self._around = own, call, around

    @cached_property
    def source(self) -> Source:
        own, outer = self._own.source, self._call.source if self._call else Source()
        # Older releases of JAX, and XLA's optimized dumps, give each op whole stacks and names.
        root = outer.op_name.partition("/")[0]
        is_whole = own.op_name.startswith(f"{root}/") and root.startswith(("jit(", "pjit("))
        op_name = own.op_name if is_whole else "/".join(filter(None, (outer.op_name, own.op_name)))
        if not own.stack:
            return blaming_the_user(op_name, self._around.source.stack if self._around else ())
        return blaming_the_user(op_name, own.stack if is_whole else own.stack + outer.stack)
