// Comparators and combiners as scalar programs, for kernels that match no faster pattern.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "native/element.h"
#include "native/program.h"
#include "plan/scalar.h"
#include "runtime/context.h"
#include "runtime/view.h"

namespace hlite {

// A function from scalars to scalars. Immutable.
class ScalarFunction {
 public:
  explicit ScalarFunction(plan::Function record);

  // Throws InvalidPlan unless the function takes and gives values as wide as these types.
  void require_signature(const std::vector<Type>& parameters,
                         const std::vector<Type>& results) const;

  // A rough cost of one call, for parallel_for.
  double nanoseconds() const { return program_->nanoseconds(); }

 private:
  friend class ScalarCaller;

  struct Port {
    int64_t offset, width;  // In bytes, into the workspace.
  };

  std::shared_ptr<const native::Program> program_;
  std::vector<Port> parameters_, results_;
};

// One thread's workspace for a function. Making one allocates, so make one a range of work.
//
// A parameter keeps its value until it is set again, and a result until the next call. No result
// shares its place with a parameter, so `set(i, result(j))` is safe in any order.
class ScalarCaller {
 public:
  ScalarCaller(const ScalarFunction& function, Context& context);

  void set(int64_t parameter, const void* value) {
    const auto [offset, width] = function_.parameters_[parameter];
    copy_element(workspace_.data() + offset, value, width);
  }

  // Throws what Context::check_stop throws, if the function has loops.
  void call() { function_.program_->run(workspace_.data()); }

  const std::byte* result(int64_t index) const {
    return workspace_.data() + function_.results_[index].offset;
  }
  void get(int64_t index, void* value) const {
    copy_element(value, result(index), function_.results_[index].width);
  }

  // Calls a function whose result is one pred.
  bool test() {
    call();
    return *result(0) != std::byte{0};
  }

 private:
  const ScalarFunction& function_;
  Memory workspace_;
};

}  // namespace hlite
