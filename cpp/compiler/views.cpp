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

namespace {

int64_t times(int64_t count, py::handle factor) {
  if (__builtin_mul_overflow(count, integer_of(factor), &count)) {
    raise("LimitError", "an array is too large to have a place in memory");
  }
  return count;
}

int64_t element_count(py::handle dims) {
  int64_t count = 1;
  for (const py::handle size : Items(dims)) count = times(count, size);
  return count;
}

py::object dense_strides(py::handle dims) {
  const Items sizes(dims);
  py::tuple strides(sizes.size());
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0; stride = times(stride, sizes[axis])) {
    PyTuple_SET_ITEM(strides.ptr(), axis, py::int_(stride).release().ptr());
  }
  return strides;
}

py::object is_contiguous(py::handle dims, py::handle strides) {
  if (element_count(dims) == 0) return py::bool_(true);
  const Items sizes(dims), steps(strides);
  int64_t expected = 1;
  for (size_t axis = sizes.size(); axis-- > 0; expected = times(expected, sizes[axis])) {
    if (integer_of(sizes[axis]) != 1 && integer_of(steps[axis]) != expected)
      return py::bool_(false);
  }
  return py::bool_(true);
}

py::object is_whole(py::handle view) {
  const ViewFields fields(view);
  const int64_t bytes =
      times(element_count(fields.dims), once<DTypeClass>().itemsize(fields.dtype));
  const bool fills = bytes == integer_of(once<BufferClass>().size(fields.buffer));
  return fills && !is_true(fields.offset) && fields.shift.is_none()
             ? is_contiguous(fields.dims, fields.strides)
             : py::bool_(false);
}

py::object whole_view(py::handle buffer, py::handle dtype, py::handle dims) {
  return named_tuple(once<BufferClass>().View, buffer, dtype, dims, dense_strides(dims),
                     py::int_(0), py::none());
}

py::object shared_home_of(py::handle buffer) { return share(home_of(buffer)); }

py::object new_view(py::handle dtype, py::handle dims) {
  const BufferClass& slots = once<BufferClass>();
  const py::object buffer = blank(slots.type);
  slots.size.set(buffer, py::int_(times(element_count(dims), once<DTypeClass>().itemsize(dtype))));
  slots.arena_offset.set(buffer, py::int_(0));
  for (const Slot* unset : {&slots.argument, &slots.constant, &slots.result, &slots.shared}) {
    unset->set(buffer, Py_None);
  }
  return whole_view(buffer, dtype, dims);
}

}  // namespace

void bind_views(py::module_& module) {
  define<shared_home_of>(module, "home_of");
  define<dense_strides>(module, "dense_strides");
  define<is_contiguous>(module, "is_contiguous");
  define<is_whole>(module, "is_whole");
  define<whole_view>(module, "whole_view");
  define<new_view>(module, "new_view");
}

}  // namespace hlite::compiler
