#include <set>

#include "compiler/strips/code.h"

namespace hlite::compiler::strips {
namespace {

constexpr int64_t kRegisterAlignment = 64;

// Marks the outputs that can be their value's register. The rest are written at the end.
void compute_outputs_in_place(Code& code) {
  const auto home = [](py::handle view) { return home_of(ViewFields(view).buffer).ptr(); };
  std::map<PyObject*, int64_t> read_until;
  for (const Value* value : code.values) {
    if (!value->view) continue;
    int64_t& last = read_until[home(value->view)];
    last = std::max(last, value->last_use);
  }
  std::set<const Value*> placed;
  for (Output& output : code.outputs) {
    const Value& value = *output.value;
    const bool overwrites_early = read_until[home(output.view)] > value.index;
    const bool has_own_pass = value.action != Action::fold && value.part != Part::prologue;
    const std::vector<int64_t> strides = integers_of(ViewFields(output.view).strides);
    const bool is_dense = strides.empty() || (strides.size() == 1 && strides[0] == 1);
    output.is_in_place =
        has_own_pass && !overwrites_early && is_dense && placed.insert(&value).second;
  }
}

// Only the body reuses registers: the other parts' values, and totals, outlive a strip.
int64_t assign_registers(Code& code) {
  const auto size_of = [&](const Value* value) {
    const int64_t bytes = value->width * code.capacity(value->level);
    return (bytes + kRegisterAlignment - 1) / kRegisterAlignment * kRegisterAlignment;
  };
  std::map<int64_t, std::vector<int64_t>> free_offsets;
  std::vector<bool> is_reusable(code.values.size());
  std::vector<const Value*> dying;
  int64_t end = 0;
  for (Value* value : code.values) {
    std::vector<int64_t>& fitting = free_offsets[size_of(value)];
    // A loop may overwrite a vector operand of its own width, which keeps fewer lines in cache.
    bool may_overwrite = value->action == Action::loop;
    dying.clear();
    for (const Value* operand : value->operands) {
      if (!is_reusable[operand->index] || operand->last_use != value->index) continue;
      is_reusable[operand->index] = false;
      if (may_overwrite && operand->level == value->level && operand->width == value->width) {
        may_overwrite = false;
        fitting.push_back(operand->offset);
      } else {
        dying.push_back(operand);
      }
    }
    const bool is_temporary = value->part == Part::body && value->action != Action::fold;
    if (is_temporary && !fitting.empty()) {
      value->offset = fitting.back();
      fitting.pop_back();
    } else {
      value->offset = std::exchange(end, end + size_of(value));
    }
    for (const Value* operand : dying) free_offsets[size_of(operand)].push_back(operand->offset);
    is_reusable[value->index] = is_temporary && !value->is_output;
  }
  return end;
}

}  // namespace

int64_t place_values(Code& code) {
  for (int64_t index = 0; Value* value : code.values) {
    value->index = index++;
    for (Value* operand : value->operands) operand->last_use = value->index;
  }
  compute_outputs_in_place(code);
  return assign_registers(code);
}

}  // namespace hlite::compiler::strips
