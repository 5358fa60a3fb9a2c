// Runs a plan on each block of some arrays. A thread takes whole blocks, which stay in its cache.
#include "plan/blocks.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/copy.h"
#include "runtime/executable.h"

namespace hlite {
namespace {

constexpr int64_t kAlignment = 64;

class BlockPlan : public Executable {
 public:
  static std::unique_ptr<const BlockPlan> load(const plan::InnerPlan& record) {
    PlanSource source{.words = record.words, .constants = {}};
    for (const View& view : record.constants) {
      require(view.constant && view.shift < 0 && view.is_contiguous(),
              "a block's constant is not one");
      source.constants.emplace_back(view.constant, view.size() * view.width());
    }
    const Loading loading;
    return std::unique_ptr<const BlockPlan>(new BlockPlan(source));
  }

  using Executable::run_in;

 private:
  // The reader's own limit on nesting does not reach across plans.
  struct Loading {
    Loading() { require(!std::exchange(is_active, true), "a block has blocks of its own"); }
    ~Loading() { is_active = false; }
    static inline thread_local bool is_active = false;
  };

  explicit BlockPlan(const PlanSource& source) : Executable(source, {}, Place::host) {}
};

// One thread's calls of a BlockPlan. Their arena and results lie in memory that it is lent.
class Worker final : public Frame, public Client {
 public:
  std::byte* allocate(int64_t bytes) override {
    return std::exchange(free, free + round_up(bytes, kAlignment));
  }
  std::byte* new_result(int64_t result, int64_t bytes) override {
    return results[result] = allocate(bytes);
  }
  void result_is_argument(int64_t, int64_t) override {}
  void poll() override { whole->check_stop(); }

  Context* whole = nullptr;
  std::byte* free = nullptr;
  std::vector<Argument> arguments;
  std::vector<std::byte*> results;
};

// Empty while in use, so that a call from a signal handler makes its own.
thread_local std::unique_ptr<Worker> idle_worker;

class Blocks : public Step {
 public:
  explicit Blocks(plan::Blocks record)
      : body_(BlockPlan::load(record.body)),
        lengths_(std::move(record.lengths)),
        run_(record.run),
        nanoseconds_(static_cast<double>(record.nanoseconds_a_block)),
        inputs_(std::move(record.inputs)) {
    require(!lengths_.empty() && std::ranges::count(lengths_, 0) == 0 && run_ > 0 &&
                run_ <= lengths_.back(),
            "blocks do not fit their grid");
    runs_ = (lengths_.back() - 1) / run_ + 1;
    count_ = runs_;
    for (size_t axis = 0; axis + 1 < lengths_.size(); ++axis) {
      count_ = checked_multiply(count_, lengths_[axis]);
    }
    const plan::Signature& signature = body_->signature();
    require(body_->imports().empty() && signature.parameters.size() == inputs_.size() &&
                signature.results.size() == record.outputs.size(),
            "a block's plan has the wrong signature");
    for (size_t at = 0; at < inputs_.size(); ++at)
      check_input(inputs_[at], signature.parameters[at]);
    memory_bytes_ = checked_add(signature.arena_bytes, kAlignment);
    for (size_t at = 0; at < record.outputs.size(); ++at) {
      add_output(std::move(record.outputs[at]), signature.results[at].array);
    }
  }

  void run(Frame& frame) const override {
    frame.parallel_for(count_, nanoseconds_, [&](int64_t begin, int64_t end, int thread) {
      auto worker = idle_worker ? std::move(idle_worker) : std::make_unique<Worker>();
      worker->whole = &frame;
      worker->arguments.resize(inputs_.size());
      worker->results.resize(outputs_.size());
      for (int64_t block = begin; block < end; ++block) {
        worker->free = frame.scratch(thread, memory_bytes_);
        run_block(frame, *worker, block);
        frame.check_stop();
      }
      worker->end_call();
      idle_worker = std::move(worker);
    });
  }

 private:
  struct Output {
    View view;
    int64_t row_bytes;  // Of one index of the grid's last axis, in a block's result.
    StridedCopy whole_run, last_run;
  };

  void check_input(const View& input, const plan::Parameter& parameter) const {
    const auto& [type, dims] = parameter.array;
    require(dims.size() == 1 && dims[0] > 0 && !parameter.is_donated,
            "a block's argument is no stretch of memory");
    std::vector<int64_t> expected = lengths_;
    expected.back() -= run_ - 1;
    expected.push_back(dims[0]);
    require(input.type == type && input.dims == expected && input.strides.back() == 1,
            "an input does not fit its blocks");
  }

  void add_output(View view, const plan::Array& result) {
    const int64_t last = std::ssize(lengths_) - 1;
    require(view.rank() > last && view.size() > 0 &&
                std::ranges::equal(lengths_, std::span(view.dims).first(last + 1)),
            "an output does not fit its grid");
    std::vector<int64_t> dims = view.dims, strides(dims.size());
    std::fill_n(dims.begin(), last, 1);
    dims[last] = run_;
    require(result.type == view.type && result.dims == dims, "an output does not fit its blocks");
    for (int64_t axis = view.rank() - 1, stride = 1; axis >= 0; stride *= dims[axis--]) {
      strides[axis] = stride;
    }
    StridedCopy whole_run(view.width(), dims, view.strides, strides);
    dims[last] = lengths_.back() - (runs_ - 1) * run_;
    StridedCopy last_run(view.width(), dims, view.strides, strides);
    const int64_t row_bytes = strides[last] * view.width();
    outputs_.push_back({std::move(view), row_bytes, std::move(whole_run), std::move(last_run)});
    memory_bytes_ = checked_add(memory_bytes_, checked_add(bytes_of(result), kAlignment));
  }

  // The last run starts early enough to be whole, and stores only what the one before does not.
  void run_block(const Frame& frame, Worker& worker, int64_t block) const {
    const int64_t first = block % runs_ * run_, start = std::min(first, lengths_.back() - run_);
    for (size_t at = 0; at < inputs_.size(); ++at) {
      const View& input = inputs_[at];
      worker.arguments[at] = {input.type, std::span(input.dims).last(1),
                              place(frame, input, block / runs_, start), false};
    }
    body_->run_in(worker, worker.arguments, worker);
    for (size_t at = 0; at < outputs_.size(); ++at) {
      const Output& output = outputs_[at];
      (first == start ? output.whole_run : output.last_run)
          .run(worker, place(frame, output.view, block / runs_, first),
               worker.results[at] + (first - start) * output.row_bytes);
    }
  }

  // `outer` counts through all of the grid's axes but the last.
  std::byte* place(const Frame& frame, const View& view, int64_t outer, int64_t index) const {
    int64_t axis = std::ssize(lengths_) - 1, offset = index * view.strides[axis];
    while (--axis >= 0) {
      offset += outer % lengths_[axis] * view.strides[axis];
      outer /= lengths_[axis];
    }
    return frame.data(view) + offset * view.width();
  }

  std::unique_ptr<const BlockPlan> body_;
  std::vector<int64_t> lengths_;
  int64_t run_, runs_, count_, memory_bytes_;
  double nanoseconds_;
  std::vector<View> inputs_;
  std::vector<Output> outputs_;
};

const bool registered = register_step<Blocks, plan::Blocks>();

}  // namespace
}  // namespace hlite
