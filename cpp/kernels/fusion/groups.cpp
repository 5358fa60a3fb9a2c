#include "kernels/fusion/groups.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "kernels/elementwise/loops.h"
#include "kernels/fusion/folds.h"
#include "kernels/fusion/recipes.h"
#include "kernels/scalar/primitives.h"

namespace hlite {
namespace {

using native::Recipe;
using plan::Action;
using plan::Level;

constexpr int64_t kMostApplications = 256;
constexpr int64_t kLargestGroup = 16, kLargestSlab = 32, kShortestPeriod = 32;
// Strips copy or fold a dense row of this length at full speed.
constexpr int64_t kLongRow = 8;
constexpr int64_t kElementsAPiece = 4096, kLargestStep = 1 << 20;

// A view whose elements are taken in groups.
struct Grouped {
  View firsts;
  std::vector<int64_t> offsets = {0};

  int64_t step() const { return firsts.rank() > 0 ? firsts.strides.back() : 0; }
};

// Nothing, unless each group has the same shape. A scalar stands for all elements.
std::optional<Grouped> in_groups(const View& view, int64_t size) {
  if (view.rank() == 0) return Grouped{view, std::vector<int64_t>(size)};
  Grouped grouped{view};
  auto &dims = grouped.firsts.dims, &strides = grouped.firsts.strides;
  while (size > 1) {
    if (dims.empty()) return std::nullopt;
    const int64_t taken = std::min(dims.back(), size), inner = std::ssize(grouped.offsets);
    if (size % taken || dims.back() % taken) return std::nullopt;
    for (int64_t at = inner; at < taken * inner; ++at)
      grouped.offsets.push_back(grouped.offsets[at - inner] + strides.back());
    size /= taken, dims.back() /= taken, strides.back() *= taken;
    if (dims.back() == 1) dims.pop_back(), strides.pop_back();
  }
  return grouped;
}

bool is_awkward(const View& view) {
  if (view.rank() == 0) return false;
  const int64_t stride = view.strides.back();
  return (stride != 0 && stride != 1) ||
         (view.rank() > 1 && view.dims.back() * view.width() < kLongRow * int64_t{sizeof(float)});
}

bool suits(const plan::StripCode& code) {
  const int64_t slab = code.folded * code.inner;
  if (code.outer * slab < Groups::kFewestElements || slab > kLargestSlab || code.outputs.empty())
    return false;
  bool gains = slab > 1;
  for (const plan::StripValue& value : code.values) {
    if (value.action >= Action::count) return false;
    if (value.action == Action::read && value.part != plan::Part::prologue)
      gains |= is_awkward(code.inputs[value.item]);
  }
  for (const plan::StripOutput& output : code.outputs) gains |= is_awkward(output.view);
  return gains && std::ranges::all_of(code.values, [&](const plan::StripValue& value) {
           return value.action != Action::loop || is_cheap_loop(code.names[value.item]);
         });
}

}  // namespace

// Without folds, a value of the recipe has all the elements of a group, in their order. With them,
// each element of a slab is a value of its own, so that a fold is a chain of primitives.
class Groups::Writer {
 public:
  Writer(const plan::StripCode& code, int64_t group_size)
      : code_(code),
        group_size_(group_size),
        has_slabs_(code.folded * code.inner > 1),
        period_(code.outer * code.folded * code.inner / group_size),
        numbers_(code.values.size()) {}

  // Says whether the views can be taken in such groups.
  bool place_inputs() {
    for (size_t index = 0; index < code_.values.size(); ++index) {
      const plan::StripValue& value = code_.values[index];
      if (value.action != Action::read && value.action != Action::point) continue;
      const View& view = code_.inputs[value.item];
      for (Recipe::Place& place : places_of(view, value.level, 0)) {
        numbers_[index].push_back(recipe_.inputs.size());
        recipe_.inputs.push_back({std::move(place), constant_bits(view)});
      }
      if (numbers_[index].empty()) return false;
    }
    return period_ >= kShortestPeriod;
  }

  bool compute_values() {
    for (size_t index = 0; index < code_.values.size(); ++index) {
      const plan::StripValue& value = code_.values[index];
      if (!numbers_[index].empty()) continue;
      for (int64_t at = 0; at < count_of(value.level); ++at) {
        const int number = value.action == Action::fold ? fold(value, at) : compute(value, at);
        if (number < 0 || std::ssize(recipe_.applications) > kMostApplications) return false;
        numbers_[index].push_back(number);
      }
    }
    return true;
  }

  bool place_outputs() {
    const size_t first_array = arrays_.size();
    for (const plan::StripOutput& output : code_.outputs) {
      auto places = places_of(output.view, code_.values[output.value].level, first_array);
      for (size_t at = 0; at < places.size(); ++at)
        recipe_.outputs.push_back({std::move(places[at]), numbers_[output.value][at]});
      if (places.empty()) return false;
    }
    return period_ >= kShortestPeriod;
  }

  std::unique_ptr<const Groups> finish(double nanoseconds_an_element) && {
    if (!is_quick()) return nullptr;
    auto groups = std::make_unique<Groups>();
    if (!(groups->map_ = native::Map::of(recipe_))) return nullptr;
    groups->arrays_ = std::move(arrays_);
    groups->period_ = period_;
    groups->piece_length_ = std::min(period_, round_up(kElementsAPiece / group_size_, 8));
    groups->pieces_a_period_ = ceil_div(period_, groups->piece_length_);
    groups->piece_count_ =
        code_.outer * code_.folded * code_.inner / group_size_ / period_ * groups->pieces_a_period_;
    groups->piece_nanoseconds_ = nanoseconds_an_element * groups->piece_length_ * group_size_;
    return groups;
  }

 private:
  // How many values of the recipe a value of the code takes.
  int64_t count_of(Level level) const {
    if (!has_slabs_ || level == Level::single) return 1;
    return level == Level::full ? group_size_ : group_size_ / code_.folded;
  }

  // One for each of those values, or none.
  std::vector<Recipe::Place> places_of(const View& view, Level level, size_t first_array) {
    const int64_t size = level == Level::folded ? group_size_ / code_.folded : group_size_;
    auto grouped = in_groups(view, size);
    if (!grouped || std::abs(grouped->step()) > kLargestStep) return {};
    if (level == Level::single && std::ranges::count(grouped->offsets, 0) < size) return {};
    if (grouped->firsts.rank() > 1) period_ = std::gcd(period_, grouped->firsts.dims.back());
    const int array = array_for(*grouped, first_array);
    if (!has_slabs_) return {{array, grouped->offsets}};
    std::vector<Recipe::Place> places;
    for (int64_t at = 0; at < count_of(level); ++at)
      places.push_back({array, {grouped->offsets[at]}});
    return places;
  }

  // Views that interleave share an array, so that whole vectors of it are loaded or stored.
  int array_for(Grouped& grouped, size_t first_array) {
    const View& view = grouped.firsts;
    for (size_t at = first_array; at < arrays_.size(); ++at) {
      const View& other = arrays_[at].view;
      const auto form = [](const View& x) {
        return std::tie(x.type, x.dims, x.strides, x.slot, x.shift, x.lowest_shift,
                        x.highest_shift);
      };
      const int64_t distance = view.offset - other.offset;
      if (view.constant || other.constant || form(view) != form(other) || distance % view.width() ||
          std::abs(distance / view.width()) >= std::abs(grouped.step()))
        continue;
      for (int64_t& offset : grouped.offsets) offset += distance / view.width();
      return at;
    }
    recipe_.arrays.push_back({static_cast<int>(view.width()), grouped.step()});
    arrays_.push_back({view, Sequence(view)});
    return arrays_.size() - 1;
  }

  // What element `at` of a value of that level takes from an operand, or -1.
  int element_of(int64_t operand, Level level, int64_t at) const {
    const std::vector<int>& numbers = numbers_[operand];
    if (std::ssize(numbers) == count_of(level)) return numbers[at];
    if (numbers.size() == 1) return numbers[0];
    if (level != Level::full) return -1;
    return numbers[at / (code_.folded * code_.inner) * code_.inner + at % code_.inner];
  }

  int compute(const plan::StripValue& value, int64_t at) {
    if (value.action == Action::repeat) return element_of(value.first, value.level, at);
    const std::string& name = code_.names[value.item];
    const int64_t sources[] = {value.first, value.second, value.third};
    std::vector<int> operands;
    for (const int64_t source : std::span(sources, find_loop(name).operand_widths.size())) {
      if (operands.emplace_back(element_of(source, value.level, at)) < 0) return -1;
    }
    return apply_loop(recipe_, name, operands, value.width);
  }

  int fold(const plan::StripValue& value, int64_t at) {
    const std::string& name = code_.names[value.item];
    const std::string combiner = name.substr(0, name.find('.'));
    const bool on_floats = name[combiner.size() + 1] == 'f';
    if (on_floats && combiner == "add" && !sums_in_order(code_.folded, code_.inner)) return -1;
    const bool is_extreme = combiner == "maximum" || combiner == "minimum";
    const std::string primitive =
        is_extreme ? name : combiner + (on_floats ? ".f" : ".") + std::to_string(8 * value.width);
    int total = element_of(value.second, Level::single, 0);
    for (int64_t row = 0; row < code_.folded && total >= 0; ++row) {
      const int64_t place =
          (at / code_.inner * code_.folded + row) * code_.inner + at % code_.inner;
      int next = element_of(value.first, Level::full, place);
      if (recipe_.width_of(next) < value.width)
        next = apply_primitive(recipe_, "convert.f32.f64", {next}, value.width);
      total = apply_primitive(recipe_, primitive, {total, next}, value.width);
    }
    return total;
  }

  // Generated code moves a lone byte slowly, and strips fold a long row without transposing it.
  bool is_quick() const {
    std::vector<int64_t> touched(recipe_.arrays.size());
    for (const auto& [place, bits] : recipe_.inputs) touched[place.array] += place.offsets.size();
    for (const auto& [place, value] : recipe_.outputs) touched[place.array] += place.offsets.size();
    for (size_t at = 0; at < touched.size(); ++at) {
      const int64_t step = std::abs(recipe_.arrays[at].step);
      if (recipe_.arrays[at].width < 4 && touched[at] < step) return false;
      const bool has_long_rows =
          code_.inner == 1 ? code_.folded >= kLongRow : code_.inner >= kLongRow;
      if (has_long_rows && step >= code_.folded * code_.inner) return false;
    }
    return true;
  }

  const plan::StripCode& code_;
  const int64_t group_size_;
  const bool has_slabs_;
  int64_t period_;
  Recipe recipe_;
  std::vector<Array> arrays_;
  std::vector<std::vector<int>> numbers_;  // For each value of the code, those of the recipe.
};

std::unique_ptr<const Groups> Groups::of(const plan::StripCode& code,
                                         double nanoseconds_an_element) {
  if (!kOwnKernels.suit_machine_code || !suits(code)) return nullptr;
  const int64_t slab = code.folded * code.inner;
  for (int64_t size = slab; size <= (slab > 1 ? kLargestSlab : kLargestGroup); size += slab) {
    if (code.outer * slab % size) continue;
    Writer writer(code, size);
    if (!writer.place_inputs()) continue;
    if (!writer.compute_values()) break;
    if (writer.place_outputs()) return std::move(writer).finish(nanoseconds_an_element);
  }
  return nullptr;
}

void Groups::run(Frame& frame) const {
  frame.parallel_for(piece_count_, piece_nanoseconds_, [&](int64_t begin, int64_t end, int) {
    int64_t start = begin / pieces_a_period_ * period_;
    int64_t done = begin % pieces_a_period_ * piece_length_;
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t count = std::min(piece_length_, period_ - done);
      map_->run(count, [&](int at) {
        const auto& [view, sequence] = arrays_[at];
        std::byte* first = frame.data(view);
        return view.rank() > 0 ? sequence.locate(first, start + done) : first;
      });
      if ((done += count) == period_) start += period_, done = 0;
    }
  });
}

}  // namespace hlite
