#include "kernels/indexing/combine.h"

#include <type_traits>

#include "kernels/batched.h"
#include "kernels/indexing/rows.h"
#include "runtime/errors.h"
#include "simd/math/narrow_floats.h"
#include "simd/vec.h"

namespace hlite {
namespace {

using namespace combiners;

// Half-width floats are stored as their bits, and round after every update.
enum class F16 : uint16_t;
enum class Bf16 : uint16_t;

template <class T>
using Stored = std::conditional_t<std::is_enum_v<T>, uint16_t, T>;
template <class T>
inline constexpr int kComputedLanes = std::is_enum_v<T> ? kLanes<float> : kLanes<T>;

struct Overwrite {
  template <class V>
  static HLITE_INLINE V of(V, V update) {
    return update;
  }
};

template <class Operation, class T, class V>
HLITE_INLINE V combine(V old, V update) {
  if constexpr (std::is_enum_v<T>) {
    using Format = std::conditional_t<std::is_same_v<T, F16>, format::f16, format::bf16>;
    return Format::narrow(Operation::of(Format::widen(old), Format::widen(update)));
  } else {
    return Operation::of(old, update);
  }
}

// Where a formula chooses between floats, it runs in the narrowest vector, and so has no branch.
template <class Operation, class T>
HLITE_INLINE void combine_one(Stored<T>* target, const Stored<T>* update) {
  using S = Stored<T>;
  constexpr bool kIsArithmetic =
      std::is_same_v<Operation, Add> || std::is_same_v<Operation, Multiply>;
  if constexpr (std::is_integral_v<T> || (std::is_floating_point_v<T> && kIsArithmetic)) {
    store(target, combine<Operation, T>(load<S>(target), load<S>(update)));
  } else {
    using V = Vec<S, sizeof(T) == 8 ? 2 : 4>;
    store(target, combine<Operation, T>(V{load<S>(target)}, V{load<S>(update)})[0]);
  }
}

template <class Operation, class T>
void combine_by_columns(std::byte* target, const std::byte* updates, const RowPairs& pairs,
                        const SliceAxis& row) {
  struct Update {
    Stored<T>* place;
    Stored<T> value;
  };
  const int64_t *targets = pairs.targets, *sources = pairs.sources;
  for (int64_t column = 0; column < row.length; ++column) {
    auto* to = reinterpret_cast<Stored<T>*>(target) + column * row.operand_stride;
    const auto* from = reinterpret_cast<const Stored<T>*>(updates) + column * row.slices_stride;
    for_each_batched<4>(
        pairs.count,
        [=](int64_t at) { return Update{to + targets[at], load<Stored<T>>(from + sources[at])}; },
        [](int64_t, Update update) { combine_one<Operation, T>(update.place, &update.value); });
  }
}

// A row is contiguous in the target. In the updates it is contiguous, or repeats one element.
template <class Operation, class T>
void combine_dense_rows(std::byte* target, const std::byte* updates, const RowPairs& pairs,
                        const SliceAxis& row) {
  constexpr int kCount = kComputedLanes<T>;
  using V = Vec<Stored<T>, kCount>;
  const auto [targets, sources, count] = pairs;
  const int64_t rest = row.length % kCount, whole = row.length - rest;
  const int64_t bytes = row.length * sizeof(T);
  const bool repeats = row.slices_stride == 0;
  const int64_t ahead = rows_ahead(bytes);
  for (int64_t at = -ahead; at < count; ++at) {
    if (at + ahead < count) {
      prefetch_row(target + targets[at + ahead] * sizeof(T), bytes);
      if (!repeats) prefetch_row(updates + sources[at + ahead] * sizeof(T), bytes);
    }
    if (at < 0) continue;
    auto* to = reinterpret_cast<Stored<T>*>(target) + targets[at];
    const auto* from = reinterpret_cast<const Stored<T>*>(updates) + sources[at];
    const V repeated = splat<V>(load<Stored<T>>(from));
    for (int64_t column = 0; column < whole; column += kCount) {
      const V update = repeats ? repeated : load<V>(from + column);
      store(to + column, combine<Operation, T>(load<V>(to + column), update));
    }
    if (rest == 0) continue;
    if constexpr (kVectorBytes == 64) {  // Narrower vectors have no fast masked store.
      const V update = repeats ? repeated : load_first<V>(from + whole, rest);
      store_first(to + whole, combine<Operation, T>(load_first<V>(to + whole, rest), update), rest);
    } else {
      for (int64_t column = whole; column < whole + rest; ++column) {
        combine_one<Operation, T>(to + column, from + (repeats ? 0 : column));
      }
    }
  }
}

template <class Operation, class T>
CombineRows for_row(const SliceAxis& row) {
  return is_dense_row(row) ? combine_dense_rows<Operation, T> : combine_by_columns<Operation, T>;
}

// For combiners that treat signed and unsigned integers alike.
template <class Operation>
CombineRows for_width(Type type, const SliceAxis& row) {
  switch (width_of(type)) {
    case 1:
      return for_row<Operation, uint8_t>(row);
    case 2:
      return for_row<Operation, uint16_t>(row);
    case 4:
      return for_row<Operation, uint32_t>(row);
    default:
      return for_row<Operation, uint64_t>(row);
  }
}

template <class Operation>
CombineRows for_type(Type type, const SliceAxis& row) {
  if (type == Type::f32) return for_row<Operation, float>(row);
  if (type == Type::f64) return for_row<Operation, double>(row);
  if (type == Type::f16) return for_row<Operation, F16>(row);
  if (type == Type::bf16) return for_row<Operation, Bf16>(row);
  require(type <= Type::u64, "a scatter has no loop for its type");
  if constexpr (std::is_same_v<Operation, Maximum> || std::is_same_v<Operation, Minimum>) {
    if (type == Type::s8) return for_row<Operation, int8_t>(row);
    if (type == Type::s16) return for_row<Operation, int16_t>(row);
    if (type == Type::s32) return for_row<Operation, int32_t>(row);
    if (type == Type::s64) return for_row<Operation, int64_t>(row);
  }
  return for_width<Operation>(type, row);
}

}  // namespace

CombineRows choose_combine(Combiner combiner, Type type, const SliceAxis& row) {
  require(type != Type::c128, "a scatter has no loop for its type");
  switch (combiner) {
    case Combiner::add:
      return for_type<Add>(type, row);
    case Combiner::multiply:
      return for_type<Multiply>(type, row);
    case Combiner::maximum:
      return for_type<Maximum>(type, row);
    case Combiner::minimum:
      return for_type<Minimum>(type, row);
    case Combiner::bit_and:
      return for_width<And>(type, row);
    case Combiner::bit_or:
      return for_width<Or>(type, row);
    case Combiner::bit_xor:
      return for_width<Xor>(type, row);
    default:
      return for_width<Overwrite>(type, row);
  }
}

}  // namespace hlite
