// Transforms of any length, one in each lane of a vector.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/fft/chirp.h"
#include "kernels/fft/passes.h"

namespace hlite::fft {

// As cycles_of_passes.
double cycles_in_lanes(int64_t length);

// Like `Passes`, which it uses directly or for a convolution.
template <class T>
class Lanes {
 public:
  using Number = Split<Vec<T>>;

  explicit Lanes(int64_t length);

  const int32_t* positions() const { return chirp_ ? in_order_.data() : passes_.positions(); }
  // How many numbers `run` uses after those that it transforms.
  int64_t work_size() const { return chirp_ ? 2 * passes_.length() : 0; }

  void run(Number* data, bool is_inverse) const {
    chirp_ ? convolve(data, is_inverse) : passes_.run(data, is_inverse);
  }

 private:
  void convolve(Number* data, bool is_inverse) const;

  Passes<T> passes_;
  std::optional<Chirp<T>> chirp_;
  std::vector<int32_t> in_order_;
};

}  // namespace hlite::fft
