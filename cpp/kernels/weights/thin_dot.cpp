#include "kernels/weights/thin_dot.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/contraction/arithmetic.h"

namespace hlite {
namespace {

constexpr int64_t kEnoughTasks = 8, kShallowestSlice = 128, kDeepSlice = 1024;
// Threads that share a row of a matrix each take this much of it, or they fetch the others' too.
constexpr int64_t kShortestPieceBytes = 2048;

}  // namespace

ThinDot::ThinDot(const Weights& weights, int64_t rows)
    : weights_(weights),
      product_(weights, rows),
      rows_(rows),
      out_size_(weights.batches() * rows * weights.columns()),
      slice_depth_(weights.depth()) {
  const PanelArray& codes = weights.codes();
  const int64_t pieces = codes.order() == PanelArray::Order::rows
                             ? codes.format().bytes_of(weights.columns()) / kShortestPieceBytes
                             : weights.columns() / product_.unit_columns(1);
  const double nanoseconds = product_.nanoseconds_a_column() * (out_size_ / rows);
  const int64_t most = std::min(kEnoughTasks / (weights.batches() * std::max<int64_t>(pieces, 1)),
                                weights.depth() / kShallowestSlice);
  int64_t wanted =
      most < 2 || nanoseconds < Context::kParallelNanoseconds ? 1 : std::bit_floor<uint64_t>(most);
  // Shallow bands would otherwise add up to long chains, which round worse.
  if (codes.order() == PanelArray::Order::rows) {
    wanted = std::max(wanted, std::min(kEnoughTasks, weights.depth() / kDeepSlice));
  }
  slice_depth_ = round_up(ceil_div(weights.depth(), wanted), 32);
  slices_ = ceil_div(weights.depth(), slice_depth_);
}

void ThinDot::run(Frame& frame, const Operands& operands, std::byte* workspace,
                  const Finisher& finisher) const {
  const int64_t depth = weights_.depth(), columns = weights_.columns(), threads = frame.threads();
  const auto* const rows = reinterpret_cast<const float*>(operands.lhs);
  auto *const out = reinterpret_cast<float*>(operands.out), *const others =
                                                                reinterpret_cast<float*>(workspace);
  const int64_t parts = weights_.batches() * slices_;
  const int64_t unit =
      product_.unit_columns(parts >= 4 * threads ? 1 : threads / std::gcd(threads, parts));
  const int64_t units = ceil_div(columns, unit), count = parts * units;
  const double nanoseconds = product_.nanoseconds_a_column() * std::min(unit, columns) / slices_;
  const int64_t share =
      nanoseconds * count < Context::kParallelNanoseconds ? count : ceil_div(count, threads);

  frame.parallel_for(count, nanoseconds, [&](int64_t begin, int64_t end, int thread) {
    std::byte* const scratch = finisher.scratch(thread, product_.scratch_bytes());
    for (int64_t part = begin / units; part * units < end; ++part) {
      const auto column_at = [&](int64_t index) {
        return std::min(std::clamp<int64_t>(index - part * units, 0, units) * unit, columns);
      };
      const Range own{column_at(begin), column_at(end)};
      const int64_t batch = part / slices_, slice = part % slices_;
      const ThinProduct::Arrays arrays{
          (slice == 0 ? out : others + (slice - 1) * out_size_) + batch * rows_ * columns,
          rows + batch * rows_ * depth,
          rows_,
          depth,
          {slice * slice_depth_, std::min(depth, (slice + 1) * slice_depth_)},
          weights_.matrix(frame, batch)};
      product_.run(frame, arrays, own, column_at(round_up(end, share)), scratch);
      if (slices_ > 1 || finisher.is_empty()) continue;
      finisher.finish({reinterpret_cast<std::byte*>(arrays.out + own.begin), own.size(), rows_,
                       columns * int64_t{sizeof(float)}},
                      thread);
    }
  });
  if (slices_ == 1) return;
  add_slices(out, others);
  finisher.finish_all();
}

void ThinDot::add_slices(float* out, const float* others) const {
  using V = Vec<float>;
  for (int64_t at = 0; at < out_size_; at += kLanes<float>) {
    V sum = load_up_to<V>(out + at, out_size_ - at);
    for (int64_t slice = 1; slice < slices_; ++slice) {
      sum += load_up_to<V>(others + (slice - 1) * out_size_ + at, out_size_ - at);
    }
    store_up_to(out + at, sum, out_size_ - at);
  }
}

}  // namespace hlite
