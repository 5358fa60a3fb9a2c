#include "kernels/contraction/epilogue.h"

#include <algorithm>
#include <utility>

#include "kernels/fusion/program.h"
#include "plan/epilogue.h"

namespace hlite {
namespace {

using V = Vec<float>;
using Form = TileStage::Form;

constexpr int64_t kChunkElements = 2048;  // They stay in the L1 cache from one stage to the next.
constexpr int64_t kLongestStrip = 1 << 20;
constexpr int64_t kRowsAtOnce = 64;
constexpr double kStageNanoseconds = 0.06;

// Whether the axes, in some order, are those of a dense array.
bool fills_its_memory(const View& view) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    if (view.dims[axis] != 1) axes.emplace_back(view.strides[axis], view.dims[axis]);
  }
  std::ranges::sort(axes);
  int64_t expected = 1;
  return std::ranges::all_of(axes, [&](const auto& axis) {
    return axis.first == std::exchange(expected, expected * axis.second);
  });
}

std::unique_ptr<StripProgram> load_tail(plan::Strips record, const View& out) {
  plan::StripCode& code = record.code;
  require(code.outer == out.size() && code.folded == 1 && code.inner == 1 && record.slabs > 0 &&
              record.slabs <= kLongestStrip,
          "an epilogue does not fit its product");
  for (View& view : code.inputs) {
    if (view.size() == 0) view = out;
  }
  for (plan::StripOutput& output : code.outputs) {
    if (output.view.size() == 0) output.view = out;
  }
  auto tail = std::make_unique<StripProgram>(code, record.slabs, record.slabs);
  require(tail->totals().empty(), "an epilogue has a fold");
  return tail;
}

// One stage, on a run in which its operand is dense or is one value.
void apply_to_run(TileStage stage, std::byte* sums, int64_t count) {
  int64_t at = 0;
  const auto apply = [&]<int kVectors>(int64_t last_lanes) __attribute__((always_inline)) {
    V tile[1][kVectors];
    std::byte* first = sums + at * sizeof(float);
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i)
      tile[0][i] = load_up_to<V>(first + i * sizeof(V), last_lanes);
    const int64_t row_offset = 0;
    apply_stages(&stage, 1, {0, first - sums, &row_offset, last_lanes}, tile);
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) store_up_to(first + i * sizeof(V), tile[0][i], last_lanes);
    at += kVectors * kLanes<float>;
  };
  while (at + 4 * kLanes<float> <= count) apply.operator()<4>(kLanes<float>);
  while (at < count) apply.operator()<1>(count - at);
}

void note_ending(TileStages& stages) {
  int leading = stages.count;
  const auto take_last = [&](StageOperation operation, Form form) {
    const bool is_there = leading > 0 && stages.each[leading - 1].operation == operation &&
                          stages.each[leading - 1].form == form;
    return is_there ? stages.each[--leading].values : nullptr;
  };
  const std::byte* const bounds = take_last(StageOperation::clamp, Form::uniform);
  stages.residual = take_last(StageOperation::add, Form::by_element);
  stages.bias = take_last(StageOperation::add, Form::by_column);
  if (bounds == nullptr) {
    stages.ending = stages.residual ? Ending::bias_residual : Ending::bias;
  } else {
    stages.low = load<float>(bounds);
    stages.high = load<float>(bounds + sizeof(float));
    stages.zero = zero_under(stages.low);
    if (stages.high == __builtin_inff()) {
      stages.ending = stages.residual ? Ending::bias_residual_floor : Ending::bias_floor;
    } else if (stages.residual == nullptr) {
      stages.ending = Ending::bias_clamp;
    }
  }
  if (stages.bias == nullptr) stages.ending = Ending::none;
  stages.leading = stages.ending == Ending::none ? stages.count : leading;
}

}  // namespace

Epilogue::Epilogue() = default;
Epilogue::Epilogue(Epilogue&&) = default;
Epilogue::~Epilogue() = default;

Epilogue::Epilogue(const std::optional<plan::Epilogue>& record, const View& out) {
  if (!record) return;
  require(out.size() > 0 && fills_its_memory(out), "an epilogue's product has gaps");
  out_ = out;
  out_.dims = {out.size()};
  out_.strides = {1};
  require(record->stages.size() <= kMostStages, "an epilogue has too many stages");
  for (const auto& [operation, operand, repeats] : record->stages) {
    require(out.type == Type::f32 && operand.type == Type::f32 && operand.is_contiguous() &&
                operand.size() > 0 && repeats > 0 &&
                (operation != plan::Operation::clamp || operand.size() == 2),
            "a stage's operand does not fit it");
    stages_.push_back({static_cast<StageOperation>(operation), operand, operand.size(), repeats});
    nanoseconds_an_element_ += kStageNanoseconds;
  }
  if (!record->tail) return;
  tail_ = load_tail(*record->tail, out_);
  longest_strip_ = record->tail->slabs;
  scratch_bytes_ = round_up(tail_->scratch_bytes(), 64);
  nanoseconds_an_element_ += tail_->nanoseconds_an_element();
}

Epilogue Epilogue::movable(const std::optional<plan::Epilogue>& record, int64_t count,
                           int64_t features) {
  if (record && record->tail) {
    const auto is_free = [](const View& view) {
      const auto is_still = [](int64_t length, int64_t stride) { return length == 1 || !stride; };
      return view.size() == 0 || (view.constant && view.shift < 0 &&
                                  std::ranges::equal(view.dims, view.strides, is_still));
    };
    const plan::StripCode& code = record->tail->code;
    require(code.assemblies.empty() && std::ranges::all_of(code.inputs, is_free) &&
                std::ranges::all_of(code.outputs, is_free, &plan::StripOutput::view),
            "a movable epilogue has other arrays");
  }
  Epilogue epilogue(record, {.type = Type::f32, .dims = {count}, .strides = {1}});
  for (const Stage& stage : epilogue.stages_) {
    require(stage.operation == StageOperation::clamp || stage.length == 1 ||
                (stage.repeats == 1 && stage.length == features),
            "a movable epilogue has other arrays");
  }
  return epilogue;
}

int64_t Finisher::position_of(const std::byte* sum) const {
  return (sum - out_) / epilogue_.out_.width();
}

void Finisher::finish_in_parallel() const {
  const View& out = epilogue_.out_;
  const int64_t size = out.dims[0];
  frame_.parallel_for(
      ceil_div(size, kChunkElements),
      epilogue_.nanoseconds_an_element_ * std::min(size, kChunkElements),
      [&](int64_t begin, int64_t end, int thread) {
        for (int64_t at = begin * kChunkElements; at < end * kChunkElements; at += kChunkElements) {
          finish({out_ + at * out.width(), std::min(kChunkElements, size - at)}, thread);
        }
      });
}

void Finisher::finish(const Rectangle& sums, int thread) const {
  if (is_empty()) return;
  int64_t offsets[kRowsAtOnce];
  for (int64_t begin = 0; begin < sums.rows; begin += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, sums.rows - begin);
    for (int64_t row = 0; row < count; ++row) offsets[row] = (begin + row) * sums.row_bytes;
    const Rows rows{sums.first, sums.columns, std::span(offsets, count), sums.row_bytes};
    run_stages(rows);
    run_tail(rows, thread);
  }
}

bool Finisher::describe(const Rows& sums, TileStages& stages, float* row_values) const {
  constexpr int64_t kWidth = sizeof(float);
  if (epilogue_.stages_.empty()) return true;
  const int64_t origin = position_of(sums.first);
  int count = 0;
  for (const auto& [operation, operand, length, repeats] : epilogue_.stages_) {
    const float* values = frame_.data<float>(operand);
    Form form = Form::uniform;
    if (operation == StageOperation::clamp || length == 1) {
    } else if (is_moved_) {
      form = Form::by_column;
      values += first_feature_;
    } else if (repeats == 1 && length == epilogue_.out_.dims[0]) {
      form = Form::by_element;
      values += origin;
    } else if (repeats == 1) {
      const int64_t first = (origin + sums.offsets[0] / kWidth) % length;
      if (sums.spacing % (length * kWidth) != 0 || first + sums.columns > length) return false;
      form = Form::by_column;
      values += first;
    } else {
      for (size_t row = 0; row < sums.offsets.size(); ++row) {
        const int64_t position = origin + sums.offsets[row] / kWidth;
        if (position % repeats + sums.columns > repeats) return false;
        row_values[row] = values[position / repeats % length];
      }
      form = Form::by_row;
      values = std::exchange(row_values, row_values + sums.offsets.size());
    }
    stages.each[count++] = {operation, form, reinterpret_cast<const std::byte*>(values)};
  }
  stages.count = count;
  note_ending(stages);
  return true;
}

namespace {

// Calls visit(first, count) for each run of rows that follow one another in memory.
template <class Visit>
void for_each_run(const Finisher::Rows& sums, int64_t width, Visit visit) {
  const auto& offsets = sums.offsets;
  for (size_t begin = 0, end; begin < offsets.size(); begin = end) {
    end = begin + 1;
    while (end < offsets.size() && offsets[end] == offsets[end - 1] + sums.columns * width) ++end;
    visit(sums.first + offsets[begin], static_cast<int64_t>(end - begin) * sums.columns);
  }
}

}  // namespace

void Finisher::run_stages(const Rows& sums) const {
  if (epilogue_.stages_.empty()) return;
  for_each_run(sums, sizeof(float), [&](std::byte* first, int64_t count) {
    for (int64_t at = 0; at < count; at += kChunkElements) {
      run_stages(first + at * sizeof(float), std::min(kChunkElements, count - at));
    }
  });
}

void Finisher::run_stages(std::byte* first, int64_t count) const {
  const int64_t position = position_of(first);
  for (const auto& [operation, operand, length, repeats] : epilogue_.stages_) {
    const std::byte* values = frame_.data(operand);
    if (operation == StageOperation::clamp || length == 1) {
      apply_to_run({operation, Form::uniform, values}, first, count);
      continue;
    }
    int64_t index = position / repeats % length;
    int64_t left = repeats == 1 ? length - index : repeats - position % repeats;
    for (int64_t at = 0, run; at < count; at += run, left = repeats == 1 ? length : repeats) {
      run = std::min(left, count - at);
      apply_to_run({operation, repeats == 1 ? Form::by_column : Form::uniform,
                    values + index * sizeof(float)},
                   first + at * sizeof(float), run);
      if (repeats == 1 || ++index == length) index = 0;
    }
  }
}

void Finisher::run_tail(const Rows& sums, int thread) const {
  if (!has_tail()) return;
  const StripProgram& tail = *epilogue_.tail_;
  thread_local Frame of_moved;  // Its arena is the output.
  if (is_moved_) of_moved.slots.assign(1, out_);
  Frame& frame = is_moved_ ? of_moved : frame_;
  const Registers registers = tail.prepare(frame, is_moved_ ? 0 : thread);
  for_each_run(sums, epilogue_.out_.width(), [&](std::byte* first, int64_t count) {
    for (int64_t at = position_of(first), end = at + count, length; at < end; at += length) {
      length = std::min(epilogue_.longest_strip_, end - at);
      tail.run_body(frame, registers, {{at, at, at}, {1, length, length}, {length, 1, 1}, false});
    }
  });
}

}  // namespace hlite
