// The step that runs a dot of 8-bit integers. The weights stay as they are stored, and each block
// becomes 32-bit words with as many neighbours in depth as the processor multiplies at once.
#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/epilogue.h"
#include "kernels/contraction/microkernel.h"
#include "kernels/contraction/quads.h"
#include "kernels/dense_inputs.h"
#include "kernels/weights/dot_shape.h"
#include "plan/weights.h"
#include "simd/convert.h"
#include "simd/transpose.h"

namespace hlite {
namespace {

using Bytes = Vec<uint8_t, kPanelColumns>;

constexpr int64_t kWordBytes = 4, kStepsAtOnce = 256;
constexpr double kNanosecondsAnElement = 0.2;

Words choose_words() {
  return microkernels_for(Type::s32, Words::quads)    ? Words::quads
         : microkernels_for(Type::s32, Words::paired) ? Words::paired
                                                      : Words::single;
}

int64_t terms_in(Words words) { return words == Words::quads ? 4 : words == Words::paired ? 2 : 1; }

// Reads lines of any integer codes as signed bytes. Those of u8 are 128 less than the codes.
struct ByteReader {
  explicit ByteReader(CodeFormat format) : is_paired(format.is_paired) {
    const Type type = format.type;
    require(type == Type::s8 || type == Type::u8 || type == Type::s4 || type == Type::u4,
            "a dot of integers has weights of another type");
    mask = type == Type::s8 || type == Type::u8 ? 0xFF : 0x0F;
    flip = type == Type::u8 ? 0x80 : type == Type::s4 ? 8 : 0;
    bias = type == Type::s4 ? 8 : 0;
  }

  int32_t offset() const { return flip == 0x80 ? 128 : 0; }

  HLITE_INLINE Bytes read(const std::byte* line) const {
    Bytes bytes;
    if (is_paired) {
      bytes = (Bytes)Vec<uint64_t, 2>{load<uint64_t>(line), 0};
      bytes = interleave<0>(bytes, (Bytes)((Vec<uint16_t, 8>)bytes >> 4));
    } else {
      bytes = load<Bytes>(line);
    }
    return ((bytes & mask) ^ flip) - bias;
  }

  bool is_paired;
  uint8_t mask, flip, bias;
};

template <class T>
HLITE_INLINE void store_extended(std::byte* target, Bytes bytes) {
  using Part = Vec<int8_t, std::min<int>(kPanelColumns, kLanes<T>)>;
#pragma GCC unroll 4
  for (size_t at = 0; at < sizeof(Bytes); at += sizeof(Part)) {
    store(target + at * sizeof(T),
          math::convert<T>(load<Part>(reinterpret_cast<const std::byte*>(&bytes) + at)));
  }
}

// Makes a line of words from each kTerms of `count` lines. Missing ones repeat the last.
template <int kTerms>
void make_words(std::byte* words, const ByteReader reader, PanelLines codes, PanelLines ahead,
                int64_t count) {
  for (int64_t step = 0; step < count; step += kTerms, words += kWideLineBytes) {
    Bytes lines[kTerms];
#pragma GCC unroll 4
    for (int term = 0; term < kTerms; ++term) {
      const int64_t own = std::min(step + term, count - 1);
      lines[term] = reader.read(codes.first + own * codes.step_stride);
      __builtin_prefetch(ahead.first + own * ahead.step_stride, 0, 2);
    }
    if constexpr (kTerms == 1) {
      store_extended<int32_t>(words, lines[0]);
    } else if constexpr (kTerms == 2) {
      store_extended<int16_t>(words, interleave<0>(lines[0], lines[1]));
      store_extended<int16_t>(words + kWideLineBytes / 2, interleave<1>(lines[0], lines[1]));
    } else {
      const Bytes even[] = {interleave<0>(lines[0], lines[2]), interleave<1>(lines[0], lines[2])};
      const Bytes odd[] = {interleave<0>(lines[1], lines[3]), interleave<1>(lines[1], lines[3])};
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        std::byte* const target = words + 2 * half * sizeof(Bytes);
        store(target, interleave<0>(even[half], odd[half]) ^ kQuadOffset);
        store(target + sizeof(Bytes), interleave<1>(even[half], odd[half]) ^ kQuadOffset);
      }
    }
  }
}

class WordLines final : public LineSource {
 public:
  WordLines(const Weights& weights, ByteReader reader, int64_t terms, const Frame& frame)
      : weights_(weights), reader_(reader), terms_(terms), frame_(frame) {}

  Lines read(int64_t batch, Range depth, Range columns, std::byte* words) const override {
    const PanelArray& codes = weights_.codes();
    const std::byte* const matrix = codes.matrix(frame_, batch);
    const auto make = terms_ == 4 ? make_words<4> : terms_ == 2 ? make_words<2> : make_words<1>;
    const int64_t end = std::min(depth.end * terms_, weights_.depth());
    const int64_t last_panel = (weights_.columns() - 1) / kPanelColumns;
    const Lines made{words, depth.size() * kWideLineBytes};
    for (int64_t panel = columns.begin / kPanelColumns; panel * kPanelColumns < columns.end;
         ++panel) {
      for (int64_t step = depth.begin * terms_; step < end; step += kStepsAtOnce) {
        const Range steps{step, std::min(end, step + kStepsAtOnce)};
        std::byte gathered[kStepsAtOnce * kPanelColumns];
        make(words, reader_, codes.lines(matrix, steps, {panel, panel + 1}, gathered),
             codes.addresses(matrix, step, std::min(panel + 1, last_panel)), steps.size());
        words += ceil_div(steps.size(), terms_) * kWideLineBytes;
      }
    }
    return made;
  }

 private:
  const Weights& weights_;
  ByteReader reader_;
  int64_t terms_;
  const Frame& frame_;
};

// Writes a row as T, less `offset`, and then zeros up to a whole word. Returns the row's own sum.
template <class T>
uint32_t stage_row(std::byte* words, const std::byte* row, int64_t count, bool is_signed,
                   int32_t offset) {
  constexpr int kCount = kLanes<int32_t>;
  const int32_t flip = is_signed ? 0x80 : 0;
  Vec<uint32_t> sums{};
  int64_t at = 0;
  for (; at + kCount <= count; at += kCount) {
    const auto values =
        (math::convert<int32_t>(load<Vec<uint8_t, kCount>>(row + at)) ^ flip) - flip;
    sums += (Vec<uint32_t>)values;
    store(words + at * sizeof(T), math::convert<T>(values - offset));
  }
  uint32_t sum = 0;
  for (int lane = 0; lane < kCount; ++lane) sum += sums[lane];
  for (; at < count; ++at) {
    const int32_t value = (load<uint8_t>(row + at) ^ flip) - flip;
    sum += value;
    store(words + at * sizeof(T), static_cast<T>(value - offset));
  }
  std::memset(words + count * sizeof(T), 0, -count * sizeof(T) % kWordBytes);
  return sum;
}

// The instructions multiply x - x_offset by w - w_offset. The true sum is theirs, plus w_offset
// times the sum of x, plus x_offset times their sum for a row of ones.
class IntegerDotStep : public Step {
 public:
  explicit IntegerDotStep(plan::IntegerDot record)
      : out_(std::move(record.out)),
        activations_({record.activations}),
        weights_(record.weights),
        reader_(weights_.codes().format()),
        words_(choose_words()),
        is_signed_(record.activations.type == Type::s8),
        x_offset_(words_ == Words::quads && !is_signed_ ? 128 : 0),
        w_offset_(reader_.offset() - (words_ == Words::quads ? kQuadOffset : 0)),
        rows_(rows_of(out_, record.activations, weights_)),
        staged_rows_(rows_ + (x_offset_ != 0)),
        row_words_(ceil_div(weights_.depth(), terms_in(words_))),
        contraction_(contraction_for(Type::s32, weights_, staged_rows_, row_words_, words_)),
        epilogue_(record.epilogue, out_) {
    require(out_.type == Type::s32 && (is_signed_ || record.activations.type == Type::u8) &&
                record.weights.adjustments.empty(),
            "a dot has types that it cannot compute in");
    const int64_t count = checked_multiply(weights_.batches(), staged_rows_);
    const auto bytes_for = [&](int64_t words) {
      return checked_multiply(checked_multiply(count, words) / 16 + 1, 16 * kWordBytes);
    };
    row_sums_at_ = bytes_for(row_words_);
    sums_at_ = checked_add(row_sums_at_, bytes_for(1));
    workspace_at_ = checked_add(sums_at_, x_offset_ != 0 ? bytes_for(weights_.columns()) : 0);
  }

  void run(Frame& frame) const override {
    std::byte* const staged =
        activations_.prepare(frame, checked_add(workspace_at_, contraction_.workspace_bytes()));
    auto* const row_sums = reinterpret_cast<uint32_t*>(staged + row_sums_at_);
    stage_rows(frame, staged, row_sums);

    const Finisher finisher(epilogue_, frame);
    const bool corrects = x_offset_ != 0 || w_offset_ != 0;
    std::byte* const sums = x_offset_ != 0 ? staged + sums_at_ : frame.data(out_);
    const WordLines lines(weights_, reader_, terms_in(words_), frame);
    contraction_.run(frame, {sums, staged, nullptr}, staged + workspace_at_, nullptr, &lines);
    if (corrects) correct(frame, reinterpret_cast<const uint32_t*>(sums), row_sums);
    finisher.finish_all();
  }

 private:
  void stage_rows(Frame& frame, std::byte* staged, uint32_t* row_sums) const {
    const int64_t depth = weights_.depth(), row_bytes = row_words_ * kWordBytes;
    const std::byte* const rows = activations_.data(frame, 0);
    const auto stage = words_ == Words::quads    ? stage_row<int8_t>
                       : words_ == Words::paired ? stage_row<int16_t>
                                                 : stage_row<int32_t>;
    frame.parallel_for(weights_.batches() * rows_, kNanosecondsAnElement * depth,
                       [&](int64_t begin, int64_t end, int) {
                         for (int64_t row = begin; row < end; ++row) {
                           std::byte* const target = staged + staged_row(row) * row_bytes;
                           row_sums[row] =
                               stage(target, rows + row * depth, depth, is_signed_, x_offset_);
                           if (x_offset_ == 0 || (row + 1) % rows_ != 0) continue;
                           std::memset(target + row_bytes, 0, row_bytes);
                           std::memset(target + row_bytes, 1, depth);
                         }
                       });
  }

  void correct(Frame& frame, const uint32_t* sums, const uint32_t* row_sums) const {
    using V = Vec<uint32_t>;
    const int64_t columns = weights_.columns();
    uint32_t* const out = frame.data<uint32_t>(out_);
    frame.parallel_for(
        weights_.batches() * rows_, kNanosecondsAnElement * columns,
        [&](int64_t begin, int64_t end, int) {
          for (int64_t row = begin; row < end; ++row) {
            const uint32_t* const own = sums + staged_row(row) * columns;
            const uint32_t* const of_ones = sums + ((row / rows_ + 1) * staged_rows_ - 1) * columns;
            for (int64_t at = 0; at < columns; at += kLanes<uint32_t>) {
              V sum = load_up_to<V>(own + at, columns - at) + row_sums[row] * w_offset_;
              if (x_offset_ != 0) sum += load_up_to<V>(of_ones + at, columns - at) * x_offset_;
              store_up_to(out + row * columns + at, sum, columns - at);
            }
          }
        });
  }

  // Each batch's row of ones comes after its others.
  int64_t staged_row(int64_t row) const { return x_offset_ != 0 ? row + row / rows_ : row; }

  View out_;
  DenseInputs activations_;
  Weights weights_;
  ByteReader reader_;
  Words words_;
  bool is_signed_;
  uint32_t x_offset_, w_offset_;
  int64_t rows_, staged_rows_, row_words_;
  Contraction contraction_;
  Epilogue epilogue_;
  int64_t row_sums_at_, sums_at_, workspace_at_;  // In scratch, which starts with the staged rows.
};

const bool registered = register_step<IntegerDotStep, plan::IntegerDot>();

}  // namespace
}  // namespace hlite
