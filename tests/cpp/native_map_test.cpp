// Generated loops against the primitives' own.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <numeric>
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
  struct Memory {
    Buffer contents;
    int64_t start;  // In bytes.
  };

  explicit RandomRecipe(uint64_t seed)
      : random_(seed),
        is_dense_(random_() % 2),
        span_(is_dense_ || random_() % 2 ? 1 : 1 + random_() % 9),
        count(random_() % 100) {
    std::vector<const Signature*> cheap;
    for (const auto& signatures : all_signatures()) {
      const Signature& signature = signatures[random_() % signatures.size()];
      if (Map::takes(signature.name)) cheap.push_back(&signature);
    }
    if (is_dense_ && random_() % 2) cheap = narrow_signatures(1 + random_() % 2);
    cheap.resize(3 + random_() % (cheap.size() - 3));
    std::vector<Signature> chosen(1 + random_() % (span_ > 1 ? 8 : 24));
    std::vector<int> amounts;  // For a shift by a constant, that input.
    for (Signature& signature : chosen) {
      const Type type = cheap[random_() % cheap.size()]->result;
      const Signature select{
          "select." + std::to_string(8 * width_of(type)), {Type::pred, type, type}, type};
      signature = random_() % 6 ? *cheap[random_() % cheap.size()] : select;
      for (const Type operand : signature.operands) {
        if (candidates(operand).empty() || (random_() % 4 == 0 && values.size() < 20))
          add_input(operand);
      }
      amounts.push_back(signature.name.starts_with("shift") && random_() % 8 ? values.size() : -1);
      if (amounts.back() >= 0) add_input(signature.result, random_() % 18);
    }
    for (size_t at = 0; at < chosen.size(); ++at) apply(chosen[at], amounts[at]);
    for (int value = recipe.inputs.size(); value < std::ssize(values); ++value) {
      if (value + 1 == std::ssize(values) || random_() % 3 == 0) add_output(value);
    }
  }

 private:
  // Mostly of one width, so that few recipes have arrays of both.
  std::vector<const Signature*> narrow_signatures(int64_t width) {
    std::vector<const Signature*> found;
    for (const Signature& each : all_signatures() | std::views::join) {
      const int64_t widest = std::max(width_of(each.result), width_of(each.operands[0]));
      const bool is_liked = widest == width || (widest <= 2 && random_() % 8 == 0);
      if (is_liked && Map::takes(each.name)) found.push_back(&each);
    }
    std::ranges::shuffle(found, random_);
    return found;
  }

  std::vector<int> candidates(Type type) const {
    std::vector<int> found;
    for (int value = 0; value < std::ssize(values); ++value) {
      if (values[value].type == type) found.push_back(value);
    }
    return found;
  }

  // A new array that is just long enough. Where it `is_written`, no two elements meet.
  Recipe::Place add_array(Type type, bool is_written) {
    int64_t step = !is_written && random_() % 3 == 0 ? 0 : 1;
    std::vector<int64_t> offsets(span_);
    if (!is_dense_) {
      offsets.resize(span_ + random_() % 3);
      std::iota(offsets.begin(), offsets.end(), 0);
      if (random_() % 2) std::ranges::shuffle(offsets, random_);
      step *= std::ssize(offsets) * (random_() % 5 ? 1 : -1);
      offsets.resize(span_);
      if (!is_written && random_() % 3 == 0) offsets[random_() % span_] = offsets[0];
    }
    const int64_t width = width_of(type), reach = step * std::max<int64_t>(count - 1, 0);
    const auto [least, most] = std::ranges::minmax(offsets);
    recipe.arrays.push_back({static_cast<int>(width), step});
    arrays.push_back({{type, std::vector<std::byte>((std::abs(reach) + most - least + 1) * width)},
                      (std::max<int64_t>(-reach, 0) - least) * width});
    return {static_cast<int>(arrays.size() - 1), offsets};
  }

  std::byte* element(const Recipe::Place& place, int64_t at) {
    const auto [width, step] = recipe.arrays[place.array];
    auto& [contents, start] = arrays[place.array];
    return &contents.bytes[start + (at / span_ * step + place.offsets[at % span_]) * width];
  }

  void add_input(Type type, std::optional<uint64_t> known = {}) {
    const int width = width_of(type), part = std::min(width, 8);
    Recipe::Input& input = recipe.inputs.emplace_back(add_array(type, false), known);
    if (!known && width <= 8 && random_() % 6 == 0)
      input.bits = random_bits(random_, type) & ~uint64_t{0} >> (64 - 8 * width);
    std::vector<std::byte>& memory = arrays.back().contents.bytes;
    for (size_t at = 0; at < memory.size(); at += part) {
      const uint64_t bits = input.bits ? *input.bits : random_bits(random_, type);
      std::memcpy(&memory[at], &bits, part);
    }
    std::vector<std::byte>& bytes = values.emplace_back(type).bytes;
    for (int64_t at = 0; at < count * span_; ++at)
      bytes.insert(bytes.end(), element(input.place, at), element(input.place, at) + width);
  }

  void add_output(int value) {
    const auto& [type, bytes] = values[value];
    const Recipe::Place place = add_array(type, true);
    for (int64_t at = 0; at < count * span_; ++at)
      std::memcpy(element(place, at), &bytes[at * width_of(type)], width_of(type));
    recipe.outputs.push_back({place, value});
  }

  void apply(const Signature& signature, int amount) {
    Recipe::Application application{
        signature.name, {}, static_cast<int>(width_of(signature.result))};
    std::array<const void*, 3> operands = {};
    for (const Type type : signature.operands) {
      const std::vector<int> found = candidates(type);
      int value = random_() % 2 ? found.back() : found[random_() % found.size()];
      if (amount >= 0 && !application.operands.empty()) value = amount;
      operands[application.operands.size()] = values[value].bytes.data();
      application.operands.push_back(value);
    }
    std::vector<std::byte> bytes(count * span_ * application.width);
    const auto loop = kOwnKernels.find(signature.name, signature.operands.size()).loop;
    if (count > 0) loop(bytes.data(), operands[0], operands[1], operands[2], count * span_);
    values.push_back({signature.result, std::move(bytes)});
    recipe.applications.push_back(std::move(application));
  }

  std::mt19937_64 random_;
  const bool is_dense_;
  const int64_t span_;

 public:
  const int64_t count;
  Recipe recipe;
  std::vector<Buffer> values;
  std::vector<Memory> arrays;  // As they are after the loop.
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
    for (const auto& [contents, start] : made.arrays) {
      const bool is_input = arrays.size() < made.recipe.inputs.size();
      arrays.emplace_back(is_input ? contents.bytes
                                   : std::vector<std::byte>(contents.bytes.size()));
    }
    map->run(made.count, [&](int at) { return arrays[at].data() + made.arrays[at].start; });
    for (size_t at = 0; at < arrays.size(); ++at) {
      const Buffer& wanted = made.arrays[at].contents;
      ASSERT_TRUE((Buffer{wanted.type, arrays[at].values()} == wanted))
          << "case " << seed << ", array " << at;
    }
  }
}

TEST_F(GeneratedLoop, AnOutputMayBeAnInput) {
  const Recipe recipe{std::vector(4, Recipe::Array{4, 1}),
                      {{{0}}, {{1}}},
                      {{"add.32", {0, 1}, 4}, {"subtract.32", {0, 1}, 4}},
                      {{{2}, 2}, {{3}, 3}}};
  const Guarded<int32_t> a(std::vector(21, 7)), b(std::vector(21, 3));
  Map::of(recipe)->run(a.size(), [&](int at) { return (at % 2 ? b : a).data(); });
  EXPECT_EQ(a.values(), std::vector(21, 10));
  EXPECT_EQ(b.values(), std::vector(21, 4));
}

TEST_F(GeneratedLoop, IsNotMadeForARecipeWithNoOutput) {
  EXPECT_FALSE(Map::of({{{4, 1}}, {{{0}}}, {{"not.32", {0}, 4}}, {}}));
}

TEST_F(GeneratedLoop, EqualRecipesShareCodeWhileItIsInUse) {
  const Recipe recipe{{{4, 1}, {4, 1}}, {{{0}}}, {{"not.32", {0}, 4}}, {{{1}, 1}}};
  auto map = Map::of(recipe);
  const std::weak_ptr watched = map;
  EXPECT_EQ(Map::of(recipe), map);
  map.reset();
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace hlite::test
