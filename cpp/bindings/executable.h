// An executable as Python calls it: NumPy arrays in, NumPy arrays out, and the GIL released
// between.
#pragma once

#include <pybind11/pybind11.h>

#include "runtime/executable.h"

namespace hlite {

void bind_executable(pybind11::module_& module);

// For other clients. `object` is a `core.Executable`, and the caller holds the GIL.
const Executable& executable_in(pybind11::handle object);
void call_import_of(pybind11::handle object, int64_t function, std::span<const View> inputs,
                    std::span<const View> outputs, const Frame& frame);

}  // namespace hlite
