"""Decodes `metadata={...}`, through the stack-frame tables of newer dumps."""

import re
from functools import cached_property

from hlite.ir.metadata import MOST_FRAMES, Frame, Source, source_with_stack
from hlite.text.attributes import unquote
from hlite.text.scanner import ANY_STRING, COMMENT, GAP, STRING, Scanner

_TABLE_NAMES = "FileNames", "FunctionNames", "FileLocations", "StackFrames"
_ROW = rf"([0-9]++){GAP}({STRING}|\{{(?:[^{{}}/]++|{COMMENT.pattern})*+\}})"
_TABLE = rf"({'|'.join(_TABLE_NAMES)})(?![\w.\-]|{GAP}[{{(])((?:{GAP}{_ROW})*+)"
_FIELD = rf"(?<!\w)(\w++)\s*+=\s*+({ANY_STRING}|\w++)"


class Locations:
    """The tables of one module, by name. They stay text until an instruction's source is asked."""

    def __init__(self) -> None:
        self._tables: dict[str, str] = {}

    def read_table(self, scanner: Scanner) -> bool:
        """Takes the table here, if there is one."""
        found = scanner.match(re.compile(_TABLE)) if scanner.peek(_TABLE_NAMES) else None
        if found:
            self._tables[found[1]] = found[2]
        return bool(found)

    @cached_property
    def _rows(self) -> dict[tuple[str, str | None], str]:
        return {
            (table, key): row
            for table, text in self._tables.items()
            for key, row in re.findall(_ROW, text)
        }

    def _record(self, table: str, key: str | None) -> dict[str, str]:
        return dict(re.findall(_FIELD, self._rows.get((table, key), "")))

    def decode(self, metadata: str) -> Source:
        fields = dict(re.findall(_FIELD, metadata))
        op_name, stack = _string(fields.get("op_name", "")), self._stack(fields)
        own = stack[0] if stack else Frame("", "", 0)
        file = _string(fields["source_file"]) if "source_file" in fields else own.file
        line = _number(fields["source_line"]) if "source_line" in fields else own.line
        if (file, line) == own[1:]:
            return source_with_stack(op_name, stack)
        return Source(op_name, file, line)

    def _stack(self, fields: dict[str, str]) -> tuple[Frame, ...]:
        frames: list[Frame] = []
        number = _number(fields.get("stack_frame_id", ""))
        while number in self._frames and len(frames) < MOST_FRAMES:
            frame, caller = self._frames[number]
            frames.append(frame)
            number = caller if caller < number else 0
        return tuple(frames)

    @cached_property
    def _frames(self) -> dict[int, tuple[Frame, int]]:
        """Each frame by its number, with that of its caller."""
        # The first has no caller. Some releases of XLA print each caller's number one too high.
        excess = _number(self._record("StackFrames", "1").get("parent_frame_id", ""))
        frames = {}
        for table, key in self._rows:
            if table == "StackFrames" and (number := _number(key or "")):
                row = self._record(table, key)
                place = self._record("FileLocations", row.get("file_location_id"))
                frame = Frame(
                    _string(self._rows.get(("FunctionNames", place.get("function_name_id")), "")),
                    _string(self._rows.get(("FileNames", place.get("file_name_id")), "")),
                    _number(place.get("line", "")),
                )
                frames[number] = frame, _number(row.get("parent_frame_id", "")) - excess
        return frames


def _number(text: str) -> int:
    return int(text[:18]) if text.isdecimal() else 0


def _string(text: str) -> str:
    return unquote(text) if text.startswith(('"', "'")) else ""
