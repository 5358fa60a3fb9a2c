// A complex product is a real one of twice the depth and width: each row of b is packed once as it
// is, for the real part of a, and once times i, for the imaginary part.
#include "kernels/linalg/product.h"

#include <cstdlib>

#include "kernels/linalg/batch.h"
#include "kernels/linalg/numbers.h"

namespace hlite::linalg {
namespace {

constexpr int kTileRows = 6;
constexpr int64_t kPackedRows = 24;   // Of `a`, where its rows are not contiguous.
constexpr int64_t kBlockDepth = 256;  // In reals.
constexpr double kLeastSharedNanoseconds = 12e3;

// All in reals. The rows of `a` are contiguous, and b is [depth, kTileVectors].
template <class Real>
struct Tile {
  Real* c;
  const Real* a;
  const Vec<Real>* b;
  int64_t c_stride, a_stride, rows, columns, depth;
};

// The tile has kRows rows or one fewer, and its columns end in the last of kVectors.
template <class Real, int kRows, int kVectors>
void subtract_tile(const Tile<Real>& tile) {
  using V = Vec<Real>;
  const int64_t rows = tile.rows, depth = tile.depth, c_stride = tile.c_stride;
  const Real* a[kRows];
  V sums[kRows][kVectors];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    const int64_t real_row = row < kRows - 1 ? row : rows - 1;
    a[row] = tile.a + real_row * tile.a_stride;
    __builtin_prefetch(tile.c + real_row * c_stride + kVectors * kLanes<Real> - 1, 1);
#pragma GCC unroll 4
    for (int at = 0; at < kVectors; ++at) sums[row][at] = V{};
  }
  const V* b = tile.b;
#pragma GCC unroll 2
  for (int64_t step = 0; step < depth; ++step, b += kTileVectors) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const V left = splat<V>(a[row][step]);
#pragma GCC unroll 4
      for (int at = 0; at < kVectors; ++at)
        sums[row][at] = multiply_add(left, b[at], sums[row][at]);
    }
  }
  const int64_t last_lanes = tile.columns - (kVectors - 1) * kLanes<Real>;
  Real* c = tile.c;
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row, c += c_stride) {
    if (row == kRows - 1 && rows < kRows) break;
#pragma GCC unroll 4
    for (int at = 0; at < kVectors; ++at) {
      const int64_t lanes = at < kVectors - 1 ? kLanes<Real> : last_lanes;
      Real* const place = c + at * kLanes<Real>;
      store_part(place, load_part<V>(place, lanes) - sums[row][at], lanes);
    }
  }
}

// Takes up to kTileRows rows, and a whole packed block of columns.
template <class Real>
void subtract_tiles(Tile<Real> tile) {
  static constexpr auto kLoops = []<int... kAt>(std::integer_sequence<int, kAt...>) {
    return std::array{subtract_tile<Real, 2 + kAt / kTileVectors * 2, 1 + kAt % kTileVectors>...};
  }(std::make_integer_sequence<int, kTileRows / 2 * kTileVectors>());
  const auto* const loops = &kLoops[(tile.rows - 1) / 2 * kTileVectors];
  for (int64_t left = tile.columns; left > 0; left -= kTileColumns<Real>) {
    tile.columns = std::min(left, kTileColumns<Real>);
    loops[(tile.columns - 1) / kLanes<Real>](tile);
    tile.c += kTileColumns<Real>;
    tile.b += tile.depth * kTileVectors;
  }
}

template <class T>
void pack(Reals<T>* packed, Matrix<T> b, const Product& shape) {
  using V = Reals<T>;
  constexpr int64_t kRowVectors = kTileVectors * kParts<T>;
  const int64_t depth = shape.depth;
  for (int64_t column = 0; column < shape.columns; column += kTileColumns<T>) {
    const int64_t count = std::min(kTileColumns<T>, shape.columns - column);
    if (b.column_stride == 1) {
      const auto copy_rows = [&](int64_t reals) __attribute__((always_inline)) {
        for (int64_t row = 0; row < depth; ++row) {
          const auto* const source = reinterpret_cast<const RealOf<T>*>(&b(row, column));
#pragma GCC unroll 4
          for (int at = 0; at < kTileVectors; ++at) {
            const int64_t first = at * kNumberLanes<T>;
            packed[row * kRowVectors + at] =
                first < reals ? load_part<V>(source + first, reals - first) : V{};
          }
        }
      };
      count == kTileColumns<T> ? copy_rows(kTileColumns<RealOf<T>>) : copy_rows(count * kParts<T>);
    } else {
      if (count < kTileColumns<T>) std::fill_n(packed, depth * kRowVectors, V{});
      copy<T>({reinterpret_cast<T*>(packed), kTileColumns<T> * kParts<T>}, b.from(0, column), depth,
              count);
    }
    if constexpr (kParts<T> == 2) {
      const V conjugator = lane_numbers<Integers<T>>() % 2 == 0 ? splat<V>(1) : splat<V>(-1);
      const V b_signs = shape.conjugates_b ? conjugator : splat<V>(1);
      const V i_signs = shape.conjugates_a ? conjugator : -conjugator;
      for (V* row = packed; row < packed + depth * kRowVectors; row += kRowVectors) {
        for (int at = 0; at < kTileVectors; ++at) {
          row[at] *= b_signs;
          row[kTileVectors + at] = swap_lanes<1>(row[at]) * i_signs;
        }
      }
    }
    packed += depth * kRowVectors;
  }
}

// Up to kBlockColumns columns. Row r ends at column r + `reach`.
template <class T>
void subtract_block(const Workers& worker, Matrix<T> c, Matrix<T> a, Matrix<T> b, Product shape,
                    int64_t reach) {
  using Real = RealOf<T>;
  constexpr int64_t kDepth = kBlockDepth / kParts<T>;
  constexpr int64_t kPackedVectors = kBlockDepth * kBlockColumns<Real> / kLanes<Real>;
  static_assert(kPackedVectors * kVectorBytes + kPackedRows * kDepth * sizeof(T) <= kPackingBytes);
  Reals<T>* const packed = worker.scratch<Reals<T>>(kPackingBytes / kVectorBytes);
  const Matrix<T> packed_a{reinterpret_cast<T*>(packed + kPackedVectors), kDepth};
  const int64_t depth = shape.depth, step = ceil_div(depth, ceil_div(depth, kDepth));
  for (int64_t done = 0; done < depth; done += step) {
    if (done % (16 * step) == 15 * step) worker.check_stop();
    shape.depth = std::min(step, depth - done);
    pack(packed, b.from(done, 0), shape);
    const int64_t first_row = std::max<int64_t>(0, -reach);
    for (int64_t row = first_row; row < shape.rows; row += kTileRows) {
      const int64_t rows = std::min<int64_t>(kTileRows, shape.rows - row);
      Matrix<T> left = a.from(row, done);
      if (a.column_stride != 1) {
        const int64_t within = (row - first_row) % kPackedRows;
        if (within == 0) copy(packed_a, left, std::min(kPackedRows, shape.rows - row), shape.depth);
        left = packed_a.from(within, 0);
      }
      const int64_t columns =
          std::min(shape.columns, round_up(row + rows + reach, kTileColumns<T>));
      subtract_tiles<Real>({reinterpret_cast<Real*>(&c(row, 0)),
                            reinterpret_cast<Real*>(left.first), packed, c.row_stride * kParts<T>,
                            left.row_stride * kParts<T>, rows, columns * kParts<T>,
                            shape.depth * kParts<T>});
    }
  }
}

// y[i] -= sum of a[i, k] x[k], four rows at a time.
template <class T>
void subtract_dots(T* y, Matrix<T> a, const T* x, int64_t rows, const Product& shape) {
  constexpr int kRows = 4, kStep = kNumberLanes<T>;
  const int64_t depth = shape.depth;
  const bool conjugates = kParts<T> == 2 && shape.conjugates_a;
  for (int64_t row = 0; row < rows; row += kRows) {
    Number<T> sums[kRows] = {};
    const auto add = [&](int64_t at, int64_t count) __attribute__((always_inline)) {
      const Number<T> given = load_numbers(x + at, count);
      const Number<T> right = conjugates ? conjugate(given) : given;
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) {
        const T* const left = a.first + std::min(row + i, rows - 1) * a.row_stride + at;
        sums[i] = multiply_add(load_numbers(left, count), right, sums[i]);
      }
    };
    int64_t at = 0;
    for (; at + kStep <= depth; at += kStep) add(at, kStep);
    if (at < depth) add(at, depth - at);
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      const Number<T> sum = sum_of_lanes(sums[i]);
      if (row + i < rows) y[row + i] -= lane_of<T>(conjugates ? conjugate(sum) : sum, 0);
    }
  }
}

template <class T, int kColumns>
HLITE_INLINE void subtract_few_columns(T* y, Matrix<T> a, const T* x, int64_t rows,
                                       bool conjugates) {
  Number<T> weights[kColumns];
#pragma GCC unroll 8
  for (int i = 0; i < kColumns; ++i)
    weights[i] = conjugates ? conjugate(repeated(x[i])) : repeated(x[i]);
  const auto subtract = [&](int64_t row, int64_t count) __attribute__((always_inline)) {
    Number<T> sum{};
#pragma GCC unroll 8
    for (int i = 0; i < kColumns; ++i) {
      sum = multiply_add(load_numbers(a.first + i * a.column_stride + row, count), weights[i], sum);
    }
    store_numbers(y + row, load_numbers(y + row, count) - (conjugates ? conjugate(sum) : sum),
                  count);
  };
  int64_t row = 0;
  for (; row + kNumberLanes<T> <= rows; row += kNumberLanes<T>) subtract(row, kNumberLanes<T>);
  if (row < rows) subtract(row, rows - row);
}

// As subtract_dots, where the columns of `a` are contiguous.
template <class T>
void subtract_columns(T* y, Matrix<T> a, const T* x, int64_t rows, const Product& shape) {
  constexpr int kAtOnce = 8 / kParts<T>;
  const bool conjugates = kParts<T> == 2 && shape.conjugates_a;
  int64_t at = 0;
  for (; at + kAtOnce <= shape.depth; at += kAtOnce) {
    subtract_few_columns<T, kAtOnce>(y, a.from(0, at), x + at, rows, conjugates);
  }
  for (; at < shape.depth; ++at)
    subtract_few_columns<T, 1>(y, a.from(0, at), x + at, rows, conjugates);
}

}  // namespace

template <class T>
void subtract_product(const Workers& workers, Matrix<T> c, Matrix<T> a, Matrix<T> b,
                      Product shape) {
  constexpr int64_t kLeastRows = 48, kMostRows = 4096;
  const auto [rows, columns, depth] = std::array{shape.rows, shape.columns, shape.depth};
  if (rows == 0 || columns == 0) return;
  if (a.column_stride < 0) a = a.mirrored(depth), b = b.upside_down(depth);
  const double nanoseconds = rows * (depth * kParts<T> + 8.0) *
                             round_up(columns * sizeof(T), kVectorBytes) / kVectorBytes / 5;
  const int64_t team = nanoseconds < kLeastSharedNanoseconds ? 1 : workers.count();
  if (team == 1 && columns <= kBlockColumns<T> && nanoseconds < 1e5) {
    return subtract_block(workers, c, a, b, shape, shape.is_lower ? 0 : columns);
  }
  // Each block of rows packs b again, so there are no more of them than keeps the team busy.
  int64_t across = ceil_div(columns, kBlockColumns<T>);
  const int64_t wanted = team == 1 ? 1 : team * (across < 3 && rows > 8 * kLeastRows ? 2 : 1);
  const int64_t down =
      std::max(ceil_div(rows, kMostRows), std::clamp<int64_t>(rows / kLeastRows, 1, wanted));
  across = round_up(across, ceil_div(team, down));
  const int64_t height = round_up(ceil_div(rows, down), kTileRows);
  const int64_t width = round_up(ceil_div(columns, across), kTileColumns<T>);
  across = ceil_div(columns, width);
  const int64_t tasks = ceil_div(rows, height) * across;
  workers.share(tasks, nanoseconds / tasks, [&](int64_t begin, int64_t end, const Workers& worker) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / across * height, column = task % across * width;
      Product block = shape;
      block.rows = std::min(height, rows - row), block.columns = std::min(width, columns - column);
      const int64_t reach = shape.is_lower ? row - column : block.columns;
      if (block.rows + reach <= 0) continue;
      subtract_block(worker, c.from(row, column), a.from(row, 0), b.from(0, column), block, reach);
    }
  });
}

template <class T>
void subtract_column_product(const Workers& workers, Matrix<T> c, Matrix<T> a, Matrix<T> b,
                             Product shape) {
  if (c.row_stride < 0) {
    c = c.upside_down(shape.rows), b = b.upside_down(shape.depth);
    a = a.upside_down(shape.rows).mirrored(shape.depth);
  }
  // Pieces of columns are long, so that the processor reads ahead in them.
  const int64_t step =
      a.column_stride == 1 ? 16 : round_up(ceil_div(shape.rows + 1, workers.count()), 16);
  const auto subtract = a.column_stride == 1 ? subtract_dots<T> : subtract_columns<T>;
  workers.share(ceil_div(shape.rows, step), step * shape.depth * sizeof(T) / 60.0,
                [&](int64_t begin, int64_t end, const Workers&) {
                  const int64_t row = begin * step;
                  subtract(c.first + row, a.from(row, 0), b.first,
                           std::min(end * step, shape.rows) - row, shape);
                });
}

#define HLITE_DECLARE(T)                                                                    \
  template void subtract_product(const Workers&, Matrix<T>, Matrix<T>, Matrix<T>, Product); \
  template void subtract_column_product(const Workers&, Matrix<T>, Matrix<T>, Matrix<T>, Product);
HLITE_FOR_EACH_MATRIX_TYPE(HLITE_DECLARE)

}  // namespace hlite::linalg
