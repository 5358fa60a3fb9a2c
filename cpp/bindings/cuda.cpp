// hlite._cuda.executor: the CUDA executor, device memory and NVRTC.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>

#include "bindings/dlpack.h"
#include "bindings/errors.h"
#include "cuda/compiler.h"
#include "cuda/executable.h"

namespace py = pybind11;

namespace hlite::cuda {
namespace {

// Whatever may wait for the GPU lets other Python threads run meanwhile.
struct OnDevice {
  ReleasedGil released;
  Current current;
};

void translate_cuda_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemory& error) {
    set_error("LimitError", error.what());
  }
}

void require_fit(const DeviceMemory& memory, const py::array& array) {
  require(array.nbytes() == memory.bytes && (array.flags() & py::array::c_style),
          "an array does not fit its device memory");
}

void upload_array(const DeviceMemory& memory, const py::array& array) {
  require_fit(memory, array);
  const void* from = array.data();
  const OnDevice on_device;
  upload(memory.address, from, memory.bytes);
}

void download_array(const DeviceMemory& memory, py::array array) {
  require_fit(memory, array);
  void* to = array.mutable_data();
  const OnDevice on_device;
  download(to, memory.address, memory.bytes);
}

DeviceMemory copied(const DeviceMemory& memory) {
  DeviceMemory fresh = DeviceMemory::allocate(memory.bytes);
  copy(fresh.address, memory.address, memory.bytes);
  synchronize();  // The original may belong to another library.
  return fresh;
}

class MemoryExecutable {
 public:
  using Words = py::array_t<int64_t, py::array::c_style>;

  MemoryExecutable(const Words& words, std::vector<DeviceMemory> constants,
                   std::vector<py::function> imports, const std::string& cubin,
                   const std::vector<std::string>& kernel_names, double timeout_seconds,
                   uint32_t rank)
      : constants_(std::move(constants)), imports_(std::move(imports)) {
    PlanSource source{{words.data(), static_cast<size_t>(words.size())}, {}};
    for (const DeviceMemory& constant : constants_) {
      source.constants.emplace_back(as_pointer(constant.address), constant.bytes);
    }
    const OnDevice on_device;
    executable_.emplace(source, RunOptions{.timeout_seconds = timeout_seconds, .rank = rank},
                        Module(cubin, kernel_names));
  }

  // Device memory has no type. Each is taken as the array that its size fits.
  std::vector<DeviceMemory> run(const std::vector<DeviceMemory>& memories) const {
    const std::vector<plan::Parameter>& parameters = executable_->signature().parameters;
    require(memories.size() == parameters.size(), "a call has the wrong arguments");
    std::vector<Argument> arguments;
    for (const DeviceMemory& memory : memories) {
      const plan::Array& array = parameters[arguments.size()].array;
      require(memory.bytes == bytes_of(array), "a buffer has the wrong size");
      arguments.push_back({array.type, array.dims, as_pointer(memory.address), true});
    }
    Call call(imports_, memories);
    executable_->run(arguments, call);
    return std::move(call.results);
  }

 private:
  struct Call final : Client {
    Call(const std::vector<py::function>& functions, const std::vector<DeviceMemory>& memories)
        : imports(functions), arguments(memories) {}

    std::byte* new_result(int64_t, int64_t bytes) override {
      return as_pointer(results.emplace_back(DeviceMemory::allocate(bytes)).address);
    }
    void result_is_argument(int64_t, int64_t argument) override {
      results.push_back(arguments[argument]);
    }
    void poll() override { on_device.released.raise_pending_signal(); }

    // The function borrows the plan's memory, and must not keep it.
    void call_import(int64_t function, std::span<const View> inputs, std::span<const View> outputs,
                     const Frame& frame) override {
      std::vector<DeviceMemory> borrowed;
      for (const std::span<const View> views : {inputs, outputs}) {
        for (const View& view : views) {
          borrowed.push_back({as_address(frame.data(view)), view.size() * view.width(), nullptr});
        }
      }
      on_device.released.with_gil(
          [&] { call_python(imports.at(function), py::make_tuple(borrowed)); });
    }

    const std::vector<py::function>& imports;
    const std::vector<DeviceMemory>& arguments;
    std::vector<DeviceMemory> results;
    const OnDevice on_device;
  };

  std::vector<DeviceMemory> constants_;
  std::vector<py::function> imports_;
  std::optional<DeviceExecutable> executable_;
};

py::bytes compile_to_bytes(const std::string& source, const std::vector<std::string>& options) {
  const std::string cubin = [&] {
    const ReleasedGil released;
    return compile(source, options);
  }();
  return cubin;
}

void bind(py::module_& module) {
  module.def("set_library_folders", &set_library_folders);
  module.def("compiler_version", &compiler_version);
  module.def("compile", &compile_to_bytes);
  module.def("device", &Device::instance, py::return_value_policy::reference);
  module.def("allocate", &DeviceMemory::allocate, py::call_guard<Current>());
  module.def("synchronize", &synchronize, py::call_guard<OnDevice>());

  py::class_<Device>(module, "Device", py::module_local())
      .def_readonly("name", &Device::name)
      .def_readonly("architecture", &Device::architecture)
      .def_readonly("memory_bytes", &Device::memory_bytes)
      .def_property_readonly("stream", [](const Device& device) {
        return reinterpret_cast<uintptr_t>(device.stream);
      });
  py::class_<DeviceMemory>(module, "Memory", py::module_local())
      .def_readonly("address", &DeviceMemory::address)
      .def_readonly("bytes", &DeviceMemory::bytes)
      .def("upload", &upload_array)
      .def("download", &download_array)
      .def("copy", &copied, py::call_guard<OnDevice>());
  py::class_<MemoryExecutable>(module, "Executable", py::module_local())
      .def(py::init<const MemoryExecutable::Words&, std::vector<DeviceMemory>,
                    std::vector<py::function>, const std::string&, const std::vector<std::string>&,
                    double, uint32_t>())
      .def("run", &MemoryExecutable::run);
  bind_dlpack(module);
}

}  // namespace
}  // namespace hlite::cuda

PYBIND11_MODULE(executor, module) {
  py::dtype::of<int64_t>();  // Finds NumPy now, for the reason given in core.cpp.
  py::register_local_exception_translator(hlite::translate_error);
  py::register_local_exception_translator(hlite::cuda::translate_cuda_error);
  hlite::cuda::bind(module);
}
