#!/usr/bin/env python3
"""Compares cpp/pjrt/abi.h with XLA's own headers, as the compiler lays both out.

    pip download --no-deps tensorflow-cpu && scripts/check_pjrt_abi.py tensorflow_cpu-*.whl

It needs pyelftools and GCC on Linux.
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

OURS = Path(__file__).resolve().parents[1] / "cpp/pjrt/abi.h"
HEADERS = ["pjrt_c_api.h", "pjrt_c_api_layouts_extension.h", "pjrt_c_api_shardings_extension.h"]
TABLES = {"Layouts": "PJRT_Layouts_Extension", "Shardings": "PJRT_Shardings_Extension"}
FORMS = {"Text", "Record"}  # Ours alone, as all templates are.

Entry = Any
Field = tuple[int, int, bool]  # The offset, the size, and whether it is a pointer.


def debug_entries(source: str, folder: Path) -> dict[str, Entry]:
    """The structs, enums and their aliases, by name."""
    output = folder / f"{len(source)}.o"
    flags = ["-xc++", "-std=c++20", "-c", "-g", "-fno-eliminate-unused-debug-types"]
    command = ["g++", *flags, "-I", str(folder), "-o", str(output), "-"]
    subprocess.run(command, input=source.encode(), check=True)
    (unit,) = ELFFile(output.open("rb")).get_dwarf_info().iter_CUs()
    kinds = "DW_TAG_structure_type", "DW_TAG_enumeration_type", "DW_TAG_typedef"
    return {name_of(each): resolved(each) for each in unit.iter_DIEs() if each.tag in kinds}


def value(entry: Entry, attribute: str, default: Any = None) -> Any:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return default if found is None else found.value


def name_of(entry: Entry) -> str:
    return value(entry, "name", b"").decode()


def resolved(entry: Entry) -> Entry:
    while entry.tag in ("DW_TAG_typedef", "DW_TAG_const_type") and value(entry, "type"):
        entry = entry.get_DIE_from_attribute("DW_AT_type")
    return entry


def members(entry: Entry, start: int = 0) -> Iterator[tuple[str, int, Entry]]:
    """Each member and base at any depth: its name, its offset and its type."""
    for child in entry.iter_children():
        if child.tag in ("DW_TAG_member", "DW_TAG_inheritance") and not value(child, "declaration"):
            offset = start + value(child, "data_member_location", 0)
            own = resolved(child.get_DIE_from_attribute("DW_AT_type"))
            yield name_of(child), offset, own
            yield from members(own, offset)


def fields(entry: Entry) -> set[Field]:
    leaves = [(at, own) for _, at, own in members(entry) if not any(members(own))]
    return {(at, value(own, "byte_size"), own.tag == "DW_TAG_pointer_type") for at, own in leaves}


def struct_faults(name: str, ours: Entry, theirs: Entry) -> Iterator[str]:
    for offset, size, _ in sorted(fields(ours) - fields(theirs)):
        yield f"{name}: XLA has no such field of {size} bytes at {offset}"
    end = max(offset + size for offset, size, _ in fields(ours))
    for offset in sorted(
        {x[0] for x in fields(theirs) if x[0] < end} - {x[0] for x in fields(ours)}
    ):
        yield f"{name}: we lack the field at {offset}"
    places = {(member, offset) for member, offset, _ in members(theirs)}
    for child in ours.iter_children():
        place = name_of(child), value(child, "data_member_location")
        if child.tag == "DW_TAG_member" and place not in places:
            yield f"{name}: XLA has no {place[0]} at {place[1]}"


def enum_faults(name: str, ours: Entry, theirs: Entry) -> Iterator[str]:
    numbers = {name_of(each): value(each, "const_value") for each in theirs.iter_children()}
    prefixes = f"PJRT_{name}_", f"PJRT_{name.removesuffix('_Type')}_"
    for each in ours.iter_children():
        found = [numbers.get(prefix + name_of(each)) for prefix in prefixes]
        if value(each, "const_value") not in found:
            yield f"{name}: {name_of(each)} has another number"


def slot_faults(name: str, slot: int, theirs: dict[str, Entry]) -> Iterator[str]:
    table = theirs[TABLES.get(name.partition("_")[0], "PJRT_Api")]
    functions = [x for x in map(name_of, table.iter_children()) if x.startswith("PJRT_")]
    if functions[slot : slot + 1] != [f"PJRT_{name}"]:
        yield f"{name} is not in slot {slot}"


def main(wheel: str) -> int:
    text = OURS.read_text()
    declared = re.findall(
        r"^(struct|enum class) (\w+)(?: :\s+\w+<(\d+))?[^;]*?\{", text, re.MULTILINE
    )
    templates = set(re.findall(r"^template .*\nstruct (\w+)", text, re.MULTILINE))
    declared = [each for each in declared if each[1] not in templates | FORMS]
    with tempfile.TemporaryDirectory() as name, zipfile.ZipFile(wheel) as archive:
        folder = Path(name)
        (folder / "xla/pjrt/c").mkdir(parents=True)
        for header in (f"xla/pjrt/c/{each}" for each in HEADERS):
            (folder / header).write_bytes(archive.read(f"tensorflow/include/{header}"))
        theirs = debug_entries("".join(f'#include "xla/pjrt/c/{x}"\n' for x in HEADERS), folder)
        ours = debug_entries(f'#include "{OURS}"', folder)
        faults = []
        for kind, name, slot in declared:
            compare = struct_faults if kind == "struct" else enum_faults
            faults += compare(name, ours[name], theirs[f"PJRT_{name}{'_Args' if slot else ''}"])
            faults += slot_faults(name, int(slot), theirs) if slot else ()
    print(*faults, f"{len(declared)} declarations, {len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
