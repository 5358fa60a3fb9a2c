// Decodes and checks the words of a plan, which python/hlite/plan/schema/ describes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/errors.h"
#include "runtime/step.h"
#include "runtime/view.h"

namespace hlite {

// All of a plan. Its constants outlive whatever is loaded from it, and its words need not.
struct PlanSource {
  std::span<const int64_t> words;
  std::vector<std::span<const std::byte>> constants;
};

// Where the arrays of a plan are, its constants too.
enum class Place { host, device };

// A buffer that each call provides.
struct Slot {
  int64_t bytes;
  bool is_writable;
};

// Every method throws InvalidPlan. Each record's `read` calls them in the order of its fields.
class PlanReader {
 public:
  // Reads the version and the table of names.
  explicit PlanReader(const PlanSource& source, Place place = Place::host);
  ~PlanReader();

  // Comes before any view.
  void set_slots(std::vector<Slot> slots);
  // Says that a step leaves a value from `lowest` to `highest` in `shift`. Later views that have
  // this shift must allow for all of those.
  void note_shift(const View& shift, int64_t lowest, int64_t highest);
  // The name of each function that was imported so far.
  const std::vector<std::string>& imports() const;
  bool at_end() const { return words_.empty(); }

  int64_t integer() {
    require(!words_.empty(), "the plan ends early");
    const int64_t word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }
  // An integer in [0, limit).
  int64_t index(int64_t limit) {
    const int64_t value = integer();
    require(value >= 0 && value < limit, "an index is out of range");
    return value;
  }
  int64_t natural() { return index(INT64_MAX); }
  bool flag() { return index(2); }
  const std::string& name();
  // A position in `imports`.
  int64_t imported();
  Type type();

  // A view whose every element is aligned and lies inside its buffer, for any shift.
  View view();
  // The schema says what more these promise.
  View output();
  View separate();
  View host_input();
  View host_output();

  Block block();

  template <class Read>
  auto list(Read read) {
    const int64_t length = index(std::ssize(words_));
    std::vector<decltype(read())> values;
    values.reserve(std::min(length, kLongestReserved));
    while (std::ssize(values) < length) values.push_back(read());
    return values;
  }
  template <class Read>
  auto optional(Read read) {
    return flag() ? std::optional(read()) : std::nullopt;
  }
  template <class... Records>
  std::variant<Records...> variant() {
    using Any = std::variant<Records...>;
    constexpr Any (*kReads[])(PlanReader&) = {
        [](PlanReader& reader) -> Any { return Records::read(reader); }...};
    return kReads[index(sizeof...(Records))](*this);
  }

 private:
  // Nested lists that all claim to be long must not take memory for it.
  static constexpr int64_t kLongestReserved = 1024;

  struct State;
  enum class Use { read, write, write_alone };

  void read_names();
  View read_view(Use use);
  View for_host(View view) const;

  std::span<const int64_t> words_;  // Those still to be read.
  std::unique_ptr<State> state_;
};

using StepFactory = std::unique_ptr<Step> (*)(PlanReader&);
bool register_step(const char* name, StepFactory factory);

// At namespace scope: `const bool registered = register_step<DotStep, plan::Dot>();`
template <class StepType, class Record>
bool register_step() {
  return register_step(Record::kName, [](PlanReader& reader) -> std::unique_ptr<Step> {
    return std::make_unique<StepType>(Record::read(reader));
  });
}

// Arithmetic on sizes that throws InvalidPlan in place of overflowing.
int64_t checked_add(int64_t lhs, int64_t rhs);
int64_t checked_multiply(int64_t lhs, int64_t rhs);

}  // namespace hlite
