// A fusion's body as the record of a strip program.
#include "compiler/module.h"
#include "compiler/strips/code.h"

namespace hlite::compiler {
namespace strips {
namespace {

struct RecordClasses {
  py::handle StripCode = imported("hlite.plan.schema.fusion", "StripCode");
  py::handle StripValue = imported("hlite.plan.schema.fusion", "StripValue");
  py::handle StripOutput = imported("hlite.plan.schema.fusion", "StripOutput");
};

py::int_ word(auto value) { return py::int_(static_cast<int64_t>(value)); }

py::object record_of(const Code& code, py::handle geometry, int64_t register_bytes) {
  const auto& classes = once<RecordClasses>();
  std::map<std::string_view, size_t> positions;
  py::list names, inputs, assemblies, values, outputs;
  for (const Value* value : code.values) {
    size_t item = inputs.size();
    if (!value->name.empty()) {
      item = positions.emplace(value->name, names.size()).first->second;
      if (item == names.size()) append(names, text_of(value->name));
    } else if (value->view) {
      append(inputs, value->view);
    } else if (value->assembly) {
      item = assemblies.size();
      append(assemblies, value->assembly);
    }
    const auto operand = [&](size_t position) {
      return word(position < value->operands.size() ? value->operands[position]->index : 0);
    };
    append(values, new_record(classes.StripValue, word(value->action), word(value->part),
                              word(value->level), word(value->width), word(value->offset),
                              word(item), operand(0), operand(1), operand(2)));
  }
  for (const auto& [value, view, is_in_place] : code.outputs) {
    append(outputs, new_record(classes.StripOutput, word(value->index),
                               word(code.part(value->level)), py::bool_(is_in_place), view));
  }
  return new_record(classes.StripCode, field(geometry, 0), field(geometry, 1), field(geometry, 2),
                    word(register_bytes), names, inputs, values, outputs, assemblies);
}

py::object strip_code(py::handle fusion, py::handle fused, py::handle sizes, py::handle inputs,
                      py::handle outputs, py::handle loop_names) {
  Code code({is_true(field(sizes, 0)), integer_of(field(sizes, 2)), integer_of(field(sizes, 3)),
             integer_of(field(sizes, 4))});
  if (code.sizes.period < 1) throw py::value_error("a fusion has no elements");
  select_instructions(code, fused, attribute(fusion, "inputs"_name), inputs, outputs);
  fit_loops(code, loop_names);
  const int64_t register_bytes = place_values(code);
  return record_of(code, attribute(fusion, "geometry"_name), register_bytes);
}

}  // namespace
}  // namespace strips

void bind_strips(py::module_& module) { define<strips::strip_code>(module, "strip_code"); }

}  // namespace hlite::compiler
