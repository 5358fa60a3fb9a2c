// hlite._cpu.core: the runtime, for Python.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "bindings/errors.h"
#include "bindings/executable.h"
#include "bindings/pjrt.h"
#include "native/machine.h"
#include "runtime/container.h"
#include "runtime/isa.h"
#include "runtime/lapack.h"
#include "runtime/memory_limit.h"
#include "runtime/processors.h"

namespace py = pybind11;

namespace {

// The fields of a MemoryLimit.
using LimitRow = std::tuple<int64_t, std::string, int64_t, py::bytes, std::string>;

std::vector<LimitRow> memory_limits(const py::bytes& root) {
  std::vector<LimitRow> rows;
  for (const auto& [bytes, owner, swap_bytes, file, key] : hlite::memory_limits(root)) {
    rows.emplace_back(bytes, owner, swap_bytes, file, key);
  }
  return rows;
}

void set_memory_limits(const std::vector<LimitRow>& rows) {
  std::vector<hlite::MemoryLimit> limits;
  for (const auto& [bytes, owner, swap_bytes, file, key] : rows) {
    limits.push_back({bytes, owner, swap_bytes, file, key});
  }
  hlite::set_memory_limits(std::move(limits));
}

// The last two are the addresses of C functions, or 0.
void provide_lapack(const std::map<std::string, py::capsule>& routines, uintptr_t thread_count,
                    uintptr_t set_thread_count) {
  hlite::LapackLibrary library{{},
                               reinterpret_cast<int (*)()>(thread_count),
                               reinterpret_cast<void (*)(int)>(set_thread_count)};
  for (const auto& [name, capsule] : routines) library.routines[name] = capsule.get_pointer();
  hlite::provide_lapack(std::move(library));
}

}  // namespace

PYBIND11_MODULE(core, module) {
  // pybind11 lets go of the GIL when it first looks for NumPy. Python's exit waits for this import.
  py::dtype::of<int64_t>();
  py::register_local_exception_translator(hlite::translate_error);
  hlite::bind_executable(module);
  hlite::bind_pjrt(module);
  module.def("supported_isas", &hlite::supported_isas);
  module.def("active_isa", &hlite::active_isa);
  module.def("loop_names", &hlite::loop_names);
  module.def("native_code", [] {
    return hlite::active_isa() == "baseline" ? "" : hlite::native::machine_family();
  });
  module.def("usable_processors", &hlite::usable_processors);
  module.def("quota_cores", &hlite::quota_cores);
  module.def("default_threads", &hlite::default_threads);
  module.def("memory_limits", &memory_limits);
  module.def("make_room", &hlite::make_room);
  module.def("provide_lapack", &provide_lapack);
  module.def("set_memory_limits", &set_memory_limits);
}
