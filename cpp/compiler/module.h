// The parts of hlite._cpu.compiler, which hlite/support/compiler.pyi describes.
#pragma once

#include "compiler/objects.h"

namespace hlite::compiler {

void bind_shapes(py::module_& module);
void bind_walks(py::module_& module);
void bind_mlir(py::module_& module);
void bind_mlir_values(py::module_& module);
void bind_emitting(py::module_& module);
void bind_views(py::module_& module);
void bind_strips(py::module_& module);
void bind_plan_writer(py::module_& module);

template <class... Arguments>
constexpr size_t arity_of(py::object (*)(Arguments...)) {
  return sizeof...(Arguments);
}

// `module.def` for a function of handles. It skips pybind11's overloads and conversions.
template <auto function>
void define(py::module_& module, const char* name) {
  constexpr size_t kArity = arity_of(function);
  constexpr auto entry = [](PyObject*, PyObject* const* given, ssize_t count) -> PyObject* {
    try {
      if (count != kArity) throw py::type_error("wrong number of arguments");
      return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        return function(given[kIndex]...).release().ptr();
      }(std::make_index_sequence<kArity>());
    } catch (py::error_already_set& error) {
      error.restore();
    } catch (const py::builtin_exception& error) {
      error.set_error();
    } catch (const std::bad_alloc&) {
      PyErr_NoMemory();
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
  };
  static PyMethodDef definition = {
      name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+entry)), METH_FASTCALL,
      nullptr};
  module.add_object(name, own(PyCFunction_New(&definition, nullptr)));
}

}  // namespace hlite::compiler
