// Where the rows of a scatter go, and how threads share them without changing their order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/indexing/combine.h"
#include "kernels/indexing/positions.h"
#include "runtime/context.h"

namespace hlite {

class Destinations {
 public:
  // Those of positions [begin, end) whose rows start in elements [low, high) of the target.
  struct Part {
    int64_t begin, end, low, high;
  };

  // `element_nanoseconds` is the cost of combining one element.
  Destinations(const View& target, const View& indices, const View& updates, const IndexMap& map,
               double element_nanoseconds);

  const Positions& positions() const { return positions_; }
  int64_t target_size() const { return target_size_; }
  double row_nanoseconds() const { return row_nanoseconds_; }

  // Calls body(part), perhaps from several threads, for parts that hold every row once. Rows that
  // meet in the target are in the same part.
  template <class Body>
  void split(Context& context, const Body& body) const {
    const int64_t count = positions_.count(), group = positions_.group();
    const int64_t parts = target_parts(context);
    const double nanoseconds = row_nanoseconds_ * static_cast<double>(count);
    if (nanoseconds < Context::kParallelNanoseconds) return body(Part{0, count, 0, target_size_});
    if (groups_ >= parts) {
      context.parallel_for(groups_, nanoseconds / groups_, [&](int64_t begin, int64_t end, int) {
        body(Part{begin * group, end * group, 0, target_size_});
      });
    } else {  // Every thread reads every index, and keeps the rows for its part of the target.
      const int64_t length = ceil_div(target_size_, parts);
      context.parallel_for(parts, nanoseconds / parts, [&](int64_t begin, int64_t end, int) {
        body(Part{0, count, begin * length, end * length});
      });
    }
  }

  bool stays_whole(const Context& context) const {
    return groups_ == 1 && target_parts(context) == 1;
  }

  // Calls visit(RowPairs) for the part's rows in order.
  template <class Visit>
  void for_each(Context& context, const std::byte* indices, const Part& part,
                const Visit& visit) const {
    alignas(64) int64_t targets[Positions::kChunk], sources[Positions::kChunk];
    double unchecked_nanoseconds = 0;
    const auto keep = [&](const int64_t* offsets, int64_t first, int64_t count) {
      visit(select(part, offsets, first, count, targets, sources));
      unchecked_nanoseconds += row_nanoseconds_ * static_cast<double>(count);
      if (unchecked_nanoseconds > kCheckNanoseconds) {
        unchecked_nanoseconds = 0;
        context.check_stop();
      }
    };
    positions_.for_each(indices, part.begin, part.end, keep);
  }

 private:
  int64_t target_parts(const Context& context) const {
    const int64_t parts = std::min<int64_t>(most_target_parts_, context.threads());
    return parts < least_target_parts_ ? 1 : parts;
  }

  // The rows of one visit that belong to the part. It may list them in `targets` and `sources`.
  RowPairs select(const Part& part, const int64_t* offsets, int64_t first, int64_t count,
                  int64_t* targets, int64_t* sources) const;

  static constexpr double kCheckNanoseconds = 1e5;

  Positions positions_;
  int64_t target_size_, groups_, most_target_parts_, least_target_parts_ = 1;
  double row_nanoseconds_;
};

}  // namespace hlite
