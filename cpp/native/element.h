#pragma once

#include <cstdint>
#include <cstring>

namespace hlite {

// Copies one element of 1, 2, 4, 8 or 16 bytes without a library call.
inline void copy_element(void* target, const void* source, int64_t width) {
  if (width == 4) {
    std::memcpy(target, source, 4);
  } else if (width == 8) {
    std::memcpy(target, source, 8);
  } else if (width == 1) {
    std::memcpy(target, source, 1);
  } else if (width == 2) {
    std::memcpy(target, source, 2);
  } else {
    std::memcpy(target, source, 16);
  }
}

}  // namespace hlite
