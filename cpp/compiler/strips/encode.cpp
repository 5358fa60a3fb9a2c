// A fusion's body as the record of a strip program.
#include "compiler/module.h"
#include "compiler/strips/code.h"
#include "kernels/fusion/fold_order.h"

namespace hlite::compiler {
namespace strips {
namespace {

struct RecordClasses {
  py::handle Strips = imported("hlite.plan.schema.fusion", "Strips");
  py::handle LongFolds = imported("hlite.plan.schema.fusion", "LongFolds");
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

py::object strip_step(py::handle step, py::handle fused, py::handle inputs, py::handle outputs,
                      py::handle loop_names) {
  const py::object geometry = attribute(step, "geometry"_name);
  const py::handle body = field(fused, 0);
  const auto size = [&](ssize_t axis) { return integer_of(field(geometry, axis)); };
  const Fusion fusion{.geometry = {size(0), size(1), size(2)},
                      .nodes = Items(attribute(step, "nodes"_name)),
                      .given_inputs = Items(attribute(step, "inputs"_name)),
                      .inputs = Items(inputs),
                      .outputs = Items(outputs),
                      .dtypes = Items(attribute(body, "dtypes"_name)),
                      .statements = Items(attribute(body, "statements"_name)),
                      .results = Items(field(fused, 1)),
                      .constants = attribute(body, "constants"_name),
                      .folded_values = share(field(fused, 2))};
  if (product_of(fusion.geometry) < 1) throw py::value_error("a fusion has no elements");
  Code code(choose_strips(fusion));
  select_instructions(code, fusion);
  fit_loops(code, loop_names);
  const int64_t register_bytes = place_values(code);
  const auto& classes = once<RecordClasses>();
  return new_record(code.sizes.has_long_folds ? classes.LongFolds : classes.Strips,
                    word(code.sizes.of_step[0]), word(code.sizes.of_step[1]),
                    record_of(code, geometry, register_bytes));
}

}  // namespace
}  // namespace strips

void bind_strips(py::module_& module) {
  define<strips::strip_step>(module, "strip_step");
  module.attr("FOLD_PIECE_BYTES") = kFoldPieceBytes;
  module.attr("FOLD_ROW_GROUP") = kFoldRowGroup;
}

}  // namespace hlite::compiler
