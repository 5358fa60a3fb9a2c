// Loading and running a plan with no Python, as a C library would.
#include "runtime/executable.h"

#include <gtest/gtest.h>

#include <array>
#include <deque>

#include "plans.h"

namespace hlite::test {
namespace {

using Words = std::vector<int64_t>;
using Floats = std::array<float, 2>;

constexpr int64_t kF32 = static_cast<int64_t>(Type::f32), kDims[] = {2};
enum Name : int64_t { kRepeat, kDot, kCopy, kHost, kReport };

Words joined(const std::vector<Words>& parts) {
  Words words;
  for (const Words& part : parts) words.insert(words.end(), part.begin(), part.end());
  return words;
}

// An f32 view at the start of a slot, with no shift.
Words view(int64_t slot, const Words& dims = {2}, const Words& strides = {1}) {
  return joined({{kF32, slot, 0, -1, std::ssize(dims)}, dims, strides});
}

// Takes a donated x and a y, both f32[2]. Sets x = matrix x, `trips` times, calls "report" on x to
// fill a new array, and returns that and x.
Words fibonacci_plan(int64_t trips) {
  constexpr int64_t kArena = 0, kX = 1, kFirstResult = 3, kMatrix = -1;
  const Words array = {kF32, 1, 2};
  const Words signature = joined({{8},
                                  {2},
                                  array,
                                  {true},
                                  array,
                                  {false},  // Arena, parameters.
                                  {2},
                                  array,
                                  {false},
                                  array,
                                  {true, 0}});  // Results, homes.
  const Words dot = joined(
      {{kDot}, view(kArena), view(kMatrix, {2, 2}, {2, 1}), view(kX, {2, 2}, {0, 1}), {false}});
  const Words copy = joined({{kCopy}, view(kX), view(kArena)});
  const Words host = joined({{kHost, kReport, 1}, view(kX), {1}, view(kFirstResult)});
  return joined({start_plan({"Repeat", "Dot", "Copy", "Host", "report"}),
                 signature,
                 {2, kRepeat, trips, 2},
                 dot,
                 copy,
                 host});
}

Executable load(const Words& words, RunOptions options = {}) {
  static constexpr float kMatrix[] = {0, 1, 1, 1};
  return Executable({words, {std::as_bytes(std::span(kMatrix))}}, options);
}

Argument lend(Floats& values, bool is_writable = true) {
  return {Type::f32, kDims, reinterpret_cast<std::byte*>(values.data()), is_writable};
}

// Its one import negates.
struct Caller final : Client {
  std::byte* new_result(int64_t, int64_t bytes) override {
    EXPECT_EQ(bytes, 8);
    return reinterpret_cast<std::byte*>(fresh.emplace_back().data());
  }
  void result_is_argument(int64_t result, int64_t argument) override {
    homes.emplace_back(result, argument);
  }
  void call_import(int64_t, std::span<const View> inputs, std::span<const View> outputs,
                   const Frame& frame) override {
    for (int i = 0; i < 2; ++i) frame.data<float>(outputs[0])[i] = -frame.data<float>(inputs[0])[i];
  }

  std::deque<Floats> fresh;
  std::vector<std::pair<int64_t, int64_t>> homes;
};

TEST(Executable, RunsAPlanInItsDonatedArgument) {
  const Executable executable = load(fibonacci_plan(10));
  EXPECT_EQ(executable.imports(), std::vector<std::string>{"report"});
  EXPECT_EQ(executable.signature().results[1].home, 0);

  Floats x = {0, 1}, y = {};
  Caller caller;
  executable.run(std::array{lend(x), lend(y)}, caller);
  EXPECT_EQ(x, (Floats{55, 89}));
  EXPECT_EQ(caller.fresh, (std::deque<Floats>{{-55, -89}}));
  EXPECT_EQ(caller.homes, (decltype(caller.homes){{1, 0}}));
}

TEST(Executable, CopiesADonatedArgumentThatIsReadOnlyOrShared) {
  const Executable executable = load(fibonacci_plan(10));
  Floats x = {0, 1}, y = {};
  for (const auto& arguments : {std::array{lend(x, false), lend(y)}, {lend(x), lend(x)}}) {
    Caller caller;
    executable.run(arguments, caller);
    EXPECT_EQ(x, (Floats{0, 1}));
    EXPECT_EQ(caller.fresh, (std::deque<Floats>{{-55, -89}, {55, 89}}));
  }
}

TEST(Executable, SaysWhenSuchACopyFindsNoMemory) {
  struct Full final : Client {
    std::byte* new_result(int64_t result, int64_t) override {
      return result == 0 ? nullptr : throw std::bad_alloc();
    }
    void result_is_argument(int64_t, int64_t) override {}
  } client;
  Floats x = {}, y = {};
  const std::array arguments{lend(x, false), lend(y)};
  EXPECT_THROW(load(fibonacci_plan(1)).run(arguments, client), std::length_error);
}

TEST(Executable, RefusesArgumentsThatDoNotFit) {
  const Executable executable = load(fibonacci_plan(1));
  Floats x = {}, y = {};
  Argument integers = lend(y), scalar = lend(y), misaligned = lend(y);
  integers.type = Type::s32;
  scalar.dims = {};
  ++misaligned.data;
  Caller caller;
  EXPECT_THROW(executable.run(std::array{lend(x)}, caller), std::invalid_argument);
  for (const Argument& wrong : {integers, scalar, misaligned}) {
    EXPECT_THROW(executable.run(std::array{lend(x), wrong}, caller), std::invalid_argument);
  }
}

TEST(Executable, StopsAtItsTimeout) {
  Floats x = {}, y = {};
  Caller caller;
  const Executable executable = load(fibonacci_plan(int64_t{1} << 60), {.timeout_seconds = 0.01});
  EXPECT_THROW(executable.run(std::array{lend(x), lend(y)}, caller), Timeout);
}

TEST(Executable, RefusesAPlanThatIsCutShort) {
  Words words = fibonacci_plan(1);
  while (!words.empty()) {
    words.pop_back();
    EXPECT_THROW(load(words), InvalidPlan) << words.size();
  }
}

}  // namespace
}  // namespace hlite::test
