#include "native/map.h"

#include <algorithm>
#include <bit>
#include <map>

#include "native/allocator.h"
#include "native/machine.h"
#include "native/pruning.h"
#include "native/values.h"
#include "runtime/view.h"

namespace hlite::native {
namespace {

// The processor overlaps the trips of a shorter loop by itself.
constexpr size_t kFewestToInterleave = 8;
constexpr int kMostInterleaved = 4;

// The most vector registers that the recipe's values take at once, for each vector of words.
int pressure_of(const Recipe& recipe) {
  const int input_count = recipe.inputs.size();
  std::vector<bool> is_live(input_count + recipe.applications.size());
  int live = 0, most = 1;
  const auto set = [&](int value, bool lives) {
    const bool is_input = value < input_count;
    if (is_live[value] == lives || (is_input && recipe.inputs[value].is_single)) return;
    const int width =
        is_input ? recipe.inputs[value].width : recipe.applications[value - input_count].width;
    is_live[value] = lives;
    live += (lives ? 1 : -1) * (width == 8 ? 2 : 1);
    most = std::max(most, live);
  };
  for (const int output : recipe.outputs) set(output, true);
  for (int at = std::ssize(recipe.applications) - 1; at >= 0; --at) {
    set(input_count + at, false);
    for (const int operand : recipe.applications[at].operands) set(operand, true);
  }
  return most;
}

// The workspace has the count, and then the address of each array.
class Loops {
 public:
  Loops(const Recipe& recipe, Graph& graph, int vector_bytes)
      : recipe_(recipe), graph_(graph), packer_(graph, vector_bytes, 1), computer_(graph, packer_) {
    for (const auto& application : recipe.applications)
      meanings_.push_back(Meaning::of(application.primitive));
    for (size_t at = 0; at < recipe.inputs.size(); ++at) {
      const auto [width, is_single, bits] = recipe.inputs[at];
      singles_.push_back(bits        ? packer_.constant(*bits)
                         : is_single ? read(at, kNone, 1)[0]
                                     : Element());
    }
  }

  // Takes `lanes` elements a trip from `first` on, while there are as many. Gives where it ends.
  Id add_loop(Id first, int lanes) {
    const Id end = graph_.add(make_node(Op::bit_and, {}, word(0), graph_.constant({}, -lanes)));
    graph_.open_block(false);
    graph_.open_block(true);
    const Id index = graph_.phi({});
    add_trip(index, lanes);
    const Id next = graph_.add(make_node(Op::add, {}, index, graph_.constant({}, lanes)));
    graph_.add_loop(graph_.close_block(), {Condition::less, Lane::s64, next, end},
                    {{index}, {{{first}, {next}}}});
    graph_.add_branch(graph_.test(Condition::less, Lane::s64, first, end), graph_.close_block(), {},
                      {});
    return end;
  }

 private:
  Id word(int64_t at) {
    return graph_.add(with_number(make_node(Op::load, {}), at * sizeof(intptr_t)));
  }

  Address address(size_t array, Id index, int width) {
    return {word(1 + array), index,
            static_cast<uint8_t>(index == kNone ? 0 : std::countr_zero<unsigned>(width))};
  }

  Elements read(size_t input, Id index, int lanes) {
    const int width = recipe_.inputs[input].width;
    return packer_.read(
        address(input, index, width), consecutive_offsets(0, lanes, width),
        width >= 4 && is_float_operand(input) ? float_lane(width) : unsigned_lane(width),
        Element::kUnknown, 0);
  }

  bool is_float_operand(int value) const {
    for (size_t at = 0; at < meanings_.size(); ++at) {
      if (std::ranges::count(recipe_.applications[at].operands, value))
        return is_float(meanings_[at].lane);
    }
    return false;
  }

  void add_trip(Id index, int lanes) {
    std::vector<Values> values;
    std::vector<int> widths;
    for (size_t at = 0; at < recipe_.inputs.size(); ++at) {
      const Recipe::Input& input = recipe_.inputs[at];
      values.push_back(
          joined(input.is_single ? Elements(lanes, singles_[at]) : read(at, index, lanes)));
      widths.push_back(input.width);
    }
    for (size_t at = 0; at < meanings_.size(); ++at) {
      const Recipe::Application& application = recipe_.applications[at];
      std::vector<Values> operands;
      for (const int operand : application.operands) operands.push_back(values[operand]);
      values.push_back(
          *computer_.compute(meanings_[at], operands, widths[application.operands.back()]));
      widths.push_back(application.width);
    }
    for (size_t array = recipe_.inputs.size(); const int output : recipe_.outputs) {
      packer_.write(address(array++, index, widths[output]),
                    consecutive_offsets(0, lanes, widths[output]), computer_.whole(values[output]),
                    widths[output], 0);
    }
  }

  const Recipe& recipe_;
  Graph& graph_;
  Packer packer_;
  Computer computer_;
  std::vector<Meaning> meanings_;
  Elements singles_;
};

}  // namespace

bool Map::takes(const std::string& primitive) {
  const Meaning meaning = Meaning::of(primitive);
  if (meaning.is_complex || meaning.operation == Operation::complex) return false;
  return meaning.reach() == Meaning::kVectors || primitive == "truncate.64.32";
}

std::shared_ptr<const Map> Map::of(const Recipe& recipe) {
  const Target* target = own_target();
  const size_t arrays = recipe.inputs.size() + recipe.outputs.size();
  if (!target || arrays > kMostArrays) return nullptr;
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
  const int lanes = target->vector_bytes / 4;
  const int room = (std::popcount(target->banks[1].usable) - 2) / pressure_of(recipe);
  Id done = graph.constant({}, 0);
  if (room > 1 && recipe.applications.size() >= kFewestToInterleave) {
    done = loops.add_loop(done, lanes * std::bit_floor<unsigned>(std::min(room, kMostInterleaved)));
  }
  loops.add_loop(loops.add_loop(done, lanes), 1);
  const std::vector<Id> order = prune(graph);
  const Allocation allocation =
      allocate(graph, order, *target, round_up((1 + arrays) * sizeof(intptr_t), 32), -1);
  if (allocation.workspace_bytes > kWorkspaceBytes) return nullptr;
  Pages pages = executable_copy(target->encode(graph, allocation).bytes);
  if (!pages) return nullptr;
  auto map = std::make_shared<const Map>(std::move(pages));
  entry = map;
  return map;
}

}  // namespace hlite::native
