// Chooses a fusion's strips: the runs of elements that it takes at a time.
#include "compiler/strips/code.h"
#include "kernels/fusion/fold_order.h"
#include "runtime/view.h"

namespace hlite::compiler::strips {
namespace {

constexpr int64_t kRegisterBytes = 4096;
constexpr int64_t kShortestRowOfItsOwn = 256;
constexpr int64_t kLaneGroup = 16;
constexpr int64_t kLongFoldLanes = 1024;

struct NodeOps {
  py::handle Broadcast = imported("hlite.ir.ops", "Broadcast");
  py::handle Fold = imported("hlite.ir.ops.internal", "Fold");
};

// Unless that leaves nothing.
int64_t rounded_down(int64_t count, int64_t group) {
  return count < group ? count : count - count % group;
}

// A length of at most about `most` that cuts `length` into nearly equal parts.
int64_t even_part(int64_t length, int64_t most) {
  const int64_t parts = ceil_div(length, most);
  return parts == 1 ? length : ceil_div(length, parts * kLaneGroup) * kLaneGroup;
}

int64_t width_of(py::handle node) { return itemsize_of(field(node, 2)); }

// Where a long fold is cut decides the order of a sum, so the rest of its fusion has no say in it.
Sizes long_fold_strips(const Items& nodes, int64_t folded, int64_t inner, int64_t least_width) {
  int64_t rows = inner == 1 ? 1 : std::max<int64_t>(kLongFoldLanes / inner, 1);
  for (const py::handle node : nodes) {
    if (inner > 1 || !has_type(field(node, 0), once<NodeOps>().Fold)) continue;
    const int64_t width = width_of(nodes[integer_of(field(field(node, 1), 0))]);
    rows = std::max(rows, kFoldPieceBytes / std::max(width, least_width));
  }
  rows = std::min(folded, rounded_down(rows, kFoldRowGroup));
  const int64_t columns = even_part(inner, kLongFoldLanes);
  const int64_t period = columns == inner && rows > 1 ? folded * inner : inner;
  return {true, {rows, columns}, columns, rows * columns, period};
}

// Long rows of strided views get strips of their own, and are used where they lie.
// Short ones are gathered many at a time; whole rows, so that a repeated row is gathered once.
Sizes elementwise_strips(int64_t size, int64_t lanes, const Items& inputs, const Items& outputs) {
  int64_t row = size;
  for (const Items* views : {&inputs, &outputs}) {
    for (const py::handle view : *views) {
      const std::vector<int64_t> dims = integers_of(ViewFields(view).dims);
      if (dims.size() > 1 && product_of(dims) == size) row = std::min(row, dims.back());
    }
  }
  const bool is_long = row >= kShortestRowOfItsOwn;
  const int64_t period = is_long ? row : size;
  const int64_t length =
      std::min(period, is_long ? even_part(row, lanes)
                               : rounded_down(std::max<int64_t>(lanes / row, 1), kLaneGroup) * row);
  return {false, {period, length}, length, length, period};
}

}  // namespace

Sizes choose_strips(const Fusion& fusion) {
  const auto is_wide = [](py::handle dtype) { return itemsize_of(dtype) >= 4; };
  const int64_t least_width = std::ranges::any_of(fusion.dtypes, is_wide) ? 4 : 2;
  int64_t width = least_width;
  bool has_broadcast = false;
  for (const py::handle node : fusion.nodes) {
    width = std::max(width, width_of(node));
    has_broadcast |= has_type(field(node, 0), once<NodeOps>().Broadcast);
  }
  const auto [outer, folded, inner] = fusion.geometry;
  const int64_t slab = folded * inner, lanes = kRegisterBytes / width;
  if (outer * slab <= lanes) {
    return {false, {outer, outer}, outer * inner, outer * slab, outer * slab};
  }
  if (slab == 1) return elementwise_strips(outer, lanes, fusion.inputs, fusion.outputs);
  if (slab > lanes && !has_broadcast) {
    return long_fold_strips(fusion.nodes, folded, inner, least_width);
  }
  const int64_t slabs = std::max<int64_t>(lanes / slab, 1);
  return {false, {outer, slabs}, slabs * inner, slabs * slab, (slabs > 1 ? outer : 1) * slab};
}

}  // namespace hlite::compiler::strips
