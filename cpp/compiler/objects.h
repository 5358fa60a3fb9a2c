// Python's objects, for the compiler's inner loops. The classes are all defined in Python.
//
// Every function here needs the GIL, and throws pybind11::error_already_set for Python's errors.
#pragma once

#include <pybind11/pybind11.h>
#include <structmember.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "bindings/gil.h"

namespace hlite::compiler {

namespace py = pybind11;

// Takes what a function of the C API returned.
template <class Object = py::object>
Object own(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<Object>(result);
}

inline py::object share(py::handle object) { return py::reinterpret_borrow<py::object>(object); }

// Runs a function of the C API that may run Python code, and takes its result.
template <class Object = py::object, class Function, class... Arguments>
Object running_python(Function function, Arguments... arguments) {
  PyObject* result = nullptr;
  sleeping_at_exit([&] { result = function(arguments...); });
  return own<Object>(result);
}

template <class... Arguments>
py::object call(py::handle function, const Arguments&... arguments) {
  PyObject* stack[] = {nullptr, py::handle(arguments).ptr()...};
  return running_python(PyObject_Vectorcall, function.ptr(), stack + 1,
                        sizeof...(arguments) | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr);
}

template <class... Arguments>
py::object call_method(py::handle object, py::handle name, const Arguments&... arguments) {
  PyObject* stack[] = {object.ptr(), py::handle(arguments).ptr()...};
  return running_python(PyObject_VectorcallMethod, name.ptr(), +stack, std::size(stack), nullptr);
}

inline py::object attribute(py::handle object, py::handle name) {
  return running_python(PyObject_GetAttr, object.ptr(), name.ptr());
}

template <size_t N>
struct Spelling {
  constexpr Spelling(const char (&literal)[N]) { std::copy_n(literal, N, characters); }
  char characters[N];
};

// An interned string, which is never freed.
template <Spelling spelling>
py::handle operator""_name() {
  static const py::handle name = own(PyUnicode_InternFromString(spelling.characters)).release();
  return name;
}

inline py::str text_of(std::string_view utf8) {
  return own<py::str>(PyUnicode_FromStringAndSize(utf8.data(), static_cast<ssize_t>(utf8.size())));
}

// It lasts as long as `text`.
inline std::string_view utf8_of(py::handle text) {
  ssize_t size = 0;
  const char* characters = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!characters) throw py::error_already_set();
  return {characters, static_cast<size_t>(size)};
}

// It is never freed.
inline py::handle imported(const char* module, const char* name) {
  const py::object interned = own(PyUnicode_InternFromString(name));
  return attribute(running_python(PyImport_ImportModule, module), interned).release();
}

// The one `Imports`. A plain static would hold its lock while an import lets go of the GIL.
template <class Imports>
const Imports& once() {
  static const Imports* first = nullptr;
  if (!first) {
    const auto* made = new Imports;
    if (!first) first = made;
  }
  return *first;
}

[[noreturn]] inline void raise(const py::object& error) {
  PyErr_SetObject(py::type::handle_of(error).ptr(), error.ptr());
  throw py::error_already_set();
}

// `kind` is a class of hlite.support.errors.
[[noreturn]] inline void raise(const char* kind, const py::str& message,
                               const char* fix = nullptr) {
  const py::object error = call(imported("hlite.support.errors", kind), message);
  if (fix) error.attr("fix"_name) = fix;
  raise(error);
}

// As PyUnicode_FromFormat has it: %U is a string, %S any object, and %R its repr.
template <class... Arguments>
py::str formatted(const char* format, const Arguments&... arguments) {
  return running_python<py::str>(PyUnicode_FromFormat, format, py::handle(arguments).ptr()...);
}

inline bool has_type(py::handle object, py::handle type) {
  return reinterpret_cast<PyObject*>(Py_TYPE(object.ptr())) == type.ptr();
}

// An object with no attribute set.
inline py::object blank(py::handle type) {
  auto* kind = reinterpret_cast<PyTypeObject*>(type.ptr());
  return own(kind->tp_alloc(kind, 0));
}

template <class... Items>
py::tuple tuple_of(const Items&... items) {
  return own<py::tuple>(PyTuple_Pack(sizeof...(items), py::handle(items).ptr()...));
}

inline py::tuple as_tuple(py::handle items) {
  return running_python<py::tuple>(PySequence_Tuple, items.ptr());
}

template <class... Items>
py::list list_of(const Items&... items) {
  py::list list(sizeof...(items));
  ssize_t index = 0;
  (PyList_SET_ITEM(list.ptr(), index++, share(items).release().ptr()), ...);
  return list;
}

template <class... Fields>
py::object named_tuple(py::handle type, const Fields&... fields) {
  return own(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()),
                                 tuple_of(tuple_of(fields...)).ptr(), nullptr));
}

inline void append(py::handle list, py::handle item) {
  if (PyList_Append(list.ptr(), item.ptr()) < 0) throw py::error_already_set();
}

// Runs a function of the C API that may hash in Python, and gives -1 for an error.
template <class Function, class... Arguments>
int hashing(Function function, const Arguments&... arguments) {
  int status = 0;
  sleeping_at_exit([&] { status = function(py::handle(arguments).ptr()...); });
  if (status < 0) throw py::error_already_set();
  return status;
}

// Null if the dictionary lacks the key.
inline py::handle find(py::handle dictionary, py::handle key) {
  PyObject* found = nullptr;
  sleeping_at_exit([&] { found = PyDict_GetItemWithError(dictionary.ptr(), key.ptr()); });
  if (!found && PyErr_Occurred()) throw py::error_already_set();
  return found;
}

// `dictionary[key]`, with its `__missing__`.
inline py::object item_of(py::handle dictionary, py::handle key) {
  const py::handle found = find(dictionary, key);
  return found ? share(found) : running_python(PyObject_GetItem, dictionary.ptr(), key.ptr());
}

inline void put(py::handle dictionary, py::handle key, py::handle value) {
  hashing(PyDict_SetItem, dictionary, key, value);
}

inline bool contains(py::handle set, py::handle item) { return hashing(PySet_Contains, set, item); }

inline bool is_in(py::handle container, py::handle item) {
  return hashing(PySequence_Contains, container, item);
}

// Says whether the set lacked the item.
inline bool add_new(py::handle set, py::handle item) {
  const ssize_t before = PySet_Size(set.ptr());
  hashing(PySet_Add, set, item);
  return PySet_Size(set.ptr()) > before;
}

inline py::object iterator_of(py::handle iterable) {
  return running_python(PyObject_GetIter, iterable.ptr());
}

// Null at the end.
inline py::object next_of(py::handle iterator) {
  PyObject* item = nullptr;
  sleeping_at_exit([&] { item = PyIter_Next(iterator.ptr()); });
  if (!item && PyErr_Occurred()) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(item);
}

inline bool is_true(py::handle object) {
  const int truth = PyObject_IsTrue(object.ptr());
  if (truth < 0) throw py::error_already_set();
  return truth;
}

inline int64_t integer_of(py::handle object) {
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

// The items of any iterable, which must not change while this lives.
class Items {
 public:
  explicit Items(py::handle iterable)
      : held_(running_python(PySequence_Fast, iterable.ptr(), "expected an iterable")),
        items_(PySequence_Fast_ITEMS(held_.ptr()),
               static_cast<size_t>(PySequence_Fast_GET_SIZE(held_.ptr()))) {}

  size_t size() const { return items_.size(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  py::handle operator[](size_t index) const {
    if (index >= size()) throw py::index_error();
    return items_[index];
  }

 private:
  py::object held_;
  std::span<PyObject* const> items_;
};

// An item of a tuple, or a field of a named one.
inline py::handle field(py::handle tuple, ssize_t index) {
  if (!PyTuple_Check(tuple.ptr()) || index >= PyTuple_GET_SIZE(tuple.ptr())) {
    throw py::type_error("expected a longer tuple");
  }
  return PyTuple_GET_ITEM(tuple.ptr(), index);
}

// One of a class's `__slots__`, reached without looking its name up.
class Slot {
 public:
  Slot(py::handle type, const char* name)
      : type_(reinterpret_cast<PyTypeObject*>(type.ptr())), name_(name) {
    const py::object descriptor = type.attr(name);
    if (!Py_IS_TYPE(descriptor.ptr(), &PyMemberDescr_Type)) refuse(type);
    offset_ = reinterpret_cast<PyMemberDescrObject*>(descriptor.ptr())->d_member->offset;
  }

  // It lasts until the slot is next set.
  py::handle operator()(py::handle object) const {
    PyObject* value = place(object);
    if (!value) refuse(object);
    return value;
  }

  void set(py::handle object, py::handle value) const {
    Py_XSETREF(place(object), Py_NewRef(value.ptr()));
  }

 private:
  PyObject*& place(py::handle object) const {
    if (!PyObject_TypeCheck(object.ptr(), type_)) refuse(object);
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object.ptr()) + offset_);
  }

  [[noreturn]] void refuse(py::handle object) const {
    throw py::type_error(std::string(Py_TYPE(object.ptr())->tp_name) + " has no slot " + name_);
  }

  PyTypeObject* type_;
  const char* name_;
  ssize_t offset_;
};

}  // namespace hlite::compiler
