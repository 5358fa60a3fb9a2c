// Copies between dense arrays and those that NumPy or a sharding has given other strides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hlite::pjrt {

// Strides are in bytes here.
using Strides = std::vector<int64_t>;

Strides dense_strides(std::span<const int64_t> dims, int64_t width);

// Whether the elements lie in C order, with no gaps.
bool is_dense(std::span<const int64_t> dims, std::span<const int64_t> strides, int64_t width);

// Neither array need be aligned. They do not overlap.
void copy_strided(std::span<const int64_t> dims, int64_t width, std::byte* target,
                  std::span<const int64_t> target_strides, const std::byte* source,
                  std::span<const int64_t> source_strides);

}  // namespace hlite::pjrt
