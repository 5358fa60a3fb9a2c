// Letting go of the GIL and calling Python, in ways that are safe while the interpreter exits.
//
// Once it is exiting, CPython before 3.14 ends any other thread that asks for the GIL. With glibc
// that unwinds the thread's C++ frames, whose destructors then abort the process or touch Python
// objects without the GIL. Here such a thread sleeps until the process is gone, as it does in 3.14.
// So the bindings use none of pybind11's gil_scoped classes, and call no Python object directly.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace hlite {

// Runs `call`, which uses Python's C API, throws nothing and has no destructor to run.
template <class Call>
void sleeping_at_exit(const Call& call) {
  struct Sleeper {
    bool has_returned = false;
    ~Sleeper() {
      while (!has_returned) pause();
    }
  } sleeper;
  call();
  sleeper.has_returned = true;
}

// Returns function(*arguments). The caller holds the GIL.
inline pybind11::object call_python(pybind11::handle function, const pybind11::tuple& arguments) {
  PyObject* result = nullptr;
  sleeping_at_exit([&] { result = PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (!result) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(result);
}

// Runs Python's signal handlers, and throws what they raise. The caller holds the GIL.
inline void check_signals() {
  bool has_raised = false;
  sleeping_at_exit([&] { has_raised = PyErr_CheckSignals() != 0; });
  if (has_raised) throw pybind11::error_already_set();
}

// Lets any thread use Python while this lives.
class HeldGil {
 public:
  HeldGil() {
    sleeping_at_exit([this] { state_ = PyGILState_Ensure(); });
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Other Python threads run while this lives. Only the thread that made it may use it.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { take(); }

  template <class Body>
  void with_gil(const Body& body) const {
    take();
    struct Release {
      ~Release() { PyEval_SaveThread(); }
    } release;
    body();
  }

  void raise_pending_signal() const { with_gil(check_signals); }

 private:
  void take() const {
    sleeping_at_exit([this] { PyEval_RestoreThread(thread_); });
  }

  PyThreadState* thread_;
};

}  // namespace hlite
