#include "pjrt/strided.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace hlite::pjrt {
namespace {

struct Axis {
  int64_t size, target_stride, source_stride;
};

// Narrow bands of columns, so that a transposed source stays in cache from one row to the next.
template <int64_t kBytes>
void copy_plane(Axis rows, Axis columns, int64_t bytes, std::byte* target,
                const std::byte* source) {
  constexpr int64_t kBand = 32;
  for (int64_t first = 0; first < columns.size; first += kBand) {
    const int64_t end = std::min(first + kBand, columns.size);
    for (int64_t row = 0; row < rows.size; ++row) {
      for (int64_t column = first; column < end; ++column) {
        std::memcpy(target + row * rows.target_stride + column * columns.target_stride,
                    source + row * rows.source_stride + column * columns.source_stride,
                    kBytes ? kBytes : bytes);
      }
    }
  }
}

// There are at least two axes, and each place along them holds `bytes`.
void copy_axes(std::span<const Axis> axes, int64_t bytes, std::byte* target,
               const std::byte* source) {
  const Axis outer = axes[0];
  if (axes.size() == 2) {
    const auto copy = bytes == 1   ? copy_plane<1>
                      : bytes == 2 ? copy_plane<2>
                      : bytes == 4 ? copy_plane<4>
                      : bytes == 8 ? copy_plane<8>
                                   : copy_plane<0>;
    return copy(outer, axes[1], bytes, target, source);
  }
  for (int64_t index = 0; index < outer.size; ++index) {
    copy_axes(axes.subspan(1), bytes, target + index * outer.target_stride,
              source + index * outer.source_stride);
  }
}

}  // namespace

Strides dense_strides(std::span<const int64_t> dims, int64_t width) {
  Strides strides(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; width *= dims[axis]) strides[axis] = width;
  return strides;
}

bool is_dense(std::span<const int64_t> dims, std::span<const int64_t> strides, int64_t width) {
  for (size_t axis = dims.size(); axis-- > 0; width *= dims[axis]) {
    if (dims[axis] != 1 && strides[axis] != width) return false;
  }
  return true;
}

void copy_strided(std::span<const int64_t> dims, int64_t width, std::byte* target,
                  std::span<const int64_t> target_strides, const std::byte* source,
                  std::span<const int64_t> source_strides) {
  std::vector<Axis> axes;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 0) return;
    if (dims[axis] > 1) axes.push_back({dims[axis], target_strides[axis], source_strides[axis]});
  }
  for (; !axes.empty() && axes.back().target_stride == width && axes.back().source_stride == width;
       axes.pop_back()) {
    width *= axes.back().size;
  }
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 0, 0});
  std::stable_sort(axes.begin(), axes.end() - 1, [](const Axis& a, const Axis& b) {
    return std::abs(a.source_stride) > std::abs(b.source_stride);
  });
  copy_axes(axes, width, target, source);
}

}  // namespace hlite::pjrt
