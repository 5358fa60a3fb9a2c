// hlite._cpu.compiler: the inner loops of reading and compiling.
#include "compiler/module.h"

PYBIND11_MODULE(compiler, module) {
  using namespace hlite::compiler;
  bind_shapes(module);
  bind_walks(module);
  bind_mlir(module);
  bind_mlir_values(module);
  bind_emitting(module);
  bind_views(module);
  bind_strips(module);
  bind_plan_writer(module);
}
