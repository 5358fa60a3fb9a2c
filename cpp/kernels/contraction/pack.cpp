#include "kernels/contraction/pack.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/blocking.h"
#include "simd/transpose.h"

namespace hlite {
namespace {

// Runs shorter than this are gathered an element at a time.
constexpr int64_t kShortestRun = 3;

constexpr int64_t kBytesAhead = 2048;

// The source, and the offset in it of each step in depth.
struct Source {
  const std::byte* first;
  std::span<const int64_t> depth;
};

// Columns that lie in one run of the source and in one vector of the target.
struct Piece {
  int64_t source, target, count;
  bool starts_vector;
};

template <class T>
int64_t target_offset(const Panels& target, int64_t column) {
  return column / target.panel_columns * target.panel_stride +
         column % target.panel_columns * sizeof(T);
}

// Elements 0, 2, 4, ... of an array that ends with the last of the `count` wanted.
template <class V>
HLITE_INLINE V load_every_other(const std::byte* place, int64_t count) {
  constexpr int kCount = kLanesOf<V>;
  const V low = load_up_to<V>(place, 2 * count - 1);
  const V high =
      2 * count > kCount ? load_first<V>(place + sizeof(V), 2 * count - 1 - kCount) : V{};
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(low, high, (2 * kLane)...);
  }(std::make_integer_sequence<int, kCount>());
}

// For columns that lie kStep elements apart. It follows the source's rows, as prefetchers do.
template <class T, int kStep>
void copy_runs(const Panels& target, Source source, const Walk& walk, Range columns) {
  using V = Vec<T>;
  constexpr int kMostPieces = 64;
  const int64_t row_bytes = target.panel_columns * sizeof(T);
  for (int64_t column = 0; column < columns.size();) {
    Piece pieces[kMostPieces];
    int piece_count = 0;
    for (; piece_count < kMostPieces && column < columns.size(); ++piece_count) {
      const int64_t index = columns.begin + column, lane = column % kLanes<T>;
      const int64_t count = std::min({columns.size() - column, kLanes<T> - lane,
                                      walk.run_length() - index % walk.run_length()});
      pieces[piece_count] = {walk.offset(index), target_offset<T>(target, column), count,
                             lane == 0};
      column += count;
    }
    std::byte* to = target.first;
    for (const int64_t offset : source.depth) {
      for (const Piece& piece : std::span(pieces, piece_count)) {
        const std::byte* from = source.first + offset + piece.source;
        const V value =
            kStep == 1 ? load_up_to<V>(from, piece.count) : load_every_other<V>(from, piece.count);
        store_up_to(to + piece.target, value, piece.starts_vector ? kLanes<T> : piece.count);
      }
      to += row_bytes;
    }
  }
}

// For whole panels of columns that lie side by side. Rows are often a page or more apart, where the
// processor's own prefetching stops.
template <int kVectors>
void copy_panels(Panels target, Source source, int64_t panels) {
  using V = Vec<uint32_t>;
  constexpr int64_t kRowBytes = kVectors * kVectorBytes;
  const int64_t depth = std::ssize(source.depth);
  const int64_t ahead = ceil_div(kBytesAhead, panels * kRowBytes);
  for (int64_t step = 0; step < depth; ++step) {
    const std::byte* from = source.first + source.depth[step];
    const int64_t later = source.depth[std::min(step + ahead, depth - 1)] - source.depth[step];
    std::byte* to = target.first + step * kRowBytes;
    for (const std::byte* const end = from + panels * kRowBytes; from != end; from += kRowBytes) {
#pragma GCC unroll 4
      for (int at = 0; at < kRowBytes; at += kVectorBytes) {
        if (at % kCacheLineBytes == 0) __builtin_prefetch(from + later + at);
        store(to + at, load<V>(from + at));
      }
      to += target.panel_stride;
    }
    __builtin_prefetch(from + later - 1);
  }
}

// One vector of columns, from a source whose depth is contiguous in runs.
template <class T>
void transpose_runs(std::byte* target, int64_t row_bytes, Source source,
                    std::span<const int64_t> columns, int64_t first_run, int64_t run_length) {
  using V = Vec<T>;
  const int64_t depth = std::ssize(source.depth);
  for (int64_t step = 0, left = first_run; step < depth;) {
    const int64_t count = std::min({int64_t{kLanes<T>}, left, depth - step});
    const std::byte* from = source.first + source.depth[step];
    V square[kLanes<T>];
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      square[lane] = lane < std::ssize(columns) ? load_up_to<V>(from + columns[lane], count) : V{};
    }
    transpose(square);
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      if (lane < count) store(target + (step + lane) * row_bytes, square[lane]);
    }
    step += count;
    left = left == count ? run_length : left - count;
  }
}

// One vector of columns, from any source.
template <class T>
void gather(std::byte* target, int64_t row_bytes, Source source, std::span<const int64_t> columns) {
  for (const int64_t offset : source.depth) {
    store(target, Vec<T>{});
    for (size_t lane = 0; lane < columns.size(); ++lane) {
      store(target + lane * sizeof(T), load<T>(source.first + offset + columns[lane]));
    }
    target += row_bytes;
  }
}

}  // namespace

StridedMatrix::StridedMatrix(int64_t width, Walk depth, Walk columns)
    : width_(width), depth_(std::move(depth)), columns_(std::move(columns)) {
  double least = packing_cycles();
  const auto consider = [&](Way way, const Walk& walk, int64_t step) {
    if (walk.run_stride() != step * width || walk.run_length() < kShortestRun) return;
    const Way best = std::exchange(way_, way);
    if (packing_cycles() > least) way_ = best;
    least = packing_cycles();
  };
  consider(Way::transpose, depth_, 1);
  consider(Way::copy_every_other, columns_, 2);
  consider(Way::copy, columns_, 1);
}

double StridedMatrix::packing_cycles() const {
  const int64_t lanes = kVectorBytes / width_, run = columns_.run_length();
  const double pieces = columns_.is_one_run() || run % lanes == 0 ? 1 : 1 + 1.5 * lanes / run;
  switch (way_) {
    case Way::copy:
      return 2 * pieces;
    case Way::copy_every_other:
      return 4 * pieces;
    case Way::transpose:
      return 5.0 * round_up(depth_.run_length(), lanes) / depth_.run_length();
    default:
      return 3 + 1.2 * std::min(lanes, columns_.size());
  }
}

int64_t StridedMatrix::locate(const std::byte* source, Range depth, Range columns, int64_t bytes,
                              std::span<const std::byte*> places) const {
  const bool transposes = way_ == Way::transpose;
  const Walk &along = transposes ? depth_ : columns_, &across = transposes ? columns_ : depth_;
  const Range stretch = transposes ? depth : columns, lines = transposes ? columns : depth;
  const int64_t step = bytes / width_;
  if (along.run_stride() != width_ || along.run_length() < step / 2 || stretch.size() == 0)
    return 0;

  int64_t starts[kDeepestPackedBlock], offsets[kDeepestPackedBlock];
  const int64_t per_line = std::min(ceil_div(stretch.size(), step), kDeepestPackedBlock);
  const int64_t line_count =
      std::min({lines.size(), std::ssize(places) / per_line, kDeepestPackedBlock});
  for (int64_t at = 0; at < per_line; ++at) starts[at] = along.offset(stretch.begin + at * step);
  across.fill(lines.begin, line_count, offsets);
  for (int64_t line = 0; line < line_count; ++line) {
    for (int64_t at = 0; at < per_line; ++at)
      places[line * per_line + at] = source + offsets[line] + starts[at];
  }
  return line_count * per_line;
}

template <class T>
void StridedMatrix::pack_as(const Panels& target, const std::byte* first, Range depth,
                            Range columns) const {
  int64_t depth_offsets[kDeepestPackedBlock];
  depth_.fill(depth.begin, depth.size(), depth_offsets);
  const Source source{first, std::span(depth_offsets, depth.size())};
  if (way_ == Way::copy) {
    const int64_t panels = columns_.is_one_run() ? columns.size() / target.panel_columns : 0;
    if (panels > 0) {
      constexpr std::array kCopies{copy_panels<1>, copy_panels<2>, copy_panels<3>, copy_panels<4>};
      kCopies[target.panel_columns / kLanes<T> - 1](
          target, {first + columns_.offset(columns.begin), source.depth}, panels);
    }
    const Panels rest{target.first + panels * target.panel_stride, target.panel_columns,
                      target.panel_stride};
    return copy_runs<T, 1>(rest, source, columns_,
                           {columns.begin + panels * target.panel_columns, columns.end});
  }
  if (way_ == Way::copy_every_other) return copy_runs<T, 2>(target, source, columns_, columns);

  const int64_t row_bytes = target.panel_columns * sizeof(T), run = depth_.run_length();
  for (int64_t column = 0; column < columns.size(); column += kLanes<T>) {
    int64_t offsets[kLanes<T>];
    const std::span lanes(offsets, std::min<int64_t>(kLanes<T>, columns.size() - column));
    columns_.fill(columns.begin + column, std::ssize(lanes), offsets);
    std::byte* to = target.first + target_offset<T>(target, column);
    if (way_ == Way::transpose) {
      transpose_runs<T>(to, row_bytes, source, lanes, run - depth.begin % run, run);
    } else {
      gather<T>(to, row_bytes, source, lanes);
    }
  }
}

void StridedMatrix::pack(const Panels& target, const std::byte* source, Range depth,
                         Range columns) const {
  width_ == 4 ? pack_as<uint32_t>(target, source, depth, columns)
              : pack_as<uint64_t>(target, source, depth, columns);
}

Packed pack_once(const StridedMatrix& matrix, const Walk& batch, int64_t width,
                 int64_t panel_columns, const std::byte* source) {
  const int64_t depth = matrix.depth().size(), columns = matrix.columns().size();
  const int64_t row_bytes = panel_columns * width, panel_bytes = depth * row_bytes;
  const int64_t matrix_bytes = ceil_div(columns, panel_columns) * panel_bytes;
  PackedKey key{"panels", {source}, {width, panel_columns}, batch.size() * matrix_bytes};
  for (const Walk* walk : {&batch, &matrix.depth(), &matrix.columns()}) walk->describe(key.layout);
  return packed_once(key, [&](std::byte* copy) {
    for (int64_t index = 0; index < batch.size(); ++index, copy += matrix_bytes) {
      if (columns % panel_columns != 0) {
        std::fill_n(copy + matrix_bytes - panel_bytes, panel_bytes, std::byte{0});
      }
      for (int64_t begin = 0; begin < depth; begin += kDeepestPackedBlock) {
        matrix.pack({copy + begin * row_bytes, panel_columns, panel_bytes},
                    source + batch.offset(index),
                    {begin, std::min(depth, begin + kDeepestPackedBlock)}, {0, columns});
      }
    }
  });
}

}  // namespace hlite
