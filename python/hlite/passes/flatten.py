"""Turns a computation into the flat form: calls inlined, tuples opened, composites decomposed."""

from collections.abc import Callable, Container, Mapping, Sequence
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from hlite.ir import PRED, S32, U32, Computation, Instruction, Shape, ops
from hlite.ir.flat import HostCall, Layer, Loop, Region, Switch
from hlite.ir.ops.routines import MatrixRoutine
from hlite.ir.ops.sources import parameter_op
from hlite.passes import floor_division, loops  # noqa: F401  (it adds its rules)
from hlite.passes.conditionals import as_selects
from hlite.passes.constants import Evaluator, Precomputer
from hlite.passes.decompose.registry import MODULES, decompose
from hlite.passes.dot_order import absorb_transposes
from hlite.passes.emitter import Emitter
from hlite.passes.encodings import Weight, decoder_of
from hlite.passes.patterns import match_pattern
from hlite.passes.prune import prune
from hlite.passes.revisions import Revision, revisions_for
from hlite.passes.simplify import AS_WRITTEN_RULES, LOWERING_RULES, RULES
from hlite.passes.trees import EMPTY, array_shapes, build_tree, leaves
from hlite.passes.unused_vectors import omit_unused_vectors
from hlite.support import limits
from hlite.support.compiler import inline_computation
from hlite.support.errors import LimitError, UnsupportedError

# An instruction of the flat form, or a tuple of these.
Tree = Any
LayerCall = Callable[[Computation, Sequence[Tree]], tuple[Layer, tuple[Instruction, ...]] | None]


def flatten(
    computation: Computation,
    evaluator: Evaluator | None = None,
    *,
    handled_targets: Container[str] = (),
    fixed: Mapping[int, Weight] | None = None,
    as_written: bool = False,
    revisions: Callable[[list[Instruction]], list[Revision]] = revisions_for,
    keeps: Callable[[Instruction], bool] | None = None,
    layer_call: LayerCall | None = None,
) -> Region:
    """With an `evaluator` to precompute constants, the program is also simplified and revised.

    If it is to run `as_written`, which needs no evaluator, it takes no pattern.

    Custom calls to `handled_targets` are never decomposed. `fixed` gives the values of the
    parameters that become constants; the arrays of the others are the region's parameters. An
    instruction that the device `keeps`, once its operands are flat, is not decomposed either. A
    call outside loops and branches is not inlined if `layer_call` gives an op for it.
    """
    check_inlined_size(computation)
    precomputer = None if evaluator is None else Precomputer(evaluator)
    rules = AS_WRITTEN_RULES if as_written else LOWERING_RULES if precomputer is None else RULES
    emitter = Emitter(rules, precomputer)
    top = emitter.top
    inliner = _Inliner(emitter, handled_targets, as_written, keeps, layer_call)
    arguments = []
    for position, parameter in enumerate(computation.parameters):
        emitter.origin, shape = parameter, parameter.shape
        if fixed and position in fixed:
            arguments.append(inliner.weight(fixed[position], shape))
        elif shape.is_array and not shape.is_dynamic:
            arguments.append(_new_parameter(len(top.parameters), shape, parameter))
            top.parameters.append(arguments[-1])
        else:
            shapes = enumerate(array_shapes(shape), len(top.parameters))
            arrays = [_new_parameter(index, own, parameter) for index, own in shapes]
            top.parameters += arrays
            arguments.append(build_tree(shape, iter(arrays)))
    top.results = leaves(inliner.inline(computation, arguments))
    live = prune(top)
    if evaluator is not None and precomputer is not None:
        for revise in revisions(live):
            if revise(top):
                from hlite.passes.revisions.rebuild import rebuild

                precomputer = Precomputer(evaluator)
                top = rebuild(top, Emitter(rules, precomputer))
                live = prune(top)
        kinds = {type(each.op) for each in live}
        if MatrixRoutine in kinds:
            omit_unused_vectors(live)
        if precomputer.precompute(live):
            prune(top)
        if ops.Transpose in kinds and ops.Dot in kinds:
            absorb_transposes(top)
    return top


def _new_parameter(index: int, shape: Shape, origin: Instruction | None) -> Instruction:
    return Instruction(parameter_op(index, shape), (), shape, "", None, None, origin)


def check_inlined_size(entry: Computation) -> None:
    if not entry.callees and len(entry.instructions) <= limits.MAX_INLINED_INSTRUCTIONS:
        return
    sizes: dict[Computation, int] = {}
    for each in entry.with_callees():
        sizes[each] = len(each.instructions)
        for instruction in each.instructions if each.callees else ():
            if called := instruction.op.computations:
                sizes[each] += sum(map(sizes.__getitem__, called))
    if sizes[entry] > limits.MAX_INLINED_INSTRUCTIONS:
        raise LimitError(
            f"with its calls expanded, {entry.name} has {sizes[entry]} instructions; "
            f"the limit is {limits.MAX_INLINED_INSTRUCTIONS}",
            fix="write repeated calls as a while loop",
        )


def _kinds(test: Callable[[type[ops.Op]], bool]) -> list[type[ops.Op]]:
    return list(filter(test, ops.OPS.values()))


def _is_run_as_collective(kind: type[ops.Op]) -> bool:
    """The others are decomposed into these."""
    return issubclass(kind, ops.Collective) and kind.opcode not in MODULES


class _Inliner:
    def __init__(
        self,
        emitter: Emitter,
        handled_targets: Container[str],
        as_written: bool,
        keeps: Callable[[Instruction], bool] | None,
        layer_call: LayerCall | None,
    ) -> None:
        self._layer_call = layer_call
        self._keeps = keeps
        self._as_written = as_written
        self._emitter = emitter
        self._handled_targets = handled_targets
        self._decomposed: Instruction | None = None  # What the instructions now inlined stand for.

    def inline(self, computation: Computation, arguments: Sequence[Tree]) -> Tree:
        """Each instruction goes to its handler, to `array_op`, or if it is plain to the emitter."""
        return inline_computation(
            self, self._emitter, computation, arguments, self._decomposed, self._HANDLERS, MODULES
        )

    def weight(self, weight: Weight, shape: Shape) -> Tree:
        constant = self._emitter.constant
        if weight.encoding is None:
            return build_tree(shape, map(constant, weight.arrays, array_shapes(shape)))
        decoder = decoder_of(weight, shape)
        return self._stand_in(decoder, [*map(constant, weight.arrays, decoder.parameter_shapes)])

    def _stand_in(self, body: Computation, operands: Sequence[Tree]) -> Tree:
        """Inlines a computation that stands for the instruction at hand."""
        outer, self._decomposed = self._decomposed, self._emitter.origin
        result = self.inline(body, operands)
        self._decomposed = outer
        return result

    def _try_decomposing(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree | None:
        visible = operands
        for source in instruction.operands:
            if not source.shape.is_array:
                pairs = zip(instruction.operands, operands)
                visible = tuple([flat if own.shape.is_array else own for own, flat in pairs])
                break
        shape, layout = instruction.shape.static, instruction.layout
        shown = Instruction(instruction.op, visible, shape, instruction.name, layout)
        if self._keeps is not None and self._keeps(shown):
            return None
        if (body := decompose(shown) or self._choose_algorithm(shown)) is None:
            return None
        return self._stand_in(body, operands)

    def _choose_algorithm(self, instruction: Instruction) -> Computation | None:
        if not instruction.op.computations:
            return None
        if not self._as_written:
            return match_pattern(instruction)
        from hlite.passes.reference import reference_form

        return reference_form(instruction)

    def array_op(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        op, shape, emitter = instruction.op, instruction.shape.static, self._emitter
        if shape.nbytes > limits.MAX_VALUE_BYTES:
            raise LimitError(f"{shape} is past the limit of {limits.MAX_VALUE_BYTES} bytes a value")
        if op.opcode in MODULES and shape.size:
            result = self._try_decomposing(instruction, operands)
            if result is not None:
                return result
        result = emitter.emit_shaped(op, shape, operands)
        return tuple(emitter.elements(result)) if shape.is_tuple else result

    def _constant(self, instruction: Instruction, _: tuple[()]) -> Tree:
        op = instruction.op
        assert isinstance(op, ops.Constant)
        if type(op.value) is np.ndarray and not op.shape.is_dynamic and op.shape.is_array:
            return self._emitter.constant(op.value, op.shape)
        arrays = leaves(op.value)
        if any(array is None for array in arrays):
            raise UnsupportedError(
                f"the values of this {op.shape} constant were printed as {{...}}",
                fix="dump the module whole, with XLA_FLAGS=--xla_dump_large_constants=true or "
                "hlite.jax.export or partition; `hlite run --random` fills in made-up values",
            )
        return build_tree(op.shape, map(self._emitter.constant, arrays, array_shapes(op.shape)))

    def _token(self, instruction: Instruction, _: tuple[Tree, ...]) -> Tree:
        return self._emitter.constant(np.empty(0, bool), EMPTY)

    def _first_operand(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        return operands[0]

    def _call(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        callee, emitter, layer_call = (
            instruction.op.computations[0],
            self._emitter,
            self._layer_call,
        )
        if layer_call and emitter.is_at_top and (found := layer_call(callee, operands)):
            results = emitter.elements(emitter.append(found[0], found[0].shape, found[1]))
            return build_tree(callee.root.shape, iter(results))
        return self.inline(callee, operands)

    def _copy_start(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        return operands[0], operands[0], self._emitter.scalar(0, U32)

    def _async_start(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        emitter = self._emitter
        context = Shape.tuple_of(instruction.shape.elements[2:])
        zeros = (emitter.fill(emitter.scalar(0, s.dtype), s.dims) for s in array_shapes(context))
        return operands, self._call(instruction, operands), *build_tree(context, zeros)

    def _while(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        op, emitter = instruction.op, self._emitter
        assert isinstance(op, ops.While)
        state = leaves(operands[0])
        if not self._as_written and any(each.opcode == "subtract" for each in state):
            from hlite.passes.patterns.pivots import order_from_lu

            if (last_state := order_from_lu(emitter, op, operands[0])) is not None:
                return last_state
        changing = list(range(len(state)))
        if not self._as_written:
            changing = list(compress(changing, loops.changing_leaves(op.body)))
        firsts = [state[index] for index in changing]
        shapes = [first.shape for first in firsts]
        parameters = [_new_parameter(at, x, emitter.origin) for at, x in enumerate(shapes)]

        def state_with(values: list[Instruction]) -> Tree:
            for index, value in zip(changing, values):
                state[index] = value
            return build_tree(instruction.shape, iter(state))

        condition, body = Region(parameters), Region(parameters)
        with emitter.inside(condition, is_loop=True):
            condition.results = [self.inline(op.condition, [state_with(parameters)])]
        with emitter.inside(body, is_loop=True):
            results = leaves(self.inline(op.body, [state_with(parameters)]))
            body.results = [results[index] for index in changing]
        count = loops.trip_count(emitter, condition, body, firsts)
        if any(type(each.op) in (HostCall, Loop, Switch) for each in condition.instructions):
            count = None  # The condition may have side effects, so it has to run.
        if count is not None and loops.is_worth_unrolling(body, count):
            return state_with(loops.unroll(emitter, body, count, firsts))
        loop = Loop(condition if count is None else None, body, count)
        return state_with(
            emitter.elements(emitter.append(loop, Shape.tuple_of(shapes), (*firsts,)))
        )

    def _conditional(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        emitter, computations = self._emitter, instruction.op.computations
        index, arguments = operands[0], operands[1:]
        if index.shape.dtype is PRED:
            index = emitter.convert(index, S32)
            computations, arguments = computations[::-1], arguments[::-1]
        if (known := emitter.known_value(index)) is not None:
            chosen = int(known) if 0 <= known < len(computations) else -1
            return self.inline(computations[chosen], [arguments[chosen]])
        branches = tuple([Region() for _ in computations])
        for branch, computation, argument in zip(branches, computations, arguments):
            with emitter.inside(branch, is_loop=False):
                branch.results = leaves(self.inline(computation, [argument]))
        if emitter.precomputer is not None and (values := as_selects(emitter, index, branches)):
            return build_tree(instruction.shape, iter(values))
        shape = Shape.tuple_of(array_shapes(instruction.shape))
        switch = emitter.append(Switch(branches), shape, (index,))
        return build_tree(instruction.shape, iter(emitter.elements(switch)))

    def _custom_call(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        assert isinstance(instruction.op, ops.CustomCall)
        if instruction.op.target not in self._handled_targets:
            result = self._try_decomposing(instruction, operands)
            if result is not None:
                return result
        return self._host_call(instruction, operands)

    def _host_call(self, instruction: Instruction, operands: tuple[Tree, ...]) -> Tree:
        shape = Shape.tuple_of(array_shapes(instruction.shape))
        call = HostCall(instruction, shape, instruction.op.has_side_effect)
        results = self._emitter.append(call, shape, tuple(leaves(operands)))
        return build_tree(instruction.shape, iter(self._emitter.elements(results)))

    def _unsupported(self, instruction: Instruction, _: tuple[Tree, ...]) -> Tree:
        raise UnsupportedError(f"hlite cannot run the op {instruction.op.opcode}")

    _HANDLERS: ClassVar[dict[type, Callable[..., Tree]]] = {
        **dict.fromkeys(_kinds(lambda kind: kind.is_identity), _first_operand),
        **dict.fromkeys(_kinds(lambda kind: kind.is_call), _call),
        **dict.fromkeys(_kinds(_is_run_as_collective), _host_call),
        ops.Constant: _constant,
        ops.Tuple: lambda self, instruction, operands: operands,
        ops.GetTupleElement: lambda self, instruction, operands: operands[0][instruction.op.index],
        ops.AfterAll: _token,
        ops.CopyStart: _copy_start,
        ops.CopyDone: lambda self, instruction, operands: operands[0][0],
        ops.AsyncStart: _async_start,
        ops.AsyncDone: lambda self, instruction, operands: operands[0][1],
        ops.While: _while,
        ops.Conditional: _conditional,
        ops.CustomCall: _custom_call,
        ops.Unsupported: _unsupported,
    }
