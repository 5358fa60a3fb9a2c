// Python's side of the PJRT plugin: it compiles, runs host steps, and hears of signals.
#pragma once

#include <pybind11/pybind11.h>

namespace hlite {

void bind_pjrt(pybind11::module_& module);

}  // namespace hlite
