// The step that runs a ragged dot: each row meets one matrix, and unused matrices are not read.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "kernels/dense_inputs.h"
#include "kernels/weights/thin_product.h"
#include "plan/weights.h"

namespace hlite {
namespace {

// A product is prepared for each of these numbers of rows. No piece has more than the last.
constexpr std::array<int64_t, 6> kHeights{1, 2, 4, 12, kMostThinRows, 144};
constexpr int64_t kUnitColumns = tile_panels(1) * kPanelColumns;
constexpr int64_t kTasksAThread = 4;

// Some rows of one group.
struct Piece {
  int64_t group;
  Range rows, depth;
};

class RaggedDotStep : public Step {
 public:
  explicit RaggedDotStep(plan::RaggedDot record)
      : out_(std::move(record.out)),
        inputs_({record.activations, record.group_sizes}),
        weights_(record.weights),
        cuts_depth_(record.cuts_depth),
        groups_(record.group_sizes.size()),
        rows_(record.activations.size() / weights_.depth()) {
    require(out_.type == Type::f32 && record.activations.type == Type::f32 &&
                record.group_sizes.type == Type::s64,
            "a ragged dot has types that it cannot compute in");
    const int64_t matrix_size = checked_multiply(rows_, weights_.columns());
    require(rows_ > 0 && groups_ > 0 && rows_ * weights_.depth() == record.activations.size() &&
                weights_.batches() == (cuts_depth_ ? 1 : groups_) &&
                out_.size() == checked_multiply(matrix_size, cuts_depth_ ? groups_ : 1),
            "a dot's dimensions differ");
    require(out_.is_contiguous(), "a dot's output is not contiguous");
    const int64_t cuts = ceil_div(rows_, kHeights.back());
    workspace_bytes_ =
        checked_multiply(cuts_depth_ ? groups_ * cuts : checked_add(groups_, cuts), sizeof(Piece));
    for (const int64_t height : kHeights) products_.emplace_back(weights_, height);
  }

  void run(Frame& frame) const override {
    Piece* const first = reinterpret_cast<Piece*>(inputs_.prepare(frame, workspace_bytes_));
    float* const out = frame.data<float>(out_);
    const std::span pieces(first, list_pieces(inputs_.data(frame, 1), out, first));
    if (pieces.empty()) return;

    const auto* const rows = reinterpret_cast<const float*>(inputs_.data(frame, 0));
    const int64_t depth = weights_.depth(), columns = weights_.columns();
    const int64_t wanted = ceil_div(kTasksAThread * frame.threads(), std::ssize(pieces));
    const int64_t unit = round_up(ceil_div(columns, wanted), kUnitColumns);
    const int64_t units = ceil_div(columns, unit);
    double nanoseconds = 0;
    for (const Piece& piece : pieces) {
      const int64_t kind = kind_of(piece);
      nanoseconds += products_[kind].nanoseconds_a_column() * piece.rows.size() / kHeights[kind] *
                     piece.depth.size() / depth;
    }
    frame.parallel_for(
        std::ssize(pieces) * units, nanoseconds / std::ssize(pieces) * columns / units,
        [&](int64_t begin, int64_t end, int thread) {
          for (int64_t task = begin; task < end; ++task) {
            const Piece& piece = pieces[task / units];
            const ThinProduct& product = products_[kind_of(piece)];
            const int64_t column = task % units * unit, last = std::min(columns, column + unit);
            const int64_t out_row = (cuts_depth_ ? piece.group * rows_ : 0) + piece.rows.begin;
            const ThinProduct::Arrays arrays{out + out_row * columns,
                                             rows + piece.rows.begin * depth,
                                             piece.rows.size(),
                                             depth,
                                             piece.depth,
                                             weights_.matrix(frame, cuts_depth_ ? 0 : piece.group)};
            product.run(frame, arrays, {column, last}, last,
                        frame.scratch(thread, product.scratch_bytes()));
          }
        });
  }

 private:
  static int64_t kind_of(const Piece& piece) {
    return std::ranges::lower_bound(kHeights, piece.rows.size()) - kHeights.begin();
  }

  // Returns the end of the list, and clears all of `out` that no piece covers.
  Piece* list_pieces(const std::byte* sizes, float* out, Piece* pieces) const {
    const int64_t length = cuts_depth_ ? weights_.depth() : rows_, columns = weights_.columns();
    Range own{0, 0};
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t size = load<int64_t>(sizes + group * sizeof(int64_t));
      own = {own.end, own.end + std::clamp<int64_t>(size, 0, length - own.end)};
      if (own.size() == 0) {
        if (cuts_depth_) std::fill_n(out + group * rows_ * columns, rows_ * columns, 0.0f);
        continue;
      }
      Range rows = cuts_depth_ ? Range{0, rows_} : own;
      for (int64_t cuts = ceil_div(rows.size(), kHeights.back()); cuts > 0; --cuts) {
        const int64_t height =
            std::min(rows.size(), round_up(ceil_div(rows.size(), cuts), kTallestTile));
        *pieces++ = {group,
                     {rows.begin, rows.begin + height},
                     cuts_depth_ ? own : Range{0, weights_.depth()}};
        if ((rows.begin += height) == rows.end) break;
      }
    }
    if (!cuts_depth_) std::fill(out + own.end * columns, out + rows_ * columns, 0.0f);
    return pieces;
  }

  View out_;
  DenseInputs inputs_;
  Weights weights_;
  bool cuts_depth_;
  int64_t groups_, rows_, workspace_bytes_;
  std::vector<ThinProduct> products_;
};

const bool registered = register_step<RaggedDotStep, plan::RaggedDot>();

}  // namespace
}  // namespace hlite
