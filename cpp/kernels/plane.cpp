#include "kernels/plane.h"

#include <algorithm>
#include <cstdlib>

#include "simd/lanes.h"
#include "simd/shuffles.h"
#include "simd/transpose.h"
#include "simd/vec.h"

namespace hlite {
namespace {

struct Bits128 {
  uint64_t low, high;
};

// Narrow elements use 16-byte vectors, within which processors can move any lane anywhere.
template <class T>
constexpr int kShuffled = sizeof(T) < 4 ? 16 / sizeof(T) : kLanes<T>;

// The functions up to `copy_strided` copy the first part of what they are given, and say how much.

constexpr int64_t kShuffleBytes = sizeof(SixteenBytes);

// How many rows fit one shuffle, in the source and in the target.
int64_t rows_a_shuffle(int64_t width, CopyAxis rows, CopyAxis columns) {
  const int64_t room = kShuffleBytes / width;
  const int64_t span = (columns.length - 1) * std::abs(columns.source_stride) + 1;
  if (span > room) return 0;
  return std::min(room / columns.length, (room - span) / std::abs(rows.source_stride) + 1);
}

// Loads and stores reach on into later rows, so the last few rows are left.
int64_t shuffle_rows(int64_t width, std::byte* target, const std::byte* source, CopyAxis rows,
                     CopyAxis columns) {
  const int64_t count = rows_a_shuffle(width, rows, columns);
  const int64_t row_bytes = columns.length * width, row_step = rows.source_stride * width;
  const int64_t column_step = columns.source_stride * width;
  const int64_t reach = (columns.length - 1) * column_step;
  const int64_t first = row_step > 0 ? std::min<int64_t>(reach, 0)
                                     : std::max<int64_t>(reach, 0) + width - kShuffleBytes;
  SixteenBytes places{};
  for (int64_t row = 0, lane = 0; row < count; ++row) {
    for (int64_t column = 0; column < columns.length; ++column) {
      for (int64_t byte = 0; byte < width; ++byte) {
        places[lane++] = static_cast<uint8_t>(row * row_step + column * column_step + byte - first);
      }
    }
  }
  const int64_t end = rows.length - kShuffleBytes / std::min(row_bytes, std::abs(row_step)) - 1;
  int64_t row = 0;
#pragma GCC unroll 4
  for (; row < end; row += count) {
    const auto bytes = load<SixteenBytes>(source + row * row_step + first);
    store(target + row * row_bytes, pick_bytes(bytes, places));
  }
  return row;
}

// Rows of kColumns lie end to end in the target. A column is contiguous in the source, or repeats.
template <class T, int kColumns>
int64_t weave_rows(std::byte* target, const std::byte* source, CopyAxis rows, CopyAxis columns) {
  using V = Vec<T, kShuffled<T>>;
  constexpr int64_t kWidth = sizeof(T);
  int64_t row = 0;
  [&]<int... kColumn>(std::integer_sequence<int, kColumn...>) {
    const auto top = [=](int column) { return source + column * columns.source_stride * kWidth; };
    const auto put = [&](const V(&parts)[kColumns]) __attribute__((always_inline)) {
      (store(target + row * kColumns * kWidth + kColumn * sizeof(V), weave<kColumn>(parts)), ...);
    };
    if (rows.source_stride == 0) {
      const V parts[] = {splat<V>(load<T>(top(kColumn)))...};
      for (; row + kLanesOf<V> <= rows.length; row += kLanesOf<V>) put(parts);
    } else {
      for (; row + kLanesOf<V> <= rows.length; row += kLanesOf<V>) {
        put({load<V>(top(kColumn) + row * kWidth)...});
      }
    }
  }(std::make_integer_sequence<int, kColumns>());
  return row;
}

// Columns are contiguous in the target, and kStep apart in the source.
template <class T, int kStep>
int64_t pick_columns(std::byte* target, const std::byte* source, CopyAxis rows, CopyAxis columns) {
  using V = Vec<T, kShuffled<T>>;
  constexpr int64_t kWidth = sizeof(T), N = kLanesOf<V>;
  // A load also covers the gap after its last element, which the very last element lacks.
  const int64_t whole = (columns.length - (kStep > 0)) / N * N;
  for (int64_t row = 0; row < rows.length; ++row) {
    std::byte* to = target + row * rows.target_stride * kWidth;
    const std::byte* from = source + row * rows.source_stride * kWidth;
    for (int64_t column = 0; column < whole; column += N) {
      if constexpr (kStep < 0) {
        const V backwards = load<V>(from - (column + N - 1) * kWidth);
        store(to + column * kWidth, swap_lanes<N - 1>(backwards));
      } else {
        [&]<int... kPart>(std::integer_sequence<int, kPart...>) {
          const V parts[] = {load<V>(from + (column * kStep + kPart * N) * kWidth)...};
          store(to + column * kWidth, pick_lanes<kStep, 0>(parts));
        }(std::make_integer_sequence<int, kStep>());
      }
    }
  }
  return whole;
}

// A c64 is aligned to 4 bytes only, so elements move by `load` and `store`.
template <class T>
void copy_strided(std::byte* target, const std::byte* source, CopyAxis rows, CopyAxis columns) {
  constexpr int64_t kWidth = sizeof(T);
  const auto skip = [&](CopyAxis& axis, int64_t done) {
    axis.length -= done;
    target += done * axis.target_stride * kWidth;
    source += done * axis.source_stride * kWidth;
  };
  if constexpr (kWidth <= 8) {
    if (rows.length >= kShuffled<T> && rows.target_stride == columns.length &&
        columns.target_stride == 1 && (rows.source_stride == 0 || rows.source_stride == 1)) {
      if (columns.length == 2) skip(rows, weave_rows<T, 2>(target, source, rows, columns));
      if (columns.length == 3) skip(rows, weave_rows<T, 3>(target, source, rows, columns));
      if (columns.length == 4) skip(rows, weave_rows<T, 4>(target, source, rows, columns));
    }
  }
  if (shuffles_short_rows(kWidth, rows, columns)) {
    skip(rows, shuffle_rows(kWidth, target, source, rows, columns));
  }
  if (columns.length < 8 && rows.length > columns.length) std::swap(rows, columns);
  if constexpr (kWidth <= 8) {
    if (columns.length > kShuffled<T> && columns.target_stride == 1) {
      const int64_t step = columns.source_stride;
      if (step == -1) skip(columns, pick_columns<T, -1>(target, source, rows, columns));
      if (step == 2) skip(columns, pick_columns<T, 2>(target, source, rows, columns));
      if (step == 3) skip(columns, pick_columns<T, 3>(target, source, rows, columns));
      if (step == 4) skip(columns, pick_columns<T, 4>(target, source, rows, columns));
    }
  }
  for (int64_t row = 0; row < rows.length; ++row) {
    std::byte* to = target + row * rows.target_stride * kWidth;
    const std::byte* from = source + row * rows.source_stride * kWidth;
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns.length; ++column) {
      store(to + column * columns.target_stride * kWidth,
            load<T>(from + column * columns.source_stride * kWidth));
    }
  }
}

// Each row is contiguous in the target, and in the source unless it repeats one element (kFill).
template <class T, bool kFill>
void copy_rows(std::byte* target, const std::byte* source, CopyAxis rows, CopyAxis columns) {
  using V = Vec<T>;
  constexpr int64_t kWidth = sizeof(T);
  const int64_t rest = columns.length % kLanes<T>, whole = (columns.length - rest) * kWidth;
  if (whole == 0 && (kVectorBytes < 64 || columns.length <= 4)) {
    return copy_strided<T>(target, source, rows, columns);
  }
  for (int64_t row = 0; row < rows.length; ++row) {
    std::byte* to = target + row * rows.target_stride * kWidth;
    const std::byte* from = source + row * rows.source_stride * kWidth;
    const V repeated = kFill ? splat<V>(load<T>(from)) : V{};
    const auto copy_vector = [&](int64_t at) {
      store(to + at, kFill ? repeated : load<V>(from + at));
    };
    if (whole == 0) {
      store_first(to, kFill ? repeated : load_first<V>(from, rest), rest);
      continue;
    }
#pragma GCC unroll 2
    for (int64_t at = 0; at < whole; at += kVectorBytes) copy_vector(at);
    if (rest > 0) copy_vector(columns.length * kWidth - kVectorBytes);
  }
}

// Rows are contiguous in the target, and columns in the source.
template <class T>
void copy_transposed(std::byte* target, const std::byte* source, CopyAxis rows, CopyAxis columns) {
  constexpr int kSide = kShuffled<T>;
  constexpr int64_t kWidth = sizeof(T);
  using V = Vec<T, kSide>;
  if (rows.length < kSide || columns.length < kSide) {
    return copy_strided<T>(target, source, rows, columns);
  }
  // The last square of each axis steps back to fit, and copies some elements a second time.
  for (int64_t next_row = 0; next_row < rows.length; next_row += kSide) {
    const int64_t row = std::min(next_row, rows.length - kSide);
    for (int64_t next_column = 0; next_column < columns.length; next_column += kSide) {
      const int64_t column = std::min(next_column, columns.length - kSide);
      V square[kSide];
#pragma GCC unroll 16
      for (int line = 0; line < kSide; ++line) {
        square[line] = load<V>(source + ((column + line) * columns.source_stride + row) * kWidth);
      }
      transpose(square);
#pragma GCC unroll 16
      for (int line = 0; line < kSide; ++line) {
        store(target + ((row + line) * rows.target_stride + column) * kWidth, square[line]);
      }
    }
  }
}

template <class T>
PlaneCopy choose(CopyAxis rows, CopyAxis columns) {
  if (columns.target_stride != 1) return copy_strided<T>;
  if (columns.source_stride == 1) return copy_rows<T, false>;
  if (columns.source_stride == 0) return copy_rows<T, true>;
  return rows.source_stride == 1 ? copy_transposed<T> : copy_strided<T>;
}

}  // namespace

bool shuffles_short_rows(int64_t width, CopyAxis rows, CopyAxis columns) {
  return kPicksBytesAtOnce && width < 4 && rows.length >= 4 * kShuffleBytes && columns.length > 1 &&
         columns.target_stride == 1 && rows.target_stride == columns.length &&
         rows.source_stride != 0 && rows_a_shuffle(width, rows, columns) > 1;
}

PlaneCopy choose_plane_copy(int64_t width, CopyAxis rows, CopyAxis columns) {
  switch (width) {
    case 1:
      return choose<uint8_t>(rows, columns);
    case 2:
      return choose<uint16_t>(rows, columns);
    case 4:
      return choose<uint32_t>(rows, columns);
    case 8:
      return choose<uint64_t>(rows, columns);
    default:
      return copy_strided<Bits128>;
  }
}

}  // namespace hlite
