// Scatter into any number of arrays with any combiner, which runs as a scalar function.
#include <algorithm>

#include "kernels/dense_inputs.h"
#include "kernels/indexing/destinations.h"
#include "kernels/scalar/function.h"

namespace hlite {
namespace {

class GeneralScatterStep : public Step {
 public:
  explicit GeneralScatterStep(plan::GeneralScatter record)
      : targets_(record.targets),
        indices_(record.indices),
        updates_(checked_updates(record.updates, targets_)),
        function_(std::move(record.combiner)),
        destinations_(targets_[0], indices_, DenseInputs::dense(updates_.view(0)), record.map,
                      function_.nanoseconds() + 3 * targets_.size()) {
    std::vector<Type> results;
    for (const View& target : targets_) results.push_back(target.type);
    std::vector<Type> parameters = results;
    parameters.insert(parameters.end(), results.begin(), results.end());
    function_.require_signature(parameters, results);
  }

  void run(Frame& frame) const override {
    updates_.prepare(frame);
    const SliceAxis& row = destinations_.positions().row();
    destinations_.split(frame, [&](const Destinations::Part& part) {
      ScalarCaller caller(function_, frame);
      destinations_.for_each(frame, frame.data(indices_), part, [&](const RowPairs& pairs) {
        for (int64_t at = 0; at < pairs.count; ++at) {
          for (int64_t column = 0; column < row.length; ++column) {
            combine(frame, caller, pairs.targets[at] + column * row.operand_stride,
                    pairs.sources[at] + column * row.slices_stride);
            if (column % kCheckInterval == kCheckInterval - 1) frame.check_stop();
          }
        }
      });
    });
  }

 private:
  static constexpr int64_t kCheckInterval = 4096;

  static std::vector<View> checked_updates(std::vector<View> updates,
                                           const std::vector<View>& targets) {
    const auto is_alike = [&](const View& target, const View& update) {
      return target.is_contiguous() && target.dims == targets[0].dims &&
             update.dims == updates[0].dims && update.type == target.type;
    };
    require(!targets.empty() && std::ranges::equal(targets, updates, is_alike),
            "a scatter's arrays differ");
    return updates;
  }

  void combine(Frame& frame, ScalarCaller& caller, int64_t to, int64_t from) const {
    const int64_t count = std::ssize(targets_);
    for (int64_t array = 0; array < count; ++array) {
      const int64_t width = targets_[array].width();
      caller.set(array, frame.data(targets_[array]) + to * width);
      caller.set(count + array, updates_.data(frame, array) + from * width);
    }
    caller.call();
    for (int64_t array = 0; array < count; ++array) {
      caller.get(array, frame.data(targets_[array]) + to * targets_[array].width());
    }
  }

  std::vector<View> targets_;
  View indices_;
  DenseInputs updates_;
  ScalarFunction function_;
  Destinations destinations_;
};

const bool registered = register_step<GeneralScatterStep, plan::GeneralScatter>();

}  // namespace
}  // namespace hlite
