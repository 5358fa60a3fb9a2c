// Machine code against the interpreter, and the means to stop both.
#include <gtest/gtest.h>

#include <bit>
#include <deque>
#include <fstream>

#include "guarded.h"
#include "kernels/scalar/primitives.h"
#include "native/program.h"
#include "random_body.h"

namespace hlite::test {
namespace {

using Buffers = std::vector<Buffer>;

native::Kernels kernels(bool is_native) { return {kOwnKernels.find, is_native}; }

void run(const native::Program& program, Frame& frame) {
  const Guarded<std::byte> workspace(round_up(program.workspace_bytes(), 64));
  program.prepare(workspace.data(), frame);
  program.run(workspace.data());
}

Buffers outcome(uint64_t seed, bool is_native) {
  RandomBody body(seed);
  const native::Program program(std::move(body.code), kernels(is_native));
  EXPECT_EQ(program.is_native(), is_native);
  Frame frame;
  std::deque<Guarded<std::byte>> slots;
  for (const auto& buffer : body.slots)
    frame.slots.push_back(slots.emplace_back(buffer.bytes).data());
  run(program, frame);
  for (auto slot = slots.begin(); Buffer& buffer : body.slots) buffer.bytes = slot++->values();
  return std::move(body.slots);
}

TEST(NativeCode, GivesTheInterpretersBits) {
  if (!has_machine_code()) GTEST_SKIP() << "programs are interpreted here";
  for (const int64_t seed : fuzz_cases()) {
    const Buffers got = outcome(seed, true), wanted = outcome(seed, false);
    for (size_t slot = 0; slot < got.size(); ++slot) {
      ASSERT_TRUE(got[slot] == wanted[slot]) << "case " << seed << ", slot " << slot;
    }
  }
}

class EitherEngine : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && !has_machine_code()) GTEST_SKIP() << "programs are interpreted here";
  }
};

INSTANTIATE_TEST_SUITE_P(ScalarProgram, EitherEngine, testing::Bool());

TEST_P(EitherEngine, AnEndlessLoopCanBeStopped) {
  plan::ScalarCode code{1, {{0, 1, 1, 0}}, {}, {}, {}, {}, {}};
  code.statements.push_back(plan::Iterate{0, 0});
  const native::Program program(std::move(code), kernels(GetParam()));
  Frame frame;
  frame.begin_call(0.01, nullptr);
  EXPECT_THROW(run(program, frame), Timeout);
}

TEST_P(EitherEngine, TheFailureOfACalledStepPassesThrough) {
  struct Failing : Step {
    void run(Frame&) const override { throw ExecutionFailure("as asked"); }
  };
  std::vector<std::unique_ptr<Step>> steps;
  steps.push_back(std::make_unique<Failing>());
  plan::ScalarCode code{};
  code.statements.push_back(plan::Call{Block(std::move(steps))});
  Frame frame;
  EXPECT_THROW(run({std::move(code), kernels(GetParam())}, frame), ExecutionFailure);
}

// Counts trips in eight floats and in an integer, for long enough to look at the clock many times.
TEST_P(EitherEngine, LookingAtTheClockChangesNoValue) {
  constexpr int kTrips = 100'000;
  const std::vector<int64_t> floats = {4, 5, 6, 7, 8, 9, 10, 11},
                             sums = {13, 14, 15, 16, 17, 18, 19, 20};
  std::vector<int64_t> operands = floats;
  operands.resize(16, 1);
  plan::ScalarCode code{
      23,
      {{0, 4, 0, 0}, {1, 4, std::bit_cast<int32_t>(1.0f), 0}, {2, 4, 1, 0}, {3, 4, kTrips, 0}},
      {{Type::f32, 4, 8}, {Type::s32, 12, 1}},
      {},
      {View{Type::f32, {8}, {1}}},
      {},
      {}};
  code.statements.push_back(
      plan::Assign{{4, 5, 6, 7, 8, 9, 10, 11, 12}, std::vector<int64_t>(9, 0)});
  code.statements.push_back(plan::Iterate{22, 5});
  code.statements.push_back(plan::Compute{"add.f32", 13, 8, operands});
  code.statements.push_back(plan::Compute{"add.32", 21, 1, {12, 2}});
  code.statements.push_back(plan::Assign{floats, sums});
  code.statements.push_back(plan::Assign{{12}, {21}});
  code.statements.push_back(plan::Compute{"less.s32", 22, 1, {12, 3}});
  code.statements.push_back(
      plan::Access{true, 0, Type::f32, false, {}, floats, {0, 4, 8, 12, 16, 20, 24, 28}});
  const Guarded<float> totals(8);
  Frame frame;
  frame.slots = {reinterpret_cast<std::byte*>(totals.data())};
  run({std::move(code), kernels(GetParam())}, frame);
  EXPECT_EQ(totals.values(), std::vector<float>(8, kTrips));
}

// Its first few values fit 31 bits and are in range, which must not be taken for all of them.
TEST_P(EitherEngine, ACounterThatOutgrows32BitsIsStillClamped) {
  constexpr int64_t kFirst = INT32_MAX - 3;
  plan::ScalarCode code{
      8,
      {{0, 8, kFirst, 0}, {1, 8, -kFirst, 0}, {2, 8, 1, 0}, {3, 8, kFirst + 20, 0}},
      {{Type::s64, 4, 1}},
      {},
      {View{Type::s64, {4}, {1}}},
      {},
      {}};
  code.statements.push_back(plan::Assign{{4}, {0}});
  code.statements.push_back(plan::Iterate{7, 5});
  code.statements.push_back(plan::Compute{"add.64", 5, 1, {4, 1}});
  code.statements.push_back(plan::Access{true, 0, Type::s64, true, {{5, 3, 8}}, {5}, {0}});
  code.statements.push_back(plan::Compute{"add.64", 6, 1, {4, 2}});
  code.statements.push_back(plan::Assign{{4}, {6}});
  code.statements.push_back(plan::Compute{"not_equal.64", 7, 1, {4, 3}});
  const Guarded<int64_t> indices(4);
  Frame frame;
  frame.slots = {reinterpret_cast<std::byte*>(indices.data())};
  run({std::move(code), kernels(GetParam())}, frame);
  EXPECT_EQ(indices.values(), (std::vector<int64_t>{0, 1, 2, 19}));
}

// The lines of this process's map of memory that have these permissions, and no file.
int anonymous_mappings(const std::string& permissions) {
  std::ifstream map("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(map, line);) {
    count += line.find(" " + permissions + " ") != std::string::npos &&
             line.find_first_of("/[") == std::string::npos;
  }
  return count;
}

TEST(NativeCode, IsNeverWritableAndGoesWithItsProgram) {
  if (!has_machine_code() || anonymous_mappings("rw-p") == 0) GTEST_SKIP() << "nothing to see";
  const int before = anonymous_mappings("r-xp");
  {
    const native::Program program(RandomBody(0).code, kernels(true));
    EXPECT_EQ(anonymous_mappings("r-xp"), before + 1);
    EXPECT_EQ(anonymous_mappings("rwxp"), 0);
  }
  EXPECT_EQ(anonymous_mappings("r-xp"), before);
}

}  // namespace
}  // namespace hlite::test
