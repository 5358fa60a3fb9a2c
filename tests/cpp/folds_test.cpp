#include "kernels/fusion/folds.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "guarded.h"

namespace hlite::test {
namespace {

// Values are small whole numbers, so that every order of combining gives the same total.
template <class T, class Total, class Combine>
void check_fold(const char* name, Total start, Combine combine) {
  std::mt19937 random(2);
  for (const int64_t folded : {1, 2, 3, 7, 8, 17, 64, 203}) {
    for (const int64_t inner : {1, 2, 5, 16, 71}) {
      const int64_t outer = 1 + random() % 19;
      Guarded<T> values(outer * folded * inner);
      Guarded<Total> totals(outer * inner);
      for (int64_t at = 0; at < values.size(); ++at) {
        values[at] = static_cast<T>(static_cast<int>(random() % 2001) - 1000);
      }
      find_fold(name).function(totals.data(), values.data(), &start, {outer, folded, inner}, 0);
      find_fold(name).function(totals.data(), values.data(), nullptr, {outer, folded, inner}, 0);
      for (int64_t at = 0; at < totals.size(); ++at) {
        Total expected = start;
        for (int64_t row = 0; row < 2 * folded; ++row) {
          expected =
              combine(expected, values[(at / inner * folded + row % folded) * inner + at % inner]);
        }
        ASSERT_EQ(totals[at], expected) << name << " of " << outer << "x" << folded << "x" << inner;
      }
    }
  }
}

TEST(Folds, MatchPlainLoops) {
  const auto add = [](auto a, auto b) { return a + b; };
  const auto larger = [](auto a, auto b) { return std::max(a, b); };
  const auto smaller = [](auto a, auto b) { return std::min(a, b); };
  check_fold<float, double>("add.f32", 0, add);
  check_fold<double, double>("add.f64", 0, add);
  check_fold<uint32_t, uint32_t>("add.u32", 0, add);
  check_fold<uint64_t, uint64_t>("multiply.u64", 1, [](auto a, auto b) { return a * b; });
  check_fold<uint32_t, uint32_t>("or.u32", 0, [](auto a, auto b) { return a | b; });
  check_fold<float, float>("maximum.f32", -5, larger);
  check_fold<double, double>("minimum.f64", 900, smaller);
  check_fold<uint8_t, uint8_t>("maximum.u8", 9, larger);
  check_fold<uint8_t, uint8_t>("minimum.u8", 200, smaller);
  check_fold<int32_t, int32_t>("minimum.s32", 900, smaller);
  check_fold<uint64_t, uint64_t>("maximum.u64", 0, larger);
}

TEST(Folds, MaximumKeepsNaNAndPrefersPositiveZeroInEveryPosition) {
  const float start = -std::numeric_limits<float>::infinity();
  for (int64_t at = 0; at < 83; ++at) {
    std::vector<float> values(83, -0.0F);
    float total;
    values[at] = 0;
    find_fold("maximum.f32").function(&total, values.data(), &start, {1, 83, 1}, 0);
    EXPECT_FALSE(std::signbit(total)) << at;
    for (const float other : {-0.0F, 3.0F, start}) {
      values.assign(83, other);
      values[at] = std::nanf("");
      find_fold("maximum.f32").function(&total, values.data(), &start, {1, 83, 1}, 0);
      EXPECT_TRUE(std::isnan(total)) << at;
    }
  }
}

}  // namespace
}  // namespace hlite::test
