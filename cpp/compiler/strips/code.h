// The instructions of a strip program, while they are chosen. plan/fusion.h has what they become.
#pragma once

#include <array>
#include <deque>
#include <map>

#include "compiler/views.h"
#include "plan/fusion.h"

namespace hlite::compiler::strips {

using plan::Action, plan::Level, plan::Part;

// A `Fusion` step with its `FusedBody`.
struct Fusion {
  std::array<int64_t, 3> geometry;
  Items nodes, given_inputs;
  Items inputs, outputs;  // Collapsed.
  Items dtypes, statements, results;
  py::object constants, folded_values;
};

// A strip has at most `folded` and `full` elements of each level. It never crosses a multiple of
// `period` full elements, and within a period it starts at a multiple of `full`.
struct Sizes {
  bool has_long_folds;
  std::array<int64_t, 2> of_step;  // The first fields of a `LongFolds`, or else of a `Strips`.
  int64_t folded, full, period;
};

struct PrimitiveClass {
  py::handle type = imported("hlite.kernel.primitives", "Primitive");
  Slot operation{type, "operation"}, operands{type, "operands"}, name{type, "name"};
  Slot is_commutative{type, "is_commutative"};
};

// An instruction and its result.
struct Value {
  Action action;
  Part part;
  Level level;
  int64_t width;
  std::vector<Value*> operands = {};
  py::object view = {};       // That it reads.
  py::object assembly = {};   // Its record.
  py::handle primitive = {};  // Of a loop that is not a pair.
  std::string name = {};      // Of the C++ function. A loop's gains its form in `fit_loops`.

  // The passes fill these in.
  int64_t uses = 0, index = 0, last_use = 0, offset = 0;
  bool is_output = false;
};

struct Output {
  Value* value;
  py::object view;
  bool is_in_place = false;
};

class Code {
 public:
  explicit Code(const Sizes& sizes) : sizes(sizes) {}

  // The most elements of a value of that level.
  int64_t capacity(Level level) const {
    return level == Level::full ? sizes.full : level == Level::folded ? sizes.folded : 1;
  }

  // Where the values of that level are computed and written.
  Part part(Level level) const {
    if (level == Level::single) return Part::prologue;
    return level == Level::folded && sizes.has_long_folds ? Part::epilogue : Part::body;
  }

  Value* add(Value value) { return values.emplace_back(&storage_.emplace_back(std::move(value))); }

  // To be added again one by one. Until then, no repeat among them serves another value.
  std::vector<Value*> take_values() {
    repeats_.clear();
    return std::exchange(values, {});
  }

  // `value` itself, unless it has to be repeated.
  Value* at_level(Value* value, Level level) {
    if (value->level == level || capacity(level) == 1) return value;
    Value*& repeat = repeats_[{value, level}];
    const Part where = value->part == Part::prologue ? Part::prologue : Part::body;
    return repeat ? repeat : repeat = add({Action::repeat, where, level, value->width, {value}});
  }

  const Sizes sizes;
  std::vector<Value*> values;  // In running order.
  std::vector<Output> outputs;

 private:
  std::deque<Value> storage_;
  std::map<std::pair<Value*, Level>, Value*> repeats_;
};

Sizes choose_strips(const Fusion& fusion);

// Picks an instruction for each statement. An operand of a lower level than its user stands for a
// repeated scalar, until `fit_loops`.
void select_instructions(Code& code, const Fusion& fusion);

// Fits the code to the `loop_names` that the core has: for pairs, and for scalar operands. Also
// drops the instructions that are left with no use.
void fit_loops(Code& code, py::handle loop_names);

// Says where each value lies: in a register, or in an output. Returns the bytes of all registers.
int64_t place_values(Code& code);

}  // namespace hlite::compiler::strips
