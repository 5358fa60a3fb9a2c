// A strip program: a fusion as a list of precompiled loops over registers that stay in cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/elementwise/loops.h"
#include "kernels/fusion/assembly.h"
#include "kernels/fusion/folds.h"
#include "kernels/fusion/sequence.h"
#include "native/map.h"
#include "plan/fusion.h"
#include "runtime/step.h"

namespace hlite {

// Something for each level.
struct ByLevel {
  int64_t values[3];

  int64_t operator[](plan::Level level) const { return values[static_cast<int>(level)]; }
};

// The part of the fusion that one pass of the instructions works on.
struct Strip {
  ByLevel position;  // Of the first element. A single value goes by the full position.
  ByLevel count;
  Slabs slabs;
  bool continues_folds;  // Whether folds add to their totals in place of starting them.
};

// One thread's values: where each one lies now, and the registers that most of them lie in.
struct Registers {
  std::byte** values;
  std::byte* memory;
};

class StripProgram {
 public:
  // `folded_capacity` and `full_capacity` bound the counts of any strip that will be run.
  StripProgram(const plan::StripCode& code, int64_t folded_capacity, int64_t full_capacity,
               bool is_tuned = true);
  // Makes it faster, if the constructor has only checked the code.
  void tune(const plan::StripCode& code);

  // How much of a thread's scratch `prepare` takes.
  int64_t scratch_bytes() const { return table_bytes() + register_bytes_; }
  // Sets up a thread's registers, with the values that are the same in every strip.
  Registers prepare(Frame& frame, int thread) const;
  void run_body(const Frame& frame, Registers registers, const Strip& strip) const {
    run(body_, frame, registers, strip);
  }
  // What follows the folds when they take several strips.
  void run_epilogue(const Frame& frame, Registers registers, const Strip& strip) const {
    run(epilogue_, frame, registers, strip);
  }

  // If the body does nothing but fold dense arrays where they lie, a strip needs no registers and
  // may be any part of a slab. Then this makes the folds ask for values `rows` further on.
  bool fold_in_place(int64_t rows);

  struct Total {
    const Fold* fold;
    int32_t value, start;
  };
  const std::vector<Total>& totals() const { return totals_; }
  double nanoseconds_an_element() const { return nanoseconds_; }

 private:
  using Level = plan::Level;
  enum class Kind {
    loop,
    read,
    point,
    write,
    fold,
    repeat,
    count,
    point_dense,
    prefetch,
    assemble,
    look_up,
    generated
  };

  struct Value {
    Level level;
    int64_t width, offset;
    const std::byte* constant = nullptr;
  };

  struct Instruction {
    Kind kind;
    Level level;
    int32_t result;
    int32_t operands[3] = {};
    LoopFunction loop = nullptr;
    const Fold* fold = nullptr;
    PlaneCopy copy = nullptr;
    int32_t array = 0;
    int32_t step_bytes = 0;   // From one position of a dense array to the next.
    int64_t ahead_bytes = 0;  // How far a fold prefetches.
  };

  struct Array {
    View view;
    Sequence sequence;
  };

  // A loop of machine code, and the values that are its inputs and then its outputs.
  struct Generated {
    std::shared_ptr<const native::Map> map;
    std::vector<int32_t> places;
  };

  class Joiner;

  int64_t table_bytes() const { return round_up(std::ssize(values_) * sizeof(std::byte*), 64); }
  std::vector<Instruction>& instructions(plan::Part part);
  Instruction load_value(const plan::StripCode& code, int32_t index);
  Instruction load_output(const plan::StripOutput& output);
  int32_t add_array(const View& view, const Value& value);
  void join_loops(const plan::StripCode& code);
  void add_prefetches();
  void shorten_addressing();
  void run(const std::vector<Instruction>& instructions, const Frame& frame, Registers registers,
           const Strip& strip) const;

  int64_t inner_;
  ByLevel sizes_, capacities_;
  int64_t register_bytes_;
  double nanoseconds_ = 0;
  std::vector<Value> values_;
  std::vector<Array> arrays_;
  std::vector<Assembly> assemblies_;
  std::vector<Generated> generated_;
  std::vector<Total> totals_;
  std::vector<Instruction> prologue_, body_, epilogue_;
};

}  // namespace hlite
