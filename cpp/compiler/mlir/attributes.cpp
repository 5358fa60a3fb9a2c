#include "compiler/mlir/attributes.h"

#include <charconv>

#include "compiler/mlir/types.h"

namespace hlite::compiler {
namespace {

constexpr size_t kMostHexDigits = 32, kMostDecimalDigits = 400;

constexpr bool is_hex_digit(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

size_t past_fraction(const Scanner& scanner, size_t where) {
  if (scanner.at(where) != '.') return where;
  const size_t end = scanner.past(where + 1, is_digit);
  if (scanner.at(end) != 'e' && scanner.at(end) != 'E') return end;
  const size_t first = end + 1 + (scanner.at(end + 1) == '-' || scanner.at(end + 1) == '+');
  return is_digit(scanner.at(first)) ? scanner.past(first, is_digit) : end;
}

// With its type, if it has one. Null if there is no number here.
py::object read_number(Scanner& scanner) {
  const bool is_negative = scanner.peek() == '-';
  const size_t start = scanner.past_space(scanner.position + is_negative);
  if (!is_digit(scanner.at(start))) return {};
  const bool is_hex = scanner.has(start, "0x") && is_hex_digit(scanner.at(start + 2));
  const size_t point = is_hex ? scanner.past(start + 2, is_hex_digit, kMostHexDigits)
                              : scanner.past(start, is_digit, kMostDecimalDigits);
  const size_t end = past_fraction(scanner, point);
  scanner.move_to(end);
  size_t type = end, type_end = end;
  if (scanner.sees(":")) {
    type = scanner.past_space(scanner.position + 1);
    type_end = past_scalar_type(scanner, type);
    if (type_end > type) scanner.move_to(type_end);
  }
  const std::string_view digits = scanner.between(start, end);
  const std::string_view type_name = scanner.between(type, type_end);
  int32_t small = 0;
  const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), small);
  if (error == std::errc() && stop == digits.data() + digits.size() &&
      (type_name.empty() || type_name == "i32" || type_name == "i64")) {
    return py::int_(is_negative ? -small : small);
  }
  return call(syntax().number, text_of(is_negative ? "-" : ""), scanner.slice(start, point),
              scanner.slice(point, end), text_of(type_name));
}

// The last word of `#dialect<kind WORD>`, or null.
py::object read_enumerator(Scanner& scanner) {
  size_t where = scanner.position + 1;
  const auto word = [&] {
    const size_t start = std::exchange(where, scanner.past(where, in_plain_word));
    return where > start;
  };
  const auto mark = [&](char wanted) { return scanner.at(where) == wanted && ++where; };
  const auto space = [&] { return where = scanner.past_space(where); };
  if (!word() || !mark('<')) return {};
  space(), mark('"');
  if (!word()) return {};
  const size_t start = space();
  if (!word()) return {};
  const size_t end = where;
  mark('"'), space(), mark(','), space();
  if (!mark('>')) return {};
  scanner.move_to(where);
  return scanner.slice(start, end);
}

py::object read_symbol(Scanner& scanner) {
  scanner.expect("@");
  py::list names = list_of(scanner.name());
  while (scanner.accept("::")) {
    scanner.expect("@");
    append(names, scanner.name());
  }
  return own(PyUnicode_Join("::"_name.ptr(), names.ptr()));
}

py::object read_keyword_attribute(Scanner& scanner) {
  if (scanner.sees("!") || scanner.sees_word("tensor") || scanner.sees_word("memref") ||
      scanner.sees_word("tuple")) {
    return read_type(scanner);
  }
  const py::str text = scanner.word();
  const std::string_view word = utf8_of(text);
  if (word == "dense") return scanner.read_with(syntax().read_dense);
  if (word == "dense_resource") return scanner.read_with(syntax().read_resource);
  if (word == "true" || word == "unit" || word == "false") return py::bool_(word != "false");
  if (word == "array") {
    scanner.expect("<");
    scanner.word();
    scanner.accept(":");
    py::list elements;
    scanner.each_item_until('>', [&] { append(elements, read_attribute(scanner)); });
    return as_tuple(elements);
  }
  if (word == "distinct") {
    const py::str number = scanner.bracketed();
    return formatted("%U%U%U", text, number, scanner.bracketed());
  }
  for (const char* bracketed :
       {"affine_map", "affine_set", "complex", "loc", "sparse", "strided", "vector"}) {
    if (word == bracketed) return formatted("%U%U", text, scanner.bracketed());
  }
  return text;
}

py::object read_as_text(Scanner& scanner) {
  if (scanner.sees("{")) return scanner.bracketed();
  const size_t start = scanner.position;
  const Alias* alias = scanner.alias();
  const Alias read = alias ? *alias : Alias{read_attribute(scanner), start, scanner.position};
  if (PyUnicode_Check(read.value.ptr())) return read.value;
  return call_method(scanner.slice(read.start, read.end), "strip"_name);
}

}  // namespace

py::object new_attributes() { return call(syntax().Attributes); }

py::object read_attribute(Scanner& scanner) {
  const Scanner::Nesting nesting(scanner);
  if (py::object number = read_number(scanner)) return number;
  if (const Alias* alias = scanner.alias()) return alias->value;
  switch (scanner.peek()) {
    case '[':
      return as_tuple(scanner.items('[', [&] { return read_typed_attribute(scanner); }));
    case '{':
      return read_dictionary(scanner);
    case '"':
      return scanner.string();
    case '@':
      return read_symbol(scanner);
    case '<':
      return scanner.bracketed();
    case '(':
      return read_function_type(scanner);
    case '#':
      if (py::object enumerator = read_enumerator(scanner)) return enumerator;
      return scanner.read_with(syntax().read_dialect_attribute);
    default:
      return read_keyword_attribute(scanner);
  }
}

py::object read_typed_attribute(Scanner& scanner) {
  py::object value = read_attribute(scanner);
  if (scanner.accept(":")) read_type(scanner);
  return value;
}

void read_entry(Scanner& scanner, py::handle attributes) {
  const py::str name = scanner.name();
  if (!scanner.accept("=")) return put(attributes, name, Py_True);
  // Handlers get it as text, as they do from HLO.
  const bool is_text = PyUnicode_Tailmatch(name.ptr(), "backend_config"_name.ptr(), 0,
                                           PY_SSIZE_T_MAX, /*at the end*/ 1) == 1;
  put(attributes, name, is_text ? read_as_text(scanner) : read_typed_attribute(scanner));
}

void read_entries(Scanner& scanner, py::handle attributes, char opener) {
  scanner.each_item(opener, [&] { read_entry(scanner, attributes); });
}

py::object read_dictionary(Scanner& scanner, char opener) {
  py::object attributes = new_attributes();
  read_entries(scanner, attributes, opener);
  return attributes;
}

}  // namespace hlite::compiler
