// Elementwise work that follows a product, done on each block of sums while it is in cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/contraction/stages.h"
#include "runtime/step.h"
#include "runtime/view.h"

namespace hlite {

class StripProgram;
namespace plan {
struct Epilogue;
}

// Stages, which change the output in place, and then perhaps a tail, which is a strip program.
//
// Numerics: each op rounds as it would in a step of its own.
class Epilogue {
 public:
  Epilogue();
  // `out` is the product's output. Its elements fill one block of memory, in any order of axes.
  Epilogue(const std::optional<plan::Epilogue>& record, const View& out);
  // For pixels of f32 sums that lie wherever a Finisher is told, and a tail made for `count` of
  // them. Operands are scalars or have a value for each feature, and those of the tail are
  // constant.
  static Epilogue movable(const std::optional<plan::Epilogue>& record, int64_t count,
                          int64_t features);
  Epilogue(Epilogue&&);
  ~Epilogue();

  bool is_empty() const { return stages_.empty() && !tail_; }

 private:
  friend class Finisher;

  struct Stage {
    StageOperation operation;
    View operand;
    int64_t length, repeats;
  };

  View out_;  // Flat.
  std::vector<Stage> stages_;
  std::unique_ptr<StripProgram> tail_;
  int64_t longest_strip_ = 0, scratch_bytes_ = 0;
  double nanoseconds_an_element_ = 0;
};

// An epilogue, during one run. Each element of the output must be finished exactly once, and
// threads may finish different ones at the same time.
class Finisher {
 public:
  struct Rectangle {
    std::byte* first;
    int64_t columns, rows = 1, row_bytes = 0;
  };

  // Rows of the same length, at any offsets in bytes. `spacing` divides the distance of any two.
  struct Rows {
    std::byte* first;
    int64_t columns;
    std::span<const int64_t> offsets;
    int64_t spacing;
  };

  Finisher(const Epilogue& epilogue, Frame& frame)
      : epilogue_(epilogue),
        frame_(frame),
        out_(is_empty() ? nullptr : frame.data(epilogue.out_)) {}
  // For a movable epilogue, whose rows start at that feature. Its tail leaves the frame's scratch
  // alone.
  Finisher(const Epilogue& epilogue, Frame& frame, std::byte* out, int64_t first_feature)
      : epilogue_(epilogue),
        frame_(frame),
        out_(out),
        is_moved_(true),
        first_feature_(first_feature) {}

  bool is_empty() const { return epilogue_.is_empty(); }
  bool is_moved() const { return is_moved_; }
  bool has_tail() const { return epilogue_.tail_ != nullptr; }

  // A thread's scratch, but for the part that the tail uses. Use it in place of the context's.
  std::byte* scratch(int thread, int64_t bytes) const {
    return frame_.scratch(thread, epilogue_.scratch_bytes_ + bytes) + epilogue_.scratch_bytes_;
  }

  // The whole output, on any number of threads. Call it outside parallel_for.
  void finish_all() const {
    if (!is_empty()) finish_in_parallel();
  }
  void finish(const Rectangle& sums, int thread) const;

  // The same in two halves, for kernels that apply stages. `describe` fills new `stages`,
  // and may use `row_values`, which has room for kMostStages values a row. If it fails,
  // `run_stages` must be called instead.
  bool describe(const Rows& sums, TileStages& stages, float* row_values) const;
  void run_stages(const Rows& sums) const;
  void run_tail(const Rows& sums, int thread) const;

 private:
  void finish_in_parallel() const;
  int64_t position_of(const std::byte* sum) const;
  void run_stages(std::byte* first, int64_t count) const;

  const Epilogue& epilogue_;
  Frame& frame_;
  std::byte* out_;
  bool is_moved_ = false;
  int64_t first_feature_ = 0;
};

// Calls multiply(stages), which fills `sums` and applies those stages unless they are null. After
// that, only the tail is left to run. `finisher` may be null.
template <int kMostRows, class Multiply>
void finish_around(const Finisher* finisher, const Finisher::Rows& sums, Multiply multiply) {
  TileStages stages;
  float row_values[kMostStages * kMostRows];
  const bool are_in_tiles = finisher && finisher->describe(sums, stages, row_values);
  multiply(stages.count == 0 ? nullptr : &stages);
  if (finisher && !are_in_tiles) finisher->run_stages(sums);
}

}  // namespace hlite
