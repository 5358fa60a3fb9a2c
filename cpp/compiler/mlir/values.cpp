// The inner loops of hlite.text.stablehlo.converter: giving each value of a region its name.
#include "compiler/ir.h"
#include "compiler/mlir/syntax.h"
#include "compiler/module.h"

namespace hlite::compiler {
namespace {

struct Converting {
  InstructionClass instruction;
  py::handle Shape = imported("hlite.ir.shape", "Shape");
  py::handle Metadata = imported("hlite.ir.metadata", "Metadata");
  Slot raw{Metadata, "raw"}, decoder{Metadata, "decoder"};
  py::handle Error = imported("hlite.support.errors", "Error");
  py::handle unbound = Syntax::from("scope", "UNBOUND");
};

py::object metadata_of(py::handle location, py::handle decode) {
  if (!is_true(location)) return py::none();
  const Converting& classes = once<Converting>();
  py::object metadata = blank(classes.Metadata);
  classes.raw.set(metadata, location);
  classes.decoder.set(metadata, decode);
  return metadata;
}

template <class... Parts>
py::object dotted(const Parts&... parts) {
  return own(PyUnicode_Join("."_name.ptr(), tuple_of(parts...).ptr()));
}

// A name that starts with no letter follows what kind of value it has.
py::object label_of(py::handle name, const auto& kind) {
  return Py_UNICODE_ISALPHA(PyUnicode_ReadChar(name.ptr(), 0)) ? share(name) : dotted(kind(), name);
}

void require_new(py::handle scope, py::handle name) {
  if (find(scope, name)) raise("ParseError", formatted("%%%S is defined twice", name));
}

py::object bind_arguments(py::handle scope, py::handle arguments, py::handle shapes,
                          py::handle decode) {
  const Converting& classes = once<Converting>();
  const Items given(shapes);
  py::list inputs;
  for (const py::handle argument : Items(arguments)) {
    const py::handle name = field(argument, 0), declared = field(argument, 1);
    if (!is_true(name)) {
      raise("ParseError",
            formatted("argument %S needs a name, as in %%x: tensor<f32>", py::int_(inputs.size())));
    }
    require_new(scope, name);
    const py::object value = classes.instruction.make(
        classes.unbound, py::tuple(),
        has_type(declared, classes.Shape) ? declared : given[inputs.size()],
        label_of(name, [] { return "parameter"_name; }), metadata_of(field(argument, 2), decode),
        Py_None);
    append(inputs, value);
    put(scope, name, value);
  }
  return inputs;
}

class Replayer {
 public:
  Replayer(py::handle scope, py::handle decode, py::handle convert)
      : scope_(scope),
        decode_(decode),
        convert_(convert),
        instructions_(attribute(scope, "instructions"_name)) {}

  void take(py::handle operation) const {
    const Items names(operation_.operands(operation));
    py::tuple operands(names.size());
    for (size_t index = 0; index < names.size(); ++index) {
      PyTuple_SET_ITEM(operands.ptr(), index, item_of(scope_, names[index]).release().ptr());
    }
    const py::object metadata = metadata_of(operation_.location(operation), decode_);
    const py::object converted = share(syntax().form.converted(operation_.form(operation)));
    if (!converted.is_none() && have_shapes(operands, field(converted, 0))) {
      return replay(operation, field(converted, 1), operands, metadata);
    }
    const py::object found = call(convert_, scope_, operation, operands, metadata);
    if (!found.is_none()) replay(operation, field(found, 0), share(field(found, 1)), metadata);
  }

 private:
  bool have_shapes(py::handle operands, py::handle shapes) const {
    return std::ranges::equal(Items(operands), Items(shapes), [&](py::handle x, py::handle shape) {
      return instruction_.shape(x).is(shape);
    });
  }

  void replay(py::handle operation, py::handle chain, py::object inputs,
              py::handle metadata) const {
    const Items results(operation_.results(operation)), links(chain);
    const py::handle name = results[0];
    require_new(scope_, name);
    for (size_t index = 0; index < links.size(); ++index) {
      const py::handle op = field(links[index], 0);
      const auto opcode = [&] { return attribute(op, "opcode"_name); };
      const bool is_last = index + 1 == links.size();
      const py::object label =
          is_last ? label_of(name, opcode) : dotted(opcode(), name, text_of(std::to_string(index)));
      const py::object value =
          instruction_.make(op, inputs, field(links[index], 1), label, metadata, Py_None);
      append(instructions_, value);
      is_last ? put(scope_, name, value) : void(inputs = tuple_of(value));
    }
  }

  const OperationClass& operation_ = syntax().operation;
  const InstructionClass& instruction_ = once<Converting>().instruction;
  py::handle scope_, decode_, convert_;
  py::object instructions_;
};

py::object convert_operations(py::handle scope, py::handle operations, py::handle decode,
                              py::handle convert, py::handle source) {
  const Replayer replayer(scope, decode, convert);
  const py::object pending = iterator_of(operations);
  py::object operation;
  try {
    while (py::object next = next_of(pending)) replayer.take(operation = std::move(next));
  } catch (const py::error_already_set& error) {
    if (operation && error.matches(once<Converting>().Error)) {
      call_method(source, "place"_name, error.value(), syntax().operation.position(operation));
    }
    throw;
  }
  return py::none();
}

}  // namespace

void bind_mlir_values(py::module_& module) {
  define<bind_arguments>(module, "bind_arguments");
  define<convert_operations>(module, "convert_operations");
}

}  // namespace hlite::compiler
