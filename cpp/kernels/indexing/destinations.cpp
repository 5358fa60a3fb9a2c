#include "kernels/indexing/destinations.h"

#include "kernels/batched.h"
#include "simd/convert.h"
#include "simd/lanes.h"

namespace hlite {
namespace {

constexpr int64_t kCachedBytes = 512 << 10;
// Threads with smaller parts of the target would fight over its cache lines.
constexpr int64_t kLeastPartBytes = 4 << 10;
// One thread reads short rows from memory in order sooner than a few that each skip the others'.
constexpr int64_t kLongRowBytes = 1024, kStreamedBytes = 16 << 20, kLeastPartsOfAStream = 4;
// What it costs to locate a row and pass it over.
constexpr double kScanNanoseconds = kVectorBytes == 64 ? 0.3 : 1;

}  // namespace

Destinations::Destinations(const View& target, const View& indices, const View& updates,
                           const IndexMap& map, double element_nanoseconds)
    : positions_(target, indices, updates, map, Outside::drop), target_size_(target.size()) {
  const int64_t target_bytes = target_size_ * target.width();
  row_nanoseconds_ = (target_bytes > kCachedBytes ? 2 : 0.7) +
                     element_nanoseconds * static_cast<double>(positions_.row().length);
  groups_ = positions_.count() / positions_.group();
  const bool can_split = !positions_.rows_may_straddle() && target_bytes >= 2 * kLeastPartBytes &&
                         row_nanoseconds_ >= 2 * kScanNanoseconds;
  const int64_t row_bytes = positions_.row().length * target.width();
  const bool streams_rows =
      positions_.row().slices_stride == 1 && row_bytes >= 32 && row_bytes < kLongRowBytes &&
      positions_.count() * row_bytes > kStreamedBytes && element_nanoseconds < 1;
  if (streams_rows) least_target_parts_ = kLeastPartsOfAStream;
  most_target_parts_ = can_split ? target_bytes / kLeastPartBytes : 1;
}

RowPairs Destinations::select(const Part& part, const int64_t* offsets, int64_t first,
                              int64_t count, int64_t* targets, int64_t* sources) const {
  using V = Vec<int64_t>;
  constexpr int kCount = kLanes<int64_t>;
  const int64_t step = positions_.step(), low = part.low;
  const uint64_t span = part.high - low;
  V places = first + lane_numbers<V>() * step;
  if (span >= static_cast<uint64_t>(target_size_) && low == 0 && count % kCount == 0) {
    V signs = {};
    for (int64_t at = 0; at < count; at += kCount) {
      signs |= load<V>(offsets + at);
      store(sources + at, places + at * step);
    }
    if (!math::any(signs < 0)) return {offsets, sources, count};
  }
  int64_t kept = 0;
  for_each_batched<8>(
      count / kCount, [=](int64_t vector) { return load<V>(offsets + vector * kCount); },
      [&](int64_t, V offset) {
        const auto distance = (Vec<uint64_t>)(offset - low);
        store_where_below(targets + kept, offset, distance, span);
        kept += store_where_below(sources + kept, places, distance, span);
        places += kCount * step;
      });
  for (int64_t at = count / kCount * kCount; at < count; ++at) {
    targets[kept] = offsets[at];
    sources[kept] = first + at * step;
    kept += static_cast<uint64_t>(offsets[at] - low) < span;
  }
  return {targets, sources, kept};
}

}  // namespace hlite
