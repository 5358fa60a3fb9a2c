// What the reader of MLIR text takes from hlite.text.stablehlo: its records, and what values mean.
#pragma once

#include "compiler/objects.h"

namespace hlite::compiler {

struct FormClass {
  py::handle type = imported("hlite.text.stablehlo.syntax", "Form");
  Slot name{type, "name"}, groups{type, "groups"}, attributes{type, "attributes"};
  Slot operand_types{type, "operand_types"}, result_types{type, "result_types"};
  Slot converted{type, "converted"};
};

struct OperationClass {
  py::handle type = imported("hlite.text.stablehlo.syntax", "Operation");
  Slot form{type, "form"}, results{type, "results"}, operands{type, "operands"};
  Slot position{type, "position"}, location{type, "location"}, regions{type, "regions"};
};

struct Syntax {
  static py::handle from(const char* module, const char* name) {
    return imported((std::string("hlite.text.stablehlo.") + module).c_str(), name);
  }

  FormClass form;
  OperationClass operation;
  py::handle Argument = from("syntax", "Argument"), Region = from("syntax", "Region");
  py::handle unquote = from("scanner", "unquote"), unexpected = from("scanner", "unexpected");
  py::handle full_name = from("names", "full_name"), is_foreign = from("names", "is_foreign");
  py::handle unsupported = from("names", "unsupported");
  py::handle ForeignType = from("types", "ForeignType");
  py::handle FunctionType = from("types", "FunctionType");
  py::handle tensor_type = from("types", "tensor_type"), tuple_type = from("types", "tuple_type");
  py::handle token_type = from("types", "TOKEN_TYPE"), future_type = from("types", "FUTURE_TYPE");
  py::handle Attributes = from("attributes", "Attributes"), number = from("attributes", "number");
  py::handle read_dense = from("dense", "read_dense"), read_hex = from("dense", "read_hex");
  py::handle read_resource = from("dense", "read_resource");
  py::handle as_constant = from("dense", "as_constant");
  py::handle read_dialect_attribute = from("dialect_attributes", "read_dialect_attribute");
  py::handle read_convolution_axes = from("dialect_attributes", "read_convolution_axes");
  py::handle read_mesh = from("dialect_attributes", "read_mesh");
};

inline const Syntax& syntax() { return once<Syntax>(); }

}  // namespace hlite::compiler
