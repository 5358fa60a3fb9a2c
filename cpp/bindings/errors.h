// How failures and interruptions cross between C++ and Python.
#pragma once

#include <pybind11/pybind11.h>

#include <exception>
#include <stdexcept>
#include <string>

#include "bindings/gil.h"
#include "runtime/errors.h"

namespace hlite {

// `class_name` is a class of hlite.support.errors.
inline void set_error(const char* class_name, const std::string& message) {
  const pybind11::object error_class =
      pybind11::module_::import("hlite.support.errors").attr(class_name);
  // It may quote a name from a damaged file.
  const pybind11::object text = pybind11::bytes(message).attr("decode")("utf-8", "replace");
  sleeping_at_exit([&] { PyErr_SetObject(error_class.ptr(), text.ptr()); });
}

inline void translate_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidPlan& error) {
    set_error("Error",
              std::string("internal error, please report it: invalid plan: ") + error.what());
  } catch (const ExecutionFailure& error) {
    set_error("ExecutionError", error.what());
  } catch (const Unsupported& error) {
    set_error("UnsupportedError", error.what());
  } catch (const Timeout& error) {
    set_error("LimitError", error.what());
  } catch (const std::length_error& error) {
    set_error("LimitError", error.what());
  } catch (const std::bad_alloc&) {
    set_error("LimitError", "out of memory");
  }
}

}  // namespace hlite
