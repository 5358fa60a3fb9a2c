// A few columns of a large matrix, turned so that the lanes of a vector go down a column.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/across_lanes.h"
#include "kernels/linalg/triangular.h"

namespace hlite::linalg {

// A band is as many rows as a vector has lanes. Element (row, column) is in lane row % lanes of
// band(row / lanes)[column], and the last band is filled up with zeros.
template <class T>
class Panel {
 public:
  static constexpr int64_t kBandRows = kNumberLanes<T>;

  static int64_t bytes(int64_t rows) {
    return ceil_div(rows, kBandRows) * kLeaf * sizeof(Number<T>);
  }

  // The matrix has contiguous rows, and at most kLeaf columns.
  Panel(void* memory, Matrix<T> matrix, int64_t rows, int64_t columns)
      : bands_(static_cast<Number<T>*>(memory)), matrix_(matrix), rows_(rows), columns_(columns) {
    Real zeros[2 * kLeaf] = {};
    for (int64_t at = 0; at < band_count(); ++at) {
      to_lanes<Real>(reinterpret_cast<Reals<T>*>(band(at)), kInOrder.data(), runs(at, zeros),
                     columns * kParts<T>);
    }
  }

  void write_back() const {
    Real spare[2 * kLeaf];
    for (int64_t at = 0; at < band_count(); ++at) {
      from_lanes<Real>(reinterpret_cast<Reals<T>*>(band(at)), kInOrder.data(), runs(at, spare),
                       columns_ * kParts<T>);
    }
  }

  int64_t band_count() const { return ceil_div(rows_, kBandRows); }
  Number<T>* band(int64_t at) const { return bands_ + at * kLeaf; }
  // The row of each lane.
  static Integers<T> rows_of(int64_t band) {
    return lane_numbers<Integers<T>>() + splat<Integers<T>>(band * kBandRows);
  }
  // One element, in every lane.
  Number<T> element(uint64_t row, int64_t column) const {
    return repeated(lane_of<T>(band(row / kBandRows)[column], row % kBandRows));
  }
  void set(uint64_t row, int64_t column, Number<T> value) const {
    Number<T>& vector = band(row / kBandRows)[column];
    vector = choose(rows_of(row / kBandRows) == splat<Integers<T>>(row), value, vector);
  }

 private:
  using Real = RealOf<T>;

  static constexpr auto kInOrder = [] {
    std::array<int32_t, 2 * kLeaf> places;
    for (int at = 0; at < 2 * kLeaf; ++at) places[at] = at;
    return places;
  }();

  Runs<Real> runs(int64_t band, Real* spare) const {
    Runs<Real> result;
    for (int64_t lane = 0, row = band * kBandRows; lane < kBandRows; ++lane, ++row) {
      result[lane] = row < rows_ ? reinterpret_cast<Real*>(&matrix_(row, 0)) : spare;
    }
    return result;
  }

  Number<T>* bands_;
  Matrix<T> matrix_;
  int64_t rows_, columns_;
};

// Copies a matrix into a step's result, with the workers.
template <class T>
void copy_shared(const Workers& workers, Matrix<T> target, Matrix<T> source, int64_t rows,
                 int64_t columns) {
  workers.share(ceil_div(rows, kLeaf), kLeaf * columns * sizeof(T) / 30.0,
                [=](int64_t begin, int64_t end, const Workers&) {
                  for (int64_t row = begin * kLeaf; row < end * kLeaf; row += kLeaf) {
                    copy(target.from(row, 0), source.from(row, 0), std::min(kLeaf, rows - row),
                         columns);
                  }
                });
}

}  // namespace hlite::linalg
