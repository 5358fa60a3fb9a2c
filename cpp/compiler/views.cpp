#include "compiler/views.h"

#include "compiler/module.h"

namespace hlite::compiler {

py::handle home_of(py::handle buffer) {
  const Slot& shared = once<BufferClass>().shared;
  py::handle home = shared(buffer);
  if (home.is_none()) return buffer;
  while (!shared(home).is_none()) home = shared(home);
  shared.set(buffer, home);  // So that the next search is short.
  return home;
}

static py::object shared_home_of(py::handle buffer) { return share(home_of(buffer)); }

void bind_views(py::module_& module) { define<shared_home_of>(module, "home_of"); }

}  // namespace hlite::compiler
