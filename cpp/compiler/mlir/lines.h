// Programs repeat a few kinds of line, so the process keeps the forms of those that it read last.
//
// A line's form follows from its text alone, less the names of its values and its location.
#pragma once

#include "compiler/mlir/scanner.h"

namespace hlite::compiler {

class Line {
 public:
  // The line at the scanner, if it is short, uses no alias, and is no part of a longer operation.
  static std::optional<Line> at(const Scanner& scanner);

  // The operation, if the form of such a line is known. Null otherwise.
  py::object recall() const;
  // Keeps the form of an operation that was read from here, if it was exactly this line.
  void remember(py::handle operation, size_t operation_end) const;

  size_t end = 0;  // Where the next token starts.

 private:
  size_t start_ = 0;
  py::object skeleton_, location_;
  py::list names_;
};

py::object new_operation(py::handle form, py::handle results, py::handle operands, size_t position,
                         py::handle location, py::handle regions);

}  // namespace hlite::compiler
