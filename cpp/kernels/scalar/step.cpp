// The step that runs a scalar program.
#include "kernels/scalar/primitives.h"
#include "native/program.h"

namespace hlite {
namespace {

class ScalarStep : public Step {
 public:
  explicit ScalarStep(plan::ScalarLoop record) : program_(std::move(record.code), kOwnKernels) {}

  void run(Frame& frame) const override {
    if (program_.has_calls()) [[unlikely]] {  // The called steps have the scratch.
      run_in(Memory(program_.workspace_bytes()).data(), frame);
    } else {
      run_in(frame.scratch(0, program_.workspace_bytes()), frame);
    }
  }

 private:
  void run_in(std::byte* workspace, Frame& frame) const {
    program_.prepare(workspace, frame);
    program_.run(workspace);
  }

  native::Program program_;
};

const bool registered = register_step<ScalarStep, plan::ScalarLoop>();

}  // namespace
}  // namespace hlite
