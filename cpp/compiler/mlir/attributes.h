// MLIR's own attributes, as Python values. Python reads those of dialects, and constants' elements.
#pragma once

#include "compiler/mlir/scanner.h"

namespace hlite::compiler {

py::object new_attributes();

// Lists become tuples. Symbols, enumerators and attributes of no use to us become text.
py::object read_attribute(Scanner& scanner);

// Where no other ':' can follow, a string or a dialect's attribute may have a type.
py::object read_typed_attribute(Scanner& scanner);

// `name = value`. A name without a value is true.
void read_entry(Scanner& scanner, py::handle attributes);

// `{name = value, ...}`, or the same in other brackets.
void read_entries(Scanner& scanner, py::handle attributes, char opener = '{');
py::object read_dictionary(Scanner& scanner, char opener = '{');

}  // namespace hlite::compiler
