#include "compiler/strips/code.h"

namespace hlite::compiler::strips {
namespace {

constexpr int64_t kLeastStripWorthPairing = 8;

class LoopFitter {
 public:
  LoopFitter(Code& code, py::handle loop_names) : code_(code), loop_names_(loop_names) {}

  // Merges into `second` an operand that has no other use, if one loop does both. Each of the two
  // is still rounded on its own.
  void pair(Value& second) const {
    for (const bool is_right : {false, true}) {
      Value& first = *second.operands[is_right];
      if (!first.primitive || first.uses != 1 || first.level != second.level ||
          !slots_.operands(first.primitive).equal(slots_.operands(second.primitive))) {
        continue;
      }
      const std::string name = std::string(utf8_of(slots_.operation(first.primitive))) +
                               (is_right && !is_commutative(second) ? "+r" : "+") + second.name;
      std::vector<Value*> operands = vector_first(first);
      operands.push_back(second.operands[!is_right]);
      if (!exists(with_form(name, operands, second.level))) continue;
      second.name = name;
      second.primitive = {};
      second.operands = std::move(operands);
      first.uses = 0;
      return;
    }
  }

  // Picks the form of a loop, and repeats the scalars that no form takes.
  void fit(Value& loop) const {
    loop.operands = vector_first(loop);
    std::string name = with_form(loop.name, loop.operands, loop.level);
    if (!exists(name)) {
      for (Value*& operand : loop.operands) operand = code_.at_level(operand, loop.level);
      name = loop.name + '.' + std::string(loop.operands.size(), 'v');
    }
    loop.name = std::move(name);
  }

 private:
  static std::string with_form(std::string name, const std::vector<Value*>& operands, Level level) {
    name += '.';
    for (const Value* operand : operands) name += operand->level == level ? 'v' : 's';
    return name;
  }

  bool exists(const std::string& name) const { return contains(loop_names_, text_of(name)); }

  bool is_commutative(const Value& loop) const {
    return loop.primitive && is_true(slots_.is_commutative(loop.primitive));
  }

  std::vector<Value*> vector_first(const Value& loop) const {
    std::vector<Value*> operands = loop.operands;
    if (operands.at(0)->level != loop.level && is_commutative(loop)) std::ranges::reverse(operands);
    return operands;
  }

  Code& code_;
  py::handle loop_names_;
  const PrimitiveClass& slots_ = once<PrimitiveClass>();
};

// Only those by values that some output needs.
void count_uses(Code& code) {
  for (const Output& output : code.outputs) output.value->uses = 1;
  for (auto value = code.values.rbegin(); value != code.values.rend(); ++value) {
    if ((*value)->uses == 0) continue;
    for (Value* operand : (*value)->operands) ++operand->uses;
  }
}

}  // namespace

void fit_loops(Code& code, py::handle loop_names) {
  const LoopFitter fitter(code, loop_names);
  count_uses(code);
  if (code.sizes.full >= kLeastStripWorthPairing) {
    for (Value* value : code.values) {
      if (value->primitive && value->operands.size() == 2 && value->uses > 0) fitter.pair(*value);
    }
  }
  for (Value* value : code.take_values()) {
    if (value->uses == 0) continue;
    if (value->action == Action::loop) fitter.fit(*value);
    code.values.push_back(value);
  }
}

}  // namespace hlite::compiler::strips
