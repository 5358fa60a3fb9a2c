#include "bindings/pjrt.h"

#include <pybind11/stl.h>

#include <mutex>
#include <tuple>

#include "bindings/executable.h"
#include "bindings/gil.h"
#include "pjrt/program.h"
#include "pjrt/table.h"

namespace py = pybind11;

namespace hlite {
namespace {

using namespace pjrt;

py::handle hooks;  // The module hlite.jax.hooks.

// jaxlib would turn an error into one of its own. So the call returns, and the main thread raises
// this before it does anything with the results.
[[noreturn]] void raise_after_the_call(const py::error_already_set& error) {
  const auto raise = [](void* held) {
    const auto value = py::reinterpret_steal<py::object>(static_cast<PyObject*>(held));
    PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(value.ptr())), value.ptr());
    return -1;
  };
  if (Py_AddPendingCall(raise, error.value().inc_ref().ptr()) == 0) throw Interrupted();
  error.value().dec_ref();
  throw Failure(pjrt::abi::Error_Code::INTERNAL, error.what());
}

[[noreturn]] void fail_with(const py::error_already_set& error) {
  if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
  const py::object described = call_python(hooks.attr("describe"), py::make_tuple(error.value()));
  const auto [code, message] = described.cast<std::pair<int, std::string>>();
  throw Failure(static_cast<pjrt::abi::Error_Code>(code), message);
}

// Runs `body` with the GIL, from any thread.
template <class Body>
auto in_python(const Body& body) {
  const HeldGil gil;
  try {
    return body();
  } catch (const py::error_already_set& error) {
    fail_with(error);
  }
}

// jaxlib destroys programs on any thread and under its own locks, where waiting for the GIL could
// be for ever. Such a thread leaves its object for the next one that has the GIL.
class Orphans {
 public:
  static void drop(py::object object) {
    if (!Py_IsInitialized()) return void(object.release());
    {
      const std::lock_guard lock(instance().mutex_);
      instance().objects_.push_back(std::move(object));
    }
    if (PyGILState_Check()) clear();
  }

  static void clear() {
    const py::error_scope pending_exception;
    std::vector<py::object> objects;
    const std::lock_guard lock(instance().mutex_);
    objects.swap(instance().objects_);
  }

 private:
  static Orphans& instance() {
    static auto* const orphans = new Orphans;
    return *orphans;
  }

  std::mutex mutex_;
  std::vector<py::object> objects_;
};

// Wraps a `hlite.jax.programs.Program`.
class PythonProgram final : public Program {
 public:
  explicit PythonProgram(py::object program)
      : program_(std::move(program)),
        core_(program_.attr("executable")),
        executable_(executable_in(core_)) {
    name = program_.attr("name").cast<std::string>();
    fingerprint = program_.attr("fingerprint").cast<std::string>();
    device_ids = program_.attr("device_ids").cast<std::vector<int>>();
    device_assignment = program_.attr("device_assignment").cast<std::string>();
    parameters = ports(executable_.signature().parameters, program_.attr("parameters"));
    results = ports(executable_.signature().results, program_.attr("results"));
  }
  ~PythonProgram() override { Orphans::drop(std::move(program_)); }

  const Executable& executable() const override { return executable_; }

  void poll() const override {
    const HeldGil gil;
    try {
      check_signals();
    } catch (const py::error_already_set& error) {
      raise_after_the_call(error);
    }
  }

  void call_import(int64_t function, std::span<const View> inputs, std::span<const View> outputs,
                   const Frame& frame) const override {
    in_python([&] {
      try {
        call_import_of(core_, function, inputs, outputs, frame);
      } catch (const py::error_already_set& error) {
        const py::tuple raised = py::make_tuple(error.value());
        if (!call_python(hooks.attr("is_interruption"), raised).cast<bool>()) throw;
        raise_after_the_call(error);
      }
    });
  }

  std::string text() const override { return ask<std::string>("text"); }
  std::string serialize() const override { return ask<std::string>("serialize"); }
  std::map<std::string, float> costs() const override {
    return ask<std::map<std::string, float>>("costs");
  }

 private:
  template <class Answer>
  Answer ask(const char* method) const {
    return in_python(
        [&] { return call_python(program_.attr(method), py::tuple()).cast<Answer>(); });
  }

  template <class Declared>
  std::vector<Port> ports(const std::vector<Declared>& declared, const py::list& placements) const {
    using Numbers = std::vector<int64_t>;
    if (placements.size() != declared.size()) refuse("an array has no placement");
    std::vector<Port> made;
    for (const py::handle placement : placements) {
      auto [is_token, memory_kind, sharding, cuts, tiles, is_unreduced] =
          placement.cast<std::tuple<bool, std::string, std::string, Numbers, Numbers, bool>>();
      made.emplace_back(declared[made.size()].array,
                        Placement{is_token, memory_kind, sharding, cuts, tiles, is_unreduced},
                        device_ids.size());
    }
    return made;
  }

  py::object program_;
  py::handle core_;  // Which `program_` keeps.
  const Executable& executable_;
};

template <class... Texts>
std::shared_ptr<const Program> program_from(const char* hook, Texts... texts) {
  return in_python([&] {
    Orphans::clear();
    const py::tuple arguments = py::make_tuple(py::bytes(texts)...);
    return std::make_shared<PythonProgram>(call_python(hooks.attr(hook), arguments));
  });
}

py::capsule pjrt_api(py::object given_hooks) {
  hooks = given_hooks.release();
  set_compiler({[](auto code, auto options) { return program_from("compile", code, options); },
                [](auto serialized) { return program_from("deserialize", serialized); }});
  return py::capsule(api(), "pjrt_c_api");
}

}  // namespace

void bind_pjrt(py::module_& module) { module.def("pjrt_api", &pjrt_api); }

}  // namespace hlite
