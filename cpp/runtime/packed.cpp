#include "runtime/packed.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "runtime/slabs.h"

namespace hlite {
namespace {

struct HashOfKey {
  size_t operator()(const PackedKey& key) const {
    size_t hash = key.bytes;
    for (const std::byte* source : key.sources) hash = hash * 31 + reinterpret_cast<size_t>(source);
    return hash;
  }
};

struct Registry {
  // Never destroyed: plans may be loaded while the process exits.
  static Registry& instance() {
    static Registry* registry = [] {
      pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                     [] { instance().mutex.unlock(); });
      return new Registry;
    }();
    return *registry;
  }

  std::mutex mutex;
  std::unordered_map<PackedKey, std::weak_ptr<const std::byte>, HashOfKey> copies;
  size_t size_after_sweep = 0;
};

Packed find_packed(const PackedKey& key) {
  Registry& registry = Registry::instance();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.copies.find(key);
  return found == registry.copies.end() ? nullptr : found->second.lock();
}

// Returns the copy to use, which is another thread's if that came first.
Packed keep_packed(const PackedKey& key, Packed copy) {
  Registry& registry = Registry::instance();
  const std::lock_guard lock(registry.mutex);
  if (registry.copies.size() > 2 * registry.size_after_sweep) {
    std::erase_if(registry.copies, [](const auto& entry) { return entry.second.expired(); });
    registry.size_after_sweep = registry.copies.size();
  }
  std::weak_ptr<const std::byte>& known = registry.copies[key];
  if (Packed earlier = known.lock()) return earlier;
  known = copy;
  return copy;
}

}  // namespace

Packed packed_once(const PackedKey& key, const std::function<void(std::byte*)>& fill) {
  if (Packed found = find_packed(key)) return found;
  const std::shared_ptr<std::byte> memory = slab_memory(key.bytes);
  fill(memory.get());
  return keep_packed(key, memory);
}

}  // namespace hlite
