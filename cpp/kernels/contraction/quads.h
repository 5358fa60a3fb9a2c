// The instructions that add four products of bytes to each 32-bit lane: VNNI, and Arm's `sdot`.
// They are in assembly, since no instruction set that kernels are compiled for promises them.
#pragma once

#include <cstdint>

#include "simd/vec.h"

#if defined(__AVX2__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace hlite {

// Bytes of `lhs` are signed. Those of `rhs` are too on Arm, and elsewhere they are unsigned: a
// signed byte is stored with this added.
#if defined(__aarch64__)
inline constexpr uint8_t kQuadOffset = 0;
#else
inline constexpr uint8_t kQuadOffset = 128;
#endif

#if defined(__AVX2__) || defined(__aarch64__) || HLITE_VECTOR_BYTES == 64
#define HLITE_HAS_QUADS

inline bool has_quad_products() {
#if defined(__AVX512F__)
  return __builtin_cpu_supports("avx512vnni");
#elif defined(__AVX2__)
  static const bool has_vnni = [] {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && a >= 1 &&
           __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & bit_AVXVNNI);
  }();
  return has_vnni;
#elif defined(__aarch64__) && defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__aarch64__) && !defined(__ARM_FEATURE_DOTPROD)
  return false;
#else
  return true;
#endif
}

HLITE_INLINE Vec<uint32_t> add_quad_products(Vec<uint32_t> sum, Vec<uint32_t> lhs,
                                             Vec<uint32_t> rhs) {
#if defined(__AVX512F__)
  asm("vpdpbusd %1, %2, %0" : "+v"(sum) : "v"(lhs), "v"(rhs));
#elif defined(__AVX2__)
  asm("%{vex%} vpdpbusd %1, %2, %0" : "+x"(sum) : "x"(lhs), "x"(rhs));
#elif defined(__ARM_FEATURE_DOTPROD)
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(lhs), "w"(rhs));
#elif defined(__aarch64__)
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(lhs), "w"(rhs));
#else  // The tests' wide vectors do as VNNI does.
  for (int shift = 0; shift < 32; shift += 8) {
    sum += (Vec<uint32_t>)((Vec<int32_t>)(lhs << shift) >> 24) * (rhs << shift >> 24);
  }
#endif
  return sum;
}
#endif

}  // namespace hlite
