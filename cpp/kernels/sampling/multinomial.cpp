#include "kernels/sampling/multinomial.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include "kernels/dense_inputs.h"
#include "kernels/sampling/block.h"
#include "kernels/sampling/philox.h"
#include "kernels/workers.h"
#include "plan/algebra.h"
#include "runtime/indices.h"
#include "simd/lanes.h"

namespace hlite {
namespace {

// Samples are drawn this many at a time, so that their searches overlap.
constexpr int64_t kBatch = 32;
constexpr double kWeighNanoseconds = 50, kTableNanoseconds = 100, kSampleNanoseconds = 10;
// Threads always share a row that takes longer, since one thread would be slow to stop on it.
constexpr double kLongestUnsharedNanoseconds = 1e7;

// In [0, 1). Times a positive double, it stays below that double even after rounding.
HLITE_INLINE Vec<double> uniform(Vec<uint64_t> bits) {
  return (Vec<double>)(bits >> 12 | std::bit_cast<uint64_t>(1.0)) - 1;
}

// The work on one row. T is the type that its logits are computed in.
template <class T>
class RowSampler {
 public:
  RowSampler(const MultinomialSizes& sizes, const std::byte* logits, uint64_t seed,
             std::byte* samples)
      : sizes_(sizes),
        logits_(logits),
        seed_(seed),
        samples_(samples),
        blocks_(ceil_div(sizes.classes, kBlockClasses)),
        lines_(ceil_div(std::min(sizes.classes, kBlockClasses), kBlockColumns)),
        keeps_tables_(sizes.samples >= blocks_) {}

  double nanoseconds() const {
    const double tables = std::min(blocks_, sizes_.samples);
    return kWeighNanoseconds * blocks_ + kTableNanoseconds * tables +
           kSampleNanoseconds * sizes_.samples;
  }

  // Returns false, and draws nothing, if the row's logits are no distribution.
  bool run(const Workers& workers, int64_t row) const {
    const Sums sums = allocate(workers);
    if (!weigh(workers, row, sums)) return false;
    if (keeps_tables_) {
      workers.share(blocks_, kTableNanoseconds, [&](int64_t begin, int64_t end, const Workers&) {
        for (int64_t at = begin; at < end; ++at) {
          block(row, at).tabulate(sums.peaks[at], sums.tables + at * kBlockClasses, lines_);
        }
      });
    }
    const double each = kSampleNanoseconds + (keeps_tables_ ? 0 : kTableNanoseconds);
    workers.share(sizes_.samples, each, [&](int64_t begin, int64_t end, const Workers&) {
      for (int64_t first = begin; first < end; first += kBatch) {
        draw(row, sums, first, std::min(kBatch, end - first));
      }
    });
    return true;
  }

  // What is wrong with a row for which `run` returned false.
  const char* fault(int64_t row) const {
    for (int64_t at = 0; at < blocks_; ++at) {
      const LogitBlock<T> logits = block(row, at);
      const T peak = logits.peak();
      if (peak == std::numeric_limits<T>::infinity()) return "holds +inf";
      if (std::isnan(logits.weight(peak))) return "holds NaN";
    }
    return "has no finite logit";
  }

 private:
  struct Sums {
    double* peaks;   // Each block's largest logit.
    double* totals;  // The weight of each block and all before it.
    double* tables;  // Each block's table, if they are kept.
  };

  Sums allocate(const Workers& workers) const {
    const int64_t padded = round_up(blocks_, kLanes<double>);
    const int64_t count = 2 * padded + (keeps_tables_ ? blocks_ * kBlockClasses : 0);
    double* memory = workers.scratch<double>(count);
    return {memory, memory + padded, memory + 2 * padded};
  }

  int64_t classes_in(int64_t block) const {
    return std::min(kBlockClasses, sizes_.classes - block * kBlockClasses);
  }

  LogitBlock<T> block(int64_t row, int64_t number) const {
    const int64_t first = row * sizes_.classes + number * kBlockClasses;
    return {sizes_.logit_type, logits_ + first * width_of(sizes_.logit_type), classes_in(number)};
  }

  bool weigh(const Workers& workers, int64_t row, const Sums& sums) const {
    workers.share(blocks_, kWeighNanoseconds, [&](int64_t begin, int64_t end, const Workers&) {
      T next_peak = block(row, begin).peak();
      for (int64_t at = begin; at < end; ++at) {
        // One block ahead, so that finding its peak overlaps the weighing.
        const T peak = next_peak;
        if (at + 1 < end) next_peak = block(row, at + 1).peak();
        sums.peaks[at] = peak;
        sums.totals[at] = block(row, at).weight(peak);
      }
    });
    const double peak = *std::max_element(sums.peaks, sums.peaks + blocks_);
    double total = 0;
    for (int64_t first = 0; first < blocks_; first += kLanes<double>) {
      const int64_t count = std::min<int64_t>(kLanes<double>, blocks_ - first);
      const auto scales = math::exp(load_first<Vec<double>>(sums.peaks + first, count) - peak);
      for (int64_t lane = 0; lane < count; ++lane) {
        sums.totals[first + lane] = total += sums.totals[first + lane] * scales[lane];
      }
    }
    return total > 0;  // Every fault has made it NaN.
  }

  void draw(int64_t row, const Sums& sums, int64_t first, int64_t count) const {
    using Wide = Vec<uint64_t>;
    double targets[kBatch], fractions[kBatch];
    for (int64_t at = 0; at < count; at += kLanes<double>) {
      const auto bits = sample_bits(seed_, splat<Wide>(row), lane_numbers<Wide>() + (first + at));
      store(targets + at, uniform(bits.low) * sums.totals[blocks_ - 1]);
      store(fractions + at, uniform(bits.high));
    }
    int64_t classes[kBatch] = {};
    search(sums.totals, blocks_, 1, targets, classes, count);
    if (keeps_tables_) {
      for (int64_t at = 0; at < count; ++at) classes[at] *= kBlockClasses;
      search_tables(sums.tables, lines_, fractions, classes, count);
    } else {
      for (int64_t at = 0; at < count; ++at) {
        alignas(64) double table[kBlockClasses];
        block(row, classes[at]).tabulate(sums.peaks[classes[at]], table, lines_);
        int64_t place = 0;
        search_tables(table, lines_, fractions + at, &place, 1);
        classes[at] = classes[at] * kBlockClasses + place;
      }
    }
    const int64_t start = row * sizes_.samples + first;
    if (sizes_.sample_type == Type::s64) {
      std::copy_n(classes, count, reinterpret_cast<int64_t*>(samples_) + start);
    } else {
      std::copy_n(classes, count, reinterpret_cast<int32_t*>(samples_) + start);
    }
  }

  MultinomialSizes sizes_;
  const std::byte* logits_;
  uint64_t seed_;
  std::byte* samples_;
  int64_t blocks_, lines_;  // Every table has that many lines.
  bool keeps_tables_;  // Otherwise each sample makes the table of its block. The bits are the same.
};

template <class T>
void sample_rows(Context& context, int64_t rows, const RowSampler<T>& sampler) {
  const double nanoseconds = sampler.nanoseconds();
  const bool rows_are_few = rows < 4 * context.threads() && rows % context.threads() != 0;
  std::atomic<int64_t> first_fault = rows;
  const auto run = [&](int64_t begin, int64_t end, const Workers& workers) {
    for (int64_t row = begin; row < end && row < first_fault; ++row) {
      if (sampler.run(workers, row)) continue;
      int64_t known = first_fault;
      while (row < known && !first_fault.compare_exchange_weak(known, row)) continue;
    }
  };
  if (nanoseconds > (rows_are_few ? Context::kParallelNanoseconds : kLongestUnsharedNanoseconds)) {
    run(0, rows, Workers(context));
  } else {
    Workers(context).share(rows, nanoseconds, run);
  }
  if (const int64_t row = first_fault; row < rows) {
    throw ExecutionFailure("multinomial: row " + std::to_string(row) + " of the logits " +
                           sampler.fault(row) +
                           "\nfix: give each row a finite logit, and mask classes with -inf");
  }
}

void check_sizes(const MultinomialSizes& sizes) {
  const bool classes_fit = sizes.sample_type == Type::s64 ||
                           (sizes.sample_type == Type::s32 && sizes.classes - 1 <= INT32_MAX);
  require(sizes.logit_type >= Type::f16 && sizes.logit_type <= Type::f64 && sizes.classes > 0 &&
              classes_fit,
          "a multinomial's types or sizes are wrong");
}

class MultinomialStep : public Step {
 public:
  explicit MultinomialStep(const plan::Multinomial& record)
      : samples_(record.samples), logits_({record.logits}), seed_(record.seed) {
    const View& logits = logits_.view(0);
    require(logits.rank() == 2 && samples_.rank() == 2 && samples_.is_contiguous() &&
                logits.dims[0] == samples_.dims[0] && is_index_type(seed_.type) &&
                seed_.width() == 8 && seed_.size() == 1,
            "a multinomial's arrays do not fit");
    sizes_ = {logits.type, samples_.type, logits.dims[0], logits.dims[1], samples_.dims[1]};
    check_sizes(sizes_);
  }

  void run(Frame& frame) const override {
    logits_.prepare(frame);
    multinomial(frame, sizes_, logits_.data(frame, 0), *frame.data<uint64_t>(seed_),
                frame.data(samples_));
  }

 private:
  View samples_;
  DenseInputs logits_;
  View seed_;
  MultinomialSizes sizes_;
};

const bool registered = register_step<MultinomialStep, plan::Multinomial>();

}  // namespace

void multinomial(Context& context, const MultinomialSizes& sizes, const std::byte* logits,
                 uint64_t seed, std::byte* samples) {
  check_sizes(sizes);
  if (sizes.samples == 0) return;
  if (sizes.logit_type == Type::f64) {
    sample_rows(context, sizes.rows, RowSampler<double>(sizes, logits, seed, samples));
  } else {
    sample_rows(context, sizes.rows, RowSampler<float>(sizes, logits, seed, samples));
  }
}

}  // namespace hlite
