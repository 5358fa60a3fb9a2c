#include "native/program.h"

#include <new>

#include "native/body.h"
#include "native/generator.h"
#include "native/interpreter.h"
#include "native/machine.h"

namespace hlite::native {

Program::Program(plan::ScalarCode code, const Kernels& kernels,
                 std::span<const plan::Port> parameters, std::span<const plan::Port> results)
    : body_(std::make_unique<Body>(std::move(code), kernels, parameters, results)) {
  has_calls_ = body_->has_calls;
  port_offsets_ = body_->port_offsets;
  shifted_ = body_->shifted;
  if (const Target* target = kernels.suit_machine_code ? own_target() : nullptr) {
    const Generated generated = generate(*body_, *target);
    pages_ = executable_copy(generated.code.bytes);
    workspace_bytes_ = generated.workspace_bytes;
    nanoseconds_ = 3 + 0.5 * generated.instruction_count;
  }
  if (!pages_) {
    interpreter_ = std::make_unique<Interpreter>(*body_);
    workspace_bytes_ = interpreter_->workspace_bytes();
    nanoseconds_ = 8.0 * body_->size();
  } else if (!has_calls_) {
    body_.reset();
  }
}

Program::~Program() = default;

void Program::prepare(std::byte* workspace, Frame& frame) const {
  new (workspace) WorkspaceHeader{frame.slots.data(), &frame};
  for (const auto& [offset, view] : shifted_) new (workspace + offset) std::byte*(frame.data(view));
}

void Program::prepare(std::byte* workspace, Context& context) const {
  new (workspace) WorkspaceHeader{nullptr, &context};
}

void Program::finish(std::byte* workspace) const {
  if (pages_) throw_failure();
  interpreter_->run(workspace);
}

}  // namespace hlite::native
