// The steps that sort along the last axis: by keys, top-k, and by any comparator.
#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "kernels/batched.h"
#include "kernels/dense_inputs.h"
#include "kernels/scalar/function.h"
#include "kernels/sort/keyed_sort.h"
#include "kernels/sort/merge_sort.h"
#include "plan/sorting.h"
#include "simd/vec.h"

namespace hlite {
namespace {

// target[i] = source[position(order[i])], for elements of `width` bytes.
template <class Order, class Position>
void permute(std::byte* target, const std::byte* source, int64_t width, const Order* order,
             int64_t count, Position position) {
  const auto move = [&]<int kWidth>() {
    using Unit = Vec<uint8_t, kWidth>;
    for_each_batched<8>(
        count,
        [=](int64_t at) { return load<Unit>(source + int64_t{position(order[at])} * kWidth); },
        [=](int64_t at, Unit unit) { store(target + at * kWidth, unit); });
  };
  if (width == 4) return move.template operator()<4>();
  if (width == 8) return move.template operator()<8>();
  if (width == 2) return move.template operator()<2>();
  if (width == 1) return move.template operator()<1>();
  move.template operator()<16>();
}

// Outputs whose rows are the first `kept` elements of the reordered rows of the first inputs.
class Reordering {
 public:
  Reordering(const std::vector<View>& written, const std::vector<View>& read)
      : outputs(written), input_views(read), inputs(read) {
    require(!outputs.empty() && outputs.size() <= input_views.size() && outputs[0].rank() > 0 &&
                outputs[0].size() > 0 && input_views[0].rank() > 0,
            "a sort has no rows");
    kept = outputs[0].dims.back();
    rows = outputs[0].size() / kept;
    length = input_views[0].dims.back();
    for (const View& input : input_views) {
      require(input.size() == checked_multiply(rows, length), "a sort's inputs differ");
    }
    for (size_t array = 0; array < outputs.size(); ++array) {
      const View& output = outputs[array];
      require(output.is_contiguous() && output.size() == rows * kept &&
                  output.type == input_views[array].type,
              "a sort's outputs differ");
    }
  }

  template <class Order, class Position>
  void write(Frame& frame, int64_t row, int64_t first, const Order* order, int64_t count,
             Position position) const {
    for (size_t array = 0; array < outputs.size(); ++array) {
      const int64_t width = outputs[array].width();
      permute(frame.data(outputs[array]) + (row * kept + first) * width,
              inputs.data(frame, array) + row * length * width, width, order, count, position);
    }
  }

  std::vector<View> outputs;
  std::vector<View> input_views;
  DenseInputs inputs;
  int64_t rows, length, kept;
};

class KeyedSortStep : public Step {
 public:
  explicit KeyedSortStep(const plan::KeyedSort& record)
      : arrays_(record.outputs, record.inputs),
        positions_(record.positions),
        sort_(key_orders(record), arrays_.rows, arrays_.length, arrays_.kept) {
    for (const plan::SortKey& key : record.keys) key_inputs_.push_back(key.input);
    require(!positions_ || (positions_->type == Type::s32 && positions_->is_contiguous() &&
                            positions_->size() == arrays_.rows * arrays_.kept),
            "a sort's positions do not fit");
  }

  void run(Frame& frame) const override {
    arrays_.inputs.prepare(frame);
    const std::byte* keys[KeyedSort::kMostKeys];
    for (size_t key = 0; key < key_inputs_.size(); ++key) {
      keys[key] = arrays_.inputs.data(frame, key_inputs_[key]);
    }
    sort_.run(frame, keys, Writer(*this, frame));
  }

 private:
  class Writer final : public KeyedSort::Receiver {
   public:
    Writer(const KeyedSortStep& step, Frame& frame) : step_(step), frame_(frame) {}

    void receive(int64_t row, int64_t first, const Item* items, int64_t count) const override {
      const auto position = [](Item item) { return position_of(item); };
      step_.arrays_.write(frame_, row, first, items, count, position);
      if (const std::optional<View>& view = step_.positions_) {
        std::transform(items, items + count,
                       frame_.data<uint32_t>(*view) + row * step_.arrays_.kept + first, position);
      }
    }

   private:
    const KeyedSortStep& step_;
    Frame& frame_;
  };

  static std::vector<KeyOrder> key_orders(const plan::KeyedSort& record) {
    std::vector<KeyOrder> orders;
    for (const auto [input, is_descending] : record.keys) {
      require(input < std::ssize(record.inputs), "a sort key is not an input");
      orders.emplace_back(record.inputs[input].type, is_descending);
    }
    return orders;
  }

  Reordering arrays_;
  std::optional<View> positions_;
  std::vector<int64_t> key_inputs_;
  KeyedSort sort_;
};

// A merge sort of positions. The comparisons are the same on any number of threads.
class ComparatorSortStep : public Step {
 public:
  explicit ComparatorSortStep(plan::ComparatorSort record)
      : arrays_(record.outputs, record.inputs), less_(std::move(record.less)) {
    require(arrays_.kept == arrays_.length, "a sort drops elements");
    std::vector<Type> parameters;
    for (const View& input : arrays_.input_views)
      parameters.insert(parameters.end(), 2, input.type);
    less_.require_signature(parameters, {Type::pred});
  }

  void run(Frame& frame) const override {
    arrays_.inputs.prepare(frame);
    const int64_t length = arrays_.length;
    const double nanoseconds =
        (less_.nanoseconds() + 5) * length * std::bit_width<uint64_t>(length);
    frame.parallel_for(arrays_.rows, nanoseconds, [&](int64_t begin, int64_t end, int thread) {
      const int64_t bytes = checked_multiply(length, 2 * sizeof(int64_t));
      int64_t* order = reinterpret_cast<int64_t*>(frame.scratch(thread, bytes));
      ScalarCaller caller(less_, frame);
      for (int64_t row = begin; row < end; ++row) {
        std::iota(order, order + length, 0);
        sort_row(frame, caller, row, order);
        arrays_.write(frame, row, 0, order, length, std::identity());
      }
    });
  }

 private:
  static constexpr int64_t kCheckInterval = 4096;

  void sort_row(Frame& frame, ScalarCaller& caller, int64_t row, int64_t* order) const {
    const int64_t length = arrays_.length;
    int64_t comparisons = 0;
    merge_sort(order, order + length, length, [&](int64_t lhs, int64_t rhs) {
      if (++comparisons % kCheckInterval == 0) frame.check_stop();
      for (size_t array = 0; array < arrays_.input_views.size(); ++array) {
        const int64_t width = arrays_.input_views[array].width();
        const std::byte* values = arrays_.inputs.data(frame, array) + row * length * width;
        caller.set(2 * array, values + lhs * width);
        caller.set(2 * array + 1, values + rhs * width);
      }
      return caller.test();
    });
  }

  Reordering arrays_;
  ScalarFunction less_;
};

const bool registered = register_step<KeyedSortStep, plan::KeyedSort>() &&
                        register_step<ComparatorSortStep, plan::ComparatorSort>();

}  // namespace
}  // namespace hlite
