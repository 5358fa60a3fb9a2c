#include "kernels/copy.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "guarded.h"

namespace hlite::test {
namespace {

// Strides of a dense array whose axes lie in memory in a random order.
std::vector<int64_t> shuffled_strides(const std::vector<int64_t>& dims, std::mt19937& random) {
  std::vector<int64_t> order(dims.size()), strides(dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  int64_t stride = 1;
  for (const int64_t axis : order) strides[axis] = std::exchange(stride, stride * dims[axis]);
  return strides;
}

TEST(StridedCopy, MatchesAPlainLoopOnTransposesBroadcastsAndReversals) {
  constexpr int64_t kLengths[] = {1, 2, 3, 4, 16, 17, 67, 131};
  std::mt19937 random(1);
  Context context(3);
  for (int trial = 0; trial < 900; ++trial) {
    const int64_t width = 1 << trial % 5;
    std::vector<int64_t> dims(random() % 4);
    int64_t size = 1;
    for (int64_t& dim : dims) size *= dim = kLengths[random() % (size > 1000 ? 5 : 8)];
    const auto target_strides = shuffled_strides(dims, random);
    auto source_strides = shuffled_strides(dims, random);
    int64_t first = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (random() % 5 == 0) source_strides[axis] = 0;
      if (random() % 5 == 0) {
        first += (dims[axis] - 1) * source_strides[axis];
        source_strides[axis] *= -1;
      }
    }
    Guarded<std::byte> source(size * width), target(size * width);
    for (int64_t at = 0; at < source.size(); ++at) source[at] = static_cast<std::byte>(random());

    StridedCopy(width, dims, target_strides, source_strides)
        .run(context, target.data(), source.data() + first * width);

    for (int64_t flat = 0; flat < size; ++flat) {
      int64_t to = 0, from = first, rest = flat;
      for (size_t axis = 0; axis < dims.size(); rest /= dims[axis++]) {
        to += rest % dims[axis] * target_strides[axis];
        from += rest % dims[axis] * source_strides[axis];
      }
      ASSERT_EQ(std::memcmp(&target[to * width], &source[from * width], width), 0)
          << "trial " << trial;
    }
  }
}

TEST(StridedCopy, ShufflesPixelsWithinTheirArray) {
  std::mt19937 random(2);
  Context context(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const auto pick = [&](int64_t low, int64_t high) -> int64_t {
      return low + random() % (high - low + 1);
    };
    const int64_t width = pick(1, 2), rows = pick(60, 99), columns = pick(2, 8);
    const int64_t row_step = pick(-9, 9), column_step = pick(-2, 2);
    const int64_t down = (rows - 1) * row_step, across = (columns - 1) * column_step;
    const int64_t first = -std::min<int64_t>(down, 0) - std::min<int64_t>(across, 0);
    // On the heap, where the sanitizers see a read before the start too.
    std::vector<std::byte> source((std::abs(down) + std::abs(across) + 1) * width);
    for (std::byte& each : source) each = static_cast<std::byte>(random());
    Guarded<std::byte> target(rows * columns * width);

    StridedCopy(width, {rows, columns}, {columns, 1}, {row_step, column_step})
        .run(context, target.data(), source.data() + first * width);

    for (int64_t to = 0; to < rows * columns; ++to) {
      const int64_t from = first + to / columns * row_step + to % columns * column_step;
      ASSERT_EQ(std::memcmp(&target[to * width], &source[from * width], width), 0)
          << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace hlite::test
