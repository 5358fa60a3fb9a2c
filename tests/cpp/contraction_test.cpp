#include "kernels/contraction/contraction.h"

#include <gtest/gtest.h>

#include <bit>

#include "kernels/contraction/narrow.h"
#include "strided.h"

namespace hlite::test {
namespace {

struct Sizes {
  Index batch, rows, columns, depth;
};

Index concatenated(std::initializer_list<Index> parts) {
  Index all;
  for (const Index& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// The offset of every index, in C order.
Index offsets(const ContractionAxes& axes, Side side) {
  Index all{0};
  for (const ContractionAxis& axis : axes) {
    Index longer;
    for (const int64_t outer : all) {
      for (int64_t at = 0; at < axis.length; ++at) longer.push_back(outer + at * (axis.*side));
    }
    all = longer;
  }
  return all;
}

template <class T>
std::byte* bytes(const Guarded<T>& array) {
  return reinterpret_cast<std::byte*>(array.data());
}

void run(const Contraction& contraction, int threads, Operands operands) {
  Context context(threads);
  const Guarded<std::byte> workspace(contraction.workspace_bytes());
  contraction.run(context, operands, workspace.data());
}

void check(Type type, const Sizes& sizes, std::mt19937& random) {
  const Strided out(type, concatenated({sizes.batch, sizes.rows, sizes.columns}), random),
      lhs(type, concatenated({sizes.batch, sizes.rows, sizes.depth}), random),
      rhs(type, concatenated({sizes.batch, sizes.columns, sizes.depth}), random);
  auto o = out.view.strides.begin(), l = lhs.view.strides.begin(), r = rhs.view.strides.begin();
  ContractionAxes kept, summed;
  for (const int64_t length : sizes.batch) kept.push_back({length, *o++, *l++, *r++});
  for (const int64_t length : sizes.rows) kept.push_back({length, *o++, *l++, 0});
  for (const int64_t length : sizes.columns) kept.push_back({length, *o++, 0, *r++});
  for (const int64_t length : sizes.depth) summed.push_back({length, 0, *l++, *r++});

  Contraction contraction(type, kept, summed);
  if (random() % 4 == 0) contraction.fix_operands(lhs.data(), rhs.data());
  run(contraction, 1 + random() % 3, {out.data(), lhs.data(), rhs.data()});

  const Index outs = offsets(kept, kOut), lefts = offsets(kept, kLhs), rights = offsets(kept, kRhs),
              left_steps = offsets(summed, kLhs), right_steps = offsets(summed, kRhs);
  for (size_t at = 0; at < outs.size(); ++at) {
    double expected = 0;
    for (size_t step = 0; step < left_steps.size(); ++step) {
      expected += lhs.at_offset(lefts[at] + left_steps[step]) *
                  rhs.at_offset(rights[at] + right_steps[step]);
    }
    ASSERT_EQ(out.at_offset(outs[at]), expected) << "output " << at;
  }
}

TEST(Contraction, MatchesAPlainLoopOnRandomAxesAndLayouts) {
  constexpr int64_t kLengths[] = {1, 2, 3, 5, 8, 16, 17, 33, 64, 101};
  std::mt19937 random(1);
  for (int trial = 0; trial < 800; ++trial) {
    Sizes sizes;
    std::vector<Index*> groups{&sizes.batch, &sizes.rows,    &sizes.rows,  &sizes.columns,
                               &sizes.depth, &sizes.columns, &sizes.depth, &sizes.depth};
    std::shuffle(groups.begin(), groups.end(), random);
    groups.resize(random() % groups.size());
    int64_t work = 1;
    for (Index* group : groups) {
      const int64_t length = kLengths[random() % std::size(kLengths)];
      if (work * length > 300'000) continue;
      work *= length;
      group->push_back(length);
    }
    SCOPED_TRACE(trial);
    ASSERT_NO_FATAL_FAILURE(check(kContractionTypes[trial % 4], sizes, random));
  }
}

TEST(Contraction, MatchesAPlainLoopAcrossBlocks) {
  const std::pair<const char*, Sizes> cases[] = {
      {"deeper_than_a_block", {{}, {51}, {130}, {700}}},
      {"wider_than_a_block", {{}, {20}, {1100}, {150}}},
      {"taller_than_a_task", {{}, {2100}, {35}, {20}}},
      {"lhs_worth_packing", {{}, {155}, {200}, {70}}},
      {"long_sums_tiny_output", {{}, {7}, {19}, {9001}}},
      {"vector_times_matrix", {{}, {}, {4200}, {260}}},
      {"few_rows", {{}, {5}, {333}, {401}}},
      {"vector_times_vector", {{}, {}, {}, {300'001}}},
      {"many_short_runs", {{}, {2}, {9}, {700, 21}}},
      {"long_sums_in_each_lane", {{37}, {3}, {}, {50, 90}}},
  };
  std::mt19937 random(2);
  for (const auto& [name, sizes] : cases) {
    for (int trial = 0; trial < 8; ++trial) {
      SCOPED_TRACE(testing::Message() << name << " " << trial);
      ASSERT_NO_FATAL_FAILURE(check(kContractionTypes[trial % 2], sizes, random));
    }
  }
}

TEST(Contraction, MatchesAPlainLoopOnSmallMatrices) {
  const std::pair<Index, Index> batches_and_rows[] = {
      {{300}, {1}}, {{7, 41}, {3}}, {{3}, {300}}, {{}, {700}}};
  std::mt19937 random(4);
  for (int64_t depth = 1; depth <= 9; ++depth) {
    for (int64_t columns = 1; columns <= 5; ++columns) {
      for (const auto& [batch, rows] : batches_and_rows) {
        for (int trial = 0; trial < 4; ++trial) {
          SCOPED_TRACE(testing::Message() << depth << " x " << columns << ", " << trial);
          ASSERT_NO_FATAL_FAILURE(
              check(trial % 2 ? Type::f64 : Type::f32, {batch, rows, {columns}, {depth}}, random));
        }
      }
    }
  }
}

TEST(Contraction, GivesTheSameBitsOnAnyNumberOfThreads) {
  constexpr int64_t kSizes[][3] = {{150, 170, 900}, {1, 700, 800}, {700, 1, 800}, {9, 5, 40000}};
  std::mt19937 random(3);
  std::normal_distribution<float> normal;
  for (const auto [rows, columns, depth] : kSizes) {
    const Guarded<float> lhs(rows * depth), rhs(depth * columns), out(rows * columns);
    std::generate_n(lhs.data(), lhs.size(), [&] { return normal(random); });
    std::generate_n(rhs.data(), rhs.size(), [&] { return normal(random); });
    const Contraction contraction(Type::f32, {{rows, columns, depth, 0}, {columns, 1, 0, 1}},
                                  {{depth, 0, 1, columns}});
    const auto result = [&](int threads) {
      run(contraction, threads, {bytes(out), bytes(lhs), bytes(rhs)});
      return out.values();
    };
    const std::vector<float> alone = result(1);
    for (const int threads : {2, 3, 7}) EXPECT_EQ(result(threads), alone) << rows << " rows";
  }
}

// `encode` stores a small integer as a T.
template <class T, class Out, class Encode>
void check_narrow(Type type, Type out_type, Encode encode) {
  std::mt19937 random(4);
  Context context(2);
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t rows = 1 + random() % 40, columns = 1 + random() % 90, depth = 1 + random() % 70;
    const auto values = [&](int64_t count) {
      std::vector<int> all(count);
      std::ranges::generate(all, [&] { return static_cast<int>(random() % 255) - 127; });
      return all;
    };
    const std::vector<int> left = values(rows * depth), right = values(depth * columns);
    const Guarded<T> lhs(rows * depth), rhs(depth * columns);
    const Guarded<Out> out(rows * columns);
    std::ranges::transform(left, lhs.data(), encode);
    std::ranges::transform(right, rhs.data(), encode);

    NarrowContraction(out_type, type, type, {{rows, columns, depth, 0}, {columns, 1, 0, 1}},
                      {{depth, 0, 1, columns}})
        .run(context, {bytes(out), bytes(lhs), bytes(rhs)});

    for (int64_t at = 0; at < out.size(); ++at) {
      int expected = 0;
      for (int64_t step = 0; step < depth; ++step) {
        expected += left[at / columns * depth + step] * right[step * columns + at % columns];
      }
      ASSERT_EQ(out[at], expected) << "trial " << trial;
    }
  }
}

TEST(NarrowContraction, MatchesAPlainLoopAtOddAndEvenDepths) {
  check_narrow<int8_t, int32_t>(Type::s8, Type::s32, std::identity());
  check_narrow<int16_t, int32_t>(Type::s16, Type::s32, std::identity());
  check_narrow<uint16_t, float>(Type::bf16, Type::f32,
                                [](float value) { return std::bit_cast<uint32_t>(value) >> 16; });
}

}  // namespace
}  // namespace hlite::test
