#include "compiler/mlir/parser.h"
#include "compiler/module.h"

namespace hlite::compiler {

void bind_mlir(py::module_& module) {
  py::class_<Scanner>(module, "Scanner", py::module_local())
      .def(py::init<py::str>())
      .def_property_readonly("text", &Scanner::text)
      .def_property(
          "position", [](const Scanner& self) { return self.position; }, &Scanner::move_to)
      .def("sees", &Scanner::sees)
      .def("accept", &Scanner::accept)
      .def("expect", &Scanner::expect)
      .def("word", &Scanner::word)
      .def("string", &Scanner::string)
      .def("integer", &Scanner::integer)
      .def("name", &Scanner::name)
      .def("dialect_name", &Scanner::dialect_name)
      .def("label", &Scanner::label)
      .def("bracketed", &Scanner::bracketed)
      .def("items", [](Scanner& self, char opener,
                       py::handle read) { return self.items(opener, [&] { return call(read); }); })
      .def("items_until",
           [](Scanner& self, char closer, py::handle read) {
             py::list found;
             self.each_item_until(closer, [&] { append(found, call(read)); });
             return found;
           })
      .def("type", &read_type)
      .def("attribute", &read_attribute)
      .def("entry", &read_entry)
      .def("dictionary", &read_dictionary)
      .def("file", [](Scanner& self) {
        Parser parser(self);
        const py::list operations = parser.file();
        return tuple_of(operations, parser.locations, parser.resources);
      });
}

}  // namespace hlite::compiler
