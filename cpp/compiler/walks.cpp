// The walks over a graph that nearly every stage takes.
#include <vector>

#include "compiler/ir.h"
#include "compiler/module.h"

namespace hlite::compiler {
namespace {

struct Containers {
  py::handle defaultdict = imported("collections", "defaultdict");
};

py::object post_order(py::handle roots, py::handle inputs) {
  py::list order;
  const py::set seen;
  std::vector<std::pair<py::object, py::object>> path;  // Each node, and its siblings to come.
  py::object pending = iterator_of(roots);
  while (true) {
    if (py::object node = next_of(pending)) {
      if (!add_new(seen, node)) continue;
      py::object following = iterator_of(call(inputs, node));
      path.emplace_back(std::move(node), std::exchange(pending, std::move(following)));
    } else if (path.empty()) {
      return order;
    } else {
      append(order, path.back().first);
      pending = std::move(path.back().second);
      path.pop_back();
    }
  }
}

py::object count_uses(py::handle region) {
  const Slot& operands = once<InstructionClass>().operands;
  py::object uses = call(once<Containers>().defaultdict, reinterpret_cast<PyObject*>(&PyLong_Type));
  const auto count = [&](py::handle values) {
    for (const py::handle value : Items(values)) {
      const py::handle known = find(uses, value);
      put(uses, value, py::int_(known ? integer_of(known) + 1 : 1));
    }
  };
  count(attribute(region, "results"_name));
  for (const py::handle each : Items(attribute(region, "instructions"_name))) count(operands(each));
  return uses;
}

py::object needed_instructions(py::handle region, py::handle nested_regions) {
  const auto& slots = once<InstructionClass>();
  const auto live = own(PySet_New(attribute(region, "results"_name).ptr()));
  const Items instructions(attribute(region, "instructions"_name));
  py::list kept;
  for (size_t position = instructions.size(); position-- > 0;) {
    const py::handle each = instructions[position], op = slots.op(each);
    if (is_true(once<ShapeClass>().is_tuple(slots.shape(each))) &&
        is_true(call(nested_regions, op))) {
      return py::none();
    }
    if (!contains(live, each) && !is_true(attribute(op, "has_side_effect"_name))) continue;
    for (const py::handle operand : Items(slots.operands(each))) add_new(live, operand);
    append(kept, each);
  }
  PyList_Reverse(kept.ptr());
  return kept;
}

}  // namespace

void bind_walks(py::module_& module) {
  define<post_order>(module, "post_order");
  define<count_uses>(module, "count_uses");
  define<needed_instructions>(module, "needed_instructions");
}

}  // namespace hlite::compiler
