#include "random_body.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <random>
#include <string>

#include "kernels/elementwise/loops.h"
#include "kernels/scalar/primitives.h"
#include "native/machine.h"
#include "runtime/isa.h"

namespace hlite::test {
namespace {

using enum Type;
using Values = std::vector<int64_t>;

constexpr Type kTypes[] = {pred, u8, u16, u32, u64, f32, f64, c64, c128};
constexpr int64_t kArrayLength = 192, kLongest = 80;

Type bits_of_width(int64_t width) {
  return width == 1 ? u8 : width == 2 ? u16 : width == 4 ? u32 : width == 8 ? u64 : c128;
}

bool is_among(const std::string& word, std::initializer_list<const char*> words) {
  return std::ranges::count(words, word) > 0;
}

// The types that a primitive takes and gives, by its name and its loop's widths.
Signature signature_of(const std::string& name, const ElementwiseLoop& loop) {
  const size_t dot = name.find('.');
  const std::string operation = name.substr(0, dot),
                    type = name.substr(dot + 1, name.find('.', dot + 1) - dot - 1);
  const auto typed = [](const std::string& word, int64_t width) {
    return word == "f32" ? f32 : word == "f64" ? f64 : word == "c64" ? c64 : bits_of_width(width);
  };
  Signature signature{name, {}, typed(name.substr(name.rfind('.') + 1), loop.result_width)};
  const bool is_complex = type.starts_with('c');
  if (is_among(operation, {"equal", "not_equal", "less", "less_equal", "is_finite"}))
    signature.result = pred;
  if (operation == "complex") signature.result = type == "f32" ? c64 : c128;
  if (is_complex && is_among(operation, {"real", "imag", "abs"}))
    signature.result = type == "c64" ? f32 : f64;
  if (name.starts_with("convert.") && loop.operand_widths[0] < 4) signature.result = u32;
  // Narrow floats keep some of a NaN's bits, and the functions of complex numbers look at its sign.
  const bool shows_nans = (operation == "convert" && loop.result_width < 4) ||
                          (is_complex && !is_among(operation, {"add", "subtract", "multiply",
                                                               "negate", "real", "imag"}));
  for (const int64_t width : loop.operand_widths) {
    signature.operands.push_back(shows_nans ? bits_of_width(width) : typed(type, width));
  }
  if (shows_nans && type == "c128") signature.name.clear();
  return signature;
}

// Turns an array round by one element, as a step that a body calls.
class Rotation : public Step {
 public:
  explicit Rotation(View array) : array_(std::move(array)) {}

  void run(Frame& frame) const override {
    std::byte* first = frame.data(array_);
    std::rotate(first, first + array_.width(), first + array_.size() * array_.width());
  }

 private:
  View array_;
};

class Writer {
 public:
  Writer(uint64_t seed, RandomBody& body) : random_(seed), body_(body), code_(body.code) {}

  void write() {
    for (int64_t& length : lengths_) length = chance(3) ? 1 : 1 + below(chance(3) ? kLongest : 12);
    choose_favourites();
    // Each type has an input, an output, and another view of that output.
    for (const Type type : kTypes) {
      code_.inputs.push_back(add_slot(type, kArrayLength));
      code_.outputs.push_back(add_slot(type, kArrayLength));
      code_.outputs.push_back(code_.outputs.back());
      code_.local_bytes.push_back(kArrayLength * width_of(type));
    }
    for (int at = below(chance(4) ? 24 : 5); at >= 0; --at) add_variable(any_type(), length());
    for (int at = below(chance(4) ? 150 : 25); at >= 0; --at) add_statement(0);
    for (const auto& [type, values] : std::vector(arrays_)) {
      if (chance(2)) add_result(type, values);
    }
    for (const auto& [type, values] : variables_) add_result(type, values);
    // The locals come after the outputs, of which there are more now.
    for (auto& statement : code_.statements) {
      auto* access = std::get_if<plan::Access>(&statement);
      if (access && access->array < 0)
        access->array = code_.inputs.size() + code_.outputs.size() - 1 - access->array;
    }
  }

 private:
  struct Array {
    Type type;
    Values values;
  };

  int64_t below(int64_t limit) { return random_() % limit; }
  bool chance(int64_t one_in) { return below(one_in) == 0; }
  template <class Choices>
  auto any(const Choices& choices) -> decltype(choices[0]) {
    return choices[below(std::size(choices))];
  }
  Type any_type() { return theme_ && !chance(8) ? *theme_ : any(kTypes); }

  // Half of all programs keep mostly to one type and length, so that their values feed one another
  // and vie for registers.
  void choose_favourites() {
    if (chance(2)) {
      theme_ = any(std::array{u32, u64, f32, f64});
      lengths_[1] = lengths_[0];
    }
    for (size_t count = 1 + below(6); favourites_.size() < count;) {
      const Signature& signature = any(any(all_signatures()));
      if (!theme_ || (signature.result == theme_ && signature.operands[0] == theme_)) {
        favourites_.push_back(&signature);
      }
    }
  }

  int64_t length() { return any(lengths_); }

  uint64_t random_bits(Type type) { return test::random_bits(random_, type); }

  View add_slot(Type type, int64_t count) {
    std::vector<std::byte>& bytes = body_.slots.emplace_back(type).bytes;
    for (int64_t at = 0; at < count; ++at) {
      const uint64_t bits[] = {random_bits(type), random_bits(type)};
      const auto element = std::as_bytes(std::span(bits)).first(width_of(type));
      bytes.insert(bytes.end(), element.begin(), element.end());
    }
    return {type, {count}, {1}, nullptr, std::ssize(body_.slots) - 1};
  }

  Values new_values(int64_t count) {
    Values values(count);
    for (int64_t& value : values) value = code_.value_count++;
    return values;
  }

  int64_t constant(Type type, int64_t low, int64_t high = 0) {
    code_.constants.push_back({code_.value_count, width_of(type), low, high});
    return code_.value_count++;
  }

  Values compute(const std::string& name, const std::vector<Values>& operands) {
    const Values results = new_values(operands[0].size());
    plan::Compute statement{name, results[0], std::ssize(results), {}};
    for (const Values& each : operands)
      statement.operands.insert(statement.operands.end(), each.begin(), each.end());
    code_.statements.push_back(std::move(statement));
    return results;
  }

  // The bits of floats, with zeros for their NaNs.
  Values without_nans(Type type, const Values& floats) {
    const Values is_number = compute(type == f32 ? "equal.f32" : "equal.f64", {floats, floats});
    const Values zeros(floats.size(), constant(type, 0));
    return compute(type == f32 ? "select.32" : "select.64", {is_number, floats, zeros});
  }

  Values operand(Type type, int64_t count) {
    if (chance(12)) {
      if (type == u8) return operand(pred, count);
      if (type == f32 || type == f64 || type == c64)
        return operand(bits_of_width(width_of(type)), count);
      if (type == u32 || type == u64)
        return without_nans(type == u32 ? f32 : f64, operand(type == u32 ? f32 : f64, count));
    }
    if (chance(8)) {
      Values constants = {constant(type, random_bits(type), random_bits(type))};
      const bool is_uniform = !chance(3);
      while (std::ssize(constants) < count)
        constants.push_back(is_uniform ? constants[0] : constant(type, random_bits(type)));
      return constants;
    }
    if (count > 1 && chance(6)) {
      Values values = operand(type, 1 + below(count - 1));
      for (const int64_t value : operand(type, count - values.size())) values.push_back(value);
      if (chance(3)) std::ranges::shuffle(values, random_);
      return values;
    }
    std::vector<const Array*> fitting;
    for (const Array& array : arrays_) {
      if (array.type == type && (std::ssize(array.values) == count || chance(4)))
        fitting.push_back(&array);
    }
    if (fitting.empty() || chance(10)) return access(type, count, false);
    const Values& source = (chance(2) ? fitting.back() : any(fitting))->values;
    const bool is_plain = !chance(3);
    const int64_t first = is_plain ? 0 : below(source.size()), step = is_plain ? 1 : below(4);
    Values values;
    for (int64_t at = 0; at < count; ++at)
      values.push_back(source[(first + at * step) % source.size()]);
    return values;
  }

  Values access(Type type, int64_t count, bool is_write) {
    const int64_t number = std::ranges::find(kTypes, type) - kTypes, width = width_of(type);
    const int64_t output = std::size(kTypes) + 2 * number + below(2);
    plan::Access window{is_write, !is_write && chance(2) ? number : output, type, chance(3), {}, {},
                        {}};
    if (is_local_set_[number] && chance(3)) window.array = -1 - number;
    const int64_t step = chance(4) ? 2 : 1;
    int64_t first = below(kArrayLength - count * step + 1),
            ahead = kArrayLength - count * step - first, behind = first;
    for (int at = chance(2) ? below(3) : 0; at > 0; --at) {
      const int64_t stride = chance(2) ? 1 : below(7) - 3;
      int64_t& room = stride < 0 ? behind : ahead;
      const int64_t limit =
          stride == 0 ? random_() >> 1 >> below(64) : below(room / std::abs(stride) + 1);
      room -= limit * std::abs(stride);
      window.starts.push_back({index(window.has_wide_starts ? u64 : u32), limit, stride * width});
    }
    for (int64_t at = 0; at < count; ++at) window.offsets.push_back((first + at * step) * width);
    if (chance(8)) std::ranges::shuffle(window.offsets, random_);
    const Values values = window.values = is_write ? operand(type, count) : new_values(count);
    code_.statements.push_back(std::move(window));
    if (!is_write) arrays_.push_back({type, values});
    return values;
  }

  // Often made from a loop's counter, in the ways for which a clamp may be dropped.
  int64_t index(Type type) {
    const std::string bits = type == u32 ? "32" : "64";
    if (counters_.empty() || chance(3)) {
      const Values any_index = operand(type, 1);
      return chance(2) ? any_index[0]
                       : compute("and." + bits, {any_index, {constant(type, below(kLongest))}})[0];
    }
    auto [counter_type, values] = any(counters_);
    if (counter_type != type)
      values = compute(type == u32 ? "truncate.64.32" : "extend.s32.64", {values});
    const Values shift = {constant(type, below(9) - 2)};
    return (chance(3)   ? values
            : chance(2) ? compute("add." + bits, {values, shift})
                        : compute("subtract." + bits, {shift, values}))[0];
  }

  void fill_local(Type type) {
    const int64_t number = std::ranges::find(kTypes, type) - kTypes;
    plan::Access window{true, -1 - number, type, false, {}, operand(type, kArrayLength / 3), {}};
    for (int64_t at = 0; at < kArrayLength; ++at) window.offsets.push_back(at * width_of(type));
    for (size_t at = 0; window.values.size() < window.offsets.size(); ++at)
      window.values.push_back(int64_t{window.values[at]});
    code_.statements.push_back(std::move(window));
    is_local_set_[number] = true;
  }

  void add_result(Type type, const Values& values) {
    plan::Access window{
        true, std::ssize(code_.inputs) + std::ssize(code_.outputs), type, false, {}, values, {}};
    code_.outputs.push_back(add_slot(type, values.size()));
    for (size_t at = 0; at < values.size(); ++at) window.offsets.push_back(at * width_of(type));
    code_.statements.push_back(std::move(window));
  }

  Values declare(Type type, const Values& firsts) {
    const Values values = new_values(firsts.size());
    code_.variables.push_back({type, values[0], std::ssize(values)});
    code_.statements.push_back(plan::Assign{values, firsts});
    return values;
  }

  void add_variable(Type type, int64_t count) {
    variables_.push_back({type, declare(type, operand(type, count))});
    arrays_.push_back(variables_.back());
  }

  void add_assignment() {
    plan::Assign assign;
    const int64_t one_in = 1 + below(3);
    for (const auto& [type, values] : variables_) {
      if (!chance(one_in)) continue;
      const int64_t count = chance(8) ? 1 + below(values.size()) : values.size();
      for (const int64_t source : operand(type, count)) assign.sources.push_back(source);
      assign.targets.insert(assign.targets.end(), values.begin(), values.begin() + count);
    }
    code_.statements.push_back(std::move(assign));
  }

  void add_primitive() {
    const int64_t count = length();
    Signature signature =
        (theme_ ? !chance(8) : chance(3)) ? *any(favourites_) : any(any(all_signatures()));
    if (chance(8)) {
      const Type type = any_type();
      signature = {"select." + std::to_string(8 * width_of(type)),
                   {chance(8) ? u8 : pred, type, type},
                   type};
    } else if (chance(12)) {
      signature = {chance(2) ? "xor.8" : chance(2) ? "and.8" : "or.8", {pred, pred}, pred};
    } else if (chance(40)) {
      return add_rotation(chance(2) ? u32 : u64, count);
    }
    std::vector<Values> operands;
    for (const Type type : signature.operands) operands.push_back(operand(type, count));
    arrays_.push_back({signature.result, compute(signature.name, operands)});
  }

  void add_rotation(Type type, int64_t count) {
    const int64_t bits = 8 * width_of(type), up = below(bits + 1);
    const Values x = operand(type, count);
    const auto shifted = [&](const std::string& name, int64_t amount) {
      return compute(name + std::to_string(bits), {x, Values(count, constant(type, amount))});
    };
    arrays_.push_back(
        {type, compute("or." + std::to_string(bits),
                       {shifted("shift_left.", up), shifted("shift_right_logical.", bits - up)})});
  }

  // `finish` adds the last statements. Gives the block's length.
  template <class Finish>
  int64_t add_block(int depth, Finish finish) {
    const size_t first = code_.statements.size(), arrays = arrays_.size(),
                 variables = variables_.size();
    for (int at = below(chance(6) ? 40 : 8); at > 0; --at) add_statement(depth + 1);
    if (!chance(4)) add_assignment();
    finish();
    arrays_.resize(arrays);
    variables_.resize(variables);
    return code_.statements.size() - first;
  }

  void add_choice(int depth) {
    plan::Choose choice{operand(chance(3) ? u32 : chance(6) ? u8 : pred, 1)[0], {}};
    const size_t at = code_.statements.size();
    code_.statements.emplace_back();
    for (int64_t count = chance(3) ? 1 + below(5) : 2; count > 0; --count) {
      choice.lengths.push_back(chance(4) ? 0 : add_block(depth, [] {}));
    }
    code_.statements[at] = std::move(choice);
  }

  void add_loop(int depth) {
    const Type type = chance(2) ? u32 : u64;
    const std::string bits = type == u32 ? "32" : "64";
    const int64_t first = below(4) - 1, end = first + 1 + below(5);
    const Values counter = declare(type, {constant(type, first)});
    const size_t at = code_.statements.size();
    code_.statements.emplace_back();
    counters_.push_back({type, counter});
    Values again;
    const int64_t length = add_block(depth, [&] {
      code_.statements.push_back(
          plan::Assign{counter, compute("add." + bits, {counter, {constant(type, 1)}})});
      again =
          compute((chance(2) ? "not_equal." : "less.s") + bits, {counter, {constant(type, end)}});
      if (chance(4)) again = compute("and.8", {again, operand(pred, 1)});
    });
    counters_.pop_back();
    code_.statements[at] = plan::Iterate{again[0], length};
    arrays_.push_back({type, counter});
  }

  void add_call() {
    std::vector<std::unique_ptr<Step>> steps;
    steps.push_back(std::make_unique<Rotation>(code_.outputs[2 * below(std::size(kTypes))]));
    code_.statements.push_back(plan::Call{Block(std::move(steps))});
  }

  void add_statement(int depth) {
    if (depth < 3 && chance((theme_ ? 6 : 10) << depth))
      return chance(2) ? add_loop(depth) : add_choice(depth);
    if (depth == 0 && chance(30)) return fill_local(any(kTypes));
    if (chance(60)) return add_call();
    if (chance(25)) return add_variable(any_type(), length());
    if (chance(25)) return add_assignment();
    if (!chance(7) || arrays_.empty()) return add_primitive();
    const auto [type, values] = arrays_.back();
    chance(2) ? add_result(type, values) : void(access(type, values.size(), true));
  }

  std::mt19937_64 random_;
  RandomBody& body_;
  plan::ScalarCode& code_;
  std::array<int64_t, 3> lengths_;
  std::optional<Type> theme_;
  std::vector<const Signature*> favourites_;
  std::vector<Array> arrays_, variables_, counters_;  // Those in scope.
  std::array<bool, std::size(kTypes)> is_local_set_ = {};
};

template <class T>
std::vector<std::byte> with_one_nan(std::vector<std::byte> bytes) {
  for (T& number : std::span(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T))) {
    if (std::isnan(number)) number = NAN;
  }
  return bytes;
}

int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoll(text) : otherwise;
}

}  // namespace

bool has_machine_code() { return kOwnKernels.suit_machine_code && native::own_target(); }

std::ranges::iota_view<int64_t, int64_t> fuzz_cases() {
  const int64_t first = setting("HLITE_FUZZ_FIRST", 0);
  return std::views::iota(first, first + setting("HLITE_FUZZ_CASES", 400));
}

const std::vector<std::vector<Signature>>& all_signatures() {
  static const auto all = [] {
    std::map<std::string, std::vector<Signature>> found;
    std::vector<std::string> names = loop_names();
    std::ranges::sort(names);
    for (const std::string& loop : names) {
      const std::string name = loop.substr(0, loop.rfind('.')),
                        operation = name.substr(0, name.find('.'));
      const bool is_plain =
          loop.find('s', name.size()) == std::string::npos && name.find('+') == std::string::npos;
      if (!is_plain || operation == "select") continue;
      const Signature signature = signature_of(name, find_loop(loop));
      if (signature.name.empty()) continue;
      const bool is_slow = find_loop(loop).nanoseconds > 8;
      found[is_slow ? "" : operation].push_back(signature);
    }
    found["dot_step"] = {{"dot_step.f32", {f32, f32, f32}, f32},
                         {"dot_step.f64", {f64, f64, f64}, f64}};
    std::vector<std::vector<Signature>> weighted;
    for (const auto& [operation, signatures] : found) {
      weighted.insert(weighted.end(), std::min<size_t>(signatures.size() / 2 + 1, 6), signatures);
    }
    return weighted;
  }();
  return all;
}

uint64_t random_bits(std::mt19937_64& random, Type type) {
  constexpr double kFloats[] = {0.0, -0.0,  1,      -1,      0.5,    -2.5,    INFINITY, -INFINITY,
                                NAN, 1e-40, 0x1p31, -0x1p31, 0x1p63, -0x1p63, 1e30};
  constexpr int64_t kIntegers[] = {0,  1,  -1,  2,    7,         8,         31,        32,
                                   63, 64, 127, -128, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
  if (type == pred) return random() % 2;
  if (type == c64) {
    const uint64_t real = random_bits(random, f32);
    return random_bits(random, f32) << 32 | real;
  }
  if (type < f32) {
    if (random() % 3 == 0) return kIntegers[random() % std::size(kIntegers)];
    return random() % 2 ? random() % kLongest : random();
  }
  const double value =
      random() % 6 ? (random() % 20001 - 1e4) / 997 : kFloats[random() % std::size(kFloats)];
  return type == f32 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                     : std::bit_cast<uint64_t>(value);
}

bool Buffer::operator==(const Buffer& other) const {
  if (type == f32 || type == c64)
    return with_one_nan<float>(bytes) == with_one_nan<float>(other.bytes);
  if (type == f64 || type == c128)
    return with_one_nan<double>(bytes) == with_one_nan<double>(other.bytes);
  return bytes == other.bytes;
}

RandomBody::RandomBody(uint64_t seed) : code{} { Writer(seed, *this).write(); }

}  // namespace hlite::test
