// Memory that the processor may run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace hlite::native {

struct Unmap {
  size_t bytes;
  void operator()(void* pages) const;
};

using Pages = std::unique_ptr<void, Unmap>;

// A copy of the code, which was writable before it became executable, and is so no longer. Null if
// the system refuses.
Pages executable_copy(std::span<const uint8_t> code);

}  // namespace hlite::native
