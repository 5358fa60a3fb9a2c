// hlite._cpu.compiler: the inner loops of reading and compiling.
#include "compiler/module.h"

PYBIND11_MODULE(compiler, module) {
  using namespace hlite::compiler;
  bind_mlir(module);
  bind_views(module);
  bind_strips(module);
  bind_plan_writer(module);
}
