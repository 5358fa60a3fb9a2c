// Roots of unity, and the tables that transforms keep them in.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "runtime/memory.h"

namespace hlite::fft {

// Takes time and memory in proportion to the square root of `order`, and a few nanoseconds a root.
// Roots have an error of little over half an ULP, and the symmetries of the circle hold exactly.
class Roots {
 public:
  explicit Roots(int64_t order);

  // exp(-2 pi i power / order), where 0 <= power < order.
  std::complex<double> operator()(int64_t power) const;

 private:
  struct Coarse {
    std::complex<double> rounded, rest;
  };

  int64_t order_;
  int fine_bits_;
  std::vector<Coarse> coarse_;
  std::vector<std::complex<double>> fine_less_one_;
};

// Uninitialised. Unlike a std::vector, it counts against a limit on memory.
template <class T>
class Table {
 public:
  Table() = default;
  explicit Table(int64_t size) : memory_(size * sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(memory_.data()); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  Memory memory_;
};

}  // namespace hlite::fft
