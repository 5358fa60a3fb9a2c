#include "kernels/fusion/recipes.h"

#include <cstring>

namespace hlite {
namespace {

// The one primitive that a loop's name has, or the two of a pair such as "add+rsubtract.f32.vvs".
struct Primitives {
  explicit Primitives(const std::string& loop) : first(loop.substr(0, loop.rfind('.'))) {
    const size_t plus = first.find('+');
    if (plus == std::string::npos) return;
    is_mirrored = first.substr(plus + 1).starts_with("rsubtract");
    second = first.substr(plus + 1 + is_mirrored);
    first = first.substr(0, plus) + first.substr(first.find('.'));
  }

  std::string first, second;
  bool is_mirrored = false;
};

}  // namespace

bool is_cheap_loop(const std::string& loop) {
  const auto [first, second, is_mirrored] = Primitives(loop);
  return native::Map::takes(first) && (second.empty() || native::Map::takes(second));
}

int apply_primitive(native::Recipe& recipe, const std::string& primitive, std::vector<int> operands,
                    int width) {
  recipe.applications.push_back({primitive, std::move(operands), width});
  return recipe.inputs.size() + recipe.applications.size() - 1;
}

int apply_loop(native::Recipe& recipe, const std::string& loop, const std::vector<int>& operands,
               int width) {
  const auto [first, second, is_mirrored] = Primitives(loop);
  if (second.empty()) return apply_primitive(recipe, first, operands, width);
  std::vector last{apply_primitive(recipe, first, {operands[0], operands[1]}, width), operands[2]};
  if (is_mirrored) std::swap(last[0], last[1]);
  return apply_primitive(recipe, second, last, width);
}

std::optional<uint64_t> constant_bits(const View& view) {
  if (!view.constant || view.shift >= 0 || view.rank() > 0 || view.width() > 8) return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, view.constant, view.width());
  return bits;
}

}  // namespace hlite
