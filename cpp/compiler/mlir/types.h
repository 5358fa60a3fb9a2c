// The syntax of MLIR's types. hlite.text.stablehlo.types says what each means.
#pragma once

#include "compiler/mlir/scanner.h"

namespace hlite::compiler {

// Gives `where` unless a type such as `f32`, `ui8` or `index` starts there.
size_t past_scalar_type(const Scanner& scanner, size_t where);

py::object read_type(Scanner& scanner);
py::list read_types(Scanner& scanner);  // One type, or a list of them in parentheses.

// `(operands) -> results`.
bool sees_function_type(Scanner& scanner);
py::tuple read_function_type(Scanner& scanner);

}  // namespace hlite::compiler
