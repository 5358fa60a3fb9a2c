#include "runtime/slabs.h"

#include <algorithm>

#include "runtime/memory.h"
#include "runtime/view.h"

namespace hlite {
namespace {

// A slab lives as long as any of its blocks. They start small, so a small model holds little.
constexpr int64_t kSmallestSlab = 256 << 10, kLargestSlab = 32 << 20;
constexpr int64_t kLargestBlock = kLargestSlab / 4;

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kShares = false;  // The sanitizer must see each block's exact bounds.
#else
constexpr bool kShares = true;
#endif

thread_local std::weak_ptr<Memory> last_slab;
thread_local int64_t used_bytes = 0;

}  // namespace

std::shared_ptr<std::byte> slab_memory(int64_t bytes) {
  if (!kShares || bytes > kLargestBlock) {
    const auto own = std::make_shared<Memory>(bytes);
    return {own, own->data()};
  }
  std::shared_ptr<Memory> slab = last_slab.lock();
  if (!slab || used_bytes + bytes > slab->size()) {
    const int64_t wanted = 4 * std::max(bytes, slab ? slab->size() : 0);
    last_slab = slab = std::make_shared<Memory>(std::clamp(wanted, kSmallestSlab, kLargestSlab));
    used_bytes = 0;
  }
  std::byte* const first = slab->data() + used_bytes;
  used_bytes += round_up(bytes, 64);
  // A count of its own, so that a weak pointer to the block expires while the slab lives on.
  return {first, [slab](std::byte*) mutable { slab.reset(); }};
}

}  // namespace hlite
