// The index space of a contraction, and the offsets at which its indices lie in each array.
#pragma once

#include <cstdint>
#include <vector>

namespace hlite {

// One loop of a contraction, with its stride in each of the three arrays.
struct ContractionAxis {
  int64_t length, out, lhs, rhs;
};
using ContractionAxes = std::vector<ContractionAxis>;

// Names one of the arrays.
using Side = int64_t ContractionAxis::*;
inline constexpr Side kOut = &ContractionAxis::out, kLhs = &ContractionAxis::lhs,
                      kRhs = &ContractionAxis::rhs;

int64_t index_count(const ContractionAxes& axes);

// The axes by falling stride on `side`, so that the last one is the densest there.
ContractionAxes in_memory_order(ContractionAxes axes, Side side);

ContractionAxes joined(ContractionAxes outer, const ContractionAxes& inner);

// offsets[i] = first + i * step for i < count.
void fill_progression(int64_t first, int64_t step, int64_t count, int64_t* offsets);

// Several axes counted as one index, in C order, within one array. A run is one sweep of the
// innermost axis, after neighbours that continue each other are merged.
class Walk {
 public:
  Walk() = default;
  Walk(const ContractionAxes& axes, Side side);

  int64_t size() const { return size_; }
  int64_t run_length() const { return run_.length; }
  int64_t run_stride() const { return run_.stride; }
  bool is_one_run() const { return outer_.empty(); }

  // The greatest common divisor of all offsets.
  int64_t common_spacing() const;
  // Appends numbers that tell this walk from any other.
  void describe(std::vector<int64_t>& words) const;

  int64_t offset(int64_t index) const {
    if (outer_.empty()) return index * run_.stride;
    return run_offset(index / run_.length) + index % run_.length * run_.stride;
  }

  // offsets[i] = offset(begin + i) for i < count.
  void fill(int64_t begin, int64_t count, int64_t* offsets) const {
    if (!outer_.empty()) return fill_runs(begin, count, offsets);
    fill_progression(begin * run_.stride, run_.stride, count, offsets);
  }

 private:
  struct Axis {
    int64_t length, stride;
  };

  int64_t run_offset(int64_t run) const;
  void fill_runs(int64_t begin, int64_t count, int64_t* offsets) const;

  Axis run_{1, 0};
  std::vector<Axis> outer_;  // Innermost first.
  int64_t size_ = 1;
};

}  // namespace hlite
