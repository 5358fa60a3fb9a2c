#include "kernels/weights/panel_array.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/plan_reader.h"
#include "simd/convert.h"

namespace hlite {
namespace {

constexpr int64_t kStepsAtOnce = 256;
constexpr int64_t kPackedRowsAtOnce = 64;

// From `index` to the end of its run, or to `end` if that comes first.
int64_t rest_of_run(const Walk& walk, int64_t index, int64_t end) {
  return walk.is_one_run() ? end - index
                           : std::min(end - index, walk.run_length() - index % walk.run_length());
}

template <int64_t kBytes>
void copy_lines(std::byte* target, const std::byte* source, int64_t stride, int64_t count) {
  for (int64_t line = 0; line < count; ++line) {
    std::memcpy(target + line * kBytes, source + line * stride, kBytes);
  }
}

void pair_up(std::byte* target, const std::byte* line) {
  const auto pairs = load<Vec<uint16_t, kPanelColumns / 2>>(line);
  store(target, math::convert<uint8_t>((pairs & 0x0F) | (pairs >> 4 & 0xF0)));
}

}  // namespace

PanelArray::PanelArray(View view, CodeFormat format, const MatrixAxes& axes)
    : view_(std::move(view)),
      format_(format),
      batch_(axes.batch, kRhs),
      depth_(axes.depth, kRhs),
      columns_(axes.columns, kRhs) {
  layout_ = {static_cast<int64_t>(format.type), format.is_paired};
  for (const ContractionAxes* part : {&axes.batch, &axes.depth, &axes.columns}) {
    for (const ContractionAxis& axis : *part) {
      if (axis.length == 1) continue;
      layout_.insert(layout_.end(), {axis.length, axis.rhs});
      repeats_ |= axis.rhs == 0;
    }
    layout_.push_back(0);
  }
  if (!format.is_paired) {
    copy_plane_ = choose_plane_copy(width_of(format.type), {1, kPanelColumns, depth_.run_stride()},
                                    {1, 1, columns_.run_stride()});
  }

  const int64_t panels = columns_.size() / kPanelColumns;
  if (columns_.run_stride() != 1 || !depth_.is_one_run() || panels == 0) return;
  int64_t spacing = kPanelColumns;
  if (!columns_.is_one_run()) {
    if (columns_.run_length() != kPanelColumns) return;
    spacing = columns_.offset(kPanelColumns);
    // Two axes must say it all.
    ContractionAxes outer = axes.columns;
    for (int64_t inner = 1; inner < kPanelColumns; outer.pop_back()) inner *= outer.back().length;
    if (!Walk(outer, kRhs).is_one_run()) return;
  }
  panels_in_place_ = panels;
  step_stride_ = format.bytes_of(depth_.run_stride());
  panel_stride_ = format.bytes_of(spacing);
  order_ = depth_.run_stride() == kPanelColumns ? Order::panels : Order::rows;
}

void PanelArray::pack(int64_t pitch) {
  const bool is_shifted = view_.shift >= 0;
  const CodeFormat packed{format_.type, format_.type == Type::s4 || format_.type == Type::u4};
  if (view_.constant == nullptr || (is_shifted && pitch == 0)) return;
  if (order_ == Order::panels && packed.is_paired == format_.is_paired) return;

  const int64_t panels = ceil_div(columns_.size(), kPanelColumns);
  const int64_t positions = is_shifted ? (view_.highest_shift - view_.lowest_shift) / pitch + 1 : 1;
  const int64_t panel_stride = checked_multiply(depth_.size(), packed.line_bytes());
  const int64_t matrix_bytes = checked_multiply(panels, panel_stride);
  const std::byte* const first = view_.constant + view_.lowest_shift;
  PackedKey key{"panels",
                {first},
                layout_,
                checked_multiply(checked_multiply(positions, batch_.size()), matrix_bytes)};
  key.layout.insert(key.layout.end(), {positions, is_shifted ? pitch : 0});
  packed_ = packed_once(key, [&](std::byte* target) {
    for (int64_t position = 0; position < positions; ++position) {
      for (int64_t batch = 0; batch < batch_.size(); ++batch, target += matrix_bytes) {
        pack_matrix(target, first + position * pitch + format_.bytes_of(batch_.offset(batch)),
                    packed);
      }
    }
  });
  format_ = packed;
  order_ = Order::panels;
  panels_in_place_ = panels;
  step_stride_ = packed.line_bytes();
  panel_stride_ = panel_stride;
  pitch_ = is_shifted ? pitch : 0;
  matrix_bytes_ = matrix_bytes;
}

void PanelArray::pack_matrix(std::byte* target, const std::byte* matrix, CodeFormat packed) const {
  // This follows the source's memory, roughly.
  const int64_t depth = depth_.size(), panels = ceil_div(columns_.size(), kPanelColumns);
  const int64_t band = std::abs(depth_.run_stride()) <= kPanelColumns ? depth : kPackedRowsAtOnce;
  for (int64_t top = 0; top < depth; top += band) {
    for (int64_t panel = 0; panel < panels; ++panel) {
      for (int64_t step = top, end = std::min(depth, top + band); step < end;) {
        const Range steps{step, std::min(end, step + kStepsAtOnce)};
        std::byte* const to = target + (panel * depth + step) * packed.line_bytes();
        std::byte singly[kStepsAtOnce * kPanelColumns];
        const bool pairs = packed.is_paired && !format_.is_paired;
        gather(pairs ? singly : to, matrix, steps, {panel, panel + 1});
        for (int64_t line = 0; pairs && line < steps.size(); ++line) {
          pair_up(to + line * packed.line_bytes(), singly + line * kPanelColumns);
        }
        step = steps.end;
      }
    }
  }
}

const std::byte* PanelArray::matrix(const Frame& frame, int64_t batch) const {
  if (!packed_) return frame.data(view_) + format_.bytes_of(batch_.offset(batch));
  if (pitch_ > 0) {
    batch += (frame.data(view_) - view_.constant - view_.lowest_shift) / pitch_ * batch_.size();
  }
  return packed_.get() + batch * matrix_bytes_;
}

PanelLines PanelArray::addresses(const std::byte* matrix, int64_t step, int64_t panel) const {
  if (order_ != Order::other) {
    return {matrix + step * step_stride_ + panel * panel_stride_, step_stride_, panel_stride_};
  }
  // A panel of a transposed matrix covers the same bytes as if it were packed.
  const bool is_transposed = depth_.run_stride() == 1;
  const int64_t along = is_transposed ? step * kPanelColumns : depth_.offset(step);
  return {matrix + format_.bytes_of(along + columns_.offset(panel * kPanelColumns)),
          format_.bytes_of(is_transposed ? kPanelColumns : depth_.run_stride()),
          format_.bytes_of(kPanelColumns * columns_.run_stride())};
}

PanelLines PanelArray::gather(std::byte* target, const std::byte* matrix, Range depth,
                              Range panels) const {
  const PanelLines gathered{target, format_.line_bytes(), depth.size() * format_.line_bytes()};
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    const Range columns{panel * kPanelColumns,
                        std::min(columns_.size(), (panel + 1) * kPanelColumns)};
    if (columns.size() < kPanelColumns) std::memset(target, 0, gathered.panel_stride);
    gather_panel(target, matrix, depth, columns);
    target += gathered.panel_stride;
  }
  return gathered;
}

void PanelArray::gather_panel(std::byte* target, const std::byte* matrix, Range depth,
                              Range columns) const {
  const bool has_lines = columns_.run_stride() == 1 &&
                         rest_of_run(columns_, columns.begin, columns.end) == kPanelColumns;
  if (format_.is_paired && !has_lines) return gather_nibbles(target, matrix, depth, columns);
  const int64_t line_bytes = format_.line_bytes();
  for (int64_t step = depth.begin, steps; step < depth.end; step += steps) {
    steps = rest_of_run(depth_, step, depth.end);
    std::byte* const to = target + (step - depth.begin) * line_bytes;
    for (int64_t column = columns.begin, count; column < columns.end; column += count) {
      count = rest_of_run(columns_, column, columns.end);
      const std::byte* from =
          matrix + format_.bytes_of(depth_.offset(step) + columns_.offset(column));
      if (has_lines) {
        const auto copy = line_bytes == 8    ? copy_lines<8>
                          : line_bytes == 16 ? copy_lines<16>
                          : line_bytes == 32 ? copy_lines<32>
                                             : copy_lines<64>;
        copy(to, from, format_.bytes_of(depth_.run_stride()), steps);
      } else {
        copy_plane_(to + format_.bytes_of(column - columns.begin), from,
                    {steps, kPanelColumns, depth_.run_stride()}, {count, 1, columns_.run_stride()});
      }
    }
  }
}

void PanelArray::gather_nibbles(std::byte* target, const std::byte* matrix, Range depth,
                                Range columns) const {
  int64_t offsets[kPanelColumns];
  columns_.fill(columns.begin, columns.size(), offsets);
  for (int64_t step = depth.begin; step < depth.end; ++step, target += sizeof(uint64_t)) {
    const int64_t first = depth_.offset(step);
    uint64_t line = 0;
    for (int64_t column = 0; column < columns.size(); ++column) {
      const int64_t at = first + offsets[column];
      line |= (std::to_integer<uint64_t>(matrix[at >> 1]) >> (at & 1) * 4 & 15) << 4 * column;
    }
    store(target, line);
  }
}

}  // namespace hlite
