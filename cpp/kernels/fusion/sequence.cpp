#include "kernels/fusion/sequence.h"

#include <algorithm>

namespace hlite {

Sequence::Sequence(const View& view) : width_(view.width()) {
  if (view.rank() > 0) {
    length_ = view.dims.back();
    stride_ = view.strides.back();
  }
  for (int64_t axis = 0; axis < view.rank() - 1; ++axis) {
    outer_.push_back({view.dims[axis], view.strides[axis]});
  }
  const int64_t row_stride = outer_.empty() ? 0 : outer_.back().stride;
  pack_ = choose_plane_copy(width_, {1, length_, row_stride}, {length_, 1, stride_});
  const int64_t plane_stride = outer_.size() < 2 ? 0 : outer_[outer_.size() - 2].stride;
  pack_across_planes_ = choose_plane_copy(width_, {1, 0, plane_stride}, {length_, 1, stride_});
  unpack_ = choose_plane_copy(width_, {1, row_stride, length_}, {length_, stride_, 1});
}

template <bool kReading>
void Sequence::transfer(std::byte* first, int64_t position, int64_t count,
                        std::byte* packed) const {
  const Axis plane = outer_.empty() ? Axis{1, 0} : outer_.back();
  // Small planes are taken several in a row, since finding one takes a division for each axis.
  const Axis stack = outer_.size() < 2 ? Axis{1, 0} : outer_[outer_.size() - 2];
  while (count > 0) {
    const int64_t row = position / length_, column = position % length_;
    const int64_t columns = std::min(count, length_ - column);
    const int64_t rows =
        columns < length_ ? 1 : std::min(count / length_, plane.length - row % plane.length);
    int64_t planes = 1;
    if (rows == plane.length && columns == length_ && count >= 2 * rows * columns) {
      planes = std::min(count / (rows * columns), stack.length - row / rows % stack.length);
    }
    std::byte* place =
        first + ((outer_.empty() ? 0 : offset_of_row(row)) + column * stride_) * width_;
    position += planes * rows * columns;
    count -= planes * rows * columns;
    if (kReading && planes > rows) {
      for (int64_t at = 0; at < rows; ++at) {
        pack_across_planes_(packed + at * length_ * width_, place + at * plane.stride * width_,
                            {planes, rows * length_, stack.stride}, {columns, 1, stride_});
      }
      packed += planes * rows * columns * width_;
      continue;
    }
    for (; planes > 0; --planes, place += stack.stride * width_) {
      if constexpr (kReading) {
        pack_(packed, place, {rows, length_, plane.stride}, {columns, 1, stride_});
      } else {
        unpack_(place, packed, {rows, plane.stride, length_}, {columns, stride_, 1});
      }
      packed += rows * columns * width_;
    }
  }
}

template void Sequence::transfer<true>(std::byte*, int64_t, int64_t, std::byte*) const;
template void Sequence::transfer<false>(std::byte*, int64_t, int64_t, std::byte*) const;

}  // namespace hlite
