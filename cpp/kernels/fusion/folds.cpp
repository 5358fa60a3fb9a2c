#include "kernels/fusion/folds.h"

#include <algorithm>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "kernels/plane.h"
#include "runtime/errors.h"
#include "simd/convert.h"
#include "simd/lanes.h"
#include "simd/math/floats.h"
#include "simd/vec.h"

namespace hlite {
namespace {

using namespace combiners;

template <class Combiner, class Total>
constexpr bool kIsOrdered = std::is_same_v<Combiner, Multiply> && std::is_floating_point_v<Total>;

// python/hlite/cpu/scalar/sums.py adds floats in the same order as this does.
template <class Combiner, class T, class Total>
class Folder {
 public:
  static void run(void* totals, const void* values, const void* start, Slabs slabs, int64_t ahead) {
    Folder(ahead).fold(totals, values, start, slabs);
  }

 private:
  explicit Folder(int64_t ahead) : ahead_(ahead) {}

  HLITE_INLINE void fold(void* totals, const void* values, const void* start, Slabs slabs) const {
    const auto [outer, folded, inner, pitch] = slabs;
    auto* out = static_cast<Total*>(totals);
    const auto* in = static_cast<const T*>(values);
    const auto* first = static_cast<const Total*>(start);
    if (inner > 1) {
      for (int64_t slab = 0; slab < outer; ++slab) {
        fold_columns(out + slab * inner, in + slab * folded * inner, first, folded, inner, pitch);
      }
    } else if (folded < (kIsOrdered<Combiner, Total> ? kFactors + 1 : kGroup)) {
      fold_short_rows(out, in, first, outer, folded);
    } else if (folded <= kPiece && !kIsOrdered<Combiner, Total>) {
      for (int64_t row = 0; row < outer; ++row) {
        out[row] = of_two(first ? *first : out[row], fold_piece(in + row * folded, folded));
      }
    } else {
      for (int64_t row = 0; row < outer; ++row) {
        out[row] = fold_row(first ? *first : out[row], in + row * folded, folded);
      }
    }
  }

  static constexpr int kCount = kLanes<Total>;
  static constexpr int kChains = 4;  // Independent totals hide the combiner's latency.
  static constexpr bool kIsFloatSum =
      std::is_same_v<Combiner, Add> && std::is_floating_point_v<Total>;
  // A row is read a group at a time. For sums of floats, that is the same on every processor.
  static constexpr int kGroup = kIsFloatSum ? 8 : kCount, kParts = kGroup / kCount;
  static constexpr int kStep = kChains * kGroup;
  static constexpr bool kIsFloatExtreme =
      std::is_floating_point_v<Total> &&
      (std::is_same_v<Combiner, Maximum> || std::is_same_v<Combiner, Minimum>);
  static constexpr int64_t kPiece = kFoldPieceBytes / sizeof(T);
  static constexpr int kStreams = 4;
  static constexpr int64_t kStreamed = kFoldStreamedBytes / sizeof(T), kTurn = 1024 / sizeof(T);
  static constexpr int kFactors = 64;
  using V = Vec<Total>;
  using Narrow = Vec<T, kCount>;

  static HLITE_INLINE V read(const T* in) { return math::convert<Total>(load<Narrow>(in)); }
  static HLITE_INLINE V read(const T* in, int64_t count) {
    return math::convert<Total>(load_first<Narrow>(in, count));
  }
  static HLITE_INLINE Total across(V lanes) {
    return fold_lanes(lanes, [](V a, V b) { return Combiner::of(a, b); });
  }
  static HLITE_INLINE Total of_two(Total a, Total b) {
    return Combiner::of(splat<V>(a), splat<V>(b))[0];
  }
  static HLITE_INLINE V of_four(V a, V b, V c, V d) {
    return Combiner::of(Combiner::of(a, b), Combiner::of(c, d));
  }

  HLITE_INLINE void prefetch_ahead(const T* in, size_t count) const {
    constexpr size_t kCacheLine = 64;
#pragma GCC unroll 8
    for (size_t at = 0; at < count * sizeof(T); at += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(in) + ahead_ + at);
    }
  }

  HLITE_INLINE Total fold_row(Total total, const T* in, int64_t count) const {
    if constexpr (kIsOrdered<Combiner, Total>) {
      return multiply_in_order(total, in, count);
    } else {
      int64_t done = 0;
      for (; done + kStreamed <= count; done += kStreamed) total = fold_streams(total, in + done);
      while (done + kGroup <= count) {
        const int64_t length = std::min(kPiece, count - done);
        total = of_two(total, fold_piece(in + done, length));
        done += length;
      }
      for (; done < count; ++done) total = of_two(total, in[done]);
      return total;
    }
  }

  // Folds kStreamed values as their pieces would be, but takes turns between far-apart pieces.
  __attribute__((noinline)) static Total fold_streams(Total total, const T* in) {
    constexpr int64_t kStream = kStreamed / kStreams;
    const Folder folder(kTurn * sizeof(T));
    if constexpr (kIsFloatExtreme) {
      for (int64_t turn = 0; turn < kStream; turn += kTurn) {
        for (int stream = 0; stream < kStreams; ++stream) {
          total = of_two(total, folder.fold_piece(in + stream * kStream + turn, kTurn));
        }
      }
      return total;
    }
    Total piece_totals[kStreams][kStream / kPiece];
    for (int64_t piece = 0; piece < kStream / kPiece; ++piece) {
      V kept[kStreams][kChains * kParts];
      for (int64_t turn = 0; turn < kPiece; turn += kTurn) {
        for (int stream = 0; stream < kStreams; ++stream) {
          const T* values = in + stream * kStream + piece * kPiece + turn;
          V chains[kChains * kParts];
#pragma GCC unroll 16
          for (int at = 0; at < kChains * kParts; ++at) {
            const V first = read(values + at * kCount);
            chains[at] = turn == 0 ? first : Combiner::of(kept[stream][at], first);
          }
          folder.prefetch_ahead(values, kStep);
          folder.extend_chains(chains, values, kTurn);
#pragma GCC unroll 16
          for (int at = 0; at < kChains * kParts; ++at) kept[stream][at] = chains[at];
        }
      }
      for (int stream = 0; stream < kStreams; ++stream) {
        V parts[kParts];
        join_chains(parts, kept[stream]);
        piece_totals[stream][piece] = across_parts(parts);
      }
    }
    for (const auto& of_stream : piece_totals) {
      for (const Total each : of_stream) total = of_two(total, each);
    }
    return total;
  }

  // The chains have taken the first kStep values. Returns how many they have taken in all.
  HLITE_INLINE int64_t extend_chains(V* chains, const T* in, int64_t count) const {
    int64_t done = kStep;
    for (; done + kStep <= count; done += kStep) {
      prefetch_ahead(in + done, kStep);
#pragma GCC unroll 16
      for (int at = 0; at < kChains * kParts; ++at) {
        chains[at] = Combiner::of(chains[at], read(in + done + at * kCount));
      }
    }
    return done;
  }

  static HLITE_INLINE void join_chains(V* parts, const V* chains) {
#pragma GCC unroll 4
    for (int at = 0; at < kParts; ++at) {
      parts[at] = of_four(chains[at], chains[at + kParts], chains[at + 2 * kParts],
                          chains[at + 3 * kParts]);
    }
  }

  static HLITE_INLINE Total across_parts(const V* parts) {
    if constexpr (kParts == 4) return across(of_four(parts[0], parts[2], parts[1], parts[3]));
    if constexpr (kParts == 2) return across(Combiner::of(parts[0], parts[1]));
    return across(parts[0]);
  }

  // One instruction a step, where the combiner takes four. It knows nothing of NaN or of the signs
  // of zeros, so it gives zero unless a sum beside it shows that no value is NaN.
  HLITE_INLINE Total plain_extreme(const T* in, int64_t count) const {
    const auto beyond = [](V a, V b) {
      return std::is_same_v<Combiner, Maximum> ? math::at_least(a, b) : math::at_most(a, b);
    };
    V best[kChains], sums[kChains];
#pragma GCC unroll 4
    for (int at = 0; at < kChains; ++at)
      best[at] = sums[at] = read(in + count - kStep + at * kCount);
    for (int64_t done = 0; done < count - kStep; done += kStep) {
      prefetch_ahead(in + done, kStep);
#pragma GCC unroll 4
      for (int at = 0; at < kChains; ++at) {
        const V values = read(in + done + at * kCount);
        best[at] = beyond(best[at], values);
        sums[at] += values;
      }
    }
    const V sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    if (math::any(sum != sum)) return 0;
    return fold_lanes(beyond(beyond(best[0], best[1]), beyond(best[2], best[3])), beyond);
  }

  // The total of at least kGroup values.
  HLITE_INLINE Total fold_piece(const T* in, int64_t count) const {
    if constexpr (kIsFloatExtreme) {
      if (const Total extreme = count >= kStep ? plain_extreme(in, count) : 0) return extreme;
    }
    V parts[kParts];
    int64_t done = kGroup;
    if (count >= kStep) {
      V chains[kChains * kParts];
#pragma GCC unroll 16
      for (int at = 0; at < kChains * kParts; ++at) chains[at] = read(in + at * kCount);
      done = extend_chains(chains, in, count);
      join_chains(parts, chains);
    } else {
#pragma GCC unroll 4
      for (int at = 0; at < kParts; ++at) parts[at] = read(in + at * kCount);
    }
    for (; done + kGroup <= count; done += kGroup) {
#pragma GCC unroll 4
      for (int at = 0; at < kParts; ++at) {
        parts[at] = Combiner::of(parts[at], read(in + done + at * kCount));
      }
    }
    if (done < count) {
      // The last group steps back to fit; the lanes that it has in common with others stay out.
#pragma GCC unroll 4
      for (int at = 0; at < kParts; ++at) {
        const auto fresh = lane_numbers<V>() + static_cast<Total>(at * kCount) >=
                           static_cast<Total>(kGroup - (count - done));
        const V last = read(in + count - kGroup + at * kCount);
        parts[at] = fresh ? Combiner::of(parts[at], last) : parts[at];
      }
    }
    return across_parts(parts);
  }

  // Factors are regrouped only where no product of some of them can leave the range of a double.
  Total multiply_in_order(Total total, const T* in, int64_t count) const {
    for (int64_t done = 0; done < count; done += kFactors) {
      const int64_t length = std::min<int64_t>(kFactors, count - done);
      if (length == kFactors && are_moderate(in + done)) {
        total *= fold_piece(in + done, kFactors);
      } else {
        for (int64_t at = done; at < done + length; ++at) total *= in[at];
      }
    }
    return total;
  }

  static HLITE_INLINE bool are_moderate(const T* factors) {
    constexpr T kLargest = 1 << (1022 / kFactors);
    Vec<T> least = splat<Vec<T>>(1), most = least;
#pragma GCC unroll 16
    for (int at = 0; at < kFactors; at += kLanes<T>) {
      const Vec<T> size = math::abs(load<Vec<T>>(factors + at));
      least = least < size ? least : size;
      most = most > size ? most : size;
    }
    const auto fits = (least >= 1 / kLargest) & (most <= kLargest);
    return fold_lanes(fits, [](auto a, auto b) { return a & b; }) != 0;
  }

  // Each lane takes a row, once a chunk of rows has been transposed.
  void fold_short_rows(Total* out, const T* in, const Total* first, int64_t rows,
                       int64_t length) const {
    constexpr int64_t kChunkBytes = 8192;
    alignas(V) T columns[kChunkBytes / sizeof(T)];
    const int64_t chunk = std::ssize(columns) / length / kCount * kCount;
    const PlaneCopy transpose = choose_plane_copy(sizeof(T), {1, chunk, 1}, {1, 1, length});
    for (int64_t done = 0; done < rows; done += chunk) {
      const int64_t height = std::min(chunk, rows - done);
      transpose(reinterpret_cast<std::byte*>(columns),
                reinterpret_cast<const std::byte*>(in + done * length), {length, chunk, 1},
                {height, 1, length});
      Folder(0).fold_few_columns<false>(out + done, columns, first, length, height, chunk);
    }
  }

  // A few columns are too few to hide the combiner's latency, so they take four rows at a time.
  void fold_columns(Total* out, const T* in, const Total* first, int64_t rows, int64_t columns,
                    int64_t pitch) const {
    constexpr int64_t kLeastWideColumns = kIsFloatSum ? 32 : kChains * kCount;
    if (columns < kLeastWideColumns && !kIsOrdered<Combiner, Total>) {
      return fold_few_columns<true>(out, in, first, rows, columns, pitch);
    }
    int64_t column = 0;
    for (; column + kChains * kCount <= columns; column += kChains * kCount) {
      V totals[kChains];
#pragma GCC unroll 4
      for (int chain = 0; chain < kChains; ++chain) {
        totals[chain] = first ? splat<V>(*first) : load<V>(out + column + chain * kCount);
      }
      for (int64_t row = 0; row < rows; ++row) {
        prefetch_ahead(in + row * pitch + column, kChains * kCount);
#pragma GCC unroll 4
        for (int chain = 0; chain < kChains; ++chain) {
          totals[chain] =
              Combiner::of(totals[chain], read(in + row * pitch + column + chain * kCount));
        }
      }
#pragma GCC unroll 4
      for (int chain = 0; chain < kChains; ++chain)
        store(out + column + chain * kCount, totals[chain]);
    }
    if (column == columns) return;
    fold_few_columns<!kIsFloatSum && !kIsOrdered<Combiner, Total>>(out + column, in + column, first,
                                                                   rows, columns - column, pitch);
  }

  template <bool kTakesFourRows>
  __attribute__((noinline)) void fold_few_columns(Total* out, const T* in, const Total* first,
                                                  int64_t rows, int64_t columns,
                                                  int64_t stride) const {
    int64_t column = 0;
    const auto fold_down = [&](V total, auto at) __attribute__((always_inline)) {
      int64_t row = 0;
      for (; kTakesFourRows && row + 4 <= rows; row += 4) {
        total = Combiner::of(total, of_four(at(row), at(row + 1), at(row + 2), at(row + 3)));
      }
      for (; row < rows; ++row) total = Combiner::of(total, at(row));
      return total;
    };
    for (; column + kCount <= columns; column += kCount) {
      const auto at = [&](int64_t row) {
        prefetch_ahead(in + row * stride + column, 1);
        return read(in + row * stride + column);
      };
      store(out + column, fold_down(first ? splat<V>(*first) : load<V>(out + column), at));
    }
    if (const int64_t count = columns - column; count > 0) {
      const auto at = [&](int64_t row) { return read(in + row * stride + column, count); };
      const V total = first ? splat<V>(*first) : load_first<V>(out + column, count);
      store_first(out + column, fold_down(total, at), count);
    }
  }

  const int64_t ahead_;
};

template <class Combiner, class T, class Total = T>
constexpr Fold fold() {
  const FoldFunction merge =
      kIsOrdered<Combiner, Total> ? nullptr : Folder<Combiner, Total, Total>::run;
  return {Folder<Combiner, T, Total>::run, merge, sizeof(T), sizeof(Total)};
}

using Folds = std::unordered_map<std::string, Fold>;

// Arithmetic is unsigned, so that it wraps; only the order of signed integers differs.
template <class Signed>
void add_integer_folds(Folds& folds, const std::string& bits) {
  using Unsigned = std::make_unsigned_t<Signed>;
  for (const std::string& type : {".s" + bits, ".u" + bits}) {
    folds["add" + type] = fold<Add, Unsigned>();
    folds["multiply" + type] = fold<Multiply, Unsigned>();
    folds["and" + type] = fold<And, Unsigned>();
    folds["or" + type] = fold<Or, Unsigned>();
    folds["xor" + type] = fold<Xor, Unsigned>();
  }
  folds["maximum.s" + bits] = fold<Maximum, Signed>();
  folds["minimum.s" + bits] = fold<Minimum, Signed>();
  folds["maximum.u" + bits] = fold<Maximum, Unsigned>();
  folds["minimum.u" + bits] = fold<Minimum, Unsigned>();
}

template <class T>
void add_float_folds(Folds& folds, const std::string& type) {
  folds["add." + type] = fold<Add, T, double>();
  folds["multiply." + type] = fold<Multiply, T, double>();
  folds["maximum." + type] = fold<Maximum, T>();
  folds["minimum." + type] = fold<Minimum, T>();
}

}  // namespace

const Fold& find_fold(const std::string& name) {
  static const Folds folds = [] {
    Folds all;
    add_float_folds<float>(all, "f32");
    add_float_folds<double>(all, "f64");
    all["maximum.u8"] = fold<Maximum, uint8_t>();
    all["minimum.u8"] = fold<Minimum, uint8_t>();
    add_integer_folds<int32_t>(all, "32");
    add_integer_folds<int64_t>(all, "64");
    return all;
  }();
  const auto found = folds.find(name);
  if (found == folds.end()) throw InvalidPlan("unknown fold " + name);
  return found->second;
}

}  // namespace hlite
