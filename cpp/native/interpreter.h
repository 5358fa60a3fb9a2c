// Runs a body a statement at a time, by the kernels' own loops. Machine code must agree with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "native/body.h"

namespace hlite::native {

class Interpreter {
 public:
  // The body must outlive it.
  explicit Interpreter(const Body& body);

  int64_t workspace_bytes() const { return staging_ + staging_bytes_; }
  void run(std::byte* workspace) const;

 private:
  class Run;

  const Body& body_;
  std::vector<int64_t> offsets_;  // Of each value, in the workspace.
  // Where a statement lines its operands up.
  int64_t staging_ = 0, staging_bytes_ = 0;
};

}  // namespace hlite::native
