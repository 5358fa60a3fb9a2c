#include "kernels/elementwise/loops.h"

#include "kernels/elementwise/table.h"
#include "runtime/errors.h"
#include "runtime/isa.h"

namespace hlite {
namespace elementwise {

void Table::insert(Name name, LoopFunction function, int result_width,
                   std::initializer_list<Operand> operands, double cycles_an_element) {
  constexpr double kCyclesANanosecond = 3;
  ElementwiseLoop loop{function, result_width, {}, {}, cycles_an_element / kCyclesANanosecond};
  loop.operand_widths.reserve(operands.size());
  std::string key;
  for (const char* part : name) key.append(part).push_back('.');
  for (const auto [width, is_scalar] : operands) {
    loop.operand_widths.push_back(width);
    loop.is_scalar.push_back(is_scalar);
    key.push_back(is_scalar ? 's' : 'v');
  }
  loops.emplace(std::move(key), std::move(loop));
}

namespace {

const Table& the_table() {
  static const Table table = [] {
    Table filled;
    add_arithmetic_loops(filled);
    add_comparison_loops(filled);
    add_complex_function_loops(filled);
    add_complex_loops(filled);
    add_conversion_loops(filled);
    add_function_loops(filled);
    add_integer_loops(filled);
    add_special_loops(filled);
    return filled;
  }();
  return table;
}

std::vector<std::string> list_loops() {
  std::vector<std::string> names;
  for (const auto& [name, loop] : the_table().loops) names.push_back(name);
  return names;
}

const bool announced = announce_kernels(list_loops);

}  // namespace
}  // namespace elementwise

const ElementwiseLoop& find_loop(const std::string& name) {
  const auto& loops = elementwise::the_table().loops;
  const auto found = loops.find(name);
  if (found == loops.end()) throw InvalidPlan("no elementwise loop is named " + name);
  return found->second;
}

}  // namespace hlite
