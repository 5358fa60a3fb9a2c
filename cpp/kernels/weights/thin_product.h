// A few rows times weights, which stream from memory once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/weights/multiply.h"
#include "kernels/weights/streams.h"
#include "kernels/weights/weights.h"

namespace hlite {

inline constexpr int64_t kMostThinRows = 32;

// out[row, column] = sum over depth of rows[row, depth] * weights[depth, column], for one matrix.
//
// Numerics: a column's sums do not depend on the other units that `run` is given with it.
class ThinProduct {
 public:
  struct Arrays {
    float* out;  // Dense.
    const float* rows;
    int64_t row_count, row_stride;
    Range depth;  // Not empty.
    Weights::Matrix weights;
  };

  // It suits that many rows, and works for any number.
  ThinProduct(const Weights& weights, int64_t rows);

  // Columns are dealt out in units, into at least that many pieces. Only the last is narrower.
  int64_t unit_columns(int64_t pieces) const;
  double nanoseconds_a_column() const { return nanoseconds_a_column_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  // This thread will probably go on to `last_column`, so that is as far as it looks ahead.
  void run(Context& context, const Arrays& arrays, Range columns, int64_t last_column,
           std::byte* scratch) const;

 private:
  // A way through the weights, with the most that one call of a loop covers.
  struct Route {
    bool widens;
    int64_t tallest, depth, panels;
  };
  struct Block {
    Range depth, panels;
  };
  class Run;

  Route choose_route(bool widens, int64_t rows) const;
  RowTile tile_at(const Arrays& arrays, int64_t step, int64_t panel) const;
  bool suits_loops(const Arrays& arrays) const;
  bool multiply_streams(const Arrays& arrays, Range panels) const;

  const Weights& weights_;
  int64_t rows_;
  FusedLoops fused_;
  StreamLoop stream_ = nullptr;  // For exactly `rows_` rows.
  FactorTypes factor_types_;
  int64_t tile_panels_;
  int64_t direct_panels_ = 0;  // These are read without a widened copy.
  Route direct_{}, widened_{};
  int64_t scratch_bytes_ = 0;
  double nanoseconds_a_column_;
};

}  // namespace hlite
