// What gather and scatter share: where each row of the slices lies in the operand.
//
// The slices are a gather's result or a scatter's updates. Their last axis, if it runs along the
// window, is a row; otherwise a row is one element. Every other axis counts positions. So an outer
// axis of a window is just one more axis of positions, along which the index does not change.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "plan/indexing.h"
#include "runtime/view.h"

namespace hlite {

using plan::IndexMap;

// What becomes of a window that does not lie inside the operand.
enum class Outside { clamp, drop };

// Strides count elements.
struct SliceAxis {
  int64_t length = 1, index_stride = 0, operand_stride = 1, slices_stride = 1;
};

class Positions {
 public:
  // The most positions that one visit covers.
  static constexpr int64_t kChunk = 256;

  // Throws InvalidPlan unless every row lies inside its array, whatever the indices hold. With
  // `Outside::drop`, the operand must be contiguous.
  Positions(const View& operand, const View& indices, const View& slices, const IndexMap& map,
            Outside outside);

  int64_t count() const { return count_; }
  const SliceAxis& row() const { return row_; }
  // Under `Outside::clamp`, each position may stand for a few short rows along this axis, so that
  // a small patch is located once.
  const SliceAxis& repeat() const { return repeat_; }
  // How far apart the rows of one visit lie in the slices.
  int64_t step() const { return inner_.slices_stride; }
  // Rows can meet in the operand only within each aligned group of this many positions, and those
  // that meet come in the order of their index vectors.
  int64_t group() const { return group_; }
  // Whether two rows can share some elements of the operand without sharing all.
  bool rows_may_straddle() const { return rows_may_straddle_; }

  // Covers positions [begin, end) in order, with calls of visit(offsets, first, length). Row i of a
  // call starts offsets[i] elements into the operand, or is dropped if that is -1 under
  // `Outside::drop`, and starts first + i * step() elements into the slices.
  template <class Visit>
  void for_each(const std::byte* indices, int64_t begin, int64_t end, const Visit& visit) const {
    alignas(64) int64_t offsets[kChunk];
    int64_t line = begin == 0 ? 0 : begin / inner_.length;
    for (int64_t column = begin - line * inner_.length; begin < end; ++line, column = 0) {
      const Origin origin = line == 0 ? Origin{} : origin_of(line);
      while (column < inner_.length && begin < end) {
        const int64_t length = std::min({kChunk, inner_.length - column, end - begin});
        (this->*locate_)(offsets, indices, origin.index + column * inner_.index_stride,
                         origin.operand + column * inner_.operand_stride, length);
        visit(offsets, origin.slices + column * inner_.slices_stride, length);
        column += length;
        begin += length;
      }
    }
  }

 private:
  struct Origin {
    int64_t index = 0, operand = 0, slices = 0;
  };
  // One entry of the index vectors.
  struct Start {
    int64_t index_offset, limit, operand_stride;
  };
  using Locate = void (Positions::*)(int64_t* offsets, const std::byte* indices,
                                     int64_t first_index, int64_t first_offset,
                                     int64_t length) const;

  template <class Index, Outside kOutside>
  void locate(int64_t* offsets, const std::byte* indices, int64_t first_index, int64_t first_offset,
              int64_t length) const;
  template <Outside kOutside>
  static Locate choose_locate(Type index_type);
  Origin origin_of(int64_t line) const;

  std::vector<Start> starts_;
  std::vector<SliceAxis> outer_;
  SliceAxis inner_, row_, repeat_;
  int64_t count_ = 0, group_ = 1;
  bool rows_may_straddle_ = false;
  bool fits_words_ = false;  // Whether 32 bits hold every offset.
  Locate locate_;
};

}  // namespace hlite
