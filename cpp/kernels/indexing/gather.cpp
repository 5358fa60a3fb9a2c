#include "kernels/indexing/gather.h"

#include "kernels/batched.h"
#include "kernels/indexing/rows.h"

namespace hlite {
namespace {

using Rows = Gather::Rows;

// With fewer rows than this, threads share each row.
constexpr int64_t kFewRows = 4;
constexpr int64_t kLongRowBytes = 128 << 10;

// A row is exactly kBytes long.
template <int kBytes>
void copy_units(std::byte* result, const std::byte* operand, const int64_t* offsets, int64_t count,
                Rows rows) {
  using Unit = Vec<uint8_t, kBytes>;
  const int64_t width = rows.width, step = rows.step * width;
  for_each_batched<8>(
      count, [=](int64_t row) { return load<Unit>(operand + offsets[row] * width); },
      [=](int64_t row, Unit unit) { store(result + row * step, unit); });
}

template <int kPiece>
void copy_dense_rows(std::byte* result, const std::byte* operand, const int64_t* offsets,
                     int64_t count, Rows rows) {
  const int64_t bytes = rows.length * rows.width, ahead = rows_ahead(bytes);
  for (int64_t row = 0; row < count; ++row) {
    if (kPiece == kVectorBytes && row + ahead < count) {
      prefetch_row(operand + offsets[row + ahead] * rows.width, bytes);
    }
    copy_pieces<kPiece>(result + row * rows.step * rows.width, operand + offsets[row] * rows.width,
                        bytes);
  }
}

template <int kWidth>
void copy_strided_rows(std::byte* result, const std::byte* operand, const int64_t* offsets,
                       int64_t count, Rows rows) {
  // Bands of columns keep the operand's cache lines in use from one row to the next.
  constexpr int64_t kBand = 16;
  for (int64_t first = 0; first < rows.length; first += kBand) {
    const int64_t last = std::min(first + kBand, rows.length);
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t column = first; column < last; ++column) {
        std::memcpy(result + (row * rows.step + column) * kWidth,
                    operand + (offsets[row] + column * rows.operand_stride) * kWidth, kWidth);
      }
    }
  }
}

class GatherStep : public Step {
 public:
  explicit GatherStep(const plan::Gather& record)
      : result_(record.result),
        operand_(record.operand),
        indices_(record.indices),
        gather_(operand_, indices_, result_, record.map) {}

  void run(Frame& frame) const override {
    gather_.run(frame, frame.data(result_), frame.data(operand_), frame.data(indices_));
  }

 private:
  View result_, operand_, indices_;
  Gather gather_;
};

const bool registered = register_step<GatherStep, plan::Gather>();

}  // namespace

Gather::Gather(const View& operand, const View& indices, const View& result, const IndexMap& map)
    : positions_(operand, indices, result, map, Outside::clamp),
      rows_{result.width(), positions_.row().length, positions_.row().operand_stride,
            positions_.step()},
      copy_long_row_(rows_.width, {rows_.length}, {1}, {rows_.operand_stride}) {
  require(result.is_contiguous(), "a gather's result has gaps");
  const int64_t bytes = rows_.length * rows_.width;
  if (rows_.operand_stride == 1) {
    copy_rows_ = with_piece(bytes, [&]<int kPiece>() -> CopyRows {
      return bytes == kPiece ? copy_units<kPiece> : copy_dense_rows<kPiece>;
    });
  } else {
    copy_rows_ = with_piece<16>(rows_.width,
                                []<int kWidth>() -> CopyRows { return copy_strided_rows<kWidth>; });
  }
}

void Gather::run(Context& context, std::byte* result, const std::byte* operand,
                 const std::byte* indices) const {
  const int64_t width = rows_.width, row_bytes = rows_.length * width;
  const SliceAxis& repeat = positions_.repeat();
  if (positions_.count() < kFewRows && repeat.length == 1 && row_bytes >= kLongRowBytes) {
    return positions_.for_each(
        indices, 0, positions_.count(), [&](const int64_t* offsets, int64_t first, int64_t count) {
          for (int64_t row = 0; row < count; ++row) {
            copy_long_row_.run(context, result + (first + row * rows_.step) * width,
                               operand + offsets[row] * width);
          }
        });
  }
  const double nanoseconds = rows_.operand_stride == 1 ? 0.7 + 0.03 * row_bytes : rows_.length;
  context.parallel_for(
      positions_.count(), nanoseconds * repeat.length, [&](int64_t begin, int64_t end, int) {
        positions_.for_each(
            indices, begin, end, [&](const int64_t* offsets, int64_t first, int64_t count) {
              for (int64_t at = 0; at < repeat.length; ++at) {
                copy_rows_(result + (first + at * repeat.slices_stride) * width,
                           operand + at * repeat.operand_stride * width, offsets, count, rows_);
              }
            });
      });
}

}  // namespace hlite
