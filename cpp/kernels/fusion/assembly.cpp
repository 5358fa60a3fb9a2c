#include "kernels/fusion/assembly.h"

#include <algorithm>

namespace hlite {

Assembly::Assembly(const plan::Assembly& record, int64_t size, int64_t width)
    : dims_(record.dims), width_(width) {
  const size_t rank = dims_.size();
  int64_t elements = 1, covered = 0;
  for (const int64_t length : dims_) elements = checked_multiply(elements, length);
  require(rank >= 2 && elements == size, "an array in pieces does not fit its fusion");
  for (const auto& [corner, view] : record.pieces) {
    require(corner.size() == rank && view.dims.size() == rank && view.width() == width,
            "a piece does not fit its array");
    for (size_t axis = 0; axis < rank; ++axis) {
      require(view.dims[axis] <= dims_[axis] - corner[axis], "a piece does not fit its array");
    }
    covered = checked_add(covered, view.size());
    const CopyAxis rows{1, dims_[rank - 1], view.strides[rank - 2]};
    pieces_.push_back({view, corner, choose_plane_copy(width, rows, {1, 1, view.strides.back()})});
  }
  require(covered == size, "pieces do not fill their array");
}

bool Assembly::meets(const Piece& piece, int64_t plane, int64_t& offset) const {
  offset = 0;
  for (int64_t axis = std::ssize(dims_) - 3; axis >= 0; --axis) {
    const int64_t index = (axis == 0 ? plane : plane % dims_[axis]) - piece.corner[axis];
    if (index < 0 || index >= piece.view.dims[axis]) return false;
    offset += index * piece.view.strides[axis];
    if (axis > 0) plane /= dims_[axis];
  }
  return true;
}

std::byte* Assembly::read(const Frame& frame, int64_t position, int64_t count,
                          std::byte* spare) const {
  const size_t down = dims_.size() - 2, across = down + 1;
  const int64_t height = dims_[down], length = dims_[across];
  for (int64_t done = 0; done < count;) {
    // The next rectangle: the rest of a row, or whole rows of one plane.
    const int64_t line = (position + done) / length, column = (position + done) % length;
    const int64_t plane = line / height, row = line % height;
    const int64_t columns = std::min(count - done, length - column);
    const int64_t rows = columns < length ? 1 : std::min((count - done) / length, height - row);
    for (const Piece& piece : pieces_) {
      const View& view = piece.view;
      const int64_t top = std::max(row, piece.corner[down]);
      const int64_t left = std::max(column, piece.corner[across]);
      const CopyAxis its_rows{std::min(row + rows, piece.corner[down] + view.dims[down]) - top,
                              length, view.strides[down]};
      const CopyAxis its_columns{
          std::min(column + columns, piece.corner[across] + view.dims[across]) - left, 1,
          view.strides[across]};
      int64_t offset;
      if (its_rows.length <= 0 || its_columns.length <= 0 || !meets(piece, plane, offset)) continue;
      offset += (top - piece.corner[down]) * its_rows.source_stride +
                (left - piece.corner[across]) * its_columns.source_stride;
      std::byte* source = frame.data(view) + offset * width_;
      if (its_columns.length == count && its_columns.source_stride == 1) return source;
      piece.copy(spare + (done + (top - row) * length + left - column) * width_, source, its_rows,
                 its_columns);
    }
    done += rows * columns;
  }
  return spare;
}

}  // namespace hlite
