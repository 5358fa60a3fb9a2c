// Makes one generated loop of each run of cheap loops in a strip program.
#include <algorithm>
#include <map>

#include "kernels/fusion/program.h"
#include "kernels/fusion/recipes.h"
#include "kernels/scalar/primitives.h"
#include "native/narrow_trip.h"
#include "simd/vec.h"

namespace hlite {
namespace {

// Generating a loop takes tens of microseconds, which a smaller fusion would be slow to repay.
constexpr int64_t kFewestElements = 256, kShortestStrip = 32;
// Generated code has vectors of 32 bytes at most, so it needs more loops to beat wider ones.
constexpr size_t kFewestLoops = kVectorBytes > 32 ? 4 : 2;
constexpr size_t kMostLoops = 128, kMostInputs = 24;
// The registers of a strip should stay in cache.
constexpr int kMostNewRegisters = 5;
constexpr int64_t kRegisterAlignment = 64;

}  // namespace

class StripProgram::Joiner {
 public:
  Joiner(StripProgram& program, const plan::StripCode& code)
      : program_(program), code_(code), facts_(code.values.size()) {
    for (const std::string& name : code.names) is_cheap_.push_back(is_cheap_loop(name));
    for (int32_t value = 0; value < std::ssize(facts_); ++value) {
      for (const int32_t operand : operands_of(value)) {
        facts_[operand].last_user = value;
        ++facts_[operand].users;
      }
    }
    for (const plan::StripOutput& output : code.outputs) {
      facts_[output.value].last_user = INT32_MAX;
      facts_[output.value].is_in_place |= output.is_in_place;
      ++facts_[output.value].users;
    }
  }

  void join() {
    for (const Instruction& each : std::exchange(program_.body_, {})) {
      const bool is_joined = is_cheap(each);
      const bool is_full = loops_.size() == kMostLoops || inputs_ >= kMostInputs;
      if (is_joined ? is_full || !suits_run(each) : !can_go_first(each)) finish_run();
      if (is_joined) {
        for (const int32_t operand : operands_of(each.result)) {
          inputs_ += !facts_[operand].is_in_run && !known_bits(operand);
        }
        facts_[each.result].is_in_run = true;
        loops_.push_back(each);
      } else if (loops_.empty()) {
        program_.body_.push_back(each);
      } else {
        new_registers_ += has_register(each) && each.level == Level::full;
      }
      if (!loops_.empty()) run_.push_back(each);
    }
    finish_run();
    for (auto* part : {&program_.prologue_, &program_.body_}) {
      std::erase_if(*part, [&](const Instruction& each) {
        return each.kind == Kind::repeat && facts_[each.result].users == 0;
      });
    }
  }

 private:
  struct Facts {
    int32_t last_user = -1, users = 0;
    bool is_in_place = false, is_in_run = false;
  };

  const ElementwiseLoop& loop_of(int32_t value) const {
    return find_loop(code_.names[code_.values[value].item]);
  }

  std::vector<int32_t> operands_of(int32_t value) const {
    const plan::StripValue& record = code_.values[value];
    const plan::Action action = record.action;
    std::vector operands{int32_t(record.first), int32_t(record.second), int32_t(record.third)};
    operands.resize(action == plan::Action::loop ? loop_of(value).operand_widths.size()
                    : action == plan::Action::fold
                        ? 2
                        : action == plan::Action::repeat || action == plan::Action::look_up);
    return operands;
  }

  bool uses_run(int32_t value) const {
    return std::ranges::any_of(operands_of(value), [&](int32_t x) { return facts_[x].is_in_run; });
  }

  bool is_cheap(const Instruction& each) const {
    if (each.kind != Kind::loop || each.level != Level::full ||
        !is_cheap_[code_.values[each.result].item])
      return false;
    const ElementwiseLoop& loop = loop_of(each.result);
    for (size_t at = 0; at < loop.is_scalar.size(); ++at) {
      if (loop.is_scalar[at] && code_.values[each.operands[at]].level == Level::full) return false;
    }
    return true;
  }

  bool is_narrow(const Instruction& each) const {
    const ElementwiseLoop& loop = loop_of(each.result);
    return std::max(loop.result_width, loop.operand_widths.back()) < 4;
  }

  // Beside wider values, generated code gives a byte a whole word. So narrow loops keep to runs of
  // their own, unless they go on from what a wide run has computed.
  bool suits_run(const Instruction& each) const {
    if (loops_.empty() || is_narrow(each) == is_narrow(loops_[0])) return true;
    return is_narrow(each) && uses_run(each.result);
  }

  bool has_register(const Instruction& each) const {
    const bool is_dense =
        each.kind == Kind::read && program_.arrays_[each.array].view.is_contiguous();
    return each.kind != Kind::point && !is_dense;
  }

  // Whether an instruction that comes within a run may be done before it.
  bool can_go_first(const Instruction& each) const {
    if (!has_register(each)) return true;
    return each.kind != Kind::fold && each.kind != Kind::write &&
           !facts_[each.result].is_in_place && !uses_run(each.result) &&
           new_registers_ < kMostNewRegisters;
  }

  // If the value only repeats a single one that stays where it is, that one.
  int32_t origin_of(int32_t value) const {
    const plan::StripValue& record = code_.values[value];
    if (record.action != plan::Action::repeat) return value;
    const plan::StripValue& source = code_.values[record.first];
    const bool stays = source.part == plan::Part::prologue || source.action == plan::Action::point;
    return source.level == Level::single && stays ? record.first : value;
  }

  std::optional<uint64_t> known_bits(int32_t value) const {
    const plan::StripValue& record = code_.values[origin_of(value)];
    if (record.action != plan::Action::point) return std::nullopt;
    return constant_bits(code_.inputs[record.item]);
  }

  // `places` gets the value of each input and then of each output.
  native::Recipe recipe_of_run(std::vector<int32_t>& places) const {
    native::Recipe recipe;
    // By value, and whether it is taken as single.
    std::map<std::pair<int32_t, bool>, int> numbers;
    const auto key_of = [&](const Instruction& each, size_t at) {
      const int32_t origin = origin_of(each.operands[at]);
      return std::pair(origin, loop_of(each.result).is_scalar[at] || origin != each.operands[at]);
    };
    const auto add_array = [&](int32_t value, int64_t step) {
      recipe.arrays.push_back({static_cast<int>(code_.values[value].width), step});
      places.push_back(value);
      return native::Recipe::Place{static_cast<int>(places.size() - 1)};
    };
    for (const Instruction& each : loops_) {
      for (size_t at = 0; at < operands_of(each.result).size(); ++at) {
        const auto [value, is_single] = key_of(each, at);
        if (facts_[value].is_in_run ||
            !numbers.try_emplace({value, is_single}, places.size()).second)
          continue;
        recipe.inputs.push_back(
            {add_array(value, !is_single), is_single ? known_bits(value) : std::nullopt});
      }
    }
    for (const Instruction& each : loops_) {
      const plan::StripValue& record = code_.values[each.result];
      std::vector<int> x;
      for (size_t at = 0; at < operands_of(each.result).size(); ++at)
        x.push_back(numbers.at(key_of(each, at)));
      const int result = apply_loop(recipe, code_.names[record.item], x, record.width);
      numbers[{each.result, false}] = result;
      if (outlives_run(each.result)) recipe.outputs.push_back({add_array(each.result, 1), result});
    }
    return recipe;
  }

  bool outlives_run(int32_t value) const { return facts_[value].last_user > loops_.back().result; }

  int64_t bytes_of(const Value& value) const {
    return value.width * program_.capacities_[value.level];
  }

  void give_new_register(int32_t value) {
    Value& place = program_.values_[value];
    place.offset = round_up(program_.register_bytes_, kRegisterAlignment);
    program_.register_bytes_ = place.offset + round_up(bytes_of(place), kRegisterAlignment);
  }

  // An output may have taken over the register of an input that a later trip still reads.
  bool clashes(const Value& output, const Value& input) const {
    const bool is_same = output.offset == input.offset && output.width == input.width;
    return !is_same && output.offset < input.offset + bytes_of(input) &&
           input.offset < output.offset + bytes_of(output);
  }

  void finish_run() {
    Generated generated;
    if (loops_.size() >= kFewestLoops) {
      const native::Recipe recipe = recipe_of_run(generated.places);
      if (!is_narrow(loops_[0]) || native::suits_narrow_lanes(recipe))
        generated.map = native::Map::of(recipe);
      if (generated.map) replace_run(std::move(generated), recipe.inputs.size());
    }
    program_.body_.insert(program_.body_.end(), run_.begin(), run_.end());
    for (const Instruction& each : loops_) facts_[each.result].is_in_run = false;
    run_.clear();
    loops_.clear();
    new_registers_ = inputs_ = 0;
  }

  void replace_run(Generated generated, size_t input_count) {
    const auto is_joined = [&](const Instruction& each) {
      return each.kind == Kind::loop && facts_[each.result].is_in_run;
    };
    const auto last = std::ranges::find_if(run_.rbegin(), run_.rend(), is_joined).base() - 1;
    for (const Instruction& each : std::span(run_.begin(), last)) {
      if (!is_joined(each) && has_register(each)) give_new_register(each.result);
    }
    last->kind = Kind::generated;
    last->array = program_.generated_.size();
    std::erase_if(run_, is_joined);
    const auto inputs = std::span(generated.places).first(input_count);
    for (const int32_t output : std::span(generated.places).subspan(input_count)) {
      const auto is_in_the_way = [&](int32_t input) {
        return clashes(program_.values_[output], program_.values_[input]);
      };
      if (std::ranges::any_of(inputs, is_in_the_way)) give_new_register(output);
    }
    for (const Instruction& each : loops_) {
      for (const int32_t operand : operands_of(each.result))
        facts_[operand].users -= origin_of(operand) != operand;
    }
    program_.generated_.push_back(std::move(generated));
  }

  StripProgram& program_;
  const plan::StripCode& code_;
  std::vector<Facts> facts_;
  std::vector<bool> is_cheap_;  // For each name.
  // The instructions since the run began, and those of them that are to be joined.
  std::vector<Instruction> run_, loops_;
  size_t inputs_ = 0;
  int new_registers_ = 0;
};

void StripProgram::join_loops(const plan::StripCode& code) {
  const bool pays =
      sizes_[Level::full] >= kFewestElements && capacities_[Level::full] >= kShortestStrip &&
      std::ranges::count(body_, Kind::loop, &Instruction::kind) >= int64_t{kFewestLoops};
  if (pays && kOwnKernels.suit_machine_code) Joiner(*this, code).join();
}

}  // namespace hlite
