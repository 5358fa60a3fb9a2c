#include "kernels/scalar/function.h"

#include <algorithm>

#include "kernels/scalar/primitives.h"

namespace hlite {

ScalarFunction::ScalarFunction(plan::Function record) {
  require(record.code.outputs.empty() &&
              std::ranges::all_of(record.code.inputs,
                                  [](const View& x) { return x.constant && x.shift < 0; }),
          "a scalar function reads an array that is not constant");
  program_ = std::make_shared<native::Program>(std::move(record.code), kOwnKernels,
                                               record.parameters, record.results);
  require(!program_->has_calls(), "a scalar function calls a step");
  auto offset = program_->port_offsets().begin();
  for (const auto& port : record.parameters)
    parameters_.push_back({*offset++, width_of(port.type)});
  for (const auto& port : record.results) results_.push_back({*offset++, width_of(port.type)});
}

void ScalarFunction::require_signature(const std::vector<Type>& parameters,
                                       const std::vector<Type>& results) const {
  require(std::ranges::equal(parameters_, parameters, {}, &Port::width, width_of) &&
              std::ranges::equal(results_, results, {}, &Port::width, width_of),
          "a scalar function has the wrong signature");
}

ScalarCaller::ScalarCaller(const ScalarFunction& function, Context& context)
    : function_(function), workspace_(function.program_->workspace_bytes()) {
  function.program_->prepare(workspace_.data(), context);
}

}  // namespace hlite
