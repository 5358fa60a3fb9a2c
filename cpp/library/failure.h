// What the C library's own checks throw.
#pragma once

#include <stdexcept>
#include <string>

#include "include/hlite.h"

namespace hlite {

struct Failure : std::runtime_error {
  Failure(hlite_status status, const std::string& message)
      : std::runtime_error(message), status(status) {}

  hlite_status status;
};

}  // namespace hlite
