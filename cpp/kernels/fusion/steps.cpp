// The two ways of cutting a fusion into strips and sharing them between threads.
#include <algorithm>
#include <cstring>

#include "kernels/fusion/groups.h"
#include "kernels/fusion/program.h"

namespace hlite {
namespace {

constexpr int64_t kLongestStrip = 1 << 20;
constexpr int64_t kMostElements = int64_t{1} << 58;  // So that their bytes can be counted.

Slabs checked_slabs(const plan::StripCode& code) {
  require(code.outer > 0 && code.folded > 0 && code.inner > 0, "a fusion is empty");
  require(checked_multiply(checked_multiply(code.outer, code.folded), code.inner) <= kMostElements,
          "a fusion is too large");
  return {code.outer, code.folded, code.inner};
}

int64_t checked_size(int64_t size, int64_t most) {
  require(size > 0 && size <= most, "a strip is empty or too large");
  return size;
}

// Strips hold whole slabs, so that each fold ends inside a strip and may be used there. A fusion
// without folds has slabs of one element. No strip crosses a multiple of `period_` slabs, which
// keeps it inside one row of a strided view.
class Strips : public Step {
 public:
  explicit Strips(const plan::Strips& record)
      : whole_(checked_slabs(record.code)),
        period_(checked_size(record.period, whole_.outer)),
        slabs_a_strip_(checked_size(record.slabs, std::min(period_, kLongestStrip / slab_size()))),
        program_(record.code, slabs_a_strip_ * whole_.inner, slabs_a_strip_ * slab_size(), false) {
    require(whole_.outer % period_ == 0, "strips do not cover their fusion");
    if ((groups_ = Groups::of(record.code, program_.nanoseconds_an_element()))) return;
    program_.tune(record.code);
    strips_a_period_ = ceil_div(period_, slabs_a_strip_);
    strip_count_ = whole_.outer / period_ * strips_a_period_;
    strip_nanoseconds_ = program_.nanoseconds_an_element() * slabs_a_strip_ * slab_size();
  }

  void run(Frame& frame) const override {
    if (groups_) return groups_->run(frame);
    if (strip_count_ == 1)
      return program_.run_body(frame, program_.prepare(frame, 0), strip_at(0, period_));
    frame.parallel_for(
        strip_count_, strip_nanoseconds_, [&](int64_t begin, int64_t end, int thread) {
          const Registers registers = program_.prepare(frame, thread);
          int64_t period_start = 0, done = 0;
          if (begin > 0) {
            period_start = begin / strips_a_period_ * period_;
            done = begin % strips_a_period_ * slabs_a_strip_;
          }
          for (int64_t strip = begin; strip < end; ++strip) {
            const int64_t slabs = std::min(slabs_a_strip_, period_ - done);
            program_.run_body(frame, registers, strip_at(period_start + done, slabs));
            if ((done += slabs) == period_) {
              period_start += period_;
              done = 0;
            }
          }
        });
  }

 private:
  int64_t slab_size() const { return whole_.folded * whole_.inner; }

  Strip strip_at(int64_t first, int64_t slabs) const {
    return {{first * slab_size(), first * whole_.inner, first * slab_size()},
            {1, slabs * whole_.inner, slabs * slab_size()},
            {slabs, whole_.folded, whole_.inner},
            false};
  }

  Slabs whole_;
  int64_t period_, slabs_a_strip_;
  StripProgram program_;
  std::unique_ptr<const Groups> groups_;  // If set, it runs in place of the strips.
  int64_t strips_a_period_ = 0, strip_count_ = 0;
  double strip_nanoseconds_ = 0;
};

// A slab takes many strips, each some rows of a band of columns, and folds run on through them. The
// folded axis is cut into blocks by the shape alone, so that sums never depend on the thread count.
class LongFolds : public Step {
 public:
  explicit LongFolds(const plan::LongFolds& record)
      : whole_(checked_slabs(record.code)),
        strip_rows_(checked_size(record.rows, std::min(whole_.folded, kLongestStrip))),
        strip_columns_(checked_size(record.columns, std::min(whole_.inner, kLongestStrip))),
        program_(record.code, strip_columns_, strip_rows_ * strip_columns_) {
    require(strip_rows_ == 1 || strip_columns_ == whole_.inner,
            "a strip is not one range of its fusion");
    bands_a_slab_ = ceil_div(whole_.inner, strip_columns_);
    band_count_ = whole_.outer * bands_a_slab_;
    const bool can_merge = std::ranges::all_of(
        program_.totals(), [](const auto& total) { return total.fold->merge != nullptr; });
    const int64_t most_blocks = can_merge ? std::max<int64_t>(kMostBlocks / band_count_, 1) : 1;
    int64_t width = 1;
    for (const auto& total : program_.totals()) width = std::max(width, total.fold->value_width);
    // Only extremes are taken of bytes, so there the size of a block changes no result.
    const int64_t least_block = width == 1 ? kFoldStreamedBytes : kLeastBlockElements;
    // Each block leaves a row of subtotals, so wide ones grow once there are enough to share out.
    const int64_t thrifty_rows =
        std::min(kThriftyRows, whole_.folded / ceil_div(kEnoughBlocks, band_count_));
    block_rows_ = round_up(std::max({least_block / strip_columns_, thrifty_rows,
                                     ceil_div(whole_.folded, most_blocks)}),
                           whole_.inner == 1 ? round_up(kLongestPiece, strip_rows_) : strip_rows_);
    block_count_ = ceil_div(whole_.folded, block_rows_);
    if (whole_.inner == 1) {
      const int64_t rows = round_up(kFoldStreamedBytes / width, strip_rows_);
      if (band_count_ * whole_.folded >= kLeastUncachedBytes / width) fold_in_place(rows);
    } else if (strip_rows_ < kWideRowsAtOnce && strip_columns_ >= kLeastWideColumns) {
      fold_in_place(kWideRowsAtOnce);
    }
  }

  void run(Frame& frame) const override {
    const double block_nanoseconds =
        program_.nanoseconds_an_element() * std::min(block_rows_, whole_.folded) * strip_columns_;
    if (block_count_ == 1) {
      frame.parallel_for(band_count_, block_nanoseconds,
                         [&](int64_t begin, int64_t end, int thread) {
                           const Registers registers = program_.prepare(frame, thread);
                           for (int64_t index = begin; index < end; ++index) {
                             fold_block(frame, registers, band(index), 0);
                             finish(frame, registers, band(index));
                           }
                         });
      return;
    }

    // Subtotals lie as [band][fold][block][column].
    const auto& totals = program_.totals();
    const int64_t run_bytes = block_count_ * strip_columns_ * kWidestTotal;
    std::byte* subtotals = frame.shared_scratch(band_count_ * std::ssize(totals) * run_bytes);
    const auto subtotals_of = [&](int64_t band_index, size_t fold) {
      return subtotals + (band_index * totals.size() + fold) * run_bytes;
    };
    frame.parallel_for(
        block_count_ * band_count_, block_nanoseconds, [&](int64_t begin, int64_t end, int thread) {
          const Registers registers = program_.prepare(frame, thread);
          for (int64_t item = begin; item < end; ++item) {
            // In memory order: slab, block, band.
            const int64_t block = item / bands_a_slab_ % block_count_;
            const int64_t index =
                item / (bands_a_slab_ * block_count_) * bands_a_slab_ + item % bands_a_slab_;
            const Band part = band(index);
            fold_block(frame, registers, part, block);
            for (size_t fold = 0; fold < totals.size(); ++fold) {
              const int64_t bytes = part.columns * totals[fold].fold->total_width;
              std::memcpy(subtotals_of(index, fold) + block * bytes,
                          registers.values[totals[fold].value], bytes);
            }
          }
        });
    const double merge_nanoseconds = 0.1 * block_count_ * strip_columns_;
    frame.parallel_for(band_count_, merge_nanoseconds, [&](int64_t begin, int64_t end, int thread) {
      const Registers registers = program_.prepare(frame, thread);
      for (int64_t index = begin; index < end; ++index) {
        const Band part = band(index);
        for (size_t fold = 0; fold < totals.size(); ++fold) {
          totals[fold].fold->merge(registers.values[totals[fold].value], subtotals_of(index, fold),
                                   registers.values[totals[fold].start],
                                   {1, block_count_, part.columns}, 0);
        }
        finish(frame, registers, part);
      }
    });
  }

 private:
  static constexpr int64_t kMostBlocks = 1024, kLeastBlockElements = 32 << 10;
  static constexpr int64_t kEnoughBlocks = 32, kThriftyRows = 512;
  static constexpr int64_t kLongestPiece = kFoldPieceBytes / sizeof(float);
  static constexpr int64_t kWidestTotal = 8, kStripsPerCheck = 256;

  static constexpr int64_t kLeastUncachedBytes = 8 << 20;
  static constexpr int64_t kWideRowsAtOnce = 4, kLeastWideColumns = 256;

  // Longer strips, where they would need no registers. The order of a sum stays as it was.
  void fold_in_place(int64_t rows) {
    if (program_.fold_in_place(rows)) strip_rows_ = rows;
  }

  struct Band {
    int64_t slab, column, columns;
  };

  Band band(int64_t index) const {
    const int64_t column = index % bands_a_slab_ * strip_columns_;
    return {index / bands_a_slab_, column, std::min(strip_columns_, whole_.inner - column)};
  }

  Strip strip(Band part, int64_t row, int64_t rows, bool continues_folds) const {
    const int64_t position = (part.slab * whole_.folded + row) * whole_.inner + part.column;
    return {{position, part.slab * whole_.inner + part.column, position},
            {1, part.columns, rows * part.columns},
            {1, rows, part.columns, whole_.inner},
            continues_folds};
  }

  void fold_block(Frame& frame, Registers registers, Band part, int64_t block) const {
    const int64_t first = block * block_rows_, end = std::min(first + block_rows_, whole_.folded);
    for (int64_t row = first, strips = 1; row < end; row += strip_rows_, ++strips) {
      program_.run_body(frame, registers,
                        strip(part, row, std::min(strip_rows_, end - row), row > first));
      if (strips % kStripsPerCheck == 0) frame.check_stop();
    }
  }

  void finish(const Frame& frame, Registers registers, Band part) const {
    program_.run_epilogue(frame, registers, strip(part, 0, 1, true));
  }

  Slabs whole_;
  int64_t strip_rows_, strip_columns_;
  StripProgram program_;
  int64_t bands_a_slab_, band_count_, block_rows_, block_count_;
};

const bool registered =
    register_step<Strips, plan::Strips>() && register_step<LongFolds, plan::LongFolds>();

}  // namespace
}  // namespace hlite
