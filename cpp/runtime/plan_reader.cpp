#include "runtime/plan_reader.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace hlite {
namespace {

// Both are several times what a module can lead to. They keep recursion off the end of the stack.
constexpr int64_t kMostAxes = 512;
constexpr int kDeepestBlock = 512;
// No buffer is this long, and sums of a few such strides do not overflow.
constexpr int64_t kLongestStride = int64_t{1} << 57;

// From `begin` up to `end`.
struct Span {
  int64_t begin, end;
};

// The bytes of a slot that one view of a step may touch.
struct Extent {
  int64_t slot;
  Span bytes;
  bool is_alone;
};

std::unordered_map<std::string, StepFactory>& factories() {
  static std::unordered_map<std::string, StepFactory> by_name;
  return by_name;
}

// The bytes of its buffer that a view, which is not empty, may touch.
Span reach_of(const View& view) {
  Span reach{checked_add(view.offset, view.lowest_shift),
             checked_add(checked_add(view.offset, view.highest_shift), view.width())};
  int64_t size = 1;
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    const int64_t stride = view.strides[axis];
    require(stride > -kLongestStride && stride < kLongestStride, "a stride is too long");
    size = checked_multiply(size, view.dims[axis]);
    int64_t& bound = stride < 0 ? reach.begin : reach.end;
    bound = checked_add(bound, checked_multiply(view.dims[axis] - 1, stride * view.width()));
  }
  return reach;
}

void require_apart(std::span<Extent> extents) {
  if (std::ranges::none_of(extents, &Extent::is_alone)) return;
  std::ranges::sort(extents, {}, [](const Extent& x) { return std::pair(x.slot, x.bytes.begin); });
  int64_t slot = -1, end = 0, end_of_alone = 0;
  for (const Extent& extent : extents) {
    if (std::exchange(slot, extent.slot) != extent.slot) end = end_of_alone = 0;
    require(extent.bytes.begin >= (extent.is_alone ? end : end_of_alone),
            "a step's output overlaps another of its arrays");
    end = std::max(end, extent.bytes.end);
    if (extent.is_alone) end_of_alone = extent.bytes.end;
  }
}

}  // namespace

struct PlanReader::State {
  std::vector<std::span<const std::byte>> constants;
  Place place;
  std::vector<std::string> names, imports;
  std::vector<Slot> slots;
  std::unordered_map<int64_t, Span> shifts;  // By arena offset, the values that each may have.
  std::vector<Extent> extents;               // Of the steps that are being read.
  int depth = 0;
};

int64_t checked_add(int64_t lhs, int64_t rhs) {
  int64_t sum;
  require(!__builtin_add_overflow(lhs, rhs, &sum), "a size overflows");
  return sum;
}

int64_t checked_multiply(int64_t lhs, int64_t rhs) {
  int64_t product;
  require(!__builtin_mul_overflow(lhs, rhs, &product), "a size overflows");
  return product;
}

bool register_step(const char* name, StepFactory factory) {
  return factories().emplace(name, factory).second;
}

PlanReader::PlanReader(const PlanSource& source, Place place)
    : words_(source.words), state_(std::make_unique<State>()) {
  state_->constants = source.constants;
  state_->place = place;
  if (const int64_t version = integer(); version != plan::kVersion) {
    throw InvalidPlan("its version is " + std::to_string(version) + ", not " +
                      std::to_string(plan::kVersion));
  }
  read_names();
}

PlanReader::~PlanReader() = default;

void PlanReader::read_names() {
  const std::vector<int64_t> lengths = list([&] { return natural(); });
  const auto text = std::as_bytes(words_);
  int64_t used = 0;
  for (const int64_t length : lengths) {
    require(length <= std::ssize(text) - used, "a name runs past the plan's end");
    state_->names.emplace_back(reinterpret_cast<const char*>(text.data()) + used, length);
    used += length;
  }
  words_ = words_.subspan(ceil_div(used, sizeof(int64_t)));
}

void PlanReader::set_slots(std::vector<Slot> slots) { state_->slots = std::move(slots); }

void PlanReader::note_shift(const View& shift, int64_t lowest, int64_t highest) {
  require(shift.type == Type::s64 && shift.size() == 1 && shift.slot == 0 && shift.shift < 0,
          "a shift is one s64 of the arena");
  state_->shifts[shift.offset] = {lowest, checked_add(highest, 1)};
}

const std::vector<std::string>& PlanReader::imports() const { return state_->imports; }

const std::string& PlanReader::name() { return state_->names[index(std::ssize(state_->names))]; }

int64_t PlanReader::imported() {
  state_->imports.push_back(name());
  return std::ssize(state_->imports) - 1;
}

Type PlanReader::type() { return static_cast<Type>(index(std::ssize(plan::kWidths))); }

View PlanReader::read_view(Use use) {
  State& state = *state_;
  View view;
  view.type = type();
  const int64_t slot = integer();
  view.offset = integer();
  view.shift = integer();
  if (view.shift >= 0) {
    view.lowest_shift = integer();
    view.highest_shift = integer();
  }
  view.dims.resize(index(kMostAxes + 1));
  view.strides.resize(view.dims.size());
  for (int64_t& dim : view.dims) dim = natural();
  for (int64_t& stride : view.strides) stride = integer();

  require(slot >= -std::ssize(state.constants) && slot < std::ssize(state.slots),
          "a view names no buffer");
  if (std::ranges::count(view.dims, 0) > 0) {  // Nothing is touched, so any place will do.
    std::ranges::fill(view.strides, 0);
    return {view.type, std::move(view.dims), std::move(view.strides)};
  }
  if (view.shift >= 0) {
    require(view.shift % 8 == 0 && view.shift <= state.slots[0].bytes - 8,
            "a shift lies outside the arena");
    require(view.lowest_shift <= view.highest_shift, "a shift has no valid value");
    if (state.place ==
        Place::host) {  // On a GPU a kernel sets it, and machine code is not checked.
      const auto found = state.shifts.find(view.shift);
      require(found != state.shifts.end(), "no step locates a view");
      require(
          view.lowest_shift <= found->second.begin && found->second.end - 1 <= view.highest_shift,
          "a step locates a view outside its array");
    }
  }
  const auto constant = slot < 0 ? state.constants[-1 - slot] : std::span<const std::byte>();
  const Slot buffer = slot < 0 ? Slot{std::ssize(constant), false} : state.slots[slot];
  const Span reach = reach_of(view);
  require(reach.begin >= 0 && reach.end <= buffer.bytes && view.offset >= 0,
          "a view reaches outside its buffer");
  const int64_t address = reinterpret_cast<intptr_t>(constant.data());
  require((address | view.offset | view.lowest_shift) % alignment_of(view.type) == 0,
          "a view is not aligned");
  if (use != Use::read) {
    require(buffer.is_writable, "a step writes to a constant, or to an argument not donated");
    require(view.size() <= (reach.end - reach.begin) / view.width(), "an output repeats elements");
  }
  if (slot < 0) {
    view.constant = constant.data() + view.offset;
  } else {
    view.slot = slot;
    state.extents.push_back({slot, reach, use == Use::write_alone});
  }
  return view;
}

View PlanReader::view() { return read_view(Use::read); }
View PlanReader::output() { return read_view(Use::write); }
View PlanReader::separate() { return read_view(Use::write_alone); }
View PlanReader::host_input() { return for_host(view()); }
View PlanReader::host_output() { return for_host(output()); }

View PlanReader::for_host(View view) const {
  require(state_->place == Place::host || (view.shift < 0 && view.is_contiguous()),
          "the host cannot address a view");
  return view;
}

Block PlanReader::block() {
  State& state = *state_;
  require(++state.depth <= kDeepestBlock, "blocks are nested too deeply");
  const size_t outer_extents = state.extents.size();
  Block steps(list([&] {
    const std::string& step_name = name();
    const auto found = factories().find(step_name);
    if (found == factories().end()) throw InvalidPlan("unknown step " + step_name);
    std::unique_ptr<Step> step = found->second(*this);
    require_apart(std::span(state.extents).subspan(outer_extents));
    state.extents.resize(outer_extents);
    return step;
  }));
  --state.depth;
  return steps;
}

}  // namespace hlite
