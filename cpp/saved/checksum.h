// CRC-32, as zlib computes it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace hlite {

// Row `n` gives the remainder of a byte that `n` zero bytes follow.
inline constexpr auto kRemainders = [] {
  std::array<std::array<uint32_t, 256>, 8> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& row : table) {
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder & 1) * 0xedb88320u;
      row[byte] = remainder;
    }
  }
  return table;
}();

inline uint32_t checksum_of(std::span<const std::byte> bytes) {
  uint32_t remainder = ~0u;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    uint64_t word;
    std::memcpy(&word, bytes.data(), 8);
    word ^= remainder;
    remainder = 0;
#pragma GCC unroll 8
    for (int at = 0; at < 8; ++at) remainder ^= kRemainders[7 - at][word >> 8 * at & 255];
  }
  for (const std::byte byte : bytes) {
    remainder = remainder >> 8 ^ kRemainders[0][(remainder ^ static_cast<uint8_t>(byte)) & 255];
  }
  return ~remainder;
}

}  // namespace hlite
