// The step that turns the start indices of a dynamic slice into the shift of a view, in bytes.
#include <algorithm>

#include "plan/memory.h"
#include "runtime/indices.h"

namespace hlite {
namespace {

class Locate : public Step {
 public:
  // It tells the reader how far the shift may reach.
  explicit Locate(PlanReader& reader) : sum_(plan::Locate::read(reader)) {
    int64_t lowest = 0, highest = 0;
    for (const plan::Term& term : sum_.terms) {
      require_index(term.index);
      require(term.lowest <= term.highest, "a start index has no valid value");
      const int64_t first = checked_multiply(term.lowest, term.stride_bytes);
      const int64_t last = checked_multiply(term.highest, term.stride_bytes);
      lowest = checked_add(lowest, std::min(first, last));
      highest = checked_add(highest, std::max(first, last));
    }
    reader.note_shift(sum_.shift, lowest, highest);
  }

  void run(Frame& frame) const override {
    int64_t shift = 0;
    for (const plan::Term& term : sum_.terms) {
      const int64_t index = load_index(term.index.type, frame.data(term.index));
      shift += std::clamp(index, term.lowest, term.highest) * term.stride_bytes;
    }
    *frame.data<int64_t>(sum_.shift) = shift;
  }

 private:
  plan::Locate sum_;
};

const bool registered = register_step(
    plan::Locate::kName,
    [](PlanReader& reader) -> std::unique_ptr<Step> { return std::make_unique<Locate>(reader); });

}  // namespace
}  // namespace hlite
