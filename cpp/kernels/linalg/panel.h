// A few columns of a large matrix, turned so that the lanes of a vector go down a column.
#pragma once

#include <cstdint>

#include "kernels/across_lanes.h"
#include "kernels/linalg/triangular.h"
#include "runtime/errors.h"
#include "runtime/view.h"

namespace hlite::linalg {

inline constexpr int64_t kWidestPanel = 64;

// A band is as many rows as a vector has lanes. Element (row, column) is in lane row % lanes of
// *at(row / lanes, column), and the last band is filled up with zeros. The vectors of a band are
// side by side, or with kByColumns those of a column.
template <class T, bool kByColumns = false>
class Panel {
 public:
  static constexpr int64_t kBandRows = kNumberLanes<T>;

  static int64_t bytes(int64_t rows, int64_t columns) {
    const int64_t vectors = ceil_div(rows, kBandRows) * columns * kParts<T>;
    if (vectors > INT32_MAX) throw Unsupported("a matrix has too many rows");
    return vectors * kVectorBytes;
  }

  // The matrix has contiguous rows, and at most kWidestPanel columns.
  Panel(void* memory, Matrix<T> matrix, int64_t rows, int64_t columns)
      : vectors_(static_cast<Number<T>*>(memory)), matrix_(matrix), rows_(rows), columns_(columns) {
    for (int real = 0; real < columns * kParts<T>; ++real) {
      places_[real] = (at(0, real / kParts<T>) - vectors_) * kParts<T> + real % kParts<T>;
    }
    static constinit Real zeros[2 * kWidestPanel] = {};
    for (int64_t band = 0; band < band_count(); ++band) {
      to_lanes<Real>(reinterpret_cast<Reals<T>*>(at(band)), places_, runs(band, zeros),
                     columns * kParts<T>);
    }
  }

  void write_back() const {
    Real spare[2 * kWidestPanel];
    for (int64_t band = 0; band < band_count(); ++band) {
      from_lanes<Real>(reinterpret_cast<Reals<T>*>(at(band)), places_, runs(band, spare),
                       columns_ * kParts<T>);
    }
  }

  int64_t band_count() const { return ceil_div(rows_, kBandRows); }
  Number<T>* at(int64_t band, int64_t column = 0) const {
    return vectors_ + (kByColumns ? column * band_count() + band : band * columns_ + column);
  }
  // The row of each lane.
  static Integers<T> rows_of(int64_t band) {
    return lane_numbers<Integers<T>>() + splat<Integers<T>>(band * kBandRows);
  }
  // One element, in every lane.
  Number<T> element(uint64_t row, int64_t column) const {
    return repeated(lane_of<T>(*at(row / kBandRows, column), row % kBandRows));
  }
  void set(uint64_t row, int64_t column, Number<T> value) const {
    Number<T>& vector = *at(row / kBandRows, column);
    vector = choose(rows_of(row / kBandRows) == splat<Integers<T>>(row), value, vector);
  }

 private:
  using Real = RealOf<T>;

  Runs<Real> runs(int64_t band, Real* spare) const {
    Runs<Real> result;
    for (int64_t lane = 0, row = band * kBandRows; lane < kBandRows; ++lane, ++row) {
      result[lane] = row < rows_ ? reinterpret_cast<Real*>(&matrix_(row, 0)) : spare;
    }
    return result;
  }

  Number<T>* vectors_;
  Matrix<T> matrix_;
  int64_t rows_, columns_;
  int32_t places_[2 * kWidestPanel];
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
