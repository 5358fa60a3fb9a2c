// Makes and interns the shapes of hlite.ir.shape. No Python code runs while the table changes.
#include "compiler/ir.h"
#include "compiler/module.h"

namespace hlite::compiler {
namespace {

struct Shapes : ShapeClass {
  py::handle tuple_dtype = imported("hlite.ir.types", "TUPLE");
  py::handle most_axes = imported("hlite.support.limits", "MAX_RANK");
  py::handle most_elements = imported("hlite.support.limits", "MAX_ELEMENTS");
  py::handle describe_parts = imported("hlite.ir.shape", "describe_parts");
  py::handle Entry = imported("hlite.ir.shape", "InternedEntry");
  Slot key{Entry, "key"};
  py::handle forget = imported("hlite._cpu.compiler", "_forget_shape");
  py::handle interned = py::dict().release();
};

py::tuple whole_numbers(py::handle sizes) {
  py::tuple given = as_tuple(sizes);
  const Items items(given);
  if (std::ranges::all_of(items, [](PyObject* size) { return PyLong_CheckExact(size); })) {
    return given;
  }
  py::list converted;
  for (PyObject* size : items) append(converted, running_python(PyNumber_Long, size));
  return as_tuple(converted);
}

int64_t checked_size(const Shapes& shapes, py::handle dtype, const py::tuple& dims) {
  if (dims.empty()) return 1;
  if (!is_true(once<DTypeClass>().bits(dtype))) {
    raise("ShapeError", formatted("a value of type %S has no axes", dtype));
  }
  if (std::cmp_greater(dims.size(), integer_of(shapes.most_axes))) {
    raise("LimitError", formatted("an array has %S axes; the limit is %S", py::int_(dims.size()),
                                  shapes.most_axes));
  }
  int64_t product = 1;  // Without the zeros: the strides of an empty array must not overflow.
  bool is_empty = false, overflows = false;
  for (PyObject* item : Items(dims)) {
    int beyond = 0;
    const int64_t size = PyLong_AsLongLongAndOverflow(item, &beyond);
    if (size < 0 && beyond <= 0) {
      raise("ShapeError", formatted("%S%S has an axis of negative size", dtype, py::list(dims)));
    }
    is_empty |= size == 0;
    overflows |= beyond || __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product);
  }
  if (overflows || product > integer_of(shapes.most_elements)) {
    raise("LimitError", formatted("%S%S is past the limit of %S elements", dtype, py::list(dims),
                                  shapes.most_elements));
  }
  return is_empty ? 0 : product;
}

py::object new_shape(const Shapes& shapes, py::handle dtype, const py::tuple& dims,
                     py::handle dynamic, py::handle elements) {
  const int64_t size = checked_size(shapes, dtype, dims);
  const bool is_tuple = dtype.is(shapes.tuple_dtype);
  py::object shape = blank(shapes.type);
  shapes.dtype.set(shape, dtype);
  shapes.dims.set(shape, dims);
  shapes.dynamic.set(shape, dynamic);
  shapes.elements.set(shape, elements);
  shapes.rank.set(shape, py::int_(dims.size()));
  shapes.size.set(shape, py::int_(size));
  shapes.nbytes.set(shape, py::int_(size * itemsize_of(dtype)));
  shapes.is_array.set(shape, py::bool_(is_true(once<DTypeClass>().bits(dtype))));
  shapes.is_tuple.set(shape, py::bool_(is_tuple));
  shapes.is_dynamic.set(shape, Py_False);
  shapes.depth.set(shape, py::int_(0));
  shapes.leaf_count.set(shape, py::int_(1));
  shapes.parts.set(shape, py::int_(1));
  shapes.without_bounds.set(shape, Py_None);
  if (is_tuple || is_true(dynamic)) call(shapes.describe_parts, shape);
  return shape;
}

py::object intern_shape(py::handle dtype, py::handle sizes, py::handle dynamic,
                        py::handle elements) {
  const Shapes& shapes = once<Shapes>();
  const py::tuple dims = whole_numbers(sizes), key = tuple_of(dtype, dims, dynamic, elements);
  const auto living = [&]() -> py::object {
    const py::object entry = share(find(shapes.interned, key));
    return entry ? call(entry) : py::none();
  };
  if (py::object known = living(); !known.is_none()) return known;
  py::object shape = new_shape(shapes, dtype, dims, dynamic, elements);
  const py::object entry = call(shapes.Entry, shape, shapes.forget);
  shapes.key.set(entry, key);
  if (py::object winner = living(); !winner.is_none()) return winner;  // Another thread's.
  put(shapes.interned, key, entry);
  return shape;
}

py::object forget_shape(py::handle entry) {
  const Shapes& shapes = once<Shapes>();
  const py::object key = share(shapes.key(entry));
  if (find(shapes.interned, key).is(entry)) PyDict_DelItem(shapes.interned.ptr(), key.ptr());
  return py::none();
}

}  // namespace

void bind_shapes(py::module_& module) {
  define<intern_shape>(module, "intern_shape");
  define<forget_shape>(module, "_forget_shape");
}

}  // namespace hlite::compiler
