// The values of a body while it is lowered, and the primitives that are computed in registers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "native/arithmetic.h"
#include "native/packer.h"

namespace hlite::native {

// A complex number's parts are apart, so that a vector holds real parts alone or imaginary ones.
struct Value {
  Element first, second = {};

  bool is_split() const { return second.source != kNone; }
};

using Values = std::vector<Value>;

// Fewer elements are computed one by one, since shuffling them would cost more than it saves.
inline constexpr int kFewestInVectors = 4;

class Computer {
 public:
  Computer(Graph& graph, Packer& packer) : graph_(graph), packer_(packer) {}

  // Nothing, if the primitive is one to call. `width` is that of the last operand.
  std::optional<Values> compute(const Meaning& meaning, std::span<const Values> operands,
                                int width);

  // The values as single elements.
  Elements whole(std::span<const Value> values);
  // The first or the second halves of their bits.
  Elements part(std::span<const Value> values, int which);

 private:
  Element united(const Value& value);
  Elements apply(const Meaning& meaning, std::span<const Elements> operands);
  Elements apply(Operation operation, Lane lane, Elements a, Elements b = {});
  std::optional<Values> on_complex(const Meaning& meaning, std::span<const Values> operands);
  std::optional<Elements> on_masks(const Meaning& meaning, std::span<const Elements> operands);
  Elements select(const Elements& preds, const Elements& a, const Elements& b, int width);
  Elements low_words(const Elements& elements);
  // The width of the masks that hold these preds, or 0 if they are best left as they are.
  int mask_width(std::span<const Elements> operands) const;

  Graph& graph_;
  Packer& packer_;
};

Values joined(const Elements& firsts, const Elements& seconds = {});

}  // namespace hlite::native
