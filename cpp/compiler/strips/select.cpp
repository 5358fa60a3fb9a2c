#include "compiler/strips/code.h"

namespace hlite::compiler::strips {
namespace {

struct StatementClasses {
  py::handle Load = imported("hlite.kernel.body", "Load");
  py::handle Total = imported("hlite.kernel.body", "Total");
  py::handle Spread = imported("hlite.kernel.body", "Spread");
  py::handle Assemble = imported("hlite.lower.pieces", "Assemble");
  py::handle LookUp = imported("hlite.ir.ops.internal", "LookUp");
  py::handle Assembly = imported("hlite.plan.schema.fusion", "Assembly");
  py::handle Piece = imported("hlite.plan.schema.fusion", "Piece");
  py::handle constant_view = imported("hlite.cpu.fusion.encode", "constant_view");
  py::handle fold_name = imported("hlite.cpu.fusion.encode", "fold_name");
};

Value point(Part part, int64_t width, py::object view) {
  return {Action::point, part, Level::single, width, {}, std::move(view)};
}

Value load(py::handle view, Part part, Level level, const Sizes& sizes) {
  const ViewFields fields(view);
  const int64_t width = itemsize_of(fields.dtype);
  const std::vector<int64_t> dims = integers_of(fields.dims), strides = integers_of(fields.strides);
  if (std::ranges::count(strides, 0) == std::ssize(strides)) {
    const py::tuple none;
    return point(Part::prologue, width,
                 dims.empty() ? share(view) : call_method(view, "with_axes"_name, none, none));
  }
  if (level == Level::full && dims.size() > 1) {
    if (strides.back() == 0 && dims.back() % sizes.period == 0) {
      return point(Part::body, width, share(view));
    }
    const int64_t cycle = product_of(std::span(dims).subspan(1));
    if (strides[0] == 0 && cycle > 0 && sizes.full % cycle == 0 && sizes.period % cycle == 0) {
      part = Part::prologue;
    }
  }
  return {Action::read, part, level, width, {}, share(view)};
}

// An output must not point into an input, since another output may overwrite that.
Value* in_own_register(Code& code, Value* value, Level level) {
  const bool is_borrowed = value->action == Action::read || value->action == Action::point ||
                           value->action == Action::assemble;
  if (value->level == level && !is_borrowed) return value;
  if (value->level == Level::folded && level == Level::full) return code.at_level(value, level);
  return code.add({Action::repeat, code.part(level), level, value->width, {value}});
}

// A loop on single elements alone is done once for them all.
void lower_if_single(const Code& code, Value& loop) {
  const auto is_single = [](const Value* value) { return value->level == Level::single; };
  if (code.capacity(loop.level) == 1 || !std::ranges::all_of(loop.operands, is_single)) return;
  loop.level = Level::single;
  loop.part = Part::prologue;
  for (const Value* operand : loop.operands) loop.part = std::max(loop.part, operand->part);
}

}  // namespace

void select_instructions(Code& code, const Fusion& fusion) {
  const auto& classes = once<StatementClasses>();
  const auto& primitives = once<PrimitiveClass>();
  const Items& dtypes = fusion.dtypes;
  const auto level_of = [&](py::handle value) {
    return contains(fusion.folded_values, value) ? Level::folded : Level::full;
  };
  std::vector<Value*> chosen(dtypes.size());
  std::vector<py::handle> loaded(dtypes.size());

  for (const auto& [number, bits] : py::dict(fusion.constants)) {
    const py::handle dtype = dtypes[integer_of(number)];
    chosen[integer_of(number)] = code.add(
        point(Part::prologue, itemsize_of(dtype), call(classes.constant_view, bits, dtype)));
  }
  for (const py::handle statement : fusion.statements) {
    const py::handle op = field(statement, 0), number = field(field(statement, 1), 0);
    const int64_t result = integer_of(number);
    const std::vector<int64_t> sources = integers_of(field(statement, 2));
    const Level level = level_of(number);
    Value value{Action::count, code.part(level), level, itemsize_of(dtypes[result])};
    std::vector<Value*> operands;
    for (const int64_t source : sources) operands.push_back(chosen.at(source));

    if (has_type(op, primitives.type)) {
      value.action = Action::loop;
      value.operands = std::move(operands);
      value.primitive = op;
      value.name = utf8_of(primitives.name(op));
      lower_if_single(code, value);
    } else if (has_type(op, classes.Load)) {
      const int64_t position = integer_of(field(op, 0));
      loaded[result] = fusion.given_inputs[position];
      value = load(fusion.inputs[position], value.part, level, code.sizes);
    } else if (has_type(op, classes.Total)) {
      operands.at(0) = code.at_level(operands[0], Level::full);
      value = {Action::fold, Part::body, Level::folded, value.width, std::move(operands)};
      value.name = utf8_of(call(classes.fold_name, op));
    } else if (has_type(op, classes.Spread)) {
      if (code.sizes.folded == 1 || operands.at(0)->level == Level::single) {
        chosen[result] = operands.at(0);
        continue;
      }
      value = {Action::repeat, Part::body, Level::full, value.width, std::move(operands)};
    } else if (has_type(op, classes.Assemble)) {
      py::list pieces;
      for (const py::handle corner : Items(attribute(op, "corners"_name))) {
        append(pieces, new_record(classes.Piece, corner, loaded[sources.at(pieces.size())]));
      }
      value.action = Action::assemble;
      value.assembly = new_record(classes.Assembly, attribute(op, "dims"_name), pieces);
    } else if (has_type(op, classes.LookUp)) {
      value.action = Action::look_up;
      value.operands = {code.at_level(operands.at(1), level)};
      value.view = share(loaded[sources[0]]);
    }
    chosen[result] = code.add(std::move(value));
  }
  for (const py::handle result : fusion.results) {
    Value* value = in_own_register(code, chosen.at(integer_of(result)), level_of(result));
    value->is_output = true;
    code.outputs.push_back({value, share(fusion.outputs[code.outputs.size()])});
  }
}

}  // namespace hlite::compiler::strips
