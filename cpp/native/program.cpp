#include "native/program.h"

#include <new>

#include "native/body.h"
#include "native/interpreter.h"

namespace hlite::native {

std::string native_code() { return ""; }

Program::Program(plan::ScalarCode code, const Kernels& kernels,
                 std::span<const plan::Port> parameters, std::span<const plan::Port> results) {
  Body body(std::move(code), kernels, parameters, results);
  has_calls_ = body.has_calls;
  port_offsets_ = body.port_offsets;
  shifted_ = body.shifted;
  nanoseconds_ = 8.0 * body.size();
  interpreter_ = std::make_unique<Interpreter>(std::move(body));
  workspace_bytes_ = interpreter_->workspace_bytes();
}

Program::~Program() = default;

void Program::prepare(std::byte* workspace, Frame& frame) const {
  new (workspace) WorkspaceHeader{frame.slots.data(), &frame};
  for (const auto& [offset, view] : shifted_) new (workspace + offset) std::byte*(frame.data(view));
}

void Program::prepare(std::byte* workspace, Context& context) const {
  new (workspace) WorkspaceHeader{nullptr, &context};
}

void Program::run(std::byte* workspace) const { interpreter_->run(workspace); }

}  // namespace hlite::native
