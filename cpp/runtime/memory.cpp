#include "runtime/memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <vector>

#include "runtime/memory_limit.h"
#include "runtime/view.h"

namespace hlite {
namespace {

constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kMostIdleBytes = 512 << 20;
constexpr size_t kMostIdleBlocks = 512;
constexpr int64_t kLimitPerIdleByte = 4;  // Idle blocks hold at most a quarter of a limit.
// Faulting in this much takes far longer than reading how much is in use.
constexpr int64_t kBytesBetweenChecks = 16 << 20;

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kPooling = false;  // The sanitizer must see each block's exact bounds and lifetime.
#else
constexpr bool kPooling = true;
#endif

bool is_pooled(int64_t bytes) { return kPooling && bytes >= Memory::kLargeBytes; }

std::byte* map_pages(int64_t bytes) {
  // Huge pages cover only aligned ranges, so map more than is needed and trim both ends.
  const int64_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapping =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapping);
  if (slack == 0) return start;
  const int64_t head = -reinterpret_cast<uintptr_t>(start) % kHugePage;
  if (head > 0) munmap(start, head);
  munmap(start + head + bytes, slack - head);
#ifdef MADV_HUGEPAGE
  madvise(start + head, bytes, MADV_HUGEPAGE);
#endif
  return start + head;
}

// The bytes of a mapping that the system has yet to supply, and so does not count as in use.
int64_t untouched_bytes(std::byte* data, int64_t bytes) {
#ifdef __APPLE__
  using PageState = char;
#else
  using PageState = unsigned char;
#endif
  const int64_t page = sysconf(_SC_PAGESIZE);
  std::vector<PageState> states(ceil_div(bytes, page));
  if (mincore(data, bytes, states.data()) != 0) return 0;
  return page * std::ranges::count_if(states, [](PageState state) { return (state & 1) == 0; });
}

struct Block {
  std::byte* data;
  int64_t bytes;
};

class Pool {
 public:
  // Never destroyed: results may be freed while the process exits.
  static Pool& instance() {
    static Pool* pool = [] {
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { instance().mutex_.unlock(); });
      return new Pool;
    }();
    return *pool;
  }

  void set_limits(std::vector<MemoryLimit> limits) {
    const std::lock_guard lock(mutex_);
    limits_ = std::move(limits);
    most_idle_bytes_ = kMostIdleBytes;
    for (const MemoryLimit& limit : limits_) {
      most_idle_bytes_ = std::min(most_idle_bytes_, limit.bytes_with_swap() / kLimitPerIdleByte);
    }
  }

  bool make_room(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (has_room(bytes)) return true;
    shrink_to(0);
    return has_room(bytes);
  }

  // A block of at least `bytes`, whose data is null if there is no room.
  //
  // Each shape of a model needs other sizes. So a block serves requests down to half its size, and
  // replaces an idle one that is up to that much smaller.
  Block take(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    // The block freed last is the likeliest to be still in cache.
    const auto waste = [&](const Block& block) -> uint64_t { return block.bytes - bytes; };
    const auto best = std::ranges::min_element(idle_.rbegin(), idle_.rend(), {}, waste);
    if (best != idle_.rend() && waste(*best) <= static_cast<uint64_t>(bytes)) {
      const Block block = *best;
      idle_.erase(std::next(best).base());
      idle_bytes_ -= block.bytes;
      return block;
    }
    const auto outgrown = std::ranges::find_if(
        idle_, [&](const Block& block) { return block.bytes < bytes && 2 * block.bytes >= bytes; });
    if (outgrown != idle_.end()) drop(outgrown);
    // Idle blocks should not add to the peak when a large one is mapped beside them.
    shrink_to(std::max<int64_t>(most_idle_bytes_ - bytes, 0));
    if (std::byte* data = map(bytes)) return {data, bytes};
    shrink_to(0);
    return {map(bytes), bytes};
  }

  void give(std::byte* data, int64_t bytes) noexcept {
    const std::lock_guard lock(mutex_);
    if (bytes > most_idle_bytes_) return unmap({data, bytes});
    try {
      idle_.push_back({data, bytes});
    } catch (const std::bad_alloc&) {
      return unmap({data, bytes});
    }
    idle_bytes_ += bytes;
    shrink_to(most_idle_bytes_);
  }

 private:
  std::byte* map(int64_t bytes) {
    unchecked_bytes_ += bytes;
    if (unchecked_bytes_ >= kBytesBetweenChecks) {
      if (!has_room(bytes)) return nullptr;
      unchecked_bytes_ = 0;
    }
    std::byte* data = map_pages(bytes);
    if (data) mapped_.emplace(data, bytes);
    return data;
  }

  void unmap(Block block) {
    munmap(block.data, block.bytes);
    mapped_.erase(block.data);
  }

  bool has_room(int64_t bytes) const {
    const int64_t spare = room_under(limits_) - bytes - kBytesBetweenChecks;
    int64_t mapped = 0, untouched = 0;
    for (const auto& [data, size] : mapped_) mapped += size;
    if (mapped <= spare) return true;
    for (const auto& [data, size] : mapped_) untouched += untouched_bytes(data, size);
    return untouched <= spare;
  }

  void drop(std::vector<Block>::iterator block) {
    unmap(*block);
    idle_bytes_ -= block->bytes;
    idle_.erase(block);
  }

  void shrink_to(int64_t bytes) {
    while (idle_bytes_ > bytes || idle_.size() > kMostIdleBlocks) drop(idle_.begin());
  }

  std::mutex mutex_;
  std::vector<MemoryLimit> limits_;
  std::map<std::byte*, int64_t> mapped_;  // In use or idle.
  std::vector<Block> idle_;               // The one freed last comes last.
  int64_t idle_bytes_ = 0, most_idle_bytes_ = kMostIdleBytes, unchecked_bytes_ = 0;
};

}  // namespace

void set_memory_limits(std::vector<MemoryLimit> limits) {
  Pool::instance().set_limits(std::move(limits));
}

bool make_room(int64_t bytes) { return Pool::instance().make_room(bytes); }

Memory::Memory(int64_t bytes) {
  if (bytes < 0 || bytes > (int64_t{1} << 60)) throw std::bad_alloc();
  if (is_pooled(bytes)) {
    const Block block = Pool::instance().take(round_up(bytes, kLargeBytes));
    data_ = block.data;
    size_ = block.bytes;
  } else if (void* block; posix_memalign(&block, 64, std::max<int64_t>(bytes, 1)) == 0) {
    size_ = bytes;
    data_ = static_cast<std::byte*>(block);
  }
  if (!data_) throw std::bad_alloc();
}

Memory::~Memory() {
  if (is_pooled(size_)) {
    Pool::instance().give(data_, size_);
  } else {
    std::free(data_);
  }
}

}  // namespace hlite
