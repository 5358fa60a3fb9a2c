// Finds the parts of a .hlite file, and the plans in its cache. docs/file-format.md specifies it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "plan/saved.h"

namespace hlite {

// What is no .hlite file, or is cut short or altered.
struct DamagedFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A hash of all the sources that this build was made from.
std::string_view build_key();

struct UnpackedPlan {
  std::vector<int64_t> words;
  std::vector<std::span<const std::byte>> constants;  // In the file.

  PlanSource source() const { return {words, constants}; }
};

// It trusts nothing in the file, and reads little of a large one.
class SavedFile {
 public:
  enum class Cache { current, absent, stale, damaged };

  // `bytes` is aligned to 16, and outlives this. Throws DamagedFile, or Unsupported for a newer
  // version. A cache that cannot be used is no error.
  explicit SavedFile(std::span<const std::byte> bytes);

  // Reads the whole file, as the constructor does with a small one. Throws DamagedFile.
  void verify();

  int64_t data_end() const;
  std::span<const std::byte> manifest() const { return manifest_.bytes; }
  Cache cache() const { return cache_state_; }
  // Empty unless the cache is current.
  const plan::SavedIndex& index() const { return index_; }
  // Throws DamagedFile or InvalidPlan. The loader has yet to check its steps.
  UnpackedPlan plan(size_t position) const;

 private:
  struct Part {
    std::span<const std::byte> bytes;
    uint32_t checksum;
  };

  Cache read_index();
  std::span<const std::byte> extent(int64_t offset, int64_t bytes) const;

  std::span<const std::byte> bytes_;
  Part data_, manifest_, cache_;
  Cache cache_state_;
  plan::SavedIndex index_;
};

}  // namespace hlite
