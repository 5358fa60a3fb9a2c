// Dots with stored weights, on every instruction set. The Python tests cover their formulas.
#include "plan/weights.h"

#include <gtest/gtest.h>

#include <cstring>
#include <string_view>

#include "strided.h"

namespace hlite::test {
namespace {

// A plan of one step, whose arrays each have a guarded buffer.
class OneStep {
 public:
  explicit OneStep(std::string_view name) : words_{plan::kVersion, 1, std::ssize(name)} {
    words_.resize(words_.size() + ceil_div(name.size(), sizeof(int64_t)));
    std::memcpy(&words_[3], name.data(), name.size());
    add({1, 0});
  }

  void add(const Index& words) { words_.insert(words_.end(), words.begin(), words.end()); }

  template <class T>
  void add_view(Type type, const Guarded<T>& array, bool is_constant, const Index& dims,
                const Index& strides) {
    const std::span bytes(reinterpret_cast<std::byte*>(array.data()), array.size() * sizeof(T));
    if (is_constant) {
      constants_.push_back(bytes);
    } else {
      slots_.push_back({std::ssize(bytes), true});
      frame_.slots.push_back(bytes.data());
    }
    const int64_t slot = is_constant ? -std::ssize(constants_) : std::ssize(slots_) - 1;
    add({static_cast<int64_t>(type), slot, 0, -1, std::ssize(dims)});
    add(dims);
    add(strides);
  }

  void run() {
    const PlanSource source{words_, constants_};
    PlanReader reader(source);
    reader.set_slots(slots_);
    reader.block().run(frame_);
  }

 private:
  Index words_;
  std::vector<std::span<const std::byte>> constants_;
  std::vector<Slot> slots_;
  Frame frame_{2};
};

struct Code {
  Type type;
  int value;
  uint16_t bits;
};

Code random_code(Type type, std::mt19937& random) {
  const auto byte = static_cast<uint8_t>(random());
  const int power = byte % 3, sign = byte >> 7, value = (sign ? -1 : 1) * (1 << power);
  const auto floating = [&](int sign_at, int bias, int fraction_bits) {
    return Code{type, value,
                static_cast<uint16_t>(sign << sign_at | (bias + power) << fraction_bits)};
  };
  if (type == Type::bf16) return floating(15, 127, 7);
  if (type == Type::f16) return floating(15, 15, 10);
  if (type == Type::f8e4m3fn) return floating(7, 7, 3);
  if (type == Type::s4) return {type, (byte & 7) - (byte & 8), byte};
  if (type == Type::u4) return {type, byte & 15, byte};
  return {type, type == Type::s8 ? static_cast<int8_t>(byte) : byte, byte};
}

// T is the activations' type. Floats have a zero point and a scale for each group.
template <class T>
void check(Type activation_type, Type code_type, std::mt19937& random) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  const int64_t rows = Index{1, 1, 2, 3, 4, 9, 35}[random() % 7], columns = 1 + random() % 150;
  const int64_t groups = 1 + random() % 5, group = 5 + random() % 40, depth = groups * group;
  const bool is_constant = random() % 2, is_transposed = random() % 2;
  const int64_t adjustments = kIsFloat ? random() % 3 : 0, width = width_of(code_type);
  const int64_t step = is_transposed ? 1 : columns, across = is_transposed ? depth : 1;

  const Guarded<std::conditional_t<kIsFloat, float, int32_t>> out(rows * columns);
  const Guarded<T> x(rows * depth);
  const Guarded<uint8_t> codes(depth * columns * width);
  const Guarded<float> zeros(groups * columns), scales(groups * columns);
  for (int64_t at = 0; at < x.size(); ++at) x[at] = kIsFloat ? random() % 5 : random() % 256;
  for (int64_t at = 0; at < zeros.size(); ++at) {
    zeros[at] = adjustments > 1 ? random() % 9 : 0;
    scales[at] = adjustments > 0 ? 1 + random() % 4 : 1;
  }
  std::vector<double> expected(out.size());
  for (int64_t at = 0; at < depth * columns; ++at) {
    const int64_t k = at / columns, column = at % columns, factor = k / group * columns + column;
    const Code code = random_code(code_type, random);
    std::memcpy(&codes[(k * step + column * across) * width], &code.bits, width);
    for (int64_t row = 0; row < rows; ++row) {
      expected[row * columns + column] +=
          x[row * depth + k] * (code.value - zeros[factor]) * scales[factor];
    }
  }

  OneStep plan(kIsFloat ? plan::WeightedDot::kName : plan::IntegerDot::kName);
  const Index dims{groups, group, columns};
  plan.add_view(kIsFloat ? Type::f32 : Type::s32, out, false, {out.size()}, {1});
  plan.add_view(activation_type, x, false, {x.size()}, {1});
  plan.add_view(code_type, codes, is_constant, dims, {group * step, step, across});
  plan.add({0, 0, adjustments});
  for (int64_t left = adjustments; left > 0; --left) {
    plan.add(
        {static_cast<int64_t>(left == 2 ? plan::WeightOp::subtract : plan::WeightOp::multiply), 1});
    plan.add_view(Type::f32, left == 2 ? zeros : scales, is_constant, dims, {columns, 0, 1});
    plan.add({0});
  }
  plan.add({0, 2, 0});
  plan.run();
  for (int64_t at = 0; at < out.size(); ++at) {
    ASSERT_EQ(out[at], expected[at]) << "type " << static_cast<int>(code_type) << ", " << rows
                                     << " x " << depth << " x " << columns << ", output " << at;
  }
}

TEST(Weights, AreWidenedInsideTheProduct) {
  std::mt19937 random(0);
  for (const Type type :
       {Type::s4, Type::u4, Type::s8, Type::u8, Type::bf16, Type::f16, Type::f8e4m3fn}) {
    for (int round = 0; round < 60; ++round) check<float>(Type::f32, type, random);
  }
}

TEST(Weights, MeetIntegersOfEitherSign) {
  std::mt19937 random(1);
  for (const Type type : {Type::s4, Type::u4, Type::s8, Type::u8}) {
    for (int round = 0; round < 15; ++round) {
      check<int8_t>(Type::s8, type, random);
      check<uint8_t>(Type::u8, type, random);
    }
  }
}

}  // namespace
}  // namespace hlite::test
