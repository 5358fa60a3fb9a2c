#include "native/map.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

#include "native/allocator.h"
#include "native/machine.h"
#include "native/narrow_trip.h"
#include "native/pruning.h"
#include "native/tiling.h"
#include "native/values.h"
#include "runtime/view.h"

namespace hlite::native {
namespace {

// The processor overlaps the trips of a shorter loop by itself.
constexpr size_t kFewestToInterleave = 8;
constexpr int kMostInterleaved = 4;

bool is_dense(const Recipe& recipe) {
  return recipe.outputs[0].place.offsets.size() == 1 &&
         std::ranges::all_of(recipe.arrays, [](auto x) { return x.step == 0 || x.step == 1; });
}

// The most vector registers that the recipe's values take at once, for each vector of words.
int pressure_of(const Recipe& recipe) {
  const int input_count = recipe.inputs.size();
  std::vector<bool> is_live(input_count + recipe.applications.size());
  int live = 0, most = 1;
  const auto set = [&](int value, bool lives) {
    if (is_live[value] == lives) return;
    if (value < input_count && recipe.arrays[recipe.inputs[value].place.array].step == 0) return;
    is_live[value] = lives;
    live += (lives ? 1 : -1) * std::max(recipe.width_of(value) / 4, 1);
    most = std::max(most, live);
  };
  for (const Recipe::Output& output : recipe.outputs) set(output.value, true);
  for (int at = std::ssize(recipe.applications) - 1; at >= 0; --at) {
    set(input_count + at, false);
    for (const int operand : recipe.applications[at].operands) set(operand, true);
  }
  return most;
}

// How many groups each loop takes a trip. The last takes one.
std::vector<int> trip_lengths(const Recipe& recipe, const Target& target) {
  const int lanes = target.vector_bytes / 4, span = recipe.outputs[0].place.offsets.size();
  if (suits_narrow_lanes(recipe)) return {target.vector_bytes, lanes, 1};
  if (span > 1) {
    int groups = lanes / std::gcd(span, lanes);
    while (groups < lanes && groups * span < kMostInterleaved * lanes) groups *= 2;
    return groups > 1 ? std::vector{groups, 1} : std::vector{1};
  }
  const int room = (std::popcount(target.banks[1].usable) - 2) / pressure_of(recipe);
  if (room < 2 || recipe.applications.size() < kFewestToInterleave || !is_dense(recipe))
    return {lanes, 1};
  return {lanes * static_cast<int>(std::bit_floor<unsigned>(std::min(room, kMostInterleaved))),
          lanes, 1};
}

// The workspace has the count, and then the address of each array.
class Loops {
 public:
  Loops(const Recipe& recipe, Graph& graph, int vector_bytes)
      : recipe_(recipe), graph_(graph), packer_(graph, vector_bytes, 1), computer_(graph, packer_) {
    for (const auto& application : recipe.applications)
      meanings_.push_back(Meaning::of(application.primitive));
    find_types();
    read_windows(kNone, 1);
  }

  // Takes `groups` a trip from `first` on, while there are as many. Gives where it ends.
  Id add_loop(Id first, int groups) {
    const Id end = graph_.add(make_node(Op::bit_and, {}, word(0), graph_.constant({}, -groups)));
    graph_.open_block(false);
    graph_.open_block(true);
    const Id index = graph_.phi({});
    groups == packer_.vector_bytes() && suits_narrow_lanes(recipe_) ? add_narrow_trip(index)
                                                                    : add_trip(index, groups);
    const Id next = graph_.add(make_node(Op::add, {}, index, graph_.constant({}, groups)));
    graph_.add_loop(graph_.close_block(), {Condition::less, Lane::s64, next, end},
                    {{index}, {{{first}, {next}}}});
    graph_.add_branch(graph_.test(Condition::less, Lane::s64, first, end), graph_.close_block(), {},
                      {});
    return end;
  }

 private:
  // The elements of an array that a trip touches, by their offsets in bytes. Each part of a complex
  // number is one, so an array has a window for its whole values, and one for its split ones.
  using Window = std::map<int64_t, Element>;
  using Windows = std::map<std::pair<int, bool>, Window>;

  void find_types() {
    const size_t input_count = recipe_.inputs.size(), count = input_count + meanings_.size();
    is_float_.resize(count), is_complex_.resize(count);
    for (size_t value = 0; value < count; ++value) is_complex_[value] = recipe_.width_of(value) > 8;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      const auto mark = [&](int value) {
        has_changed |= !is_complex_[value];
        is_complex_[value] = true;
      };
      for (size_t at = 0; at < meanings_.size(); ++at) {
        const Meaning& meaning = meanings_[at];
        const std::vector<int>& x = recipe_.applications[at].operands;
        const int result = input_count + at;
        if (meaning.operation == Operation::select) {
          if (is_complex_[result] || is_complex_[x[1]] || is_complex_[x[2]])
            mark(result), mark(x[1]), mark(x[2]);
          continue;
        }
        for (const int operand : x) {
          if (meaning.is_complex) mark(operand);
          if (is_float(meaning.lane)) is_float_[operand] = true;
        }
        const bool keeps_type = recipe_.width_of(result) == recipe_.width_of(x[0]);
        if (meaning.is_complex ? keeps_type : meaning.operation == Operation::complex) mark(result);
      }
    }
  }

  Id word(int64_t at) {
    return graph_.add(with_number(make_node(Op::load, {}), at * sizeof(intptr_t)));
  }

  Address address(int array, Id index) {
    const int64_t bytes = recipe_.arrays[array].step * recipe_.arrays[array].width;
    if (bytes == 0) return {word(1 + array)};
    const int scale = std::min(std::countr_zero<uint64_t>(bytes), 3);
    const Id scaled =
        graph_.add(make_node(Op::multiply, {}, index, graph_.constant({}, bytes >> scale)));
    return {word(1 + array), scaled, static_cast<uint8_t>(scale)};
  }

  // Calls visit(first, second) with the entries of each element. Only a split one has a second.
  void for_each_element(Windows& windows, const Recipe::Place& place, bool is_split, int groups,
                        auto visit) const {
    const auto [width, step] = recipe_.arrays[place.array];
    Window& window = windows[{place.array, is_split}];
    for (int group = 0; group < groups; ++group) {
      for (const int64_t offset : place.offsets) {
        const int64_t at = (group * step + offset) * width;
        visit(window[at], is_split ? &window[at + width / 2] : nullptr);
      }
    }
  }

  static std::vector<int64_t> offsets_of(const Window& window) {
    std::vector<int64_t> offsets;
    for (const auto& [offset, element] : window) offsets.push_back(offset);
    return offsets;
  }

  // Those that move along or, with no index, those that stay.
  void read_windows(Id index, int groups) {
    Windows fresh;
    std::vector<bool> has_floats(recipe_.arrays.size());
    for (size_t at = 0; at < recipe_.inputs.size(); ++at) {
      const auto& [place, bits] = recipe_.inputs[at];
      if (bits || (recipe_.arrays[place.array].step == 0) != (index == kNone)) continue;
      for_each_element(fresh, place, is_complex_[at], groups, [](Element&, Element*) {});
      if (is_float_[at]) has_floats[place.array] = true;
    }
    for (auto& [key, window] : fresh) {
      const auto [array, is_split] = key;
      const int width = recipe_.arrays[array].width >> is_split;
      const bool as_floats = is_split || (has_floats[array] && width >= 4);
      const Elements elements =
          packer_.read(address(array, index), offsets_of(window),
                       as_floats ? float_lane(width) : unsigned_lane(width), Element::kUnknown, 0);
      for (auto element = elements.begin(); auto& entry : window) entry.second = *element++;
      read_[key] = std::move(window);
    }
  }

  Values input(size_t at, int groups) {
    const auto& [place, bits] = recipe_.inputs[at];
    if (bits) return Values(groups * place.offsets.size(), {packer_.constant(*bits)});
    Values values;
    for_each_element(read_, place, is_complex_[at], groups, [&](Element& first, Element* second) {
      values.push_back({first, second ? *second : Element()});
    });
    return values;
  }

  void add_trip(Id index, int groups) {
    read_windows(index, groups);
    std::vector<Values> values;
    for (size_t at = 0; at < recipe_.inputs.size(); ++at) values.push_back(input(at, groups));
    for (size_t at = 0; at < meanings_.size(); ++at) {
      const std::vector<int>& sources = recipe_.applications[at].operands;
      std::vector<Values> operands;
      for (const int source : sources) operands.push_back(values[source]);
      values.push_back(
          *computer_.compute(meanings_[at], operands, recipe_.width_of(sources.back())));
    }
    Windows written;
    for (const auto& [place, value] : recipe_.outputs) {
      auto next = values[value].begin();
      for_each_element(written, place, next->is_split(), groups,
                       [&](Element& first, Element* second) {
                         if (second) *second = next->second;
                         first = next++->first;
                       });
    }
    for (const auto& [key, window] : written) {
      Elements elements;
      for (const auto& [offset, element] : window) elements.push_back(element);
      packer_.write(address(key.first, index), offsets_of(window), elements,
                    recipe_.arrays[key.first].width >> key.second, 0);
    }
  }

  void add_narrow_trip(Id index) {
    std::vector<Address> addresses;
    for (int array = 0; array < std::ssize(recipe_.arrays); ++array)
      addresses.push_back(address(array, index));
    native::add_narrow_trip(recipe_, addresses, graph_, packer_);
  }

  const Recipe& recipe_;
  Graph& graph_;
  Packer packer_;
  Computer computer_;
  std::vector<Meaning> meanings_;
  std::vector<bool> is_float_, is_complex_;  // For each value, as its users see it.
  Windows read_;
};

}  // namespace

bool Map::takes(const std::string& primitive) {
  using enum Operation;
  const Meaning meaning = Meaning::of(primitive);
  if (meaning.is_complex) {
    return std::ranges::count(std::array{add, subtract, multiply, negate, real, imag, select},
                              meaning.operation);
  }
  return meaning.reach() == Meaning::kVectors || primitive == "truncate.64.32";
}

std::shared_ptr<const Map> Map::of(const Recipe& recipe) {
  const Target* target = own_target();
  const size_t arrays = recipe.arrays.size();
  if (!target || arrays > kMostArrays || recipe.outputs.empty()) return nullptr;
  thread_local std::map<Recipe, std::weak_ptr<const Map>> made;
  thread_local size_t next_sweep = 0;
  if (made.size() >= next_sweep) {
    std::erase_if(made, [](const auto& entry) { return entry.second.expired(); });
    next_sweep = 2 * made.size() + 16;
  }
  std::weak_ptr<const Map>& entry = made[recipe];
  if (auto found = entry.lock()) return found;

  Graph graph;
  Loops loops(recipe, graph, target->vector_bytes);
  Id done = graph.constant({}, 0);
  for (const int groups : trip_lengths(recipe, *target)) done = loops.add_loop(done, groups);
  std::vector<Id> order = prune(graph);
  if (!is_dense(recipe)) order = order_by_tiles(graph, order);
  const Allocation allocation =
      allocate(graph, order, *target, round_up((1 + arrays) * sizeof(intptr_t), 32), -1);
  if (allocation.workspace_bytes > kWorkspaceBytes) return nullptr;
  Pages pages = executable_copy(target->encode(graph, allocation).bytes);
  if (!pages) return nullptr;
  auto map = std::make_shared<const Map>(std::move(pages), arrays);
  entry = map;
  return map;
}

}  // namespace hlite::native
