// The instructions and shapes of hlite.ir.
#pragma once

#include "compiler/objects.h"

namespace hlite::compiler {

struct DTypeClass {
  py::handle type = imported("hlite.ir.types", "DType");
  Slot bits{type, "bits"}, itemsize{type, "itemsize"};
};

struct ShapeClass {
  py::handle type = imported("hlite.ir.shape", "Shape");
  Slot dtype{type, "dtype"}, dims{type, "dims"}, dynamic{type, "dynamic"};
  Slot elements{type, "elements"}, rank{type, "rank"}, size{type, "size"}, nbytes{type, "nbytes"};
  Slot is_array{type, "is_array"}, is_dynamic{type, "is_dynamic"}, is_tuple{type, "is_tuple"};
  Slot depth{type, "depth"}, leaf_count{type, "leaf_count"}, parts{type, "_parts"};
  Slot without_bounds{type, "_static"};
};

struct InstructionClass {
  py::handle type = imported("hlite.ir.graph", "Instruction");
  Slot op{type, "op"}, operands{type, "operands"}, shape{type, "shape"}, name{type, "name"};
  Slot layout{type, "layout"}, metadata{type, "metadata"}, origin{type, "origin"};

  py::object make(py::handle own_op, py::handle own_operands, py::handle own_shape,
                  py::handle own_name, py::handle own_metadata, py::handle own_origin) const {
    py::object made = blank(type);
    op.set(made, own_op);
    operands.set(made, own_operands);
    shape.set(made, own_shape);
    name.set(made, own_name);
    layout.set(made, Py_None);
    metadata.set(made, own_metadata);
    origin.set(made, own_origin);
    return made;
  }
};

inline int64_t itemsize_of(py::handle dtype) {
  return integer_of(once<DTypeClass>().itemsize(dtype));
}

}  // namespace hlite::compiler
