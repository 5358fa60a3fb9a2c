#include "library/call.h"

#include <algorithm>
#include <string>

#include "library/failure.h"
#include "runtime/memory.h"

namespace hlite {
namespace {

constexpr int64_t kKeptStagingBytes = 4 << 20;

struct Range {
  const void* data;
  size_t bytes;

  bool overlaps(Range other) const {
    const auto own = reinterpret_cast<uintptr_t>(data);
    const auto others = reinterpret_cast<uintptr_t>(other.data);
    return bytes > 0 && other.bytes > 0 && own < others + other.bytes && others < own + bytes;
  }
};

[[noreturn]] void refuse(const char* role, const hlite_array& array, const std::string& fault) {
  throw Failure(HLITE_ERROR_ARGUMENT, std::string(role) + " " + array.name + " " + fault);
}

void check_buffer(const char* role, const hlite_array& array, Type type, Range given, bool fits) {
  if (!fits) {
    refuse(
        role, array,
        "takes " + std::to_string(array.bytes) + " bytes, but got " + std::to_string(given.bytes));
  }
  if (array.bytes == 0) return;
  if (!given.data) refuse(role, array, "is null");
  if (reinterpret_cast<uintptr_t>(given.data) % alignment_of(type) != 0) {
    refuse(role, array, "is not aligned to " + std::to_string(alignment_of(type)) + " bytes");
  }
}

// Each thread keeps one, so that its lists are allocated once.
class Call final : public Client {
 public:
  void run(const Model::Plan& plan, const Executable& executable,
           std::span<const hlite_source> inputs, std::span<const hlite_target> outputs) {
    const plan::Signature& signature = executable.signature();
    arguments_.clear();
    for (size_t at = 0; at < inputs.size(); ++at) {
      const auto& [type, dims] = signature.parameters[at].array;
      const auto [data, bytes] = inputs[at];
      check_buffer("input", plan.inputs[at], type, {data, bytes}, bytes == plan.inputs[at].bytes);
      arguments_.push_back({type, dims, static_cast<std::byte*>(const_cast<void*>(data)), false});
    }
    const int64_t staged_bytes = place_results(plan, signature, inputs, outputs);
    if (staging_.size() < staged_bytes) staging_ = Memory(staged_bytes);
    executable.run(arguments_, *this);
    for (const auto& [target, bytes, staged_at] : results_) {
      if (staged_at >= 0) std::copy_n(staging_.data() + staged_at, bytes, target);
    }
    if (staging_.size() > kKeptStagingBytes) staging_ = Memory();
  }

  std::byte* new_result(int64_t result, int64_t) override {
    const Result& own = results_[result];
    return own.staged_at >= 0 ? staging_.data() + own.staged_at : own.target;
  }
  void result_is_argument(int64_t, int64_t) override {}

 private:
  // One that would overwrite an input which it does not own is staged, and copied out at the end.
  struct Result {
    std::byte* target;
    size_t bytes;
    int64_t staged_at;
  };

  // Returns the bytes that are staged.
  int64_t place_results(const Model::Plan& plan, const plan::Signature& signature,
                        std::span<const hlite_source> inputs,
                        std::span<const hlite_target> outputs) {
    int64_t staged_bytes = 0;
    results_.clear();
    for (size_t at = 0; at < outputs.size(); ++at) {
      const hlite_array& array = plan.outputs[at];
      const auto& [own, home] = signature.results[at];
      const auto [data, room] = outputs[at];
      check_buffer("output", array, own.type, {data, room}, room >= array.bytes);
      const Range range{data, array.bytes};
      for (const Result& earlier : results_) {
        if (range.overlaps({earlier.target, earlier.bytes})) {
          refuse("output", array, "overlaps another output");
        }
      }
      const auto overlapped = std::ranges::count_if(inputs, [&](const hlite_source& input) {
        return range.overlaps({input.data, input.bytes});
      });
      const bool is_at_home = overlapped == 1 && home && inputs[*home].data == data;
      const bool is_staged = overlapped > 0 && !is_at_home;
      if (is_at_home) arguments_[*home].is_writable = true;
      results_.push_back(
          {static_cast<std::byte*>(data), array.bytes, is_staged ? staged_bytes : -1});
      if (is_staged) staged_bytes += round_up(array.bytes, 64);
    }
    return staged_bytes;
  }

  std::vector<Argument> arguments_;
  std::vector<Result> results_;
  Memory staging_;
};

}  // namespace

void run_plan(const Model& model, size_t plan, std::span<const hlite_source> inputs,
              std::span<const hlite_target> outputs) {
  thread_local Call call;
  call.run(model.plans()[plan], model.executable(plan), inputs, outputs);
}

}  // namespace hlite
