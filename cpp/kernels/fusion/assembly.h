// An array that lies in pieces, such as a roll or a pad, taken as the flat sequence of its
// elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/plane.h"
#include "plan/fusion.h"
#include "runtime/step.h"

namespace hlite {

class Assembly {
 public:
  // Throws InvalidPlan unless it has `size` elements of `width` bytes, and holds all its pieces.
  Assembly(const plan::Assembly& record, int64_t size, int64_t width);

  // Returns `count` elements from `position` on, in C order: in place if they lie side by side in
  // one piece, else in `spare`.
  std::byte* read(const Frame& frame, int64_t position, int64_t count, std::byte* spare) const;

 private:
  struct Piece {
    View view;
    std::vector<int64_t> corner;
    PlaneCopy copy;
  };

  // Whether the piece meets a plane of the last two axes, and if so how far into the piece it is.
  bool meets(const Piece& piece, int64_t plane, int64_t& offset) const;

  std::vector<int64_t> dims_;
  std::vector<Piece> pieces_;
  int64_t width_;
};

}  // namespace hlite
