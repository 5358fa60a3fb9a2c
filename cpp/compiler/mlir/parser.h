// Reads MLIR's structure: operations, regions, aliases and resources.
#pragma once

#include "compiler/mlir/attributes.h"
#include "compiler/mlir/types.h"

namespace hlite::compiler {

// An operation while it is read. See `Form` and `Operation` in hlite.text.stablehlo.syntax.
struct Draft {
  py::object name;
  py::list results, groups, operands;
  size_t result_count = 0;
  py::object attributes = new_attributes();
  py::object operand_types = py::none(), result_types = py::tuple(), regions = py::tuple();
};

class Parser {
 public:
  explicit Parser(Scanner& scanner) : scanner(scanner) {}

  py::list file();  // The operations at the top level.

  // `{ operations }`. Its arguments are given, or follow a block label.
  py::object region(py::list arguments = py::list());
  // What hlite does not support is an error only in a function that is to run.
  py::object function_body(py::list arguments = py::list());

  py::str value();                // The name of a value, without its `%`.
  py::list values();              // In parentheses.
  py::list arguments();           // `(%name: type {attributes} loc(...), ...)`.
  py::list types();               // With commas between them.
  void attributes(Draft& draft);  // Adds the dictionary here, if there is one.
  void function_type(Draft& draft);

  Scanner& scanner;
  py::list locations;  // The line of each location's alias, unread.
  py::dict resources;

 private:
  void define_alias();
  void resource_entry();
  py::object operation();
  py::object recalled_operation();
  void results(Draft& draft);
  void generic_syntax(Draft& draft);
  bool sees_location() const;
  py::str location();  // What `loc(...)` encloses, or nothing.
};

// Reads what follows the name of an op in its pretty syntax, up to its location.
void read_pretty_syntax(Parser& parser, Draft& draft);

}  // namespace hlite::compiler
