// Copying a block of a strided matrix into panels that the microkernel reads in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/contraction/axes.h"
#include "kernels/contraction/method.h"
#include "runtime/packed.h"

namespace hlite {

inline constexpr int64_t kDeepestPackedBlock = 1024;

// Element (depth, column) of a block goes to
//   first + column / panel_columns * panel_stride + (depth * panel_columns + column % ...) * width.
struct Panels {
  std::byte* first;
  int64_t panel_columns;  // Up to kMostTileVectors whole vectors.
  int64_t panel_stride;
};

class StridedMatrix {
 public:
  StridedMatrix() = default;
  StridedMatrix(int64_t width, Walk depth, Walk columns);

  // Packs a block at most kDeepestPackedBlock deep, and fills its last vector of columns up with
  // zeros.
  void pack(const Panels& target, const std::byte* source, Range depth, Range columns) const;

  // Lists places that cover such a block of the source, `bytes` at each, as far as `places` has
  // room and the source has runs. Returns their number.
  int64_t locate(const std::byte* source, Range depth, Range columns, int64_t bytes,
                 std::span<const std::byte*> places) const;

  // An estimate for one vector, from a source in the L2 cache.
  double packing_cycles() const;

  const Walk& depth() const { return depth_; }
  const Walk& columns() const { return columns_; }

 private:
  enum class Way { copy, copy_every_other, transpose, gather };

  template <class T>
  void pack_as(const Panels& target, const std::byte* source, Range depth, Range columns) const;

  int64_t width_ = 0;
  Walk depth_, columns_;
  Way way_ = Way::gather;
};

// A constant matrix at each offset of `batch`, as panels of its whole depth, one after another.
Packed pack_once(const StridedMatrix& matrix, const Walk& batch, int64_t width,
                 int64_t panel_columns, const std::byte* source);

}  // namespace hlite
