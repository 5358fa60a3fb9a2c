"""Reads StableHLO's portable bytecode, alone or in a serialized `jax.export`, as a syntax tree."""

import struct
from collections.abc import Sequence

from hlite.support.errors import Error, LimitError
from hlite.support.files import BYTECODE_MAGIC
from hlite.text.bytecode.container import Container
from hlite.text.bytecode.operations import OperationReader
from hlite.text.bytecode.places import Places
from hlite.text.bytecode.stream import damaged
from hlite.text.stablehlo.locations import Locations
from hlite.text.stablehlo.module import Syntax
from hlite.text.stablehlo.quantized import with_storage_types
from hlite.text.stablehlo.syntax import Operation


def read_binary(data: memoryview, filename: str) -> Syntax:
    """Constants that are aligned stay views of `data`."""
    try:
        if data[: len(BYTECODE_MAGIC)] == BYTECODE_MAGIC:
            return _read_bytecode(data, filename)
        from hlite.text.bytecode.exports import Export

        export = Export(data)
        return export.applied_to(_read_bytecode(export.bytecode, filename))
    except Error as error:
        raise error.at(filename) from None
    except (IndexError, struct.error):
        raise damaged("it refers to a part that it lacks").at(filename) from None
    except RecursionError:
        raise LimitError("regions, types or attributes nest too deeply", place=filename) from None


def _read_bytecode(data: memoryview, filename: str) -> Syntax:
    file = Container(data)
    reader = OperationReader(file)
    operations: Sequence[Operation] = reader.top_level()
    if reader.entries.has_quantized_types:
        operations = with_storage_types(operations)
    locations = Locations(reader.entries.location_aliases())
    is_sharded = any(
        dialect == "sdy" and name == "mesh" for dialect, name, _ in file.op_names
    ) or any(each.startswith("{devices=") or "sdy.mesh" in each for each in file.strings)
    return Syntax(operations, {}, locations, Places(filename, operations, locations), is_sharded)
