"""Reads HLO text, checking every instruction against its shape rule.

An instruction as XLA prints it takes one regular expression and one cache look-up. Anything else
(comments, line breaks, old forms, mistakes) is read again token by token, which also places errors.
"""

import re
from functools import lru_cache
from operator import attrgetter

from hlite.ir import Computation, Instruction, Layout, Metadata, Module, Op, Shape, infer_shape, ops
from hlite.support import limits
from hlite.support.errors import Error, LimitError, ParseError, ShapeError
from hlite.text import loose_forms
from hlite.text.asynchronous import LateCall, async_start, late_call
from hlite.text.attributes import INT, parse_attributes, read_attributes
from hlite.text.entries import no_such_entry
from hlite.text.literals import parse_value
from hlite.text.locations import Locations
from hlite.text.op_reader import OpMaker, is_opcode, read_op
from hlite.text.scanner import COMMENT, GAP, STRING, Scanner
from hlite.text.shapes import SHAPE_START, parse_shape, read_shape

_PLAIN_NAME = r"%?([a-zA-Z0-9_.\-]++)"
_LINE = re.compile(
    rf"(ROOT )?{_PLAIN_NAME} = "
    r"([^ (\n]++|\((?:[^)\n]++|\)(?! ))*+\)) "  # Shape.
    r"([a-z][a-z0-9\-]*+)\(([^()\n]*+)\)"  # Opcode and operands.
    rf'((?:[^,"\n]++|,(?! metadata=\{{)|{STRING})*+)'  # Attributes before the metadata.
    rf'(?:, metadata=\{{((?:[^"{{}}\n]++|{STRING})*+)\}}([^\n]*+))?'
    r"\n\s*+(?![,/])"
)
_OPENING = re.compile(rf"\s*+(ENTRY )?+{_PLAIN_NAME} \{{\n\s*+")
_CLOSING = re.compile(r"\}\s*+(?![,/])")
# A name that follows the keyword is the module's, unless it is plainly a computation's.
_MODULE = re.compile(rf"HloModule\b(?:{GAP}(?!ENTRY\s)%?([^\s,:%/]++)(?!{GAP}[({{]):?)?")
_ENTRY = re.compile(r"ENTRY(?=[\s%/])")
_INDEX = re.compile(r"[0-9]{1,9}")
_LATER_PHASES = ("-update", "-done")
_ROOT = re.compile(r"ROOT(?=[\s%/])\s*+(?!=)")
_LEAVES = ("parameter", "constant")
_LONGEST_KEPT = 400
_shape_of, _number_of = attrgetter("shape"), attrgetter("op.index")

_Typed = tuple[Op, Shape, Layout]
"""An op that has passed its shape rule, with its result."""


def read_hlo(text: str, filename: str, entry_name: str | None) -> Module:
    return _Reader(text, filename).read_module(entry_name)


class _Reader:
    def __init__(self, text: str, filename: str, depth: int = 0) -> None:
        self.scanner = Scanner(text, filename)
        self.depth = depth  # Of definitions inside other instructions.
        self.locations = Locations()
        self.computations: dict[str, Computation] = {}
        self.shapes: dict[str, tuple[Shape, Layout]] = {}
        self.typed: dict[tuple, _Typed] = {}
        self.irregular_until = 0  # The end of the last line that `_LINE` could not take.
        # The computation being read.
        self.name = ""
        self.instructions: list[Instruction] = []
        self.named: dict[str, Instruction] = {}
        self.root: Instruction | None = None
        self.late_calls: dict[Instruction, LateCall] = {}

    def read_module(self, entry_name: str | None) -> Module:
        scanner = self.scanner
        header = scanner.match(_MODULE)
        attributes = read_attributes(scanner)
        entry = last = None
        while True:
            if opening := _OPENING.match(scanner.text, scanner.position):
                is_entry, start = bool(opening[1]), opening.start(1)
            elif scanner.at_end() and last:
                break
            elif self.locations.read_table(scanner):
                continue
            else:
                start, is_entry = scanner.position, bool(scanner.match(_ENTRY))
            if is_entry and entry:
                raise scanner.error("a module has only one ENTRY", start)
            last = self._read_computation(opening)
            entry = last if is_entry else entry
        entry = entry or last
        needs_partitioning = _needs_partitioning(scanner.text, attributes, entry)
        if entry_name is not None:
            entry = self.computations.get(entry_name.removeprefix("%"))
            if entry is None:
                raise no_such_entry(entry_name, self.computations).at(scanner.filename)
        with scanner.blaming(0):
            return Module(
                (header and header[1]) or entry.name,
                entry,
                replica_count=_count(attributes, "replica_count"),
                partition_count=_count(attributes, "num_partitions"),
                needs_partitioning=needs_partitioning,
            )

    def _read_computation(self, opening: re.Match[str] | None = None) -> Computation:
        scanner = self.scanner
        if opening:
            start, self.name, scanner.position = opening.start(2), opening[2], opening.end()
        else:
            start, self.name = scanner.skip(), scanner.name("a computation")
        if self.name in self.computations:
            raise scanner.error(f"computation {self.name} is defined twice", start)
        if not opening:
            if scanner.peek("("):  # The signature repeats what the instructions say.
                scanner.parenthesized()
                scanner.expect("->")
                read_shape(scanner)
            scanner.expect("{")
        self.instructions, self.named, self.root = [], {}, None
        if opening and scanner.position > self.irregular_until:
            self._read_plain_lines()
        if closing := _CLOSING.match(scanner.text, scanner.position):
            scanner.position = closing.end()
        else:
            self._read_rest()
        try:
            self.computations[self.name] = computation = self._finish_computation()
        except Error as error:
            raise scanner.place(error, start) from None
        return computation

    def _read_rest(self) -> None:
        """The computation's other instructions, its closing brace and its attributes."""
        scanner = self.scanner
        while True:
            if scanner.skip() > self.irregular_until:
                self._read_plain_lines()
            if scanner.accept("}"):
                break
            if scanner.position > self.irregular_until:
                line_end = scanner.text.find("\n", scanner.position)
                self.irregular_until = len(scanner.text) if line_end < 0 else line_end
            self._read_instruction()
        read_attributes(scanner)

    def _finish_computation(self) -> Computation:
        for unfinished in self.late_calls.values():
            raise unfinished.error
        if not self.instructions:
            raise ParseError(f"computation {self.name} has no instructions")
        found = [each for each in self.instructions if type(each.op) is ops.Parameter]
        parameters = sorted(found, key=_number_of)
        if (numbers := list(map(_number_of, parameters))) != list(range(len(found))):
            raise ParseError(
                f"the parameters of {self.name} are numbered {numbers[:20]}",
                fix=f"use each number from 0 to {len(found) - 1} once",
            )
        root = self.root or self.instructions[-1]
        return Computation(self.name, self.instructions, parameters, root)

    def _read_plain_lines(self) -> None:
        """Reads instructions for as long as each is one valid line in XLA's own style."""
        text, position = self.scanner.text, self.scanner.position
        named, cache, decode = self.named, self.typed, self.locations.decode
        match, append = _LINE.match, self.instructions.append
        operands: tuple[Instruction, ...]
        key: tuple
        while line := match(text, position):
            root, name, shape, opcode, arguments, attributes, metadata, more = line.groups()
            if more:
                attributes += more
            try:
                if opcode in _LEAVES:
                    operands, key = (), (opcode, attributes, shape, arguments)
                else:
                    first, comma, second = arguments.replace("%", "").partition(", ")
                    if not comma and first in named and opcode != "bitcast":
                        operands = (named[first],)
                        key = (opcode, attributes, shape, operands[0].shape)
                    elif second in named:
                        operands = named[first], named[second]
                        key = (opcode, attributes, shape, operands[0].shape, operands[1].shape)
                    else:
                        operands = self._plain_operands(arguments)
                        key = (opcode, attributes, shape, *map(_shape_of, operands))
                        if opcode == "bitcast":
                            key += (arguments, self.name)  # Its operand's layout matters too.
                if (typed := cache.get(key)) is None:
                    typed = self._type_plain(shape, opcode, arguments, attributes, operands)
                    cache[key] = typed
            except (KeyError, Error):
                break
            if name in named or (root and self.root):
                break
            op, result, layout = typed
            named[name] = instruction = Instruction(
                op, operands, result, name, layout, Metadata(metadata, decode) if metadata else None
            )
            append(instruction)
            if root:
                self.root = instruction
            position = line.end()
        self.scanner.position = position

    def _plain_operands(self, arguments: str) -> tuple[Instruction, ...]:
        names = (COMMENT.sub("", arguments) if "/" in arguments else arguments).replace("%", "")
        return tuple(map(self.named.__getitem__, names.split(", "))) if names else ()

    def _type_plain(
        self,
        shape_text: str,
        opcode: str,
        arguments: str,
        attributes: str,
        operands: tuple[Instruction, ...],
    ) -> _Typed:
        if opcode in _LEAVES:
            if attributes:
                _plain_attributes(attributes)
            is_short = len(arguments) + len(shape_text) < _LONGEST_KEPT
            return (_kept_leaf if is_short else _plain_leaf)(opcode, arguments, shape_text)
        if (declared := self.shapes.get(shape_text)) is None:
            declared = self.shapes[shape_text] = parse_shape(shape_text)
        shape, layout = declared
        make = (_kept_op if len(attributes) < _LONGEST_KEPT else _plain_op)(opcode, attributes)
        op = make(shape, operands, self._find_computation)
        if type(op) is ops.Bitcast and operands:
            op = loose_forms.bitcast(op, operands[0], layout)
        return op, _checked_shape(op, operands, shape), layout

    def _read_instruction(self) -> None:
        scanner = self.scanner
        start = scanner.skip()
        is_root = scanner.match(_ROOT)
        name = scanner.name("an instruction or '}'")
        scanner.expect("=")
        if name in self.named:
            raise scanner.error(f"%{name} is defined twice", start)
        if is_root and self.root:
            raise scanner.error(f"computation {self.name} has a second ROOT", start)
        shape, layout = read_shape(scanner) if self._at_shape() else (None, None)
        self.named[name] = instruction = self._read_definition(name, shape, layout)
        if is_root:
            self.root = instruction

    def _read_definition(
        self, name: str | None, shape: Shape | None, layout: Layout
    ) -> Instruction:
        """Reads from the opcode on. With no name it is an operand, which has no attributes."""
        scanner = self.scanner
        opcode_start = scanner.skip()
        opcode = scanner.name("an opcode")
        if not scanner.peek("("):
            raise scanner.expected("'('")
        takes_text = opcode in _LEAVES
        arguments = scanner.parenthesized() if takes_text else ""
        operands = () if takes_text else self._read_operands()
        attributes = read_attributes(scanner) if name else {}
        with scanner.blaming(opcode_start):
            opcode, operands = loose_forms.restate(opcode, operands, attributes, self._emit)
            if opcode.endswith(_LATER_PHASES) and operands and operands[0] in self.late_calls:
                late = self.late_calls.pop(operands[0])
                operands = late.operands + operands[1:]
                if opcode.endswith("-update"):
                    return self._postpone(late._replace(operands=operands))
                opcode, attributes = late.opcode, late.attributes
            try:
                op = self._make_op(opcode, arguments, attributes, shape, layout, operands)
                op, operands = loose_forms.adapt(op, operands, shape, layout, self._emit)
                shape = _checked_shape(op, operands, shape)
            except ShapeError as error:
                scanner.place(error, opcode_start)
                return self._postpone(late_call(opcode, attributes, operands, error))
        raw = attributes.get("metadata")
        metadata = Metadata(raw, self.locations.decode) if raw else None
        name = name or self._implicit_name()
        self.instructions.append(Instruction(op, operands, shape, name, layout, metadata))
        return self.instructions[-1]

    def _postpone(self, late: LateCall) -> Instruction:
        """An empty tuple stands for the call's state, so that only an update or done can use it."""
        state = self._emit(ops.Tuple())
        self.late_calls[state] = late
        return state

    def _at_shape(self) -> bool:
        return bool(SHAPE_START.match(self.scanner.text, self.scanner.skip()))

    def _read_operands(self) -> tuple[Instruction, ...]:
        scanner = self.scanner
        operands: list[Instruction] = []
        scanner.expect("(")
        while not scanner.accept(")"):
            if operands and not scanner.peek(","):
                raise scanner.expected("',' or ')'")
            while scanner.accept(","):  # XLA skips any that are spare.
                pass
            if scanner.accept(")"):
                break
            declared, layout = read_shape(scanner) if self._at_shape() else (None, None)
            start = scanner.skip()
            name = scanner.name("an operand")
            if scanner.peek("("):
                scanner.position = start
                operands.append(self._read_inline_operand(declared, layout))
                continue
            if name not in self.named:
                raise scanner.error(
                    f"%{name} is not defined", start, f"define it earlier in {self.name}"
                )
            operand = self.named[name]
            while scanner.accept("#"):  # Short for a get-tuple-element.
                with scanner.blaming(start):
                    operand = self._emit(ops.GetTupleElement(self._read_index()), operand)
            is_late = operand in self.late_calls
            if declared and declared.static is not operand.shape.static and not is_late:
                error = ShapeError(f"%{name} is {operand.shape}, but is written as {declared}")
                raise scanner.place(error, start)
            operands.append(operand)
        return tuple(operands)

    def _read_index(self) -> int:
        if found := self.scanner.match(_INDEX):
            return int(found[0])
        raise self.scanner.expected("the index of a tuple's element")

    def _read_inline_operand(self, shape: Shape | None, layout: Layout) -> Instruction:
        with self.scanner.blaming(self.scanner.position):
            self.depth = _deeper(self.depth)
        operand = self._read_definition(None, shape, layout)
        self.depth -= 1
        return operand

    def _read_inline_computation(self, body: str) -> Computation:
        name = f"inline.{self.depth}.{len(self.computations)}"
        reader = _Reader(name + body, "", _deeper(self.depth))
        reader.computations, reader.locations = self.computations, self.locations
        return reader._read_computation()

    def _make_op(
        self,
        opcode: str,
        arguments: str,
        attributes: dict[str, str],
        shape: Shape | None,
        layout: Layout,
        operands: tuple[Instruction, ...],
    ) -> Op:
        if opcode in _LEAVES:
            if shape is None:
                raise ParseError(f"a {opcode} needs its shape before the opcode")
            return _leaf(opcode, arguments, shape)
        if not is_opcode(opcode):
            wrapped, _, phase = opcode.rpartition("-")
            if is_opcode(wrapped) and phase in ("update", "done"):
                return ops.AsyncDone() if phase == "done" else ops.AsyncUpdate()
            if is_opcode(wrapped) and phase == "start" and shape and len(shape.elements) > 1:
                op = self._make_op(wrapped, "", attributes, shape.elements[1], None, operands)
                return async_start(op, operands, shape)
        op = read_op(opcode, attributes)(shape, operands, self._find_computation)
        if isinstance(op, ops.Bitcast) and operands:
            return loose_forms.bitcast(op, operands[0], layout)
        return op

    def _find_computation(self, name: str) -> Computation:
        if name.startswith("{"):
            return self._read_inline_computation(name)
        if name == self.name:
            raise LimitError(f"computation {name} calls itself", fix="use a while loop")
        if name not in self.computations:
            raise ParseError(
                f"computation {name[:80]} is not defined",
                fix="define it before the computation that calls it; calls cannot form a cycle",
            )
        return self.computations[name]

    def _emit(self, op: Op, *operands: Instruction) -> Instruction:
        name = self._implicit_name()
        self.instructions.append(Instruction(op, operands, _checked_shape(op, operands), name))
        return self.instructions[-1]

    def _implicit_name(self) -> str:
        return f"implicit.{len(self.instructions)}"


def _leaf(opcode: str, arguments: str, shape: Shape) -> Op:
    if opcode == "constant":
        return ops.Constant(parse_value(arguments, shape.static), shape.static)
    try:
        return ops.Parameter(INT.read(COMMENT.sub("", arguments)), shape)
    except ValueError:
        raise ParseError(f"{arguments[:40]!r} is not a parameter number") from None


def _plain_leaf(opcode: str, arguments: str, shape_text: str) -> _Typed:
    shape, layout = parse_shape(shape_text)
    op = _leaf(opcode, arguments, shape)
    is_sound = not shape.is_tuple and (opcode == "constant" or arguments.isdigit())
    return op, shape if is_sound else _checked_shape(op, (), shape), layout


def _plain_op(opcode: str, attributes: str) -> OpMaker:
    if not is_opcode(opcode):
        raise ParseError("an old, asynchronous or unknown op")
    return read_op(opcode, _plain_attributes(attributes))


def _plain_attributes(text: str) -> dict[str, str]:
    attributes = parse_attributes(text) if text else {}
    if "metadata" in attributes or "/*" in text:
        raise ParseError("unusual metadata, or a comment that may outlast the line")
    return attributes


# Programs share most of these, so the process keeps the short ones.
_kept_leaf, _kept_op = lru_cache(1024)(_plain_leaf), lru_cache(1024)(_plain_op)


def _deeper(depth: int) -> int:
    if depth == limits.MAX_TEXT_DEPTH:
        raise LimitError(
            f"definitions nest deeper than the limit of {limits.MAX_TEXT_DEPTH}",
            fix="define the inner ones first, and refer to them by name",
        )
    return depth + 1


def _checked_shape(op: Op, operands: tuple[Instruction, ...], shape: Shape | None = None) -> Shape:
    inferred = infer_shape(op, list(map(_shape_of, operands)))
    if shape is not inferred and shape and inferred.static is not shape.static:
        raise ShapeError(
            f"{op.opcode}: the result is {inferred}, but is declared as {shape}",
            fix=f"declare it as {inferred}",
        )
    return shape or inferred


def _needs_partitioning(text: str, attributes: dict[str, str], entry: Computation) -> bool:
    """Shardings outlive XLA's partitioner, which marks its work by renaming the entry."""
    if "_spmd" in entry.name or attributes.get("is_scheduled") == "true":
        return False
    has_mesh = "xla.sdy.meshes" in attributes.get("frontend_attributes", "")
    return has_mesh or "sharding={devices=" in text


def _count(attributes: dict[str, str], name: str) -> int:
    if (text := attributes.get(name)) is None:
        return 1
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise ParseError(f"{name}={text[:40]} is not a positive number")
    return int(text)
