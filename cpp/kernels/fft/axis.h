// Fourier transforms along one axis of a dense array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/context.h"
#include "runtime/view.h"

namespace hlite::fft {

// The array is [outer, length, inner]. If `is_real`, `inner` is 1, the signal is real, and its
// spectrum holds the first length / 2 + 1 frequencies.
struct Axis {
  int64_t outer, length, inner;
  bool is_real, is_inverse;
};

// The inverse divides by the length. Of a real signal's spectrum, it ignores the imaginary parts
// that should be zero.
//
// Aliasing: `out` may be `in` unless the signal is real. Otherwise they do not overlap.
// Empty:    no size is 0.
// Numerics: no line of the array affects another. For one ISA, the thread count never changes the
//           result.
// Threads:  uses the context's scratch for each thread, but not its shared scratch.
class AxisTransform {
 public:
  virtual ~AxisTransform() = default;
  virtual void run(Context& context, std::byte* out, const std::byte* in) const = 0;
};

// Makes the tables of the method that it estimates to be fastest. `type` is f32 or f64.
std::unique_ptr<const AxisTransform> plan_axis(Type type, Axis axis);

}  // namespace hlite::fft
