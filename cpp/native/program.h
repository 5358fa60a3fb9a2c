// A scalar program that is ready to run: as machine code if it can be, and else interpreted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "native/pages.h"
#include "native/primitive.h"
#include "plan/scalar.h"

namespace hlite::native {

class Interpreter;
struct Body;

// Immutable, so any number of threads may run it, each in a workspace of its own.
class Program {
 public:
  // Throws InvalidPlan.
  Program(plan::ScalarCode code, const Kernels& kernels,
          std::span<const plan::Port> parameters = {}, std::span<const plan::Port> results = {});
  ~Program();

  int64_t workspace_bytes() const { return workspace_bytes_; }
  bool is_native() const { return pages_ != nullptr; }
  bool has_calls() const { return has_calls_; }
  // Where in the workspace each parameter is, and after them each result.
  const std::vector<int64_t>& port_offsets() const { return port_offsets_; }
  // A rough cost of running each statement once.
  double nanoseconds() const { return nanoseconds_; }

  // Readies a workspace, which is aligned to 64, for any number of runs.
  void prepare(std::byte* workspace, Frame& frame) const;
  // The same, if the program has no calls, and its arrays are constants with no shift.
  void prepare(std::byte* workspace, Context& context) const;

  // Throws what Context::check_stop and the called steps throw.
  void run(std::byte* workspace) const {
    if (!pages_ || reinterpret_cast<int (*)(std::byte*)>(pages_.get())(workspace))
      finish(workspace);
  }

 private:
  // Interprets the program, or throws what stopped its machine code.
  void finish(std::byte* workspace) const;

  Pages pages_;
  int64_t workspace_bytes_ = 0;
  bool has_calls_ = false;
  double nanoseconds_ = 0;
  std::vector<int64_t> port_offsets_;
  std::vector<std::pair<int64_t, View>> shifted_;
  std::unique_ptr<const Body> body_;  // Kept for the interpreter, and for the steps that it calls.
  std::unique_ptr<const Interpreter> interpreter_;
};

}  // namespace hlite::native
