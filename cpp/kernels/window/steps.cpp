// The plan steps of the window kernels.
#include <optional>

#include "kernels/dense_inputs.h"
#include "kernels/scalar/function.h"
#include "kernels/window/window.h"
#include "plan/windows.h"

namespace hlite {
namespace {

View checked_initial(View initial, Type type) {
  require(initial.type == type && initial.size() == 1, "an initial value does not fit its array");
  return initial;
}

View checked_output(View output, Type type) {
  require(output.type == type && output.size() > 0 && output.is_contiguous(),
          "an output does not fit its input");
  return output;
}

// The axes of a window that slides over `operand` and has a position for each of `positioned`.
SlidingAxes checked_axes(const std::vector<plan::WindowAxis>& window, const View& operand,
                         const View& positioned) {
  constexpr int64_t kLimit = int64_t{1} << 60;
  require(std::ssize(window) == operand.rank(), "a window has the wrong rank");
  SlidingAxes axes;
  int64_t positions = 1;
  for (const plan::WindowAxis& axis : window) {
    const int64_t length = operand.dims[axes.size()];
    axes.push_back({length, axis.positions, axis.size, axis.stride, axis.low, axis.base_dilation,
                    axis.window_dilation});
    for (const int64_t field : {axis.size, axis.stride, axis.base_dilation, axis.window_dilation}) {
      require(field > 0 && field < kLimit, "a window's size, stride or dilation is out of range");
    }
    require(axis.low > -kLimit && axis.low < kLimit &&
                checked_multiply(axis.positions, axis.stride) < kLimit &&
                checked_multiply(axis.size, axis.window_dilation) < kLimit &&
                checked_multiply(length, axis.base_dilation) < kLimit,
            "a window reaches too far");
    positions = checked_multiply(positions, axis.positions);
  }
  require(positions == positioned.size(), "a window has the wrong number of positions");
  return axes;
}

AxisSplit checked_split(int64_t along, const View& operand) {
  require(along < operand.rank(), "an operand lacks the axis to work along");
  AxisSplit split{1, operand.dims[along], 1};
  require(operand.size() > 0, "an operand is empty");
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (axis != along) (axis < along ? split.outer : split.inner) *= operand.dims[axis];
  }
  return split;
}

std::vector<View> inputs_of(const plan::Reduction& record) {
  std::vector<View> inputs;
  for (const plan::Reduced& array : record.arrays) inputs.push_back(array.input);
  return inputs;
}

// The inputs, initial values, outputs and combiner of a reduction.
class Reduction {
 public:
  explicit Reduction(plan::Reduction record) : inputs_(inputs_of(record)) {
    std::vector<Type> types;
    for (const plan::Reduced& array : record.arrays) {
      const Type type = types.emplace_back(array.input.type);
      initials_.push_back(checked_initial(array.initial, type));
      outputs_.push_back(checked_output(array.output, type));
      require(array.input.dims == input().dims && outputs_.back().dims == output().dims,
              "the arrays of a reduction differ in size");
    }
    require(!types.empty(), "a reduction has no input");
    if (const auto* built_in = std::get_if<plan::BuiltIn>(&record.combiner)) {
      combiner_ = built_in->combiner;
      require(types.size() == 1 && has_window_loops(types[0]) && combiner_ >= Combiner::add &&
                  combiner_ <= Combiner::minimum,
              "a combiner has no loop");
    } else {
      std::vector<Type> pairs = types;
      pairs.insert(pairs.end(), types.begin(), types.end());
      function_ = ScalarFunction(std::move(std::get<plan::Function>(record.combiner)));
      function_->require_signature(pairs, types);
    }
  }

  const View& input() const { return inputs_.view(0); }
  const View& output() const { return outputs_[0]; }

  // Calls simple(combiner, array) or general(function, arrays).
  template <class Simple, class General>
  void run(Frame& frame, Simple simple, General general) const {
    inputs_.prepare(frame);
    const auto array = [&](size_t i) {
      return Reduced{outputs_[i].type, inputs_.data(frame, i), frame.data(initials_[i]),
                     frame.data(outputs_[i])};
    };
    if (!function_) return simple(combiner_, array(0));
    std::vector<Reduced> arrays;
    for (size_t i = 0; i < outputs_.size(); ++i) arrays.push_back(array(i));
    general(*function_, arrays);
  }

 private:
  DenseInputs inputs_;
  std::vector<View> initials_, outputs_;
  Combiner combiner_ = Combiner::add;
  std::optional<ScalarFunction> function_;
};

class ReduceWindowStep : public Step {
 public:
  explicit ReduceWindowStep(plan::ReduceWindow record)
      : reduction_(std::move(record.reduction)),
        axes_(checked_axes(record.window, reduction_.input(), reduction_.output())) {}

  void run(Frame& frame) const override {
    reduction_.run(
        frame, [&](Combiner combiner, Reduced array) { pool(frame, axes_, combiner, array); },
        [&](const auto& function, const auto& arrays) {
          reduce_window(frame, axes_, function, arrays);
        });
  }

 private:
  Reduction reduction_;
  SlidingAxes axes_;
};

class AccumulateStep : public Step {
 public:
  explicit AccumulateStep(plan::Accumulate record)
      : reduction_(std::move(record.reduction)),
        split_(checked_split(record.axis, reduction_.input())),
        reversed_(record.is_reverse) {
    require(reduction_.output().dims == reduction_.input().dims, "running totals differ in size");
  }

  void run(Frame& frame) const override {
    const auto kernel = [&](const auto& combiner, const auto& arrays) {
      accumulate(frame, split_, reversed_, combiner, arrays);
    };
    reduction_.run(frame, kernel, kernel);
  }

 private:
  Reduction reduction_;
  AxisSplit split_;
  bool reversed_;
};

class FindExtremeStep : public Step {
 public:
  explicit FindExtremeStep(const plan::FindExtreme& record)
      : input_({record.input}),
        values_(checked_output(record.values, record.input.type)),
        indices_(checked_output(record.indices, Type::s32)),
        split_(checked_split(record.axis, record.input)),
        largest_(record.largest) {
    require(has_window_loops(values_.type) && split_.length <= INT32_MAX &&
                values_.size() == split_.outer * split_.inner && indices_.size() == values_.size(),
            "the arrays of an argmax do not fit");
  }

  void run(Frame& frame) const override {
    input_.prepare(frame);
    find_extremes(frame, split_, largest_, values_.type, input_.data(frame, 0), frame.data(values_),
                  frame.data<int32_t>(indices_));
  }

 private:
  DenseInputs input_;
  View values_, indices_;
  AxisSplit split_;
  bool largest_;
};

class SelectAndScatterStep : public Step {
 public:
  explicit SelectAndScatterStep(plan::SelectAndScatter record)
      : inputs_({record.operand, record.source}),
        initial_(checked_initial(record.initial, record.operand.type)),
        output_(checked_output(record.output, initial_.type)),
        axes_(checked_axes(record.window, record.operand, record.source)) {
    const Type type = output_.type;
    require(record.source.type == type && output_.dims == record.operand.dims,
            "the arrays of a select-and-scatter do not fit");
    if (const auto* built_in = std::get_if<plan::AddToExtreme>(&record.method)) {
      require((type == Type::f32 || type == Type::f64) && count_taps(axes_) <= INT32_MAX,
              "a select-and-scatter has no loop");
      largest_ = built_in->largest;
    } else {
      auto& [select, scatter] = std::get<plan::Functions>(record.method);
      select_ = ScalarFunction(std::move(select));
      scatter_ = ScalarFunction(std::move(scatter));
      select_->require_signature({type, type}, {Type::pred});
      scatter_->require_signature({type, type}, {type});
    }
  }

  void run(Frame& frame) const override {
    inputs_.prepare(frame);
    const Scattered arrays{output_.type, inputs_.data(frame, 0), inputs_.data(frame, 1),
                           frame.data(initial_), frame.data(output_)};
    if (!select_) return route_to_extremes(frame, axes_, largest_, arrays);
    select_and_scatter(frame, axes_, *select_, *scatter_, arrays);
  }

 private:
  DenseInputs inputs_;  // The operand, then the source.
  View initial_, output_;
  SlidingAxes axes_;
  bool largest_ = true;
  std::optional<ScalarFunction> select_, scatter_;
};

const bool registered = register_step<ReduceWindowStep, plan::ReduceWindow>() &&
                        register_step<AccumulateStep, plan::Accumulate>() &&
                        register_step<FindExtremeStep, plan::FindExtreme>() &&
                        register_step<SelectAndScatterStep, plan::SelectAndScatter>();

}  // namespace
}  // namespace hlite
