#include "kernels/scalar/primitives.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/elementwise/loops.h"
#include "simd/math.h"

namespace hlite {
namespace {

// The loops' own formula on the narrowest vector, so that the bits are the same.
template <class Formula, class T, class... Operands>
__attribute__((flatten)) T on_one_lane(Operands... operands) {
  return Formula()(splat<Vec<T, 16 / sizeof(T)>>(operands)...)[0];
}

// The functions of single numbers. Beside a slower formula, a call of its loop costs little.
struct Functions {
  static constexpr int kMostCycles = 16;

  Functions() {
    add("sine", std::make_index_sequence<1>(), HLITE_CALL(math::sin_of_one));
    add("cosine", std::make_index_sequence<1>(), HLITE_CALL(math::cos_of_one));
    add("power", std::make_index_sequence<2>(), HLITE_CALL(math::pow));  // Slow, but common.
  }

  template <size_t... kOperand, class Formula>
  void add(const std::string& name, std::index_sequence<kOperand...>, Formula) {
    using math::Each;
    using Any = void (*)();
    by_name.emplace(name + ".f32", Any(on_one_lane<Formula, float, Each<float, kOperand>...>));
    by_name.emplace(name + ".f64", Any(on_one_lane<Formula, double, Each<double, kOperand>...>));
  }

  template <int kCycles>
  void on_floats(const char* name, auto operands, auto formula) {
    if constexpr (kCycles < kMostCycles) add(name, operands, formula);
  }

  template <int kCycles>
  void on_integers(auto...) {}

  std::unordered_map<std::string, void (*)()> by_name;
};

// A step of a dot product is rounded as the matrix kernels round it.
std::string loop_name(const std::string& primitive) {
  constexpr std::string_view kDotStep = "dot_step";
  if (!primitive.starts_with(kDotStep)) return primitive;
  return (kHasFma ? "fma" : "multiply+add") + primitive.substr(kDotStep.size());
}

native::Primitive find_primitive(const std::string& name, int64_t arity) {
  static const Functions functions = [] {
    Functions found;
    HLITE_VISIT_DECLARATIONS(found);
    return found;
  }();
  const ElementwiseLoop& loop = find_loop(loop_name(name) + "." + std::string(arity, 'v'));
  const auto function = functions.by_name.find(name);
  native::Primitive primitive{name, loop.function};
  if (function != functions.by_name.end()) primitive.function = function->second;
  primitive.arity = arity;
  primitive.result_width = loop.result_width;
  std::ranges::copy(loop.operand_widths, primitive.operand_widths.begin());
  primitive.nanoseconds = loop.nanoseconds;
  return primitive;
}

}  // namespace

const native::Kernels kOwnKernels = {find_primitive, kHasFma};

}  // namespace hlite
