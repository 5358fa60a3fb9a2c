// Rearranged copies of constants. Each is made once, for all the plans that ask for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace hlite {

// All that decides a copy's bytes, in one process.
struct PackedKey {
  std::string format;                     // Names the code that packs.
  std::vector<const std::byte*> sources;  // The first element of each constant view that it reads.
  std::vector<int64_t> layout;  // Types, lengths and strides, of the sources and the copy.
  int64_t bytes;                // Of the copy.

  bool operator==(const PackedKey&) const = default;
};

// Aligned to 64. It must not outlive its sources, since their addresses identify it.
using Packed = std::shared_ptr<const std::byte>;

// The copy that `key` describes. `fill` writes one if none is in use.
//
// Sharing: plans for other shapes share it if their keys are equal, so the layout should not depend
//          on the other operands, or on the number of threads.
Packed packed_once(const PackedKey& key, const std::function<void(std::byte*)>& fill);

}  // namespace hlite
