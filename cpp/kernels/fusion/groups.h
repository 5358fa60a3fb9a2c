// A whole fusion as one generated loop, where strips would spend their time moving elements: its
// last axes are short, or its arrays are strided. The loop takes a group of elements, such as a
// pixel or a small matrix, in each lane or few lanes, and shuffles them in registers.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/fusion/sequence.h"
#include "native/map.h"
#include "plan/fusion.h"
#include "runtime/step.h"

namespace hlite {

class Groups final : public Step {
 public:
  // Generating the loop takes up to a few hundred microseconds.
  static constexpr int64_t kFewestElements = 4096;

  // Null if the code does not suit. It is what StripProgram accepts, and gives the same bits.
  static std::unique_ptr<const Groups> of(const plan::StripCode& code,
                                          double nanoseconds_an_element);

  void run(Frame& frame) const override;

 private:
  // The view has the first element of each group.
  struct Array {
    View view;
    Sequence sequence;
  };

  class Writer;

  std::shared_ptr<const native::Map> map_;
  std::vector<Array> arrays_;
  // Every array has even steps for `period_` groups at a time. Those are cut into pieces.
  int64_t period_, piece_length_, pieces_a_period_, piece_count_;
  double piece_nanoseconds_;
};

}  // namespace hlite
