#include "kernels/indexing/positions.h"

#include <limits>
#include <utility>

#include "kernels/collapse.h"
#include "runtime/indices.h"
#include "simd/convert.h"
#include "simd/lanes.h"
#include "simd/transpose.h"
#include "simd/vec.h"

namespace hlite {
namespace {

// An innermost axis shorter than this gives way to a longer one, where the order is free.
constexpr int64_t kShortAxis = 16;
constexpr int64_t kShortRowBytes = 128;

// Ordered as the loops nest. Two coordinates of a disjoint axis never meet in the operand.
enum class Role { disjoint, batch, moving_window };

struct Axis : SliceAxis {
  Role role;
  bool is_window;
};

// How much of each operand axis a window covers. Checks the map on the way.
std::vector<int64_t> window_extents(const View& operand, const View& indices, const View& slices,
                                    const IndexMap& map) {
  require(is_index_type(indices.type) && indices.rank() > 0 &&
              indices.dims.back() == std::ssize(map.start_axes) &&
              std::ssize(map.index_axes) == slices.rank() &&
              std::ssize(map.operand_axes) == slices.rank() && operand.width() == slices.width(),
          "an index map does not fit its arrays");
  std::vector<int64_t> extents(operand.rank(), 1);
  std::vector<bool> is_walked(operand.rank()), is_read(indices.rank() - 1);
  const auto claim = [](std::vector<bool>& claimed, int64_t axis) {
    require(axis >= 0 && axis < std::ssize(claimed) && !claimed[axis],
            "an index map repeats or invents an axis");
    claimed[axis] = true;
  };
  for (int64_t axis = 0; axis < slices.rank(); ++axis) {
    if (const int64_t index_axis = map.index_axes[axis]; index_axis >= 0) {
      claim(is_read, index_axis);
      require(indices.dims[index_axis] == slices.dims[axis], "indices and slices differ in size");
    }
    if (const int64_t operand_axis = map.operand_axes[axis]; operand_axis >= 0) {
      claim(is_walked, operand_axis);
      extents[operand_axis] = slices.dims[axis];
    }
  }
  require(std::ranges::count(is_read, false) == 0, "an index map skips an axis");
  std::vector<bool> is_moved(operand.rank());
  for (const int64_t axis : map.start_axes) claim(is_moved, axis);
  require(slices.size() == 0 || std::ranges::equal(extents, operand.dims, std::less_equal()),
          "a window does not fit its operand");
  return extents;
}

// The axes of the slices in order, without those of length one, and joined where strides allow.
std::vector<Axis> slice_axes(const View& operand, const View& indices, const View& slices,
                             const IndexMap& map, Outside outside) {
  std::vector<Axis> axes;
  for (int64_t number = 0; number < slices.rank(); ++number) {
    const int64_t index_axis = map.index_axes[number], operand_axis = map.operand_axes[number];
    Axis axis{{slices.dims[number], index_axis < 0 ? 0 : indices.strides[index_axis],
               operand_axis < 0 ? 0 : operand.strides[operand_axis], slices.strides[number]},
              Role::disjoint,
              index_axis < 0};
    if (outside == Outside::drop) {  // A gather only reads the operand, so its order is free.
      if (operand_axis < 0) axis.role = Role::batch;
      if (std::ranges::count(map.start_axes, operand_axis)) axis.role = Role::moving_window;
    }
    axes.push_back(axis);
  }
  return collapse<&Axis::index_stride, &Axis::operand_stride, &Axis::slices_stride>(
      axes, [](Axis& axis, const Axis& outer) {
        if (outer.is_window != axis.is_window || (!axis.is_window && outer.role != axis.role)) {
          return false;
        }
        axis.role = std::max(axis.role, outer.role);
        return true;
      });
}

template <class Index>
HLITE_INLINE Vec<int64_t> load_starts(const Index* first, int64_t stride) {
  using Narrow = Vec<Index, kLanes<int64_t>>;
  if (stride == 1) return math::convert<int64_t>(load<Narrow>(first));
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return math::convert<int64_t>(Narrow{first[kLane * stride]...});
  }(std::make_integer_sequence<int, kLanes<int64_t>>());
}

// Moves offsets, which are scalars or vectors, by their starts.
template <bool kSigned, Outside kOutside, class Signed, class Unsigned>
HLITE_INLINE Signed moved(Signed offset, Unsigned start, uint64_t limit, uint64_t stride) {
  if constexpr (kOutside == Outside::drop) {
    const auto is_inside = (start <= limit) & (offset >= 0);
    return is_inside ? (Signed)((Unsigned)offset + start * stride) : Signed{} - 1;
  } else {
    if constexpr (kSigned) start = (Signed)start < 0 ? Unsigned{} : start;
    return offset + (Signed)((start < limit ? start : Unsigned{} + limit) * stride);
  }
}

// The commonest case, in lanes of 32 bits. `count` is a multiple of theirs.
template <Outside kOutside>
void locate_in_words(int64_t* offsets, const int32_t* starts, int64_t count, int32_t first,
                     int32_t step, int32_t limit, int32_t stride) {
  using V = Vec<int32_t>;
  const V highest = splat<V>(limit), lane_offsets = lane_numbers<V>() * step;
  for (int32_t at = 0; at < count; at += kLanes<int32_t>) {
    __builtin_prefetch(starts + at + 2 * Positions::kChunk);
    const V start = load<V>(starts + at), raised = start > 0 ? start : V{};
    const V clamped = raised < highest ? raised : highest;
    V offset = first + at * step + lane_offsets + clamped * stride;
    if constexpr (kOutside == Outside::drop) offset |= clamped != start;
    store(offsets + at, interleave<0>(offset, offset >> 31));
    store(offsets + at + kLanes<int64_t>, interleave<1>(offset, offset >> 31));
  }
}

}  // namespace

Positions::Positions(const View& operand, const View& indices, const View& slices,
                     const IndexMap& map, Outside outside)
    : locate_(outside == Outside::clamp ? choose_locate<Outside::clamp>(indices.type)
                                        : choose_locate<Outside::drop>(indices.type)) {
  const std::vector<int64_t> extents = window_extents(operand, indices, slices, map);
  require(outside == Outside::clamp || operand.is_contiguous(), "a scatter's target has gaps");
  if (slices.size() == 0) return;
  fits_words_ = operand.is_contiguous() && operand.size() <= INT32_MAX;
  for (const int64_t axis : map.start_axes) {
    starts_.push_back({std::ssize(starts_) * indices.strides.back(),
                       operand.dims[axis] - extents[axis], operand.strides[axis]});
  }

  std::vector<Axis> axes = slice_axes(operand, indices, slices, map, outside);
  rows_may_straddle_ = std::ranges::count(axes, Role::moving_window, &Axis::role) > 0;
  if (!axes.empty() && axes.back().is_window) {
    row_ = axes.back();
    axes.pop_back();
  }
  if (outside == Outside::clamp && !axes.empty() && axes.back().is_window &&
      axes.back().length < kShortAxis && row_.length * slices.width() < kShortRowBytes) {
    repeat_ = axes.back();
    axes.pop_back();
  }
  count_ = slices.size() / row_.length / repeat_.length;
  if (axes.empty()) return;

  std::ranges::stable_sort(axes, {}, &Axis::role);
  if (axes.back().length < kShortAxis) {
    const auto free_length = [](const Axis& axis) {
      return axis.role == Role::disjoint ? axis.length : 0;
    };
    const auto longest = std::ranges::max_element(axes, {}, free_length);
    if (free_length(*longest) > axes.back().length) std::rotate(longest, longest + 1, axes.end());
  }
  bool is_ordered = false;
  for (const Axis& axis : axes) {
    is_ordered |= axis.role != Role::disjoint;
    if (is_ordered) group_ *= axis.length;
  }
  inner_ = axes.back();
  outer_.assign(axes.begin(), axes.end() - 1);
}

Positions::Origin Positions::origin_of(int64_t line) const {
  Origin origin;
  for (auto axis = outer_.rbegin(); line > 0; ++axis) {
    const int64_t rest = line < axis->length ? 0 : line / axis->length;
    const int64_t coordinate = line - rest * axis->length;
    origin.index += coordinate * axis->index_stride;
    origin.operand += coordinate * axis->operand_stride;
    origin.slices += coordinate * axis->slices_stride;
    line = rest;
  }
  return origin;
}

template <class Index, Outside kOutside>
void Positions::locate(int64_t* offsets, const std::byte* indices, int64_t first_index,
                       int64_t first_offset, int64_t length) const {
  using V = Vec<int64_t>;
  constexpr int kCount = kLanes<int64_t>;
  constexpr bool kSigned = std::numeric_limits<Index>::is_signed;
  const int64_t index_stride = inner_.index_stride, operand_stride = inner_.operand_stride;
  const Index* vectors = reinterpret_cast<const Index*>(indices) + first_index;
  // Vectors of two lanes lack the 64-bit operations to gain anything.
  const int64_t whole = kCount > 2 && !starts_.empty() ? length / kCount * kCount : 0;
  for (int64_t at = whole; at < length; ++at) {
    int64_t offset = first_offset + at * operand_stride;
    for (const auto [index_offset, limit, stride] : starts_) {
      const auto start = static_cast<uint64_t>(vectors[at * index_stride + index_offset]);
      offset = moved<kSigned, kOutside>(offset, start, limit, stride);
    }
    offsets[at] = offset;
  }
  if (whole == 0) return;
  if constexpr (std::is_same_v<Index, int32_t>) {
    if (starts_.size() == 1 && index_stride == 1 && fits_words_ && whole % kLanes<int32_t> == 0) {
      const auto [index_offset, limit, stride] = starts_[0];
      return locate_in_words<kOutside>(offsets, vectors, whole, first_offset, operand_stride, limit,
                                       stride);
    }
  }
  bool is_first = true;
  for (const auto [index_offset, limit, stride] : starts_) {
    V unmoved = first_offset + lane_numbers<V>() * operand_stride;
    for (int64_t at = 0; at < whole; at += kCount, unmoved += kCount * operand_stride) {
      const Index* first = vectors + at * index_stride + index_offset;
      __builtin_prefetch(first + 2 * kChunk * index_stride);  // It loads while rows are moved.
      const V starts = load_starts(first, index_stride);
      store(offsets + at, moved<kSigned, kOutside>(is_first ? unmoved : load<V>(offsets + at),
                                                   (Vec<uint64_t>)starts, limit, stride));
    }
    is_first = false;
  }
}

template <Outside kOutside>
Positions::Locate Positions::choose_locate(Type index_type) {
  switch (index_type) {
    case Type::s8:
      return &Positions::locate<int8_t, kOutside>;
    case Type::s16:
      return &Positions::locate<int16_t, kOutside>;
    case Type::s32:
      return &Positions::locate<int32_t, kOutside>;
    case Type::s64:
      return &Positions::locate<int64_t, kOutside>;
    case Type::u16:
      return &Positions::locate<uint16_t, kOutside>;
    case Type::u32:
      return &Positions::locate<uint32_t, kOutside>;
    case Type::u64:
      return &Positions::locate<uint64_t, kOutside>;
    default:
      return &Positions::locate<uint8_t, kOutside>;
  }
}

}  // namespace hlite
