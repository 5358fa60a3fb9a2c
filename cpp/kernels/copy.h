// Copying between strided arrays: fills, broadcasts, slices and transposes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/plane.h"
#include "runtime/context.h"

namespace hlite {

// target[i] = source[i] for every index i of `dims`, prepared once for its strides.
//
// Layout:   strides count elements of `width` bytes (1, 2, 4, 8 or 16), and may be negative. The
//           source's may be zero.
// Aliasing: the arrays do not overlap.
class StridedCopy {
 public:
  StridedCopy(int64_t width, const std::vector<int64_t>& dims,
              const std::vector<int64_t>& target_strides,
              const std::vector<int64_t>& source_strides);

  void run(Context& context, std::byte* target, const std::byte* source) const;
  void run_alone(std::byte* target, const std::byte* source) const {
    if (block_count_ > 0) run_blocks(target, source, 0, block_count_);
  }

 private:
  void run_blocks(std::byte* target, const std::byte* source, int64_t begin, int64_t end) const;

  int64_t width_;
  std::vector<CopyAxis> outer_;
  CopyAxis rows_{1, 0, 0}, columns_{1, 1, 1};
  int64_t block_rows_ = 1, block_columns_ = 1, row_blocks_ = 1, column_blocks_ = 1,
          block_count_ = 0;
  PlaneCopy copy_plane_ = nullptr;
};

}  // namespace hlite
