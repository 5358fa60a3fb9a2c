// Generated loops against the primitives' own.
#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "guarded.h"
#include "kernels/scalar/primitives.h"
#include "native/machine.h"
#include "native/map.h"
#include "random_body.h"

namespace hlite::test {
namespace {

using native::Map;
using native::Recipe;

// A recipe, with each of its values as the primitives' own loops compute it.
class RandomRecipe {
 public:
  explicit RandomRecipe(uint64_t seed) : random_(seed), count(random_() % 100) {
    std::vector<const Signature*> cheap;
    for (const auto& signatures : all_signatures()) {
      const Signature& signature = signatures[random_() % signatures.size()];
      if (Map::takes(signature.name)) cheap.push_back(&signature);
    }
    cheap.resize(3 + random_() % (cheap.size() - 3));
    std::vector<Signature> chosen(1 + random_() % 24);
    for (Signature& signature : chosen) {
      const Type type = cheap[random_() % cheap.size()]->result;
      const Signature select{
          "select." + std::to_string(8 * width_of(type)), {Type::pred, type, type}, type};
      signature = random_() % 6 ? *cheap[random_() % cheap.size()] : select;
      for (const Type operand : signature.operands) {
        if (candidates(operand).empty() || (random_() % 4 == 0 && values.size() < 20))
          add_input(operand);
      }
    }
    for (const Signature& signature : chosen) apply(signature);
    for (int value = recipe.inputs.size(); value < std::ssize(values); ++value) {
      if (value + 1 == std::ssize(values) || random_() % 3 == 0) recipe.outputs.push_back(value);
    }
  }

 private:
  std::vector<int> candidates(Type type) const {
    std::vector<int> found;
    for (int value = 0; value < std::ssize(values); ++value) {
      if (values[value].type == type) found.push_back(value);
    }
    return found;
  }

  void add_input(Type type) {
    const int width = width_of(type);
    const uint64_t first = random_bits(random_, type) & ~uint64_t{0} >> (64 - 8 * width);
    const bool is_single = random_() % 3 == 0;
    recipe.inputs.push_back(
        {width, is_single, is_single && random_() % 2 ? std::optional(first) : std::nullopt});
    std::vector<std::byte>& bytes = values.emplace_back(type).bytes;
    bytes.resize(std::max<int64_t>(count, is_single) * width);
    for (size_t at = 0; at < bytes.size(); at += width) {
      const uint64_t bits = is_single ? first : random_bits(random_, type);
      std::memcpy(&bytes[at], &bits, width);
    }
  }

  void apply(const Signature& signature) {
    Recipe::Application application{
        signature.name, {}, static_cast<int>(width_of(signature.result))};
    std::array<const void*, 3> operands = {};
    for (const Type type : signature.operands) {
      const std::vector<int> found = candidates(type);
      const int value = random_() % 2 ? found.back() : found[random_() % found.size()];
      operands[application.operands.size()] = values[value].bytes.data();
      application.operands.push_back(value);
    }
    std::vector<std::byte> bytes(count * application.width);
    const auto loop = kOwnKernels.find(signature.name, signature.operands.size()).loop;
    if (count > 0) loop(bytes.data(), operands[0], operands[1], operands[2], count);
    values.push_back({signature.result, std::move(bytes)});
    recipe.applications.push_back(std::move(application));
  }

  std::mt19937_64 random_;

 public:
  const int64_t count;
  Recipe recipe;
  std::vector<Buffer> values;
};

class GeneratedLoop : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_machine_code()) GTEST_SKIP() << "there is no machine code here";
  }
};

TEST_F(GeneratedLoop, GivesTheBitsOfThePrimitivesLoops) {
  for (const int64_t seed : fuzz_cases()) {
    const RandomRecipe made(seed);
    const auto map = Map::of(made.recipe);
    ASSERT_TRUE(map) << "case " << seed;
    std::deque<Guarded<std::byte>> arrays;
    for (size_t input = 0; input < made.recipe.inputs.size(); ++input) {
      const auto& [width, is_single, bits] = made.recipe.inputs[input];
      const auto& bytes = made.values[input].bytes;
      arrays.emplace_back(is_single ? std::vector(bytes.begin(), bytes.begin() + width) : bytes);
    }
    for (const int output : made.recipe.outputs)
      arrays.emplace_back(std::ssize(made.values[output].bytes));
    std::vector<std::byte*> table;
    std::vector<int32_t> places;
    for (const auto& array : arrays) {
      places.push_back(table.size());
      table.push_back(array.data());
    }
    map->run(table.data(), places, made.count);
    for (auto array = arrays.begin() + made.recipe.inputs.size();
         const int output : made.recipe.outputs) {
      const Buffer& wanted = made.values[output];
      ASSERT_TRUE((Buffer{wanted.type, array++->values()} == wanted))
          << "case " << seed << ", value " << output;
    }
  }
}

TEST_F(GeneratedLoop, AnOutputMayBeAnInput) {
  const Recipe recipe{
      {{4, false}, {4, false}}, {{"add.32", {0, 1}, 4}, {"subtract.32", {0, 1}, 4}}, {2, 3}};
  const Guarded<int32_t> a(std::vector(21, 7)), b(std::vector(21, 3));
  std::byte* const table[] = {reinterpret_cast<std::byte*>(a.data()),
                              reinterpret_cast<std::byte*>(b.data())};
  Map::of(recipe)->run(table, std::array{0, 1, 0, 1}, a.size());
  EXPECT_EQ(a.values(), std::vector(21, 10));
  EXPECT_EQ(b.values(), std::vector(21, 4));
}

TEST_F(GeneratedLoop, EqualRecipesShareCodeWhileItIsInUse) {
  const Recipe recipe{{{4, false}}, {{"not.32", {0}, 4}}, {1}};
  auto map = Map::of(recipe);
  const std::weak_ptr watched = map;
  EXPECT_EQ(Map::of(recipe), map);
  map.reset();
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace hlite::test
