#include "bindings/executable.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>

#include "bindings/gil.h"
#include "runtime/executable.h"

namespace py = pybind11;

namespace hlite {
namespace {

using Words = py::array_t<int64_t, py::array::c_style>;

std::byte* data_of(py::handle array) {
  return reinterpret_cast<std::byte*>(py::detail::array_proxy(array.ptr())->data);
}

// py::array's constructor would first copy the dimensions and list the strides, on the heap.
py::object new_array(py::dtype dtype, const std::vector<int64_t>& dims) {
  const auto& numpy = py::detail::npy_api::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_, dtype.release().ptr(), static_cast<int>(dims.size()),
      reinterpret_cast<const Py_intptr_t*>(dims.data()), nullptr, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(array);
}

PlanSource source_of(py::handle given, const std::vector<py::array>& constants) {
  require(Words::check_(given), "its words are not a C-ordered array of int64");
  const auto words = py::reinterpret_borrow<Words>(given);
  PlanSource source{{words.data(), static_cast<size_t>(words.size())}, {}};
  for (const py::array& constant : constants) {
    require(constant.flags() & py::array::c_style, "a constant is not C-ordered");
    source.constants.emplace_back(data_of(constant), constant.nbytes());
  }
  return source;
}

class NumPyExecutable {
 public:
  // The first four are the parts of a `hlite.plan.writer.Plan`.
  NumPyExecutable(py::handle words, std::vector<py::array> constants,
                  std::vector<py::function> imports, const py::dict& dtypes, int threads,
                  double timeout_seconds, uint32_t rank)
      : constants_(std::move(constants)),
        imports_(std::move(imports)),
        executable_(source_of(words, constants_), {threads, timeout_seconds, rank}) {
    require(imports_.size() == executable_.imports().size(), "an import has no function");
    for (const auto& [key, value] : dtypes) {
      const auto code = key.cast<size_t>();
      const auto dtype = value.cast<py::dtype>();
      require(code < std::size(dtypes_) && dtype.itemsize() == plan::kWidths[code],
              "a dtype does not fit its type");
      dtypes_[code] = dtype;
    }
  }

  // Returns a tuple of results, or None without running if an argument needs converting or is
  // wrong. `poll` is None, or is called now and then, and may raise to end the run.
  py::object run(const py::tuple& values, py::handle poll) const {
    const std::vector<plan::Parameter>& parameters = executable_.signature().parameters;
    if (values.size() != parameters.size()) return py::none();
    std::vector<Argument> arguments;
    arguments.reserve(parameters.size());
    for (const py::handle value : values) {
      if (!py::isinstance<py::array>(value)) return py::none();
      const auto array = py::reinterpret_borrow<py::array>(value);
      const Type type = parameters[arguments.size()].array.type;
      const py::dtype &given = array.dtype(), &expected = dtype_of(type);
      if (!(array.flags() & py::array::c_style) || !(given.is(expected) || given.equal(expected))) {
        return py::none();
      }
      static_assert(sizeof(py::ssize_t) == sizeof(int64_t));
      const std::span dims(reinterpret_cast<const int64_t*>(array.shape()), array.ndim());
      arguments.push_back({type, dims, data_of(array), array.writeable()});
    }
    if (!executable_.accepts(arguments)) return py::none();
    py::tuple results(executable_.signature().results.size());
    Call call(*this, values, results, poll);
    executable_.run(arguments, call);
    return results;
  }

  const Executable& executable() const { return executable_; }

  // The arrays borrow the plan's memory: the function must not keep them.
  void call_import(int64_t function, std::span<const View> inputs, std::span<const View> outputs,
                   const Frame& frame) const {
    py::tuple arrays(inputs.size() + outputs.size());
    size_t position = 0;
    for (const std::span<const View> views : {inputs, outputs}) {
      for (const View& view : views) {
        std::vector<int64_t> strides = view.strides;
        for (int64_t& stride : strides) stride *= view.width();
        arrays[position++] =
            py::array(dtype_of(view.type), view.dims, strides, frame.data(view), py::none());
      }
    }
    call_python(imports_[function], arrays);
  }

 private:
  class Call final : public Client {
   public:
    Call(const NumPyExecutable& owner, const py::tuple& arguments, py::tuple& results,
         py::handle poll)
        : owner_(owner), arguments_(arguments), results_(results), poll_(poll) {}

    std::byte* new_result(int64_t result, int64_t bytes) override {
      if (bytes < Memory::kLargeBytes) return set_result(result, nullptr, {});
      auto memory = std::make_unique<Memory>(bytes);
      const py::capsule base(memory.get(), [](void* held) { delete static_cast<Memory*>(held); });
      return set_result(result, memory.release()->data(), base);
    }

    void result_is_argument(int64_t result, int64_t argument) override {
      const py::object base = arguments_[argument];
      set_result(result, data_of(base), base);
    }

    void begin_work() override { released_.emplace(); }
    void poll() override {
      released_->with_gil([this] {
        check_signals();
        if (!poll_.is_none()) call_python(poll_, py::tuple());
      });
    }

    void call_import(int64_t function, std::span<const View> inputs, std::span<const View> outputs,
                     const Frame& frame) override {
      released_->with_gil([&] { owner_.call_import(function, inputs, outputs, frame); });
    }

   private:
    // Without `data`, NumPy allocates.
    std::byte* set_result(int64_t result, std::byte* data, py::handle base) {
      const auto& [type, dims] = owner_.executable_.signature().results[result].array;
      const py::dtype& dtype = owner_.dtype_of(type);
      py::object array =
          data ? py::object(py::array(dtype, dims, data, base)) : new_array(dtype, dims);
      data = data_of(array);
      results_[result] = std::move(array);
      return data;
    }

    const NumPyExecutable& owner_;
    const py::tuple& arguments_;
    py::tuple& results_;
    py::handle poll_;
    std::optional<ReleasedGil> released_;
  };

  const py::dtype& dtype_of(Type type) const {
    const py::dtype& dtype = dtypes_[static_cast<int>(type)];
    require(static_cast<bool>(dtype), "a type has no dtype");
    return dtype;
  }

  std::vector<py::array> constants_;
  std::vector<py::function> imports_;
  py::dtype dtypes_[std::size(plan::kWidths)];
  Executable executable_;
};

}  // namespace

void bind_executable(py::module_& module) {
  py::class_<NumPyExecutable>(module, "Executable", py::module_local())
      .def(py::init<py::handle, std::vector<py::array>, std::vector<py::function>, const py::dict&,
                    int, double, uint32_t>())
      .def("run", [](const NumPyExecutable& self,
                     const py::tuple& values) { return self.run(values, py::none()); })
      .def("run_polling", &NumPyExecutable::run);
}

const Executable& executable_in(py::handle object) {
  return object.cast<const NumPyExecutable&>().executable();
}

void call_import_of(py::handle object, int64_t function, std::span<const View> inputs,
                    std::span<const View> outputs, const Frame& frame) {
  object.cast<const NumPyExecutable&>().call_import(function, inputs, outputs, frame);
}

}  // namespace hlite
