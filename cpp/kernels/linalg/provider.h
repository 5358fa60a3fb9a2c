// How a step gets at LAPACK.
#pragma once

#include <atomic>
#include <climits>
#include <initializer_list>
#include <string>
#include <utility>

#include "runtime/errors.h"
#include "runtime/executable.h"
#include "runtime/lapack.h"

namespace hlite::linalg {

// The drivers print complaints or never return on NaN and infinity, so such a matrix is reported
// as an illegal argument without calling them.
inline constexpr int kNotFinite = -4;

inline void check_fits_lapack(int64_t size) {
  if (size > INT_MAX) throw Unsupported("a matrix is too large for LAPACK's 32-bit sizes");
}

class LapackRoutine {
 public:
  // `provider` is the plan's import that makes the client provide the library.
  explicit LapackRoutine(int64_t provider) : provider_(provider) {}

  // On the thread of the call, before the routine is first used.
  void connect(const Frame& frame) const {
    if (function_.load(std::memory_order_acquire)) return;
    if (!provided_lapack()) frame.client->call_import(provider_, {}, {}, frame);
    const LapackLibrary* library = provided_lapack();
    if (!library || !library->routines.contains(name)) {
      throw Unsupported("the program needs LAPACK's " + name + ", and its caller has none");
    }
    function_ = reinterpret_cast<Function>(library->routines.at(name));
  }

  // Leaves out null arguments, which one type's routine has and another's has not. Passes the
  // status last, and returns it.
  int operator()(std::initializer_list<const void*> given) const {
    const void* arguments[16] = {};
    const void** next = arguments;
    for (const void* argument : given) {
      if (argument) *next++ = argument;
    }
    int status = 0;
    *next = &status;
    // In the C calling conventions, a function ignores arguments past its own.
    [&]<size_t... kAt>(std::index_sequence<kAt...>) {
      function_.load()(const_cast<void*>(arguments[kAt])...);
    }(std::make_index_sequence<std::size(arguments)>());
    return status;
  }

  std::string name;

 private:
  using Function = void (*)(void*, void*, void*, void*, void*, void*, void*, void*, void*, void*,
                            void*, void*, void*, void*, void*, void*);

  int64_t provider_;
  mutable std::atomic<Function> function_ = nullptr;
};

}  // namespace hlite::linalg
