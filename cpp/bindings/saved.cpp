// hlite._cpu.saved: the reader of .hlite files that the C library has, for Python.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/errors.h"
#include "saved/saved_file.h"

namespace py = pybind11;

namespace hlite {
namespace {

using Extent = std::pair<int64_t, int64_t>;  // An offset in the file, and a length.

class BufferFile {
 public:
  explicit BufferFile(const py::buffer& buffer)
      : buffer_(buffer.request()), file_({start(), static_cast<size_t>(buffer_.size)}) {}

  void verify() { file_.verify(); }
  int64_t data_end() const { return file_.data_end(); }
  Extent manifest() const { return extent_of(file_.manifest()); }

  const char* cache() const {
    constexpr const char* kStates[] = {"current", "absent", "stale", "damaged"};
    return kStates[static_cast<int>(file_.cache())];
  }

  py::object plan(size_t position) const {
    const auto& plans = file_.index().plans;
    if (position >= plans.size() || plans[position].needs_python) return py::none();
    const UnpackedPlan source = file_.plan(position);
    std::vector<Extent> constants;
    for (const auto& constant : source.constants) constants.push_back(extent_of(constant));
    std::vector<std::pair<int, std::vector<int64_t>>> arrays;
    const auto add = [&](const auto& each) {
      arrays.emplace_back(static_cast<int>(each.array.type), each.array.dims);
    };
    std::ranges::for_each(plans[position].signature.parameters, add);
    std::ranges::for_each(plans[position].signature.results, add);
    const py::bytes words(reinterpret_cast<const char*>(source.words.data()),
                          source.words.size() * sizeof(int64_t));
    return py::make_tuple(words, constants, arrays, py::bytes(plans[position].result_shape));
  }

 private:
  const std::byte* start() const { return static_cast<const std::byte*>(buffer_.ptr); }
  Extent extent_of(std::span<const std::byte> bytes) const {
    return {bytes.data() - start(), bytes.size()};
  }

  py::buffer_info buffer_;
  SavedFile file_;
};

void translate_damage(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const DamagedFile& error) {
    set_error("ParseError", error.what());
  }
}

}  // namespace
}  // namespace hlite

PYBIND11_MODULE(saved, module) {
  using hlite::BufferFile;
  py::register_local_exception_translator(hlite::translate_error);
  py::register_local_exception_translator(hlite::translate_damage);
  module.def("build_key", &hlite::build_key);
  py::class_<BufferFile>(module, "SavedFile", py::module_local())
      .def(py::init<const py::buffer&>())
      .def("verify", &BufferFile::verify)
      .def("data_end", &BufferFile::data_end)
      .def("manifest", &BufferFile::manifest)
      .def("cache", &BufferFile::cache)
      .def("plan", &BufferFile::plan);
}
