// A few rows times weights, which stream from memory once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/weights/multiply.h"
#include "kernels/weights/weights.h"

namespace hlite {

// out[row, column] = sum over depth of rows[row, depth] * weights[depth, column], for one matrix.
//
// Layout:   both arrays are dense.
// Numerics: a column's sums do not depend on the other units that `run` is given with it.
class ThinProduct {
 public:
  struct Arrays {
    float* out;
    const float* rows;
    Weights::Matrix weights;
  };

  ThinProduct(const Weights& weights, int64_t rows);

  // Columns are dealt out in units. Only the last may be narrower.
  int64_t unit_columns(int threads) const;
  double nanoseconds_a_column() const { return nanoseconds_a_column_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  // This thread will probably go on to `last_column`, so that is as far as it looks ahead.
  void run(Context& context, const Arrays& arrays, Range columns, int64_t last_column,
           std::byte* scratch) const;

 private:
  // The most that one call of a loop covers.
  struct Blocking {
    int64_t depth, panels;
  };
  struct Block {
    Range depth, panels;
  };

  Blocking choose_blocking(bool widens) const;
  LinesAhead ahead_of(const Arrays& arrays, Block block, int64_t last_panel) const;
  void multiply_block(const Arrays& arrays, Block block, bool widens, LinesAhead ahead,
                      std::byte* scratch) const;

  const Weights& weights_;
  int64_t rows_, row_tiles_, tile_panels_;
  MultiplyLoop fused_ = nullptr;
  int64_t direct_panels_ = 0;  // These are read without a widened copy.
  Blocking direct_{}, widened_{};
  int64_t scratch_bytes_ = 0;
  double nanoseconds_a_column_;
};

}  // namespace hlite
