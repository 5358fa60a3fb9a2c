// A strided view taken as the flat sequence of its elements, which is how strips see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/plane.h"
#include "runtime/view.h"

namespace hlite {

// Positions count elements in C order. `first` is the address of element 0.
class Sequence {
 public:
  explicit Sequence(const View& view);

  std::byte* locate(std::byte* first, int64_t position) const {
    if (outer_.empty()) return first + position * stride_ * width_;
    return first + (offset_of_row(position / length_) + position % length_ * stride_) * width_;
  }

  // Returns `count` elements from `position` on: in place if they lie side by side, else in
  // `spare`.
  std::byte* read(std::byte* first, int64_t position, int64_t count, std::byte* spare) const {
    if (stride_ == 1 && (outer_.empty() || position % length_ + count <= length_)) {
      return locate(first, position);
    }
    transfer<true>(first, position, count, spare);
    return spare;
  }

  void write(std::byte* first, int64_t position, int64_t count, std::byte* values) const {
    transfer<false>(first, position, count, values);
  }

 private:
  struct Axis {
    int64_t length, stride;
  };

  int64_t offset_of_row(int64_t row) const {
    int64_t offset = 0;
    for (size_t axis = outer_.size() - 1; axis > 0; --axis) {
      offset += row % outer_[axis].length * outer_[axis].stride;
      row /= outer_[axis].length;
    }
    return offset + row * outer_[0].stride;
  }

  template <bool kReading>
  void transfer(std::byte* first, int64_t position, int64_t count, std::byte* packed) const;

  int64_t width_;
  int64_t length_ = 1, stride_ = 1;  // The last axis.
  std::vector<Axis> outer_;
  PlaneCopy pack_, unpack_, pack_across_planes_;
};

}  // namespace hlite
