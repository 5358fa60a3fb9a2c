// The tables of functions that jaxlib calls, and how a failure in one gets back to it.
#pragma once

#include <stdexcept>
#include <string>

#include "pjrt/abi.h"

namespace hlite::pjrt {

struct Failure : std::runtime_error {
  Failure(abi::Error_Code code, const std::string& message)
      : std::runtime_error(message), code(code) {}

  abi::Error_Code code;
};

[[noreturn]] inline void refuse(const std::string& message) {
  throw Failure(abi::Error_Code::INVALID_ARGUMENT, message);
}

// The exception that is being handled, for the caller to destroy.
Error* current_error();

// A function that is not served fails with UNIMPLEMENTED. jaxlib aborts if most queries do that.
class Table {
 public:
  Table();

  // `body` is a lambda that captures nothing, and may throw.
  template <class Call, class Body>
  void serve(Body) {
    functions_[Call::kSlot] = [](void* call) -> Error* {
      try {
        Body{}(*static_cast<Call*>(call));
        return nullptr;
      } catch (const std::exception&) {
        return current_error();
      }
    };
  }

  // For a query: `body` takes the object asked about, and returns the answer.
  template <class Call, class Body>
  void answer(Body) {
    serve<Call>([](Call& call) { call.answer = Body{}(*call.self); });
  }

 private:
  // More than any jaxlib knows yet, since it looks at some slots without asking for our version.
  Error* (*functions_[256])(void* call);
};

struct Tables {
  Table &api, &layouts, &shardings;
};

void serve_clients(Table& api);
void serve_buffers(const Tables& tables);
void serve_programs(const Tables& tables);

// For what lives as long as the object that was asked.
template <class T, class Items>
void lend(abi::Lent<T>& answer, const Items& items) {
  answer.items = items;
  answer.owner = nullptr;
  answer.release = [](void*) {};
}

// What jaxlib loads as a plugin.
const abi::Api* api();

}  // namespace hlite::pjrt
