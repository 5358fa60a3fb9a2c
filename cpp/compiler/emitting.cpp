// The inner loops of hlite.passes.emitter and hlite.passes.flatten.
#include "compiler/ir.h"
#include "compiler/module.h"

namespace hlite::compiler {
namespace {

struct Emitting {
  InstructionClass instruction;
  ShapeClass shape;
  py::handle Emitter = imported("hlite.passes.emitter", "Emitter");
  Slot precomputer{Emitter, "precomputer"}, origin{Emitter, "origin"}, rules{Emitter, "_rules"};
  Slot scopes{Emitter, "_scopes"}, depths{Emitter, "_depths"}, known{Emitter, "_known"};
  py::handle Scope = imported("hlite.passes.emitter", "_Scope");
  Slot region{Scope, "region"}, lowest_depth{Scope, "lowest_depth"}, keys{Scope, "keys"};
  Slot instructions{imported("hlite.ir.flat", "Region"), "instructions"};
  Slot computable{imported("hlite.passes.constants", "Precomputer"), "computable"};
  py::handle Error = imported("hlite.support.errors", "Error");
  int64_t most_bytes = integer_of(imported("hlite.support.limits", "MAX_VALUE_BYTES"));
};

// Puts a new instruction in the outermost region that its operands allow.
void place(py::handle emitter, py::handle instruction, py::handle operands, py::handle key) {
  const Emitting& slots = once<Emitting>();
  const Items scopes(slots.scopes(emitter));
  int64_t depth = 0;
  if (scopes.size() > 1) {
    depth = integer_of(slots.lowest_depth(scopes[scopes.size() - 1]));
    for (const py::handle operand : Items(operands)) {
      if (const py::handle own_depth = find(slots.depths(emitter), operand)) {
        depth = std::max(depth, integer_of(own_depth));
      }
    }
  }
  append(slots.instructions(slots.region(scopes[depth])), instruction);
  if (depth == 0) return;
  put(slots.depths(emitter), instruction, py::int_(depth));
  append(slots.keys(scopes[depth]), key);
}

py::object emit_shaped(py::handle emitter, py::handle op, py::handle shape, py::handle operands) {
  const Emitting& slots = once<Emitting>();
  if (!is_true(slots.shape.size(shape))) return call_method(emitter, "empty"_name, shape);
  const py::object known = share(slots.known(emitter));
  const py::tuple key = tuple_of(attribute(op, "lookup_key"_name), operands);
  if (const py::handle earlier = find(known, key)) return share(earlier);
  const py::object precomputer = share(slots.precomputer(emitter));
  if (const py::handle rules = find(slots.rules(emitter), attribute(op, "opcode"_name))) {
    for (const py::handle rule : Items(rules)) {
      py::object replacement = call(rule, emitter, op, shape, operands);
      if (replacement.is_none()) continue;
      const bool is_at_top = Items(slots.scopes(emitter)).size() == 1;
      if (!precomputer.is_none() && is_at_top) put(known, key, replacement);
      return replacement;
    }
  }
  if (precomputer.is_none()) return call_method(emitter, "append"_name, op, shape, operands);
  py::object instruction =
      slots.instruction.make(op, operands, shape, ""_name, Py_None, slots.origin(emitter));
  put(known, key, instruction);
  place(emitter, instruction, operands, key);
  const auto is_computable = [&](py::handle x) {
    return contains(slots.computable(precomputer), x);
  };
  if (std::ranges::all_of(Items(operands), is_computable)) {
    call_method(precomputer, "note"_name, instruction);
  }
  return instruction;
}

py::tuple flat_operands(py::handle instruction, py::handle values) {
  const Items sources(once<Emitting>().instruction.operands(instruction));
  py::tuple operands(sources.size());
  for (size_t index = 0; index < sources.size(); ++index) {
    PyTuple_SET_ITEM(operands.ptr(), index, item_of(values, sources[index]).release().ptr());
  }
  return operands;
}

py::object inline_computation(py::handle inliner, py::handle emitter, py::handle computation,
                              py::handle arguments, py::handle decomposed, py::handle handlers,
                              py::handle composites) {
  const Emitting& slots = once<Emitting>();
  const py::dict values;
  const Items parameters(attribute(computation, "parameters"_name)), given(arguments);
  for (size_t index = 0; index < parameters.size(); ++index) {
    put(values, parameters[index], given[index]);
  }
  const auto flattened = [&](py::handle instruction) {
    const py::handle op = slots.instruction.op(instruction);
    const py::handle shape = slots.instruction.shape(instruction);
    const py::tuple operands = flat_operands(instruction, values);
    if (const py::handle handler = find(handlers, py::type::handle_of(op))) {
      return call(handler, inliner, instruction, operands);
    }
    const bool is_plain = !is_true(slots.shape.is_tuple(shape)) &&
                          !is_true(slots.shape.is_dynamic(shape)) &&
                          integer_of(slots.shape.nbytes(shape)) <= slots.most_bytes &&
                          !find(composites, attribute(op, "opcode"_name));
    return is_plain ? emit_shaped(emitter, op, shape, operands)
                    : call_method(inliner, "array_op"_name, instruction, operands);
  };
  const py::object outer_origin = share(slots.origin(emitter));
  for (const py::handle instruction : Items(attribute(computation, "instructions"_name))) {
    if (find(values, instruction)) continue;
    const py::handle origin = decomposed.is_none() ? instruction : decomposed;
    slots.origin.set(emitter, origin);
    try {
      put(values, instruction, flattened(instruction));
    } catch (const py::error_already_set& error) {
      if (error.matches(slots.Error)) {
        call_method(error.value(), "at"_name, formatted("%%%S", slots.instruction.name(origin)));
      }
      throw;
    }
  }
  slots.origin.set(emitter, outer_origin);
  return item_of(values, attribute(computation, "root"_name));
}

}  // namespace

void bind_emitting(py::module_& module) {
  define<emit_shaped>(module, "emit_shaped");
  define<inline_computation>(module, "inline_computation");
}

}  // namespace hlite::compiler
